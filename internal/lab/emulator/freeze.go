package emulator

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// A freezer stands in for SIGSTOP. A frozen agent gets no further than its next
// look at its NICs or its connection, so it answers no keep-alive either.
type freezer struct {
	mu sync.Mutex
	// thawed is nil unless frozen.
	thawed chan struct{}
}

func (f *freezer) set(frozen bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if frozen && f.thawed == nil {
		f.thawed = make(chan struct{})
	} else if !frozen && f.thawed != nil {
		close(f.thawed)
		f.thawed = nil
	}
}

// pass waits out a freeze. It fails once ctx has ended, so that an agent which
// is killed while frozen has no last word.
func (f *freezer) pass(ctx context.Context) error {
	f.mu.Lock()
	thawed := f.thawed
	f.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// The types below put a freezer's pass in the way of one run of an agent.

type freezingTransport struct {
	transport.Transport
	pass func() error
}

func (t freezingTransport) NICs() ([]models.NIC, error) {
	_ = t.pass() // an error here would read as an agent that is wrongly set up
	return t.Transport.NICs()
}

func (t freezingTransport) Open(nic string, local netip.AddrPort) (transport.Endpoint, error) {
	endpoint, err := t.Transport.Open(nic, local)
	if err != nil {
		return nil, err
	}
	return freezingEndpoint{endpoint, t.pass}, nil
}

type freezingEndpoint struct {
	transport.Endpoint
	pass func() error
}

func (e freezingEndpoint) Poll(deliver func(transport.Arrival)) (bool, error) {
	if err := e.pass(); err != nil {
		return false, err
	}
	return e.Endpoint.Poll(deliver)
}

type freezingNetwork struct {
	socket.Network
	pass func() error
}

func (n freezingNetwork) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := n.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return freezingConn{conn, n.pass}, nil
}

type freezingConn struct {
	net.Conn
	pass func() error
}

// Write is enough to hold up: what a frozen agent reads, a kernel would buffer.
func (c freezingConn) Write(b []byte) (int, error) {
	if err := c.pass(); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}
