package trace

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/fabric/fabrictest"
	"github.com/weft-sdn/weft/models"
)

// A world is three tiers, each leaf with a host, whose switches answer at once.
type world struct {
	*Tracer
	*rand.Rand
	counts map[spot]tally
	trace  models.Trace
	// sample is called at each step.
	sample func()
}

func (*world) Ready(fabric.NodeID) bool                { return true }
func (*world) ACL(fabric.NodeID) []models.ACLRule      { return []models.ACLRule{{Name: "first"}} }
func (*world) Incident(fabric.LinkID) *models.Incident { return nil }

const hostPort = 99

func newWorld(seed uint64) *world {
	cables := fabrictest.Clos(2, 2, 2, 2, 2)
	g := fabrictest.Graph(cables, len(cables))
	for _, leaf := range g.Leaves {
		inventory, prefix := g.Inventory(leaf), g.Nodes[leaf].Prefixes[0]
		inventory.Ports = append(inventory.Ports, models.PortState{Name: "access", Number: hostPort, Numbered: true})
		g.Observe(leaf, inventory)
		g.Declare(models.Host{Name: "host-" + inventory.Switch, NICs: []models.NIC{{
			Name: "nic", MAC: models.MAC{2, byte(leaf)}, Addresses: []netip.Prefix{netip.PrefixFrom(prefix.Addr().Next(), 24)}, Peer: models.Port{Node: inventory.Switch, Name: "access"},
		}}})
	}
	g.Discover(nil)
	g.AssignPrefixes()
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), counts: map[spot]tally{}}
	w.Tracer = New(g, Config{Fabric: w, Settings: models.TraceSettings{Rate: 200, PeriodMask: 4, Period: time.Second}, Probes: models.ProbeSettings{Port: 9602, Timeout: 100 * time.Millisecond}})
	w.now, w.sample = time.Unix(1, 0), func() {
		for link := range g.Ports {
			w.Port(fabric.LinkID(link), 0, 0, w.now)
		}
	}
	return w
}

func (w *world) until(state models.TraceState) {
	for w.trace.State != state && !w.trace.State.Final() {
		effects := w.Step(w.now.Add(50 * time.Millisecond))
		for _, news := range effects.News {
			w.trace = news.Trace
		}
		for _, tracing := range effects.Tracings {
			node, _ := w.graph.Switch(tracing.Switch)
			answer := models.Traced{Revision: tracing.Revision}
			for at, t := range w.counts {
				if at.node == node {
					answer.Counts = append(answer.Counts, models.TraceTally{Slot: w.lastSlot, Port: at.port, Received: t.received, Queued: t.queued, Sent: t.sent})
				}
			}
			w.Traced(node, answer)
		}
		w.sample()
	}
}

func (w *world) begin(t rapid.TB) {
	if _, refusal := w.Start(models.TraceRequest{}, w.now); refusal != nil {
		t.Fatal(refusal)
	}
	w.until(models.TraceRunning)
}

// A route is a flow, and the ports by which it leaves each switch.
type route struct {
	flow models.Flow
	outs []fabric.LinkID
}

func (w *world) route(port uint16) (r route) {
	g, ends := w.graph, w.Perm(len(w.graph.Leaves))
	from, to := g.Leaves[ends[0]], g.Leaves[ends[1]]
	distance := map[fabric.NodeID]int{to: 1}
	for queue := []fabric.NodeID{to}; len(queue) > 0; queue = queue[1:] {
		for _, link := range g.Nodes[queue[0]].Ports {
			if g.IsTrunk(link) && distance[g.To(link)] == 0 {
				distance[g.To(link)], queue = distance[queue[0]]+1, append(queue, g.To(link))
			}
		}
	}
	for node := from; node != to; node = g.To(r.outs[len(r.outs)-1]) {
		nearer := slices.DeleteFunc(slices.Clone(g.Nodes[node].Ports), func(l fabric.LinkID) bool { return distance[g.To(l)] != distance[node]-1 })
		r.outs = append(r.outs, nearer[w.IntN(len(nearer))])
	}
	address := func(leaf fabric.NodeID) netip.AddrPort {
		return netip.AddrPortFrom(g.Nodes[leaf].Prefixes[0].Addr().Next(), port)
	}
	return route{models.Flow{Src: address(from), Dst: address(to), Protocol: models.ProtocolUDP}, append(r.outs, g.Numbered(to, hostPort))}
}

// A peril takes half of the packets that are about to leave by a link.
type peril struct {
	cause models.Cause
	link  fabric.LinkID
}

type nodeCopy struct {
	node fabric.NodeID
	models.Copy
}

// send returns a packet's copies, and what ended it.
func (w *world) send(r route, serial uint32, perils []peril) (copies []nodeCopy, end peril) {
	g, in := w.graph, models.PortNumber(hostPort)
	id := uint32(g.Nodes[g.From(r.outs[0])].Leaf+1)<<originShift | serial
	count := func(at spot, t tally) { w.counts[at] = w.counts[at].plus(t) }
	for hop, out := range r.outs {
		strikes := func(cause models.Cause) bool {
			end = peril{cause, out}
			return slices.Contains(perils, end) && w.IntN(2) == 0
		}
		at := spot{g.From(out), g.Ports[out].Number}
		c := nodeCopy{at.node, models.Copy{In: in, Out: at.port, Rule: models.RuleSelector, Task: 1 << w.lastSlot, Packet: id, Flow: r.flow, HopLimit: uint8(64 - hop), Length: 100}}
		if !g.IsTrunk(out) {
			c.Rule = models.RuleHost
		}
		if count(spot{at.node, in}, tally{received: 1}); strikes(models.CauseDenied) {
			c.Drop, c.ACLRule = models.DropDenied, 1
			return append(copies, c), end
		}
		if count(at, tally{queued: 1}); strikes(models.CauseQueue) {
			return copies, end
		}
		count(at, tally{sent: 1})
		c.HopLimit--
		if copies = append(copies, c); g.IsTrunk(out) && strikes(models.CauseWire) {
			return copies, end
		}
		in = g.Ports[g.Reverse(out)].Number
	}
	return copies, peril{models.CauseDelivered, r.outs[len(r.outs)-1]}
}

// Whatever becomes of the copies, the counts are right, and nothing is said of a packet that is not so.
func TestSpoiltCopiesNeverMislead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.Uint64().Draw(t, "seed"))
		lostShare := rapid.SampledFrom([]float64{0, 0.1, 0.5, 0.9}).Draw(t, "lost")
		var routes []route
		for port := range uint16(rapid.IntRange(1, 8).Draw(t, "flows")) {
			routes = append(routes, w.route(1+port))
		}
		var perils []peril
		for _, cause := range rapid.SliceOfN(rapid.SampledFrom([]models.Cause{models.CauseDenied, models.CauseQueue, models.CauseWire}), 0, 3).Draw(t, "perils") {
			outs := routes[w.IntN(len(routes))].outs
			perils = append(perils, peril{cause, outs[w.IntN(len(outs))]})
		}
		w.begin(t)

		var copies []nodeCopy
		ends, taken, due := make([]peril, samplePackets), make([]route, samplePackets), map[string]uint64{}
		for serial := range ends {
			var own []nodeCopy
			taken[serial] = routes[w.IntN(len(routes))]
			own, ends[serial] = w.send(taken[serial], uint32(serial), perils)
			due[placeOf(ends[serial].cause, w.graph.Name(ends[serial].link).From)]++
			for _, c := range own {
				if w.Float64() >= lostShare {
					copies = append(copies, slices.Repeat([]nodeCopy{c}, 1+w.IntN(2))...)
				}
			}
		}
		for _, i := range w.Perm(len(copies)) {
			w.Copy(copies[i].node, &copies[i].Copy, w.now)
		}
		w.until(models.TraceDone)

		for _, f := range w.trace.Findings {
			if f.Cause == models.CauseUnknown && lostShare > 0 {
				f.Cause = models.CauseDenied
			}
			due[placeOf(f.Cause, models.Port{Node: f.Switch, Name: f.Link.From.Name})] -= f.Packets
		}
		for place, left := range due {
			if left != 0 || w.trace.Entered != samplePackets {
				t.Fatalf("%s is out by %d in %+v", place, int64(left), w.trace.Findings)
			}
		}
		for _, p := range w.trace.Packets {
			serial := p.ID % (1 << originShift)
			if p.Cause != ends[serial].cause && (p.Cause != models.CauseUnknown || lostShare == 0 && ends[serial].cause == models.CauseDelivered) {
				t.Fatalf("packet %d is called %s, and was %s", serial, p.Cause, ends[serial].cause)
			}
			w.checkHops(t, w.trace.Paths[p.Path].Hops[:p.Reached], taken[serial], lostShare == 0)
		}
	})
}

func (w *world) checkHops(t *rapid.T, hops []models.TraceHop, taken route, allCopied bool) {
	for _, hop := range hops {
		if hop.Switch != "" && !slices.ContainsFunc(taken.outs, func(out fabric.LinkID) bool {
			port := w.graph.PortName(out)
			return port.Node == hop.Switch && (hop.Out == "" || hop.Out == port.Name)
		}) || allCopied && hop.Copies == 0 {
			t.Fatalf("a packet never went by %+v, in %+v", hop, hops)
		}
	}
}

// A port's discards excuse the wire only if they are enough, and surely of the trace's time.
func TestDiscardsAreWeighedAgainstTheLoss(t *testing.T) {
	for name, c := range map[string]struct {
		share         models.Share
		first, second uint64
		want          models.Cause
	}{
		"none":                    {0, 0, 0, models.CauseWire},
		"all along":               {0.5, 100, 100, models.CauseQueue},
		"perhaps before":          {0.5, 100, 0, models.CauseUnknown},
		"half the flow's rate":    {0.2, 100, 100, models.CauseQueue},
		"a few of a busy queue's": {0.0001, 100, 100, models.CauseWire},
	} {
		w := newWorld(1)
		r := w.route(1)
		w.begin(t)
		began := w.now
		w.sample = func() {
			if since := w.now.Sub(began); since%time.Second == 100*time.Millisecond {
				w.Port(r.outs[0], []uint64{c.first, c.second, 0}[min(2, since/time.Second)], c.share, w.now)
			}
		}
		for serial := range uint32(samplePackets) {
			copies, _ := w.send(r, serial, []peril{{models.CauseWire, r.outs[0]}})
			for _, c := range copies {
				w.Copy(c.node, &c.Copy, w.now)
			}
		}
		if w.until(models.TraceDone); w.trace.Verdict.Cause != c.want {
			t.Errorf("%s: %+v", name, w.trace.Verdict)
		}
	}
}

func TestCopiesStillTellWhenCountsNeverStandStill(t *testing.T) {
	w := newWorld(1)
	r := w.route(1)
	w.begin(t)
	serial := uint32(0)
	w.sample = func() {
		serial++
		copies, _ := w.send(r, serial, []peril{{models.CauseDenied, r.outs[1]}})
		for _, c := range copies {
			w.Copy(c.node, &c.Copy, w.now)
		}
	}
	if w.until(models.TraceDone); w.trace.Verdict.Rule != "first" || len(w.trace.Findings) != 2 || !strings.Contains(strings.Join(w.trace.Notes, ""), "still on their way") {
		t.Errorf("%+v, %q, %v", w.trace.Findings, w.trace.Notes, w.trace.Refusal)
	}
}

// placeOf leaves out the port of a switch's own drops.
func placeOf(cause models.Cause, port models.Port) string {
	if cause == models.CauseDenied {
		port.Name = ""
	}
	return string(cause) + " at " + port.String()
}

func TestBadRequestsAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	w := newWorld(1)
	one := func(address string) netip.Prefix { return netip.MustParsePrefix(address + "/32") }
	flow := models.Filter{Match: models.Match{Src: one("10.0.0.1"), Dst: one("10.9.9.9")}}
	for want, request := range map[string]models.TraceRequest{
		"the mode must be":           {Mode: "guess"},
		"from 1 to 10000 packets":    {Packets: models.MaxTracePackets + 1},
		"lasts from 100ms to 24h":    {For: -time.Second},
		"has no budget":              {Mode: models.TraceCount, Packets: 1},
		"nothing to capture":         {Mode: models.TraceCount, Capture: true},
		"only for a capture":         {Payload: true},
		"only for injected":          {TTL: 3},
		"Weft's probes":              {Filter: models.Filter{Match: models.Match{DstPort: 9602}}},
		"only TCP and UDP":           {Filter: models.Filter{Match: models.Match{Protocol: models.ProtocolICMP, SrcPort: 1}}},
		"one source address":         {Mode: models.TraceInject},
		"one inner source address":   {Mode: models.TraceInject, Filter: models.Filter{Match: flow.Match, Inner: models.Match{Src: flow.Src}}},
		"from 28 to 9216 bytes":      {Mode: models.TraceInject, Filter: flow, Size: 9217},
		"no leaf owns 192.0.2.1, so": {Mode: models.TraceInject, Filter: models.Filter{Match: models.Match{Src: one("192.0.2.1"), Dst: flow.Dst}}},
	} {
		if _, refusal := w.Start(request, w.now); refusal == nil || !strings.Contains(refusal.Text, want) || len(w.Step(w.now).Tracings) > 0 {
			t.Fatalf("got %v, want %q", refusal, want)
		}
	}
}
