package contract

import (
	"bytes"
	"maps"
	"math"
	"math/bits"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound"
)

// The faults are on the link out of the subject's port 1, to which the two far
// addresses are routed.
var (
	uplink = models.Link{From: leafPort("eth1"), To: models.Port{Node: "spine1", Name: "eth1"}}
	far    = []string{"10.9.0.1", "fd00:9::1"}
)

func leafPort(name string) models.Port { return models.Port{Node: subject, Name: name} }

func TestFaults(t *testing.T) {
	cases := map[string]func(*rig){
		"corruption is counted by the receiver":       corruption,
		"an MTU loses what is larger":                 smallMTU,
		"the same flows are always lost":              flowHole,
		"a prefix is lost, and no other":              prefixHole,
		"a loop runs until the TTL ends":              loop,
		"a flip changes one bit":                      flip,
		"congestion is counted by the sender":         congestion,
		"a cable flaps until it is repaired":          flapping,
		"a switch's fault adds to its links'":         switchFault,
		"a storm spreads upstream":                    storm,
		"swapped cables carry traffic and LLDP anew":  swap,
		"LLDP crosses a link that passes no IP whole": sparedLLDP,
	}
	for name, test := range cases {
		cases[name] = func(r *rig) {
			r.Cleanup(func() { r.must(r.lab.Clear()) })
			r.program()
			r.insert("route_v4 dst=10.9.0.0/16 -> to_host port=1 mac=1", "route_v6 dst=fd00:9::/32 -> to_host port=1 mac=1")
			test(r)
		}
	}
	onRigs(t, cases)
}

// flowsFar returns packets of as many flows, in both families.
func flowsFar(count int) []frame.Packet {
	packets := make([]frame.Packet, count)
	for i := range packets {
		packets[i] = packetTo(far[i%2], i)
	}
	return packets
}

// A passage is what became of some packets on their way over the uplink.
type passage struct {
	// arrived is by source port.
	arrived map[int]frame.Packet
	// from and to are how far the counters of its ends rose.
	from, to models.Counters
}

func (r *rig) pass(packets ...frame.Packet) passage {
	r.Helper()
	from, to := r.lab.Counters(uplink.From), r.lab.Counters(uplink.To)
	for _, packet := range packets {
		r.lab.Send(hostNIC, r.encode(packet))
		time.Sleep(500 * time.Microsecond)
	}
	// This one comes back to the host, with those before it not far behind.
	r.lab.Send(hostNIC, r.encode(packetTo("10.1.0.9", 0)))
	p := passage{arrived: map[int]frame.Packet{}}
	for wait := patience; ; {
		select {
		case got := <-r.out:
			if packet, err := frame.Decode(got.frame); got.port == hostPort && packet.Flow.Protocol == models.ProtocolUDP {
				wait = quiet
			} else if err == nil && got.port == 1 {
				p.arrived[int(packet.Flow.Src.Port())] = packet
			}
		case <-time.After(wait):
			p.from, p.to = rise(from, r.lab.Counters(uplink.From)), rise(to, r.lab.Counters(uplink.To))
			return p
		}
	}
}

func rise(before, after models.Counters) models.Counters {
	return models.Counters{
		InPackets: after.InPackets - before.InPackets, OutPackets: after.OutPackets - before.OutPackets,
		InErrors: after.InErrors - before.InErrors, InFCSErrors: after.InFCSErrors - before.InFCSErrors,
		InDiscards: after.InDiscards - before.InDiscards, OutDiscards: after.OutDiscards - before.OutDiscards,
		QueueDrops: after.QueueDrops - before.QueueDrops, ECNMarks: after.ECNMarks - before.ECNMarks,
		InPauses: after.InPauses - before.InPauses, OutPauses: after.OutPauses - before.OutPauses,
	}
}

// lldpSlack is how many frames of LLDP may be counted beside a test's own.
const lldpSlack = 4

func (r *rig) wantCount(what string, got uint64, want int) {
	r.Helper()
	if int(got) < want || int(got) > want+lldpSlack {
		r.Errorf("%s: got %d, want %d", what, got, want)
	}
}

// wantShare allows five standard deviations.
func (r *rig) wantShare(what string, got, of int, want float64) {
	r.Helper()
	if mean := want * float64(of); math.Abs(float64(got)-mean) > 5*math.Sqrt(mean*(1-want)) {
		r.Errorf("%s: got %d of %d, want about %.0f", what, got, of, mean)
	}
}

func (r *rig) wantSilent(p passage) {
	r.Helper()
	r.wantCount("sent", p.from.OutPackets, len(p.arrived))
	r.wantCount("received", p.to.InPackets, len(p.arrived))
	for _, c := range []models.Counters{p.from, p.to} {
		if c.InPackets, c.OutPackets = 0, 0; c != (models.Counters{}) {
			r.Errorf("a counter shows the fault: %+v", c)
		}
	}
}

func (r *rig) wantArrived(p passage, sourcePorts ...int) {
	r.Helper()
	if got := slices.Sorted(maps.Keys(p.arrived)); !slices.Equal(got, sourcePorts) {
		r.Errorf("the packets from ports %v arrived, want %v", got, sourcePorts)
	}
}

func corruption(r *rig) {
	r.must(r.lab.Inject(uplink, lab.Fault{Corrupt: 0.3}))
	p := r.pass(flowsFar(300)...)
	lost := 300 - len(p.arrived)
	r.wantShare("lost", lost, 300, 0.3)
	r.wantCount("sent", p.from.OutPackets, 300)
	r.wantCount("FCS errors", p.to.InFCSErrors, lost)
	r.wantCount("errors", p.to.InErrors, lost)

	total := r.lab.Counters(uplink.To).InFCSErrors
	r.must(r.lab.Inject(uplink, lab.Fault{Corrupt: 1e-7}))
	r.wantArrived(r.pass(flowsFar(2)...), 0, 1)
	r.must(r.lab.Clear())
	r.wantCount("FCS errors after the repair", r.lab.Counters(uplink.To).InFCSErrors, int(total))
}

func smallMTU(r *rig) {
	r.must(r.lab.Inject(uplink, lab.Fault{MTU: 1000}))
	packets := flowsFar(4)
	for i := range packets {
		packets[i].Payload = make([]byte, transport.PayloadBytes(1000+i/2, packets[i].Flow.Dst.Addr()))
	}
	p := r.pass(packets...)
	r.wantArrived(p, 0, 1)
	r.wantSilent(p)
}

func flowHole(r *rig) {
	r.must(r.lab.Inject(uplink, lab.Fault{Flows: 0.3}))
	p := r.pass(flowsFar(300)...)
	r.wantShare("lost", 300-len(p.arrived), 300, 0.3)
	r.wantSilent(p)
	r.must(r.lab.Clear())
	r.must(r.lab.Inject(uplink, lab.Fault{Flows: 0.3}))
	r.wantArrived(r.pass(flowsFar(300)...), slices.Sorted(maps.Keys(p.arrived))...)
}

func prefixHole(r *rig) {
	packets := []frame.Packet{packetTo("10.9.0.1", 0), packetTo("10.9.2.1", 1), packetTo("fd00:9::1", 2), packetTo("fd00:9:1::1", 3)}
	for prefix, want := range map[string][]int{"10.9.1.7/23": {1, 2, 3}, "fd00:9::/48": {0, 1, 3}, "0.0.0.0/0": {2, 3}} {
		r.must(r.lab.Inject(uplink, lab.Fault{Prefix: netip.MustParsePrefix(prefix)}))
		p := r.pass(packets...)
		r.wantArrived(p, want...)
		r.wantSilent(p)
	}
}

func loop(r *rig) {
	r.must(r.lab.Inject(uplink, lab.Fault{Loop: true, Prefix: netip.MustParsePrefix("10.9.0.0/24")}))
	p := r.pass(flowsFar(4)...)
	r.wantArrived(p, 1, 3)

	r.must(r.lab.Inject(uplink, lab.Fault{Loop: true}))
	r.mustWrite(p4.Update_INSERT, session(0))
	r.insert("mirror dscp=1&1 @1 -> watch")
	for _, dst := range far {
		r.lab.Send(hostNIC, r.encode(coloured(packetTo(dst, 1))))
		var turns int
		for ; turns < 64; turns++ {
			fields := r.fields(receive(r.T, r.primary.packets))
			if turns > 0 && fields["ingress_port"] != 1 {
				r.Fatalf("turn %d: %v", turns, fields)
			}
			if fields["drop_reason"] == int(models.DropTTLExpired) {
				break
			}
		}
		if turns != 63 {
			r.Errorf("a packet to %s was sent %d times", dst, turns)
		}
	}
	r.wantArrived(r.pass())
}

func flip(r *rig) {
	r.must(r.lab.Inject(uplink, lab.Fault{Flip: 0.3}))
	packets := flowsFar(300)
	p := r.pass(packets...)
	r.wantSilent(p)
	var changed int
	for i, sent := range packets {
		got := p.arrived[i].Payload
		if len(got) != len(sent.Payload) || !bytes.Equal(got[1:], sent.Payload[1:]) || bits.OnesCount8(got[0]^sent.Payload[0]) > 1 {
			r.Fatalf("%q arrived as %q", sent.Payload, got)
		}
		changed += bits.OnesCount8(got[0] ^ sent.Payload[0])
	}
	r.wantShare("changed", changed, 300, 0.3)
}

func congestion(r *rig) {
	r.mustWrite(p4.Update_INSERT, session(0))
	r.insert("mirror dscp=1&1 @1 -> watch")
	r.must(r.lab.Inject(uplink, lab.Fault{Congest: 0.25}))
	packets := flowsFar(300)
	for i := range packets {
		packets[i] = coloured(packets[i])
	}
	p := r.pass(packets...)
	lost := 300 - len(p.arrived)
	r.wantShare("lost", lost, 300, 0.25)
	r.wantShare("marked", int(p.from.ECNMarks), 300, 0.5)
	r.wantCount("discards", p.from.OutDiscards, lost)
	r.wantCount("queue drops", p.from.QueueDrops, lost)
	r.wantCount("sent", p.from.OutPackets, 300-lost)

	// Here the planes differ: only the emulator has a queue that is really full.
	if _, err := r.lab.Namespace(subject); err == nil {
		return
	}
	r.wantCount("copies", uint64(len(r.primary.packets)), 300-lost)
	if depth := r.fields(receive(r.T, r.primary.packets))["queue_depth"]; depth < 48 {
		r.Errorf("a copy shows a queue of %d", depth)
	}
}

// awaitPorts follows a switch's gNMI until a condition holds of its ports, which
// it is given by name.
func awaitPorts(r *rig, events <-chan models.Event, holds func(map[string]models.PortState) bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if inventory, ok := receive(r.T, events).(models.Inventory); ok {
			ports := map[string]models.PortState{}
			for _, port := range inventory.Ports {
				ports[port.Name] = port
			}
			if holds(ports) {
				return
			}
		}
	}
	r.Fatal("the ports never came to be as expected")
}

func (r *rig) awaitCarrier(events <-chan models.Event, port string, up bool) {
	r.Helper()
	awaitPorts(r, events, func(ports map[string]models.PortState) bool { return ports[port].Down != up })
}

func (r *rig) awaitNeighbour(events <-chan models.Event, port string, want models.Port) {
	r.Helper()
	awaitPorts(r, events, func(ports map[string]models.PortState) bool {
		heard := ports[port].Neighbours
		return len(heard) == 1 && heard[0].SystemName == want.Node && heard[0].PortDescription == want.Name
	})
}

func flapping(r *rig) {
	events := r.watch("spine1")
	r.awaitCarrier(events, "eth1", true)
	r.must(r.lab.Inject(uplink, lab.Fault{Flap: 400 * time.Millisecond}))
	for _, up := range []bool{false, true, false, true, false} {
		r.awaitCarrier(events, "eth1", up)
	}
	r.must(r.lab.Inject(uplink, lab.Fault{Down: true}))
	r.wantCount("discards with no carrier", r.pass(flowsFar(20)...).from.OutDiscards, 20)
	r.must(r.lab.Inject(uplink, lab.Fault{}))
	r.awaitNeighbour(events, "eth1", uplink.From)
	if p := r.pass(flowsFar(400)...); len(p.arrived) != 400 {
		r.Errorf("after the repair %d of 400 arrived", len(p.arrived))
	}
}

func switchFault(r *rig) {
	r.must(r.lab.InjectSwitch("spine1", lab.Fault{Flows: 0.5}))
	r.must(r.lab.Inject(uplink, lab.Fault{Flows: 0.5}))
	p := r.pass(flowsFar(300)...)
	r.wantShare("arrived past both", len(p.arrived), 300, 0.25)
	r.wantSilent(p)
	r.must(r.lab.Inject(uplink, lab.Fault{}))
	r.wantShare("arrived past the switch's", len(r.pass(flowsFar(300)...).arrived), 300, 0.5)

	// It strikes what enters by any port, and not what leaves.
	r.must(r.lab.InjectSwitch("spine1", lab.Fault{}))
	r.must(r.lab.InjectSwitch(subject, lab.Fault{Prefix: netip.MustParsePrefix("10.9.0.0/24")}))
	r.lab.Send(models.Port{Node: "spine2", Name: "eth1"}, r.encode(packetTo(far[0], 10)))
	r.lab.Send(uplink.From, r.encode(packetTo(far[0], 11)))
	r.wantArrived(r.pass(flowsFar(2)...), 1, 11)

	events := r.watch("spine1")
	r.must(r.lab.InjectSwitch("spine1", lab.Fault{Down: true}))
	awaitPorts(r, events, func(ports map[string]models.PortState) bool { return ports["eth1"].Down && ports["eth2"].Down })
	r.must(r.lab.ClearNode("spine1"))
	r.awaitNeighbour(events, "eth1", uplink.From)
}

func storm(r *rig) {
	events := r.watch(subject)
	r.must(r.lab.Storm(uplink.To, true))
	p := r.pass(flowsFar(300)...)
	r.wantShare("lost next to the origin", 300-len(p.arrived), 300, 0.9)
	r.wantCount("discards", p.from.OutDiscards, 300-len(p.arrived))
	if p.from.InPauses < 500 || p.to.OutPauses < 500 || p.from.OutPauses+p.to.InPauses != 0 {
		r.Errorf("the paused port counted %+v, and the origin %+v", p.from, p.to)
	}
	for {
		if sample, ok := receive(r.T, events).(models.PortCounters); ok && sample.Port == uplink.From && sample.Totals.InPauses > 0 {
			break
		}
	}

	r.must(r.lab.Storm(uplink.To, false))
	r.must(r.lab.Storm(models.Port{Node: "host2", Name: "nic1"}, true))
	p = r.pass(flowsFar(600)...)
	r.wantShare("lost two tiers upstream", 600-len(p.arrived), 600, 0.03)
	r.wantCount("discards", p.from.OutDiscards, 600-len(p.arrived))
	r.must(r.lab.Clear())
	r.wantSilent(r.pass(flowsFar(10)...))
}

func swap(r *rig) {
	events := r.watch(subject)
	r.awaitNeighbour(events, "eth1", uplink.To)
	crosses := func(want models.Link) {
		r.Helper()
		r.awaitCarrier(events, "eth1", false)
		r.awaitNeighbour(events, "eth1", want.To)
		journeys, err := r.lab.Trace(r.Context(), r.lab.Flows(80))
		r.must(err)
		found, err := r.lab.Find(want.From.String(), want.To.Node)
		if err != nil || found != want || !slices.ContainsFunc(journeys, func(j lab.Journey) bool { return slices.Contains(j.Links, want) }) {
			r.Errorf("found %s, %v; want %s, with traffic on it", found, err, want)
		}
	}
	r.must(r.lab.Swap(uplink.From, models.Port{Node: "leaf2", Name: "eth2"}))
	moved := models.Link{From: uplink.From, To: models.Port{Node: "spine2", Name: "eth2"}}
	crosses(moved)

	r.must(r.lab.Inject(moved, lab.Fault{Corrupt: 1}))
	before := r.lab.Counters(moved.To).InFCSErrors
	r.pass(flowsFar(10)...)
	r.wantCount("FCS errors at the new far end", r.lab.Counters(moved.To).InFCSErrors-before, 10)

	r.must(r.lab.Clear())
	crosses(uplink)
}

func sparedLLDP(r *rig) {
	events := r.watch("spine1")
	fault := lab.Fault{MTU: 68, Flows: 1, Flip: 1, Congest: 1, Loop: true, Down: true}
	r.must(r.lab.InjectSwitch("spine1", lab.Fault{Prefix: netip.MustParsePrefix("::/0")}))
	r.must(r.lab.Inject(uplink, fault))
	r.awaitCarrier(events, "eth1", false)
	fault.Down = false
	r.must(r.lab.Inject(uplink, fault))
	r.awaitNeighbour(events, "eth1", uplink.From)
}

// watch returns what a switch says over gNMI.
func (r *rig) watch(name string) <-chan models.Event {
	gnmi, _ := r.lab.Addresses(name)
	events := make(chan models.Event, 1<<12)
	target := southbound.Target{Name: name, GNMI: gnmi, P4Runtime: "unix:" + filepath.Join(r.TempDir(), "none")}
	var running sync.WaitGroup
	running.Go(func() { southbound.New(target, southbound.Config{Events: events}).Run(r.Context()) })
	r.Cleanup(running.Wait)
	return events
}
