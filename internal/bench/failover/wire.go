package failover

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weft-sdn/weft/internal/socket"
)

// A wireState says what becomes of the bytes that a controller sends.
type wireState int

const (
	passing wireState = iota
	// holding lets each connection pass until it carries the mark.
	holding
	// dropping keeps what is held, and does not pass on that a connection has closed.
	dropping
)

// A wire carries some of a controller's connections.
type wire struct {
	mu      sync.Mutex
	state   wireState
	mark    []byte
	strands map[*strand]bool
	// lastHeld is when it last took in bytes to hold.
	lastHeld time.Time
}

// A strand is one connection: the wire's end of the pipe to the controller, and its
// own to the server.
type strand struct {
	near, far net.Conn
	held      []byte
}

func (w *wire) dial(ctx context.Context, network socket.Network, address string) (net.Conn, error) {
	far, err := network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state != passing {
		_ = far.Close()
		return nil, syscall.EHOSTUNREACH
	}
	theirs, near := net.Pipe()
	s := &strand{near: near, far: far}
	if w.strands == nil {
		w.strands = map[*strand]bool{}
	}
	w.strands[s] = true
	go w.carry(s)
	go func() {
		_, _ = io.Copy(near, far)
		_ = near.Close()
		_, _ = io.Copy(io.Discard, far)
	}()
	return theirs, nil
}

func (w *wire) carry(s *strand) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := s.near.Read(buffer)
		w.mu.Lock()
		state := w.state
		if state == holding && s.held == nil && !bytes.Contains(buffer[:n], w.mark) {
			state = passing
		}
		if state == holding {
			s.held, w.lastHeld = append(s.held, buffer[:n]...), time.Now()
		} else if state == passing && err != nil {
			_ = s.far.Close()
			delete(w.strands, s)
		}
		w.mu.Unlock()
		if err != nil {
			return
		}
		if state == passing {
			_, _ = s.far.Write(buffer[:n]) // the other direction sees a failure too
		}
	}
}

func (w *wire) drop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state = dropping
}

// holdWrites goes by the term, which on an open connection only writes carry.
func (w *wire) holdWrites(term uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state, w.mark, w.lastHeld = holding, protowire.AppendVarint(nil, term), time.Time{}
}

// holdsWrites reports whether some have been sent, and to their end.
func (w *wire) holdsWrites() bool {
	const quiet = 100 * time.Millisecond
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.lastHeld.IsZero() && time.Since(w.lastHeld) >= quiet
}

// release delivers what was held.
func (w *wire) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for s := range w.strands {
		_, _ = s.far.Write(s.held)
		s.held = nil
	}
}

// mend lets new connections pass. Those that may have lost bytes are ended.
func (w *wire) mend() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state == passing {
		return
	}
	for s := range w.strands {
		_, _ = s.near.Close(), s.far.Close()
	}
	w.state, w.strands = passing, nil
}
