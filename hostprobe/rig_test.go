package hostprobe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// A medium joins the endpoints of all hosts, with the troubles that a test sets.
type medium struct {
	mu         sync.Mutex
	queues     map[door][]transport.Arrival
	overflowed map[door]bool
	// rdma holds the NICs that have it, with the error of opening them. open counts
	// the endpoints that are, and opened those that ever were.
	rdma         map[string]error
	open, opened int
	health       models.Health
	// mtus holds those that are not 1500, and gauged counts the looks at any.
	mtus   map[string]uint16
	gauged int
	// deepest is the most that a queue has held.
	deepest int
	trouble
}

// A door is an address's UDP socket, or one of its queue pairs.
type door struct {
	address netip.Addr
	queue   transport.Queue
}

type trouble struct {
	dropEvery, flipEvery, sent int
	// nicMTU refuses larger packets, and pathMTU loses them.
	nicMTU, pathMTU                      int
	delay, stall                         time.Duration
	loopback, refuse, tooFull, paused    bool
	remark, spoof, unresolved, unstamped bool
	// sendTime passes before a RoCE NIC sends, and is not part of delay.
	sendTime time.Duration
}

type fakeHost struct {
	*medium
	nics []models.NIC
}

type fakeEndpoint struct {
	*medium
	door
}

func (fakeHost) Name() string { return "fake" }

func (h fakeHost) NICs() ([]models.NIC, error) {
	nics := slices.Clone(h.nics)
	for i := range nics {
		nics[i].MTU = h.MTU(nics[i].Name)
	}
	return nics, nil
}

func (h fakeHost) MTU(nic string) uint16 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.gauged++
	return cmp.Or(h.mtus[nic], 1500)
}

func (h fakeHost) Examine(nics []models.NIC) models.Health {
	h.mu.Lock()
	defer h.mu.Unlock()
	health := h.health
	for _, nic := range nics {
		health.NICs = append(health.NICs, models.NICHealth{Name: nic.Name})
	}
	return health
}

func (h fakeHost) Open(_ string, local netip.AddrPort) (transport.Endpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open++
	return fakeEndpoint{h.medium, door{address: local.Addr()}}, nil
}

func (h fakeHost) OpenRoCE(nic string, local netip.Addr) (transport.Endpoint, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err, has := h.rdma[nic]; !has || err != nil {
		return nil, cmp.Or(err, transport.ErrNoRDMA)
	}
	h.open++
	h.opened++
	return fakeEndpoint{h.medium, door{local, transport.Queue{Number: uint32(h.opened), Key: 7, MaxPayload: 1024}}}, nil
}

func (e fakeEndpoint) Close() error {
	e.set(func() { e.open-- })
	return nil
}

func (m *medium) set(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// Traits gives RoCE another TTL than was asked for, as a kernel may.
func (e fakeEndpoint) Traits() transport.Traits {
	if e.queue.Number != 0 {
		return transport.Traits{HopLimit: 255, Queue: e.queue}
	}
	return transport.Traits{HopLimit: transport.HopLimit}
}

func (e fakeEndpoint) Send(d transport.Datagram) (left time.Time, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	to := door{d.To.Addr(), d.Queue}
	exceeds := func(mtu int) bool { return mtu > 0 && len(d.Payload) > transport.PayloadBytes(mtu, e.address) }
	switch {
	case e.unresolved:
		return left, transport.ErrNotYet
	case e.paused:
		return left, transport.ErrHeld
	case e.refuse || exceeds(e.nicMTU) || e.queue.Number != 0 && len(d.Payload) > e.queue.MaxPayload:
		return left, errors.New("network is down")
	case e.queue.Number != 0 && !e.unstamped:
		left = time.Now().Add(e.sendTime)
	}
	e.overflowed[to] = e.overflowed[to] || e.tooFull
	if e.sent++; e.tooFull || exceeds(e.pathMTU) || e.dropEvery > 0 && e.sent%e.dropEvery == 0 {
		return left, nil
	}
	arrival := transport.Arrival{
		Payload: slices.Clone(d.Payload), From: e.address, DSCP: d.DSCP, HopLimit: e.Traits().HopLimit - 3, At: time.Now().Add(e.sendTime + e.delay),
	}
	if e.flipEvery > 0 && e.sent%e.flipEvery == 0 {
		arrival.Payload[e.sent%len(d.Payload)] ^= 1
	}
	if e.loopback {
		arrival.HopLimit += 3
	}
	if e.remark {
		arrival.DSCP = 8
	}
	e.queues[to] = append(e.queues[to], arrival)
	e.deepest = max(e.deepest, len(e.queues[to]))
	if e.spoof {
		arrival.From, arrival.Payload = address(9), slices.Clone(arrival.Payload)
		got, _ := probe.Parse(arrival.Payload)
		got.Seq += 50
		arrival.Payload = got.Fill(nil, probe.Small)
		e.queues[to] = append(e.queues[to], arrival)
	}
	return left, nil
}

func (e fakeEndpoint) Poll(deliver func(transport.Arrival)) (bool, error) {
	e.mu.Lock()
	var stall time.Duration
	if e.address == address(2) || e.address == address(3) {
		stall = e.stall
	}
	e.mu.Unlock()
	time.Sleep(stall)

	e.mu.Lock()
	defer e.mu.Unlock()
	for queue := e.queues[e.door]; len(queue) > 0 && !queue[0].At.After(time.Now()); queue = e.queues[e.door] {
		if e.unstamped {
			queue[0].At = time.Time{}
		}
		deliver(queue[0])
		e.queues[e.door] = queue[1:]
	}
	defer delete(e.overflowed, e.door)
	return e.overflowed[e.door], nil
}

func address(n byte) netip.Addr { return netip.AddrFrom4([4]byte{10, n, 0, 1}) }

// A rig is a hub and two agents: "one" has NICs 1 and 2, and "two" has NIC 3.
type rig struct {
	medium  *medium
	network *socket.Memory
	hub     *Hub
	events  chan models.Event
	running sync.WaitGroup
	// flags are those of the agents that are started.
	flags Agent
}

func newRig(t *testing.T, options ...grpc.ServerOption) *rig {
	t.Helper()
	r := &rig{medium: &medium{queues: map[door][]transport.Arrival{}, overflowed: map[door]bool{}}, network: &socket.Memory{}, events: make(chan models.Event, 1<<14)}
	r.hub = NewHub(models.ProbeSettings{Port: 9602, DSCP: 26, MirrorMask: 1, Timeout: 100 * time.Millisecond}, r.events)
	listener, err := r.network.Listen(t.Context(), "hub:1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.running.Wait)
	r.running.Go(func() { _ = r.hub.Serve(t.Context(), listener, options...) })
	return r
}

func (r *rig) agent(ctx context.Context, name string, log *slog.Logger, nics ...byte) {
	host := fakeHost{medium: r.medium}
	for _, n := range nics {
		host.nics = append(host.nics, models.NIC{Name: string('0' + rune(n)), MAC: models.MAC{2, n}, Addresses: []netip.Prefix{netip.PrefixFrom(address(n), 24)}})
	}
	agent := r.flags
	agent.Name, agent.Controller, agent.Transport, agent.Network, agent.Log = name, "hub:1", host, r.network, log
	r.running.Go(func() { _ = agent.Run(ctx) })
}

// laneTo leads from NIC 1 to another, which is on host "two" if it is NIC 3.
func laneTo(nic byte, roce bool) models.Lane {
	return models.Lane{
		ID: 1, From: models.Port{Node: "one"}, To: models.Port{Node: map[bool]string{false: "one", true: "two"}[nic == 3]}, Rate: 100, Large: 1500, RoCE: roce,
		Flow: models.Flow{Src: netip.AddrPortFrom(address(1), 9603), Dst: netip.AddrPortFrom(address(nic), 9602)},
	}
}

type totals struct {
	arrived, lost, changed, late, bypassed, unsent int
	remarked, malformed, refused, voided, held     int
	// These are the last that came.
	registration models.Registration
	health       models.Health
	delay        time.Duration
}

func (r *rig) totals() (sum totals) {
	for len(r.events) > 0 {
		event := <-r.events
		if registration, is := event.(models.Registration); is {
			sum.registration = registration
		}
		report, _ := event.(models.Report)
		if report.Health != nil {
			sum.health = *report.Health
		}
		sum.remarked, sum.malformed, sum.refused = sum.remarked+int(report.Remarked), sum.malformed+int(report.Malformed), sum.refused+int(report.Refused)
		sum.bypassed, sum.unsent = sum.bypassed+int(report.Bypassed), sum.unsent+int(report.Unsent)
		sum.voided, sum.held = sum.voided+int(report.Voided), sum.held+int(report.Held)
		for _, tally := range report.Tallies {
			sum.arrived, sum.lost, sum.late = sum.arrived+int(tally.Arrived), sum.lost+len(tally.Lost), sum.late+len(tally.Late)
			sum.delay = max(sum.delay, tally.Delay)
			for _, loss := range tally.Lost {
				if loss.Changed {
					sum.changed++
				}
			}
		}
	}
	return sum
}
