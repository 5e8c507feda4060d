package emulator

import (
	"math/rand/v2"
	"net/netip"
	"syscall"
	"time"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// An emulated RDMA NIC is as unhelpful as Soft-RoCE. Its source ports follow from no
// formula that a controller could know, they change when it is opened again, and it
// stamps no times.

func (h *host) OpenRoCE(nic string, local netip.Addr) (transport.Endpoint, error) {
	if !h.rdma {
		return nil, transport.ErrNoRDMA
	}
	e, err := h.open(nic, netip.AddrPortFrom(local, models.PortRoCE))
	if err != nil {
		return nil, err
	}
	// The largest power of two, up to 4096, that leaves room for all of RoCE's headers.
	const headers = 96
	mtu := 4096
	for mtu > int(e.nic.MTU)-headers {
		mtu /= 2
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.queuePairs++
	e.queue = transport.Queue{Number: h.queuePairs, Key: ^h.queuePairs >> 1, MaxPayload: mtu}
	return queuePair{e}, nil
}

type queuePair struct{ *endpoint }

func (q queuePair) Send(d transport.Datagram) (time.Time, error) {
	if len(d.Payload) > q.queue.MaxPayload {
		return time.Time{}, syscall.EMSGSIZE
	}
	const firstPort, ports = 0xc000, 0x4000
	d.SourcePort = firstPort + uint16(rand.NewPCG(uint64(q.queue.Number), uint64(d.SourcePort)).Uint64()%ports)
	d.To, d.Payload = netip.AddrPortFrom(d.To.Addr(), models.PortRoCE), frame.Datagram{To: d.Queue.Number, Key: d.Queue.Key}.Wrap(d.Payload)
	return q.endpoint.Send(d)
}

// accept returns what an endpoint takes of a packet to its port.
func (e *endpoint) accept(packet frame.Packet) (transport.Arrival, bool) {
	arrival := transport.Arrival{Payload: packet.Message(), From: packet.Flow.Src.Addr(), HopLimit: packet.HopLimit, DSCP: packet.DSCP}
	if e.queue == (transport.Queue{}) {
		arrival.At = time.Now()
		return arrival, true
	}
	header, _ := packet.Datagram()
	return arrival, header == frame.Datagram{To: e.queue.Number, Key: e.queue.Key}
}
