package sim

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
)

const gbps = 1e9

// wired returns two leaves with four NICs each, whose tables the test writes: no core steps.
func wired(spines int, weights []uint16) *Fabric {
	f := New(Config{Shape: Shape{Pods: 1, Rails: 2, HostsPerPod: 4, Spines: spines, Uplinks: spines, SingleNIC: true}, Speed: 12 * gbps, Seed: 1})
	install(f, weights)
	return f
}

// install routes towards the second leaf, with weights and pins at the first.
func install(f *Fabric, weights []uint16, pins ...models.Pin) {
	routes := []models.Route{{Prefix: f.Leaves[1].Prefix}}
	first := models.Group{Routes: routes}
	var writes []models.Forwarding
	for i, spine := range f.Switches[2:] {
		first.Ports = append(first.Ports, models.PortNumber(i+1))
		writes = append(writes, models.Forwarding{Switch: spine.Name, Groups: []models.Group{{Ports: []models.PortNumber{2}, Routes: routes}}})
	}
	if weights != nil {
		first.Weightings = []models.Weighting{{Weights: weights}}
	}
	f.write(append(writes, models.Forwarding{Switch: "leaf1", Groups: []models.Group{first}, FlowPins: pins, SampleRate: 200}))
}

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if math.Abs(got-want) > within*want || math.IsNaN(got) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestRatesAreMaxMinFair(t *testing.T) {
	f := wired(1, nil)
	here, there := f.Leaves[0].NICs, f.Leaves[1].NICs
	// Three share the uplink, one of them limited. The last gets what the first leaves of their NIC.
	flows := []*Flow{f.Start(here[0], there[0], 1, Greedy), f.Start(here[1], there[1], 2, Greedy), f.Start(here[2], there[2], 3, 2*gbps), f.Start(here[0], here[3], 4, Greedy)}
	expect := func(rates ...float64) {
		t.Helper()
		for i, want := range rates {
			near(t, flows[i].String(), float64(flows[i].Rate()), want*gbps, 1e-9)
		}
	}
	expect(5, 5, 2, 7)
	flows[1].Stop()
	expect(6, 0, 2, 6)
	f.SetSpeed(f.Leaves[0].Out[0], 3*gbps)
	expect(1.5, 0, 1.5, 10.5)
	flows[2].Limit(0)
	f.SetDemand(f.Leaves[0], f.Leaves[1], 2*gbps)
	expect(1, 0, 0, 10.5)
	f.Plug(f.Leaves[0].Out[0], false)
	expect(0, 0, 0, 11.5)
	near(t, "stranded", float64(f.Accounts().Stranded), 2*gbps, 1e-9)
}

func TestWeightsSplitFlowsAndFluid(t *testing.T) {
	f := wired(4, nil)
	const count = 8000
	for port := range uint16(count) {
		f.Start(f.Leaves[0].NICs[0], f.Leaves[1].NICs[0], port, 1)
	}
	f.SetDemand(f.Leaves[0], f.Leaves[1], 8*gbps)
	f.share()
	weights := []uint16{0, 1, 3, 4}
	install(f, weights)
	for i, weight := range weights {
		link := f.Leaves[0].Out[i]
		near(t, "flows", float64(len(f.FlowsOn(link))), count*float64(weight)/8, 0.1)
		near(t, "load", float64(f.LoadOn(link.To.Out[1])), float64(weight)*gbps, 1e-5)
	}
	near(t, "moved", float64(f.Accounts().Moved), count*3/8, 0.05)
}

func TestAPinYieldsOnlyToZero(t *testing.T) {
	f := wired(2, nil)
	for port := range uint16(20) {
		flow := f.Start(f.Leaves[0].NICs[0], f.Leaves[1].NICs[0], port, Greedy)
		for weight, want := range []string{"spine2", "spine1"} {
			install(f, []uint16{uint16(weight), 50}, models.Pin{Flow: flow.Flow, Port: 1})
			if got := flow.Path()[1].To.Name; got != want {
				t.Errorf("with a weight of %d, %s goes by %s", weight, flow, got)
			}
		}
	}
	if got := f.Accounts(); got.PinWrites != 20 || got.WeightWrites != 40 {
		t.Errorf("the accounts are %+v", got)
	}
}

func TestSamplesAndCountersShowTheTraffic(t *testing.T) {
	f := wired(2, []uint16{1, 3})
	flow := f.Start(f.Leaves[0].NICs[0], f.Leaves[1].NICs[1], 7, 2*gbps)
	f.SetDemand(f.Leaves[0], f.Leaves[1], 4*gbps)
	f.share()
	const span = time.Minute
	for f.events = nil; f.now < span; f.now += Tick {
		f.survey()
	}
	near(t, "samples", float64(len(f.events)), 200*span.Seconds(), 0.03)
	var ofFlow float64
	byPort := map[models.PortNumber]float64{}
	for _, event := range f.events {
		c, _ := event.(models.Copy)
		rate := c.Stands * float64(c.Length) * 8 / span.Seconds()
		if byPort[c.Out] += rate; c.Flow == flow.Flow {
			ofFlow += rate
		}
	}
	near(t, "the flow's rate", ofFlow, 2*gbps, 0.05)
	f.events = nil
	f.sample(f.Leaves[0])
	for i, link := range f.Leaves[0].Out[:2] {
		near(t, "sampled", byPort[link.number], float64(f.LoadOn(link)), 0.07)
		counters, _ := f.events[i].(models.PortCounters)
		near(t, "counted", float64(counters.Totals.OutOctets)*8/span.Seconds(), float64(f.LoadOn(link)), 1e-6)
	}

	f.events = nil
	f.obey(controller.Effects{Injections: []models.Injection{{Switch: "leaf1", Survey: true, Filter: models.Filter{Match: models.Match{
		Src: netip.PrefixFrom(flow.Src.Addr(), 32), Dst: netip.PrefixFrom(flow.Dst.Addr(), 32), Protocol: flow.Protocol, SrcPort: 7, DstPort: flow.Dst.Port(),
	}}}}})
	for i, link := range flow.Path()[1:] {
		if c, _ := f.events[i].(models.Copy); !c.Surveyed || c.Switch != link.From.Name || c.Out != link.number {
			t.Errorf("the survey's copy for %s is %+v", link.Name, c)
		}
	}
}

func TestWhatALinkDropsIsCountedAndGoesNoFurther(t *testing.T) {
	f := wired(1, nil)
	up := f.Leaves[0].Out[0]
	down := up.To.Out[1]
	f.SetSpeed(up, 2*gbps)
	f.SetDemand(f.Leaves[0], f.Leaves[1], 8*gbps)
	near(t, "offered", float64(f.LoadOn(down)), 8*gbps, 1e-9)
	f.now += time.Second
	f.count(up)
	f.count(down)
	near(t, "dropped", up.drops, packetRate(6*gbps), 1e-9)
	near(t, "carried", 8*down.octets, 2*gbps, 1e-9)
}
