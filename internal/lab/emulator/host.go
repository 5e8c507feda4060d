package emulator

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// maxArrivals is the room in an endpoint's receive queue.
const maxArrivals = 4096

// A host is the agent's transport on the emulated fabric.
type host struct {
	nics    []models.NIC
	ports   map[string]*port
	network socket.Network
	freezer freezer
	rdma    bool

	mu         sync.Mutex
	endpoints  map[netip.AddrPort]*endpoint
	queuePairs uint32
}

func newHost(h models.Host, ports map[models.Port]*port, observer blueprint.Observer) *host {
	self := &host{ports: map[string]*port{}, endpoints: map[netip.AddrPort]*endpoint{}}
	for _, nic := range h.NICs {
		nic.Peer = models.Port{} // a host cannot know that
		p := ports[models.Port{Node: h.Name, Name: nic.Name}]
		p.receive = func(data []byte) {
			observe(observer, p.name, data)
			self.receive(nic, data)
		}
		self.nics, self.ports[nic.Name] = append(self.nics, nic), p
	}
	return self
}

func observe(observer blueprint.Observer, at models.Port, data []byte) {
	const windowOffset = 14
	switch p := parse(data); p.protocol {
	case protocolUDP:
		if p.dstPort == blueprint.ProbePort {
			return
		}
	case protocolTCP:
		if window := p.transportAt() + windowOffset; len(data) < window+2 || number(data[window:window+2]) != blueprint.StreamWindow {
			return
		}
	}
	observer.Arrived(at, data)
}

func (h *host) receive(nic models.NIC, data []byte) {
	packet, err := frame.Decode(data)
	if err != nil || packet.DstMAC != nic.MAC || packet.Flow.Protocol != models.ProtocolUDP {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.endpoints[packet.Flow.Dst]
	if e == nil {
		return
	}
	if arrival, taken := e.accept(packet); taken && len(e.arrivals) < maxArrivals {
		e.arrivals = append(e.arrivals, arrival)
	} else if taken {
		e.overflowed = true
	}
}

func (*host) Name() string { return "emulated" }

func (h *host) NICs() ([]models.NIC, error) { return h.nics, nil }

func (h *host) Open(nic string, local netip.AddrPort) (transport.Endpoint, error) {
	e, err := h.open(nic, local)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (h *host) open(nic string, local netip.AddrPort) (*endpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.nics, func(n models.NIC) bool { return n.Name == nic })
	if i < 0 {
		return nil, fmt.Errorf("%s: %w", nic, syscall.ENODEV)
	}
	if h.endpoints[local] != nil {
		return nil, fmt.Errorf("%s: %w", local, syscall.EADDRINUSE)
	}
	h.endpoints[local] = &endpoint{host: h, nic: h.nics[i], local: local}
	return h.endpoints[local], nil
}

func (*host) Examine([]models.NIC) models.Health { return models.Health{} }

type endpoint struct {
	host  *host
	nic   models.NIC
	local netip.AddrPort
	queue transport.Queue

	// Under the host's lock.
	arrivals   []transport.Arrival
	overflowed bool
}

func (e *endpoint) Traits() transport.Traits {
	return transport.Traits{HopLimit: transport.HopLimit, Queue: e.queue}
}

func (e *endpoint) Send(d transport.Datagram) (time.Time, error) {
	if len(d.Payload) > transport.PayloadBytes(int(e.nic.MTU), d.To.Addr()) {
		return time.Time{}, syscall.EMSGSIZE
	}
	data, err := frame.Packet{
		SrcMAC: e.nic.MAC, DstMAC: blueprint.AnyGateway(), DSCP: d.DSCP, HopLimit: transport.HopLimit, Payload: d.Payload, NoChecksum: true,
		Flow: models.Flow{Src: netip.AddrPortFrom(e.local.Addr(), d.SourcePort), Dst: d.To},
	}.EncodeUDP()
	if err == nil {
		e.host.ports[e.nic.Name].send(data)
	}
	return time.Time{}, err
}

func (e *endpoint) Poll(deliver func(transport.Arrival)) (bool, error) {
	e.host.mu.Lock()
	arrivals, overflowed := e.arrivals, e.overflowed
	e.arrivals, e.overflowed = nil, false
	e.host.mu.Unlock()
	for _, arrival := range arrivals {
		deliver(arrival)
	}
	return overflowed, nil
}

func (e *endpoint) Close() error {
	e.host.mu.Lock()
	defer e.host.mu.Unlock()
	delete(e.host.endpoints, e.local)
	return nil
}
