// Package etcd keeps the store in an etcd cluster, which also elects the one
// controller that may write it.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// A request gets firstAttempt before it goes to the next member, and half as long again
	// after each time-out, until patience ends. A member that hangs thus costs little, and
	// a cluster that is merely slow still gets through.
	firstAttempt = 500 * time.Millisecond
	patience     = 8 * time.Second
	attemptPause = 50 * time.Millisecond
)

// The keys, under the prefix.
const (
	// leaderKey lives as long as the leader's lease.
	leaderKey = "leader"
	// Each standby has a key under standbyPrefix, which lives as long as its lease.
	standbyPrefix = "standby/"
	// serialKey numbers the leader's latest transaction.
	serialKey = "serial"

	storePrefix = "store/"
	dataPrefix  = storePrefix + "data/"
	// The parts of a large commit wait under stagedPrefix, and count once sealedKey exists.
	stagedPrefix = storePrefix + "staged/"
	sealedKey    = storePrefix + "sealed"
)

// ErrUnavailable wraps every error that comes from etcd, or from not reaching it.
var ErrUnavailable = errors.New("etcd cannot be used")

// Options say how to reach a cluster.
type Options struct {
	// Endpoints are URLs, all http or all https.
	Endpoints []string
	// Prefix starts every key.
	Prefix             string
	TLS                *tls.Config
	Username, Password string
	// Lease is how long a silent leader stays one, in whole seconds.
	Lease time.Duration
	// Dial is nil for the machine's own network.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// A Client is a connection to a cluster.
type Client struct {
	members []*clientv3.Client
	// turn, modulo their number, is the member that gets requests until it fails one.
	turn   atomic.Uint32
	prefix string
	lease  time.Duration
	// pageKeys is how many are read at a time. For each page etcd counts all the rest.
	pageKeys int64
}

// New returns a client that connects on first use.
func New(o Options) (*Client, error) {
	c := &Client{prefix: o.Prefix, lease: o.Lease, pageKeys: 10_000}
	for _, endpoint := range o.Endpoints {
		member, err := dialMember(endpoint, o)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("etcd at %s: %w", endpoint, err)
		}
		c.members = append(c.members, member)
	}
	return c, nil
}

// Close ends the connections. It does not resign.
func (c *Client) Close() {
	for _, member := range c.members {
		_ = member.Close()
	}
}

// try repeats a request, which must bear that, while the trouble may pass.
func (c *Client) try(ctx context.Context, request func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var telling error
	for timeout := firstAttempt; ; {
		turn := c.turn.Load()
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := request(attempt, c.members[turn%uint32(len(c.members))])
		if attempt.Err() != nil {
			timeout += timeout / 2
		}
		cancel()
		if err == nil || errors.Is(err, ErrDeposed) {
			return err
		} else if !passing(err) {
			return c.explain(err)
		}
		// A member that is there and has no answer says more than one that is away.
		if telling == nil || unreached(telling) && ctx.Err() == nil {
			telling = err
		}
		c.turn.CompareAndSwap(turn, turn+1)
		select {
		case <-ctx.Done():
			return c.explain(telling)
		case <-time.After(attemptPause):
		}
	}
}

// unreached goes by the code that gRPC itself gives. etcd's own errors have none.
func unreached(err error) bool { return status.Code(err) == codes.Unavailable }

func passing(err error) bool {
	etcdErr, _ := errors.AsType[rpctypes.EtcdError](err)
	// A member that runs out of time says so with the code Unknown.
	return unreached(err) || etcdErr.Code() == codes.Unavailable || status.Code(err) == codes.DeadlineExceeded ||
		strings.Contains(err.Error(), context.DeadlineExceeded.Error())
}

func (c *Client) explain(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: it is full; compact and defragment it, and disarm its alarm", ErrUnavailable)
	case errors.Is(err, rpctypes.ErrAuthFailed) || errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: %w; check etcd.username and its password, and that it may read and write %s", ErrUnavailable, err, c.prefix)
	case unreached(err):
		return fmt.Errorf("%w: %s; check etcd.endpoints and the TLS files", ErrUnavailable, status.Convert(err).Message())
	case passing(err):
		return fmt.Errorf("%w: it does not answer; check that most of its members are up", ErrUnavailable)
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}
