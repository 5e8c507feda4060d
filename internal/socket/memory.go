package socket

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"

	"google.golang.org/grpc/test/bufconn"
)

// Memory is a Network inside the process. Nothing in it waits on the kernel, so
// whole fabrics can run in virtual time. The zero value is ready to use.
type Memory struct {
	mu        sync.Mutex
	listeners map[string]*memoryListener
	lastPort  int
}

const memoryBufferBytes = 64 << 10

// Listen claims an address. Port 0 picks a free port.
func (m *Memory) Listen(_ context.Context, address string) (net.Listener, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if host, ok := strings.CutSuffix(address, ":0"); ok {
		m.lastPort++
		address = fmt.Sprintf("%s:%d", host, m.lastPort)
	}
	if m.listeners[address] != nil {
		return nil, fmt.Errorf("listen %s: %w", address, syscall.EADDRINUSE)
	}
	if m.listeners == nil {
		m.listeners = map[string]*memoryListener{}
	}
	l := &memoryListener{Listener: bufconn.Listen(memoryBufferBytes), network: m, address: memoryAddr(address)}
	m.listeners[address] = l
	return l, nil
}

// Dial connects to a listener of the same Memory.
func (m *Memory) Dial(ctx context.Context, address string) (net.Conn, error) {
	m.mu.Lock()
	l := m.listeners[address]
	m.mu.Unlock()
	if l == nil {
		return nil, fmt.Errorf("dial %s: %w", address, syscall.ECONNREFUSED)
	}
	return l.DialContext(ctx)
}

type memoryListener struct {
	*bufconn.Listener
	network *Memory
	address memoryAddr
}

func (l *memoryListener) Addr() net.Addr { return l.address }

func (l *memoryListener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[string(l.address)] == l {
		delete(l.network.listeners, string(l.address))
	}
	return l.Listener.Close()
}

type memoryAddr string

func (memoryAddr) Network() string  { return "memory" }
func (a memoryAddr) String() string { return string(a) }
