package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
)

const (
	// electionPatience is how long a call waits for a leader, once some controller
	// has been heard from.
	electionPatience = 15 * time.Second
	retryPause       = 100 * time.Millisecond
	// maxHints bounds the connections that standbys can make a client open.
	maxHints = 16
)

// A group is the controllers of one fabric, of which the leader alone answers.
type group struct {
	given   []string
	options []grpc.DialOption

	mu     sync.Mutex
	conns  map[string]*grpc.ClientConn
	leader string
	closed bool
}

func newGroup(addresses []string, options []grpc.DialOption) (*group, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no address of a controller was given")
	}
	// gRPC's defaults take minutes to notice a machine that has died, or is back.
	prompt := []grpc.DialOption{
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			MinConnectTimeout: 5 * time.Second, Backoff: backoff.Config{BaseDelay: retryPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
		}),
	}
	g := &group{given: slices.Clone(addresses), options: append(prompt, options...), conns: map[string]*grpc.ClientConn{}}
	for _, address := range addresses {
		if _, err := g.conn(address); err != nil {
			return nil, errors.Join(err, g.close())
		}
	}
	return g, nil
}

// conn dials every address with the same options, and so the same credentials.
func (g *group) conn(address string) (*grpc.ClientConn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch conn := g.conns[address]; {
	case g.closed:
		return nil, status.Error(codes.Canceled, "the client is closed")
	case conn != nil:
		return conn, nil
	case len(g.conns) >= len(g.given)+maxHints:
		return nil, status.Errorf(codes.Unavailable, "standbys have named more than %d other leaders; give the client all the addresses", maxHints)
	}
	if err := socket.Check(address); err != nil {
		return nil, err
	}
	conn, err := socket.Peer{Address: address}.Client(g.options...)
	if err == nil {
		g.conns[address] = conn
	}
	return conn, err
}

func (g *group) close() (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, conn := range g.conns {
		err = errors.Join(err, conn.Close())
	}
	g.conns, g.closed = nil, true
	return err
}

// An attempt makes a call on one connection, with an option that notes who answered.
type attempt func(*grpc.ClientConn, grpc.CallOption) error

// call repeats an attempt until the leader has answered it. It gives up at once if no
// controller can be reached at all.
func (g *group) call(ctx context.Context, try attempt) error {
	s := &search{group: g, try: try}
	for deadline := time.Now().Add(electionPatience); ; {
		err := s.round(ctx)
		if status.Code(err) != codes.Unavailable || !s.heard || time.Now().After(deadline) {
			return err
		}
		if ended := sleep(ctx, retryPause); ended != nil {
			return status.Errorf(status.Code(ended), "no leader has answered: %s", socket.Cause(err))
		}
	}
}

func (g *group) prefer(address string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.leader = address
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	case <-time.After(pause):
		return nil
	}
}
