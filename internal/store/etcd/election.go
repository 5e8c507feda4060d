package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/weft-sdn/weft/internal/store"
)

const (
	// renewals is how many are sent in the time of one lease.
	renewals = 12
	// trusted is the share of a lease that its holder counts on, since clocks differ in rate.
	trusted = 0.9
)

// ErrDeposed says that a Lease no longer leads, and never will again.
var ErrDeposed = errors.New("this controller no longer leads")

// A Candidate is a controller, and where others can reach it.
type Candidate struct {
	Name   string `json:"name"`
	API    string `json:"api"`
	Agents string `json:"agents"`
}

// A Lease is one term of leadership, and the store.Backend for that time.
type Lease struct {
	// Term is higher than any before it.
	Term uint64

	client *Client
	id     clientv3.LeaseID
	length time.Duration
	// lost is closed once cause is set.
	lost chan struct{}

	mu    sync.Mutex
	until time.Time
	cause error

	// These belong to Commit. serial counts its transactions, and settled is set while
	// nothing is known to be staged.
	serial  uint64
	settled bool
}

// Claim takes the leadership if nobody has it. Otherwise the lease is nil, and it
// returns the leader, if that is known. The caller must Keep a lease at once.
func (c *Client) Claim(ctx context.Context, self Candidate) (lease *Lease, leader Candidate, err error) {
	leaderAt, termAt := c.prefix+leaderKey, c.prefix+dataPrefix+store.TermKey
	var seen *clientv3.TxnResponse
	if err := c.try(ctx, func(ctx context.Context, etcd *clientv3.Client) (err error) {
		seen, err = etcd.Txn(ctx).Then(clientv3.OpGet(leaderAt), clientv3.OpGet(termAt)).Commit()
		return err
	}); err != nil {
		return nil, leader, err
	}
	if held := seen.Responses[0].GetResponseRange().GetKvs(); len(held) > 0 {
		if err := json.Unmarshal(held[0].Value, &leader); err != nil || held[0].Lease == 0 {
			return nil, leader, fmt.Errorf("the key %s was not written by Weft, and was left as it is; choose another etcd.prefix", leaderAt)
		}
		return nil, leader, nil
	}
	var last uint64
	var lastWritten int64
	for _, kv := range seen.Responses[1].GetResponseRange().GetKvs() {
		if last, err = strconv.ParseUint(string(kv.Value), 10, 63); err != nil {
			return nil, leader, fmt.Errorf("the key %s holds no term, and was left as it is; delete it, or choose another etcd.prefix", termAt)
		}
		lastWritten = kv.ModRevision
	}

	if lease, err = c.grant(ctx, store.NextTerm(last, time.Now())); err != nil {
		return nil, leader, err
	}
	value, _ := json.Marshal(self) // strings always encode
	won := false
	err = c.try(ctx, func(ctx context.Context, etcd *clientv3.Client) error {
		response, err := etcd.Txn(ctx).
			If(clientv3.Compare(clientv3.CreateRevision(leaderAt), "=", 0), clientv3.Compare(clientv3.ModRevision(termAt), "=", lastWritten)).
			Then(
				clientv3.OpPut(leaderAt, string(value), clientv3.WithLease(lease.id)),
				clientv3.OpPut(termAt, strconv.FormatUint(lease.Term, 10)), clientv3.OpPut(c.prefix+serialKey, serial(0)),
			).
			// An attempt that timed out may have won.
			Else(clientv3.OpTxn([]clientv3.Cmp{lease.held()}, nil, nil)).Commit()
		won = err == nil && (response.Succeeded || response.Responses[0].GetResponseTxn().GetSucceeded())
		return err
	})
	if !won {
		lease.Resign(ctx)
		return nil, leader, err
	}
	return lease, self, nil
}

func (c *Client) grant(ctx context.Context, term uint64) (*Lease, error) {
	l := &Lease{Term: term, client: c, lost: make(chan struct{})}
	return l, c.try(ctx, func(ctx context.Context, etcd *clientv3.Client) error {
		asked := time.Now()
		granted, err := etcd.Grant(ctx, int64(c.lease/time.Second))
		if err == nil {
			l.id, l.length = granted.ID, time.Duration(trusted*float64(granted.TTL)*float64(time.Second))
			l.until = asked.Add(l.length)
		}
		return err
	})
}

func (l *Lease) held() clientv3.Cmp {
	return clientv3.Compare(clientv3.LeaseValue(l.client.prefix+leaderKey), "=", l.id)
}

// Leading turns false, for good, before etcd can have let the lease run out. It needs
// no word from etcd or from Keep for that, so it holds in a process that was paused.
func (l *Lease) Leading() bool { return l.Err() == nil }

// Err says why the lease no longer leads, or is nil while it does.
func (l *Lease) Err() error {
	l.mu.Lock()
	now := time.Now()
	// The wall clock counts too, since the other stands still while a machine sleeps.
	lapsed := !now.Before(l.until) || !now.Round(0).Before(l.until)
	l.mu.Unlock()
	if lapsed {
		return l.lose("etcd has not renewed its lease in time")
	}
	select {
	case <-l.lost:
		return l.cause
	default:
		return nil
	}
}

// lose returns the first cause that it was given.
func (l *Lease) lose(why string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause == nil {
		l.cause = fmt.Errorf("%w: %s", ErrDeposed, why)
		close(l.lost)
	}
	return l.cause
}

// Keep renews the lease until it is lost, and says why, or until ctx ends.
func (l *Lease) Keep(ctx context.Context) error {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for l.Leading() {
		// Every member is asked, and no renewal waits for another, which may hang.
		for _, member := range l.client.members {
			renewing.Go(func() { l.renew(ctx, member) })
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-l.lost:
		case <-time.After(l.length / renewals):
		}
	}
	return l.Err()
}

// renew counts from before it asked. It reads the key as well, through a quorum: a
// member that is cut off may go on renewing, and a key can be deleted under its lease.
func (l *Lease) renew(ctx context.Context, member *clientv3.Client) {
	ctx, cancel := context.WithTimeout(ctx, l.length)
	defer cancel()
	// The read comes first, since it is what replaces a token that has expired.
	response, err := member.Get(ctx, l.client.prefix+leaderKey)
	if err != nil {
		return
	}
	if len(response.Kvs) == 0 || response.Kvs[0].Lease != int64(l.id) {
		_ = l.lose(notHeld)
		return
	}
	until := time.Now().Add(l.length)
	if _, err := member.KeepAliveOnce(ctx, l.id); err != nil || !l.Leading() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if until.After(l.until) {
		l.until = until
	}
}

const notHeld = "etcd no longer names it as the leader"

// Resign lets another lead at once. If etcd cannot be told, the lease runs out instead.
// It goes on for a second, even though ctx has ended.
func (l *Lease) Resign(ctx context.Context) {
	_ = l.lose("it has resigned")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*firstAttempt)
	defer cancel()
	_ = l.client.try(ctx, func(ctx context.Context, etcd *clientv3.Client) error {
		_, err := etcd.Revoke(ctx, l.id)
		return err
	})
}
