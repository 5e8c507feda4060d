package northbound_test

import (
	"context"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/client"
)

// A rig is servers and clients on a network in memory.
type rig struct {
	*testing.T
	network socket.Memory
}

// run serves at an address until the test ends, or stop is called.
func (r *rig) run(address string, source northbound.Source, options ...grpc.ServerOption) (server *northbound.Server, stop func()) {
	r.Helper()
	listener, err := r.network.Listen(r.Context(), address)
	if err != nil {
		r.Fatal(err)
	}
	if source.Read == nil {
		source.Read = reading(twoLeaves())
	}
	server = northbound.NewServer(source)
	ctx, cancel := context.WithCancel(r.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx, listener, options...) })
	stop = func() {
		cancel()
		serving.Wait()
	}
	r.Cleanup(stop)
	return server, stop
}

func (r *rig) standby(address, leader string) (stop func()) {
	_, stop = r.run(address, northbound.Source{},
		grpc.UnaryInterceptor(func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
			return nil, socket.NotLeader(leader)
		}),
		grpc.StreamInterceptor(func(any, grpc.ServerStream, *grpc.StreamServerInfo, grpc.StreamHandler) error {
			return socket.NotLeader(leader)
		}))
	return stop
}

func (r *rig) client(addresses ...string) *client.Client {
	r.Helper()
	api, err := client.NewGroup(addresses, grpc.WithContextDialer(r.network.Dial))
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = api.Close() })
	return api
}

// only serves one source, and returns a client of it.
func only(t *testing.T, source northbound.Source) (*northbound.Server, *client.Client) {
	r := &rig{T: t}
	server, _ := r.run("a:1", source)
	return server, r.client("a:1")
}

func reading(core *controller.Core) func(func(*controller.Core)) {
	var mu sync.Mutex
	return func(read func(*controller.Core)) {
		mu.Lock()
		defer mu.Unlock()
		read(core)
	}
}
