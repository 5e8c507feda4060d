// Package transport is the boundary between the agent and whatever carries its
// probes. It polls instead of blocking, as a verbs completion queue does: an
// agent that has just polled knows that nothing older waits unread, which is
// what entitles it to call a probe lost.
package transport

import (
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/models"
)

// HopLimit is the TTL with which every probe leaves. One that arrives with as
// much never crossed a switch.
const HopLimit = probe.HopLimit

// PayloadBytes returns what is left of an IP packet after its IP and UDP headers.
func PayloadBytes(packetBytes int, to netip.Addr) int {
	const udp, ipv4, ipv6 = 8, 20, 40
	if to.Is4() {
		return packetBytes - ipv4 - udp
	}
	return packetBytes - ipv6 - udp
}

// A Transport gives access to a host's fabric NICs.
type Transport interface {
	// Name says what carries the probes, such as "udp".
	Name() string

	// NICs lists the host's fabric NICs as they are now.
	NICs() ([]models.NIC, error)

	// Open starts to receive the probes sent to local, an address of the NIC.
	Open(nic string, local netip.AddrPort) (Endpoint, error)
}

// An Endpoint sends and receives on one address of one NIC. One goroutine uses
// it at a time.
type Endpoint interface {
	// Send puts one datagram on the wire, even if it is for this same host. An
	// error means that it did not leave. The payload is not kept.
	//
	// As in RoCEv2, a datagram is never fragmented, so one past the NIC's MTU is
	// an error; and it has no UDP checksum, so changed bits reach the receiver.
	Send(Datagram) error

	// Poll passes on everything that arrived before the call, and never blocks.
	// It reports whether the host may have dropped arrivals for want of room
	// since the last call.
	Poll(deliver func(Arrival)) (overflowed bool, err error)

	Close() error
}

// A Datagram is a probe on its way out.
type Datagram struct {
	// SourcePort picks the path: switches hash it.
	SourcePort uint16
	To         netip.AddrPort
	DSCP       uint8
	Payload    []byte
}

// An Arrival is a datagram that came in. Its payload is valid only during the
// call that delivers it.
type Arrival struct {
	Payload  []byte
	HopLimit uint8
	// At is when the datagram reached the host, not when it was polled.
	At time.Time
}
