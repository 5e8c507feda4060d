package etcd

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// pingInterval is the least that gRPC allows.
const pingInterval = 10 * time.Second

// A member has a client of its own. One client for all would take them in turn, and
// lose every third request to a member that hangs.
type member struct {
	config clientv3.Config
	// slot holds the client, which is nil until it has logged in.
	slot chan *clientv3.Client
}

func newMember(endpoint string, o Options) member {
	retries := backoff.DefaultConfig
	retries.BaseDelay, retries.MaxDelay = 100*time.Millisecond, time.Second
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: patience}),
		grpc.WithChainUnaryInterceptor(failFast),
		// etcd's own logs in anew for each stream, and so for each renewal of a lease,
		// which costs the cluster a password hash and a write.
		grpc.WithStreamInterceptor(nil),
	}
	if o.Dial != nil {
		options = append(options, grpc.WithContextDialer(o.Dial))
	}
	m := member{slot: make(chan *clientv3.Client, 1), config: clientv3.Config{
		Endpoints: []string{endpoint}, TLS: o.TLS, Username: o.Username, Password: o.Password, Logger: zap.NewNop(),
		DialKeepAliveTime: pingInterval, DialKeepAliveTimeout: pingInterval / 2, DialOptions: options,
		// The second try is for a token that has expired.
		MaxUnaryRetries: 2,
	}}
	m.slot <- nil
	return m
}

// failFast has a member that cannot be reached say so, and why.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return call(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false))...)
}

// connect waits for the member only if it has to log in.
func (m member) connect(ctx context.Context) (client *clientv3.Client, err error) {
	select {
	case client = <-m.slot:
		defer func() { m.slot <- client }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if client != nil {
		return client, nil
	}
	// ctx bounds the login, and not the client's life.
	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, abandon)
	config := m.config
	config.Context = life
	if client, err = clientv3.New(config); stop() {
		return client, err
	}
	if client != nil {
		_ = client.Close()
	}
	return nil, ctx.Err()
}

func (m member) close() {
	if client := <-m.slot; client != nil {
		_ = client.Close()
	}
}
