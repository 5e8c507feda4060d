package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Attend keeps a controller among the standbys until ctx ends. No election depends on
// that, so it bears every failure in silence.
func (c *Client) Attend(ctx context.Context, self Candidate) {
	value, _ := json.Marshal(self) // strings always encode
	for ctx.Err() == nil {
		lease, err := c.grant(ctx, 0)
		renew := func(ctx context.Context, etcd *clientv3.Client) error {
			// The write comes first, since it is what replaces a token that has expired.
			_, err := etcd.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(lease.standbyKey()), "=", 0)).
				Then(clientv3.OpPut(lease.standbyKey(), string(value), clientv3.WithLease(lease.id))).Commit()
			if err == nil {
				_, err = etcd.KeepAliveOnce(ctx, lease.id)
			}
			return err
		}
		for held := err == nil; ctx.Err() == nil; {
			held = held && c.try(ctx, renew) == nil
			select {
			case <-ctx.Done():
			case <-time.After(c.lease / 3):
			}
			if !held {
				break
			}
		}
		if err == nil {
			lease.Resign(ctx)
		}
	}
}

func (l *Lease) standbyKey() string {
	return fmt.Sprintf("%s%s%x", l.client.prefix, standbyPrefix, l.id)
}

// Standbys returns the controllers that Attend, or did within the time of a lease.
func (l *Lease) Standbys(ctx context.Context) (standbys []Candidate, err error) {
	var found *clientv3.GetResponse
	if err := l.client.try(ctx, func(ctx context.Context, etcd *clientv3.Client) (err error) {
		found, err = etcd.Get(ctx, l.client.prefix+standbyPrefix, clientv3.WithPrefix())
		return err
	}); err != nil {
		return nil, err
	}
	for _, kv := range found.Kvs {
		var standby Candidate
		if json.Unmarshal(kv.Value, &standby) == nil && !slices.Contains(standbys, standby) {
			standbys = append(standbys, standby)
		}
	}
	return standbys, nil
}
