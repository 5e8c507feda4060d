package lab

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/weft-sdn/weft/internal/socket"
)

// A Protocol is one that a node speaks with the controller.
type Protocol string

// Switches speak the first two, and hosts the third.
const (
	GNMI      Protocol = "gNMI"
	P4Runtime Protocol = "P4Runtime"
	Agent     Protocol = "agent"
)

// A Line carries one protocol between a node and any controller.
type Line struct {
	Node     string
	Protocol Protocol
}

// Cut ends the connections on a line, and every new one until it is called with
// false. A BMv2 lab has only gNMI lines. Clear leaves lines as they are.
func (l *Lab) Cut(which Line, cut bool) error {
	found := l.lines[which]
	if found == nil {
		return fmt.Errorf("the lab has no %s line to %q", which.Protocol, which.Node)
	}
	found.set(cut)
	return nil
}

// Connected reports whether a line has a connection open.
func (l *Lab) Connected(which Line) bool {
	found := l.lines[which]
	if found == nil {
		return false
	}
	found.mu.Lock()
	defer found.mu.Unlock()
	return len(found.open) > 0
}

// addLine is called while the lab starts.
func (l *Lab) addLine(node string, protocol Protocol) socket.Network {
	added := &line{network: socket.OrSystem(l.options.Network), open: map[*lineConn]struct{}{}}
	l.lines[Line{node, protocol}] = added
	return added
}

// A line is a Network that keeps hold of its connections.
type line struct {
	network socket.Network

	mu   sync.Mutex
	cut  bool
	open map[*lineConn]struct{}
}

func (l *line) set(cut bool) {
	l.mu.Lock()
	l.cut = cut
	open := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	for _, conn := range open {
		if cut {
			_ = conn.Close()
		}
	}
}

func (l *line) adopt(conn net.Conn) (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		_ = conn.Close()
		return nil, syscall.ECONNRESET
	}
	adopted := &lineConn{conn, l}
	l.open[adopted] = struct{}{}
	return adopted, nil
}

func (l *line) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := l.network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return l.adopt(conn)
}

func (l *line) Listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := l.network.Listen(ctx, address)
	if err != nil {
		return nil, err
	}
	return lineListener{listener, l}, nil
}

type lineListener struct {
	net.Listener
	line *line
}

func (l lineListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn, err = l.line.adopt(conn); err == nil {
			return conn, nil
		}
	}
}

type lineConn struct {
	net.Conn
	line *line
}

func (c *lineConn) Close() error {
	c.line.mu.Lock()
	delete(c.line.open, c)
	c.line.mu.Unlock()
	return c.Conn.Close()
}
