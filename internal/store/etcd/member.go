package etcd

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/metadata"
)

// pingInterval is the least that gRPC allows.
const pingInterval = 10 * time.Second

// dialMember gives a member a client of its own. One client for all would take them in
// turn, and lose every third request to a member that hangs.
func dialMember(endpoint string, o Options) (*clientv3.Client, error) {
	retries := backoff.DefaultConfig
	retries.BaseDelay, retries.MaxDelay = 100*time.Millisecond, time.Second
	l := &login{request: etcdserverpb.AuthenticateRequest{Name: o.Username, Password: o.Password}, busy: semaphore.NewWeighted(1)}
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: patience}),
		grpc.WithChainUnaryInterceptor(failFast, l.call), grpc.WithChainStreamInterceptor(l.stream),
	}
	if o.Dial != nil {
		options = append(options, grpc.WithContextDialer(o.Dial))
	}
	return clientv3.New(clientv3.Config{
		Endpoints: []string{endpoint}, TLS: o.TLS, Logger: zap.NewNop(), MaxUnaryRetries: 1,
		DialKeepAliveTime: pingInterval, DialKeepAliveTimeout: pingInterval / 2, DialOptions: options,
	})
}

// failFast has a member that cannot be reached say so, and why.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return call(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

// A login keeps a token for one member, if there is a name to log in with. etcd's client
// would log in for every renewal of a lease, and show its expired token when it asks
// for another, which etcd 3.4 refuses for ever.
type login struct {
	request etcdserverpb.AuthenticateRequest
	busy    *semaphore.Weighted
	// token is nil before the first login, and empty for a cluster that wants none.
	token atomic.Pointer[string]
}

func withToken(ctx context.Context, token *string) context.Context {
	if token == nil || *token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
}

func (l *login) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return open(withToken(ctx, l.token.Load()), desc, conn, method, options...)
}

func (l *login) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	token := l.token.Load()
	if token != nil || l.request.Name == "" {
		if err := call(withToken(ctx, token), method, request, reply, conn, options...); l.request.Name == "" || !outdated(err) {
			return err
		}
	}
	if err := l.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	var err error
	if l.token.Load() == token { // or another call has logged in meanwhile
		var granted etcdserverpb.AuthenticateResponse
		err = call(ctx, "/etcdserverpb.Auth/Authenticate", &l.request, &granted, conn, options...)
		if err == nil || errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
			l.token.Store(&granted.Token)
			err = nil
		}
	}
	if l.busy.Release(1); err != nil {
		return err
	}
	return call(withToken(ctx, l.token.Load()), method, request, reply, conn, options...)
}

func outdated(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
