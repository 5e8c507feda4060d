package roce

import (
	"io"
	"net/netip"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/transport"
)

// A host is what the kernel says of one address of one NIC. Several goroutines ask at once.
type host interface {
	Locate() (nics.Port, error)
	// LinkMTU is the netdev's MTU. It is much cheaper than Locate.
	LinkMTU() int
	// DefaultHopLimit is the TTL of the kernel's own packets, or zero if unknown.
	DefaultHopLimit() uint8
	// LoopsBack reports whether the kernel routes to an address without leaving the host.
	LoopsBack(to netip.Addr) bool
	// Yield lets the kernel's own threads run.
	Yield()
	// Lockable is how many bytes the process may lock in all.
	Lockable() uint64
	Open(port nics.Port, room room) (device, error)
}

// A room is the receive buffers of a device. One more of the same size is for sending.
type room struct{ buffers, bufferBytes int }

// A device is one open RDMA port. Only NewHandle, GID and the closing of handles
// happen on more than one goroutine.
type device interface {
	// Buffer returns a receive buffer by its number, or with the next number that for sending.
	Buffer(number int) []byte

	// NewReceiver is called once. The completions of its buffers have their numbers as ids.
	NewReceiver(key uint32) (receiveQueue, error)
	Received(into []verbs.Completion) (int, error)

	NewSender(key uint32) (sendQueue, error)
	Sent(into []verbs.Completion) (int, error)

	// NewHandle may block for a second.
	NewHandle(verbs.Route) (handle, error)
	GID(index int) (netip.Addr, error)

	// Clock is zero unless completions have timestamps.
	Clock() verbs.Clock
	ReadClock() (uint64, error)

	NextEvent() (verbs.Event, error)
	// Leaving reports a removal of which no event tells. It waits for Close.
	Leaving() bool

	// Close follows that of all its queues and handles.
	Close() error
}

type handle io.Closer

type receiveQueue interface {
	Number() uint32
	Post(buffer int) error
	Flush() error
	Restart() error
	Close() error
}

type sendQueue interface {
	// Post sends a payload that lies in the send buffer.
	Post(id uint64, payload []byte, via handle, to transport.Queue) error
	Restart() error
	Close() error
}
