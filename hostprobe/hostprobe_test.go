package hostprobe

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// A medium joins the endpoints of all hosts, with the troubles that a test sets.
type medium struct {
	mu         sync.Mutex
	queues     map[netip.Addr][]transport.Arrival
	overflowed map[netip.Addr]bool
	trouble
}

type trouble struct {
	dropEvery, flipEvery, sent int
	// nicMTU refuses larger packets, and pathMTU loses them.
	nicMTU, pathMTU           int
	delay, stall              time.Duration
	loopback, refuse, tooFull bool
}

type fakeHost struct {
	*medium
	nics []models.NIC
}

type fakeEndpoint struct {
	*medium
	local netip.Addr
}

func (fakeHost) Name() string                  { return "fake" }
func (h fakeHost) NICs() ([]models.NIC, error) { return h.nics, nil }
func (fakeEndpoint) Close() error              { return nil }

func (h fakeHost) Open(_ string, local netip.AddrPort) (transport.Endpoint, error) {
	return fakeEndpoint{h.medium, local.Addr()}, nil
}

func (fakeHost) OpenRoCE(string, netip.Addr) (transport.Endpoint, error) {
	return nil, transport.ErrNoRDMA
}
func (fakeHost) Examine([]models.NIC) models.Health                 { return models.Health{} }
func (fakeEndpoint) Traits() transport.Traits                       { return transport.Traits{HopLimit: transport.HopLimit} }
func (e fakeEndpoint) Send(d transport.Datagram) (time.Time, error) { return time.Time{}, e.send(d) }

func (e fakeEndpoint) send(d transport.Datagram) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	exceeds := func(mtu int) bool { return mtu > 0 && len(d.Payload) > transport.PayloadBytes(mtu, e.local) }
	if e.refuse || exceeds(e.nicMTU) {
		return errors.New("network is down")
	}
	if e.tooFull {
		e.overflowed[d.To.Addr()] = true
	}
	if e.sent++; e.tooFull || exceeds(e.pathMTU) || e.dropEvery > 0 && e.sent%e.dropEvery == 0 {
		return nil
	}
	arrival := transport.Arrival{Payload: slices.Clone(d.Payload), From: e.local, DSCP: d.DSCP, HopLimit: transport.HopLimit - 3, At: time.Now().Add(e.delay)}
	if e.flipEvery > 0 && e.sent%e.flipEvery == 0 {
		arrival.Payload[e.sent%len(d.Payload)] ^= 1
	}
	if e.loopback {
		arrival.HopLimit = transport.HopLimit
	}
	e.queues[d.To.Addr()] = append(e.queues[d.To.Addr()], arrival)
	return nil
}

func (e fakeEndpoint) Poll(deliver func(transport.Arrival)) (bool, error) {
	e.mu.Lock()
	var stall time.Duration
	if e.local == address(2) || e.local == address(3) {
		stall = e.stall
	}
	e.mu.Unlock()
	time.Sleep(stall)

	e.mu.Lock()
	defer e.mu.Unlock()
	for queue := e.queues[e.local]; len(queue) > 0 && !queue[0].At.After(time.Now()); queue = e.queues[e.local] {
		deliver(queue[0])
		e.queues[e.local] = queue[1:]
	}
	defer delete(e.overflowed, e.local)
	return e.overflowed[e.local], nil
}

func address(n byte) netip.Addr { return netip.AddrFrom4([4]byte{10, n, 0, 1}) }

// A rig is a hub and two agents: "one" has NICs 1 and 2, and "two" has NIC 3.
type rig struct {
	medium  *medium
	network *socket.Memory
	hub     *Hub
	events  chan models.Event
	running sync.WaitGroup
}

func newRig(t *testing.T, options ...grpc.ServerOption) *rig {
	t.Helper()
	r := &rig{medium: &medium{queues: map[netip.Addr][]transport.Arrival{}, overflowed: map[netip.Addr]bool{}}, network: &socket.Memory{}, events: make(chan models.Event, 1<<14)}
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
	r.running.Go(func() {
		_ = Agent{Name: name, Controller: "hub:1", Transport: host, Network: r.network, Log: log}.Run(ctx)
	})
}

type totals struct {
	arrived, lost, changed, late, bypassed, unsent int
	delay                                          time.Duration
}

func (r *rig) totals() (sum totals) {
	for len(r.events) > 0 {
		report, _ := (<-r.events).(models.Report)
		sum.bypassed, sum.unsent = sum.bypassed+int(report.Bypassed), sum.unsent+int(report.Unsent)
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

func TestWhatIsReportedWithinAHostAndBetweenHosts(t *testing.T) {
	near := func(got, want int) bool { return got >= want-3 && got <= want+3 }
	for name, c := range map[string]struct {
		trouble trouble
		holds   func(got totals, sameHost bool) bool
	}{
		"all well": {trouble{delay: time.Millisecond}, func(g totals, sameHost bool) bool {
			return g.lost == 0 && g.arrived > 490 && (g.delay == time.Millisecond) == sameHost
		}},
		"one in ten lost":        {trouble{dropEvery: 10}, func(g totals, _ bool) bool { return near(g.lost, 30) }},
		"one in ten changed":     {trouble{flipEvery: 10}, func(g totals, _ bool) bool { return near(g.changed, 30) && g.lost == g.changed && g.late == 0 }},
		"large probes just fit":  {trouble{nicMTU: 1500, pathMTU: 1500}, func(g totals, _ bool) bool { return g.lost+g.unsent == 0 }},
		"large probes lost":      {trouble{pathMTU: 1499}, func(g totals, _ bool) bool { return near(g.lost, 75) && g.changed == 0 }},
		"large probes refused":   {trouble{nicMTU: 1499}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.unsent, 75) && g.arrived > 490 }},
		"a black hole":           {trouble{dropEvery: 1}, func(g totals, _ bool) bool { return near(g.lost, 300) }},
		"late, but not lost":     {trouble{delay: 300 * time.Millisecond}, func(g totals, _ bool) bool { return g.lost > 250 && g.late == g.lost }},
		"a stalled receiver":     {trouble{stall: 2 * time.Second}, func(g totals, _ bool) bool { return g.lost == 0 && g.arrived > 0 }},
		"a full receive buffer":  {trouble{tooFull: true}, func(g totals, _ bool) bool { return g.lost == 0 && g.arrived > 0 }},
		"a stall that fills it":  {trouble{stall: 4 * time.Second, tooFull: true}, func(g totals, _ bool) bool { return g.lost == 0 }},
		"probes that never left": {trouble{refuse: true}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.unsent, 300) }},
		"probes on the loopback": {trouble{loopback: true}, func(g totals, _ bool) bool { return near(g.bypassed, 300) && g.arrived < 310 }},
	} {
		for to, receiver := range map[byte]string{2: "one", 3: "two"} {
			t.Run(name+" to "+receiver, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t)
					r.agent(t.Context(), "one", slog.New(slog.DiscardHandler), 1, 2)
					r.agent(t.Context(), "two", slog.New(slog.DiscardHandler), 3)
					time.Sleep(time.Second)
					lane := models.Lane{
						ID: 1, From: models.Port{Node: "one"}, To: models.Port{Node: receiver}, Rate: 100, Large: 1500,
						Flow: models.Flow{Src: netip.AddrPortFrom(address(1), 9603), Dst: netip.AddrPortFrom(address(to), 9602)},
					}
					// The receiver hears of the lane late, which must not look like loss.
					for _, host := range []string{"one", receiver} {
						r.hub.Send(models.ProbePlan{Host: host, Set: []models.Lane{lane}})
						time.Sleep(250 * time.Millisecond)
					}
					for _, trouble := range []trouble{c.trouble, {delay: c.trouble.delay % (10 * time.Millisecond)}} {
						r.medium.mu.Lock()
						r.medium.trouble = trouble
						r.medium.mu.Unlock()
						time.Sleep(3 * time.Second)
					}
					if got := r.totals(); !c.holds(got, receiver == "one") {
						t.Errorf("reported %+v", got)
					}
				})
			})
		}
	}
}

func TestGoodNewsOfABurstIsHurried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.agent(t.Context(), "one", slog.New(slog.DiscardHandler), 1, 2)
		time.Sleep(1100 * time.Millisecond) // just past a report
		r.hub.Send(models.ProbePlan{Host: "one", Set: []models.Lane{{
			ID: 1, From: models.Port{Node: "one"}, To: models.Port{Node: "one"}, Rate: 1000,
			Flow: models.Flow{Src: netip.AddrPortFrom(address(1), 9603), Dst: netip.AddrPortFrom(address(2), 9602)},
		}}})
		time.Sleep(280 * time.Millisecond)
		early := r.totals().arrived
		time.Sleep(80 * time.Millisecond)
		if due := r.totals().arrived; early != 0 || due < 200 {
			t.Errorf("%d arrivals were told early, and %d when due", early, due)
		}
	})
}

func TestSecondAgentWithOneNameWaitsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var log strings.Builder
		first, stopFirst := context.WithCancel(t.Context())
		second, stopSecond := context.WithCancel(t.Context())
		r.agent(first, "twin", slog.New(slog.DiscardHandler), 1)
		time.Sleep(time.Second)
		r.agent(second, "twin", slog.New(slog.NewTextHandler(&log, nil)), 2)
		time.Sleep(10 * time.Second)
		stopFirst()
		time.Sleep(3 * time.Second)

		var story []string
		for len(r.events) > 0 {
			switch event := (<-r.events).(type) {
			case models.Registration:
				story = append(story, "NIC "+event.Host.NICs[0].Name)
			case models.Departure:
				story = append(story, "gone")
			}
		}
		stopSecond()
		synctest.Wait()
		if want := []string{"NIC 1", "gone", "NIC 2"}; !slices.Equal(story, want) {
			t.Errorf("got %q, want %q", story, want)
		}
		if got := strings.Count(log.String(), "another agent is attached as twin"); got != 1 {
			t.Errorf("the cause was logged %d times:\n%s", got, log.String())
		}
	})
}

func TestAgentThatIsWronglySetUpSaysSo(t *testing.T) {
	for want, agent := range map[string]Agent{
		"is not an address":     {Name: "a", Controller: "nowhere"},
		"no Ethernet interface": {Name: "a", Controller: "127.0.0.1:1", Interfaces: []string{"no-such-nic*"}},
		"interface pattern":     {Name: "a", Controller: "127.0.0.1:1", Interfaces: []string{"["}},
		"holds a space":         {Name: "a b", Controller: "127.0.0.1:1", Transport: fakeHost{}},
	} {
		if err := agent.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
