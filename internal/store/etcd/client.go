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
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// A request gets firstAttempt before it goes to the next member, and twice as long
	// each time after, until patience ends. A member that hangs thus costs little, and
	// a cluster that is merely slow still gets through.
	firstAttempt = 500 * time.Millisecond
	patience     = 8 * time.Second
	attemptPause = 50 * time.Millisecond

	// pingInterval is the least that gRPC allows.
	pingInterval = 10 * time.Second
)

// The keys, under the prefix.
const (
	// leaderKey lives as long as the leader's lease.
	leaderKey = "leader"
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
	etcd   *clientv3.Client
	prefix string
	lease  time.Duration
	// undialled is why the last call found no connection. etcd's client reports only
	// that the time ran out.
	undialled atomic.Pointer[string]
}

// Dial waits for the cluster only if it has to log in.
func Dial(ctx context.Context, o Options) (*Client, error) {
	c := &Client{prefix: o.Prefix, lease: o.Lease}
	retries := backoff.DefaultConfig
	retries.BaseDelay, retries.MaxDelay = 100*time.Millisecond, time.Second
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: patience}),
		grpc.WithChainUnaryInterceptor(c.noteUndialled),
	}
	if o.Dial != nil {
		options = append(options, grpc.WithContextDialer(o.Dial))
	}
	// ctx bounds the login, and not the client, which still has to resign after it.
	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	var err error
	c.etcd, err = clientv3.New(clientv3.Config{
		Endpoints: o.Endpoints, TLS: o.TLS, Username: o.Username, Password: o.Password, Context: life, Logger: zap.NewNop(),
		DialTimeout: patience, DialKeepAliveTime: pingInterval, DialKeepAliveTimeout: pingInterval / 2, DialOptions: options,
	})
	if err != nil {
		return nil, c.explain(err)
	}
	return c, nil
}

// Close ends the connection. It does not resign.
func (c *Client) Close() { _ = c.etcd.Close() }

func (c *Client) noteUndialled(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := call(ctx, method, request, reply, conn, options...)
	if _, cause, found := strings.Cut(status.Convert(err).Message(), "latest balancer error: "); found {
		cause = strings.TrimPrefix(cause, "last connection error: ")
		c.undialled.Store(&cause)
	} else {
		c.undialled.Store(nil)
	}
	return err
}

func (c *Client) explain(err error) error {
	switch cause := c.undialled.Load(); {
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w: it is full; compact and defragment it, and disarm its alarm", ErrUnavailable)
	case errors.Is(err, rpctypes.ErrAuthFailed) || errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w: %w; check etcd.username and its password, and that it may read and write %s", ErrUnavailable, err, c.prefix)
	case !errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case cause != nil:
		return fmt.Errorf("%w: %s; check etcd.endpoints and the TLS files", ErrUnavailable, *cause)
	default:
		return fmt.Errorf("%w: it does not answer; check that most of its members are up", ErrUnavailable)
	}
}

// try repeats a request, which must bear that, while the trouble may pass.
func (c *Client) try(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for timeout := firstAttempt; ; {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := request(attempt)
		if attempt.Err() != nil {
			timeout *= 2
		}
		cancel()
		if err == nil || errors.Is(err, ErrDeposed) {
			return err
		}
		if !passing(err) {
			return c.explain(err)
		}
		select {
		case <-ctx.Done():
			return c.explain(err)
		case <-time.After(attemptPause):
		}
	}
}

func passing(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	// A member that runs out of time says so with the code Unknown.
	return code == codes.Unavailable || code == codes.DeadlineExceeded || strings.Contains(err.Error(), context.DeadlineExceeded.Error())
}
