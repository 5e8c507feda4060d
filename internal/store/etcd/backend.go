package etcd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/weft-sdn/weft/internal/store"
)

func serial(n uint64) string { return fmt.Sprintf("%020d", n) }

// transact is fenced twice: by the leadership, and by a serial that keeps an attempt
// that timed out from landing after a later one.
func (l *Lease) transact(ctx context.Context, ops ...clientv3.Op) error {
	serialAt := l.client.prefix + serialKey
	return l.client.try(ctx, func(ctx context.Context, etcd *clientv3.Client) error {
		if err := l.Err(); err != nil {
			return err
		}
		l.serial++
		response, err := etcd.Txn(ctx).
			If(l.held(), clientv3.Compare(clientv3.Value(serialAt), "<", serial(l.serial))).
			Then(append(slices.Clip(ops), clientv3.OpPut(serialAt, serial(l.serial)))...).Commit()
		if err == nil && !response.Succeeded {
			return l.lose(notHeld)
		}
		return err
	})
}

// Commit implements store.Backend. What is too large for one transaction is staged in
// parts, sealed by one more, and then moved into place. A reader takes sealed parts for
// written, and the next writer finishes what this one could not.
func (l *Lease) Commit(ctx context.Context, items []store.Item) error {
	parts, err := split(items)
	if err != nil || len(parts) == 0 {
		return err
	}
	if !l.settled {
		if err := l.settle(ctx); err != nil {
			return err
		}
	}
	if len(parts) == 1 {
		return l.transact(ctx, l.ops(parts[0])...)
	}
	l.settled = false
	for i, part := range parts {
		if err := l.transact(ctx, clientv3.OpPut(l.client.prefix+stagedPrefix+serial(uint64(i)), string(part.encode()))); err != nil {
			return err
		}
	}
	if err := l.transact(ctx, clientv3.OpPut(l.client.prefix+sealedKey, "")); err != nil {
		return err
	}
	return l.unstage(ctx, parts)
}

func (l *Lease) ops(p part) []clientv3.Op {
	ops := make([]clientv3.Op, len(p))
	for i, item := range p {
		if key := l.client.prefix + dataPrefix + item.Key; len(item.Value) == 0 {
			ops[i] = clientv3.OpDelete(key)
		} else {
			ops[i] = clientv3.OpPut(key, string(item.Value))
		}
	}
	return ops
}

// settle finishes a commit that was sealed, and drops one that was not.
func (l *Lease) settle(ctx context.Context) error {
	// After this no seal can still be on its way.
	if err := l.transact(ctx); err != nil {
		return err
	}
	// The seal and the parts sort after all the data.
	_, sealed, err := l.client.read(ctx, sealedKey)
	if err != nil {
		return err
	}
	return l.unstage(ctx, sealed)
}

// unstage can be begun again from any point, as nothing else is written until it is done.
func (l *Lease) unstage(ctx context.Context, sealed []part) error {
	for _, part := range sealed {
		if err := l.transact(ctx, l.ops(part)...); err != nil {
			return err
		}
	}
	err := l.transact(ctx, clientv3.OpDelete(l.client.prefix+sealedKey), clientv3.OpDelete(l.client.prefix+stagedPrefix, clientv3.WithPrefix()))
	l.settled = err == nil
	return err
}

// List implements store.Backend.
func (l *Lease) List(ctx context.Context) ([]store.Item, error) {
	data, sealed, err := l.client.read(ctx, storePrefix)
	if err != nil {
		return nil, err
	}
	for _, part := range sealed {
		store.Apply(data, part)
	}
	items := store.Sorted(data)
	for i := range items {
		if items[i].Value, err = inflate(items[i].Value); err != nil {
			return nil, damaged(l.client.prefix+dataPrefix+items[i].Key, err)
		}
	}
	return items, nil
}

// read returns the store from a key onwards, at one revision. Parts that are not sealed
// are left out.
func (c *Client) read(ctx context.Context, from string) (data map[string][]byte, sealed []part, err error) {
	data, from = map[string][]byte{}, c.prefix+from
	end := clientv3.WithRange(clientv3.GetPrefixRangeEnd(c.prefix + storePrefix))
	for revision, isSealed := int64(0), false; ; {
		var page *clientv3.GetResponse
		if err := c.try(ctx, func(ctx context.Context, etcd *clientv3.Client) (err error) {
			page, err = etcd.Get(ctx, from, end, clientv3.WithRev(revision), clientv3.WithLimit(c.pageKeys))
			return err
		}); err != nil {
			return nil, nil, err
		}
		for _, kv := range page.Kvs {
			switch key := string(kv.Key[len(c.prefix):]); {
			case strings.HasPrefix(key, dataPrefix):
				data[key[len(dataPrefix):]] = kv.Value
			case key == sealedKey: // which sorts before the parts
				isSealed = true
			case isSealed && strings.HasPrefix(key, stagedPrefix):
				p, err := decodePart(kv.Value)
				if err != nil {
					return nil, nil, damaged(string(kv.Key), err)
				}
				sealed = append(sealed, p)
			}
			from = string(kv.Key) + "\x00"
		}
		if !page.More {
			return data, sealed, nil
		}
		if revision == 0 {
			revision = page.Header.GetRevision()
		}
	}
}

func damaged(key string, cause error) error {
	return fmt.Errorf("the key %q is damaged (%w), and was left as it is; restore a backup under another etcd.prefix", key, cause)
}
