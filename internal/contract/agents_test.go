package contract

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// A probing is two real agents on the subject, and a hub with no controller behind it.
type probing struct {
	*rig
	hub      *hostprobe.Hub
	reports  chan models.Event
	sender   models.Host
	receiver models.Host
	lastLane models.LaneID
}

// An outcome sums the reports about one lane.
type outcome struct {
	arrived, small, large, changed, late, unsent int
}

func (o outcome) lost() int { return o.small + o.large }

func startProbing(t *testing.T, dataplane string) *probing {
	t.Helper()
	running, err := lab.Start(t.Context(), lab.Options{
		Dir: t.TempDir(), Dataplane: dataplane, Seed: 1, Agent: buildAgent(t, dataplane),
		Spec: blueprint.Spec{Shape: "leaf-spine", Spines: 4, Leaves: 2, Hosts: 2, Family: "dual"},
	})
	must(t, err)
	t.Cleanup(func() { must(t, running.Close()) })
	p := &probing{rig: newRig(t, running), reports: make(chan models.Event, 1<<14), sender: running.Fabric.Hosts[0], receiver: running.Fabric.Hosts[1]}
	p.program()
	nic := p.receiver.NICs[0]
	p.insert(
		fmt.Sprintf("route_v4 dst=%s/32 -> to_host port=6 mac=%#x", nic.Addresses[0].Addr(), nic.MAC[:]),
		fmt.Sprintf("route_v6 dst=%s/128 -> to_host port=6 mac=%#x", nic.Addresses[1].Addr(), nic.MAC[:]))

	written, err := config.Load(running.ConfigPath())
	must(t, err)
	listener, err := socket.OrSystem(nil).Listen(t.Context(), written.Agents)
	must(t, err)
	p.hub = hostprobe.NewHub(models.ProbeSettings{Port: blueprint.ProbePort, DSCP: 26, MirrorMask: 1, Timeout: 250 * time.Millisecond}, p.reports)
	var serving sync.WaitGroup
	serving.Go(func() { _ = p.hub.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	for range running.Fabric.Hosts {
		if host := next[models.Registration](p).Host; host.NICs[0].MTU != blueprint.MTU {
			t.Errorf("registered %+v", host)
		}
	}
	return p
}

func next[E models.Event](p *probing) E {
	p.Helper()
	for {
		if event, ok := receive(p.T, p.reports).(E); ok {
			return event
		}
	}
}

// lane replaces the last lane with a new one.
func (p *probing) lane(family int, large uint16) {
	end := func(host models.Host, port uint16) netip.AddrPort {
		return netip.AddrPortFrom(host.NICs[0].Addresses[family].Addr(), port)
	}
	p.lastLane++
	lane := models.Lane{
		ID: p.lastLane, From: models.Port{Node: p.sender.Name}, To: models.Port{Node: p.receiver.Name}, Rate: 400, Coloured: true, Large: large,
		Flow: models.Flow{Src: end(p.sender, 50000), Dst: end(p.receiver, blueprint.ProbePort)},
	}
	for _, host := range []string{p.receiver.Name, p.sender.Name} {
		p.hub.Send(models.ProbePlan{Host: host, Set: []models.Lane{lane}, Remove: []models.LaneID{lane.ID - 1}})
	}
}

// until sums reports until they are enough.
func (p *probing) until(enough func(outcome) bool) (o outcome) {
	p.Helper()
	for deadline := time.Now().Add(patience); !enough(o); {
		if time.Now().After(deadline) {
			p.Fatalf("the reports came to no more than %+v", o)
		}
		report := next[models.Report](p)
		o.unsent += int(report.Unsent)
		for _, tally := range report.Tallies {
			if tally.Lane == p.lastLane {
				o.add(tally)
			}
		}
	}
	return o
}

func (o *outcome) add(tally models.Tally) {
	o.arrived, o.late = o.arrived+int(tally.Arrived), o.late+len(tally.Late)
	for _, loss := range tally.Lost {
		if probe.IsLarge(loss.Seq) {
			o.large++
		} else {
			o.small++
		}
		if loss.Changed {
			o.changed++
		}
	}
}

func settled(count int) func(outcome) bool {
	return func(o outcome) bool { return o.arrived+o.lost() >= count }
}

// On BMv2 these are Linux's own sockets, in both families.
func TestAgents(t *testing.T) {
	onBoth(t, func(t *testing.T, dataplane string) {
		p := startProbing(t, dataplane)
		downlink, err := p.lab.Find(subject, p.receiver.Name)
		must(t, err)
		for family, name := range []string{"IPv4", "IPv6"} {
			p.lane(family, 0)
			p.until(func(o outcome) bool { return o.arrived > 0 }) // the gateway has answered
			for _, c := range []struct {
				what  string
				fault lab.Fault
				large uint16
				holds func(outcome) bool
			}{
				{"large probes that just fit", lab.Fault{MTU: 1500}, 1500, func(o outcome) bool { return o.lost() == 0 }},
				{"large probes a byte too large", lab.Fault{MTU: 1499}, 1500, func(o outcome) bool {
					return o.small+o.changed == 0 && o.large >= (o.arrived+o.large)/probe.LargeEvery
				}},
				{"changed probes", lab.Fault{Flip: 1}, 1500, func(o outcome) bool { return o.arrived+o.late == 0 && o.changed == o.lost() }},
				{"large probes past the NIC's MTU", lab.Fault{MTU: 200}, 1501, func(o outcome) bool { return o.lost() == 0 }},
			} {
				must(t, p.lab.Inject(downlink, c.fault))
				p.lane(family, c.large)
				if got := p.until(settled(40)); !c.holds(got) {
					t.Errorf("%s, %s: %+v", name, c.what, got)
				}
			}
			p.until(func(o outcome) bool { return o.unsent > 0 })
			must(t, p.lab.Clear())
		}
		p.lane(0, 1500)
		p.until(settled(1))
		stall(p, p.receiver.Name)
		stall(p, p.sender.Name)
		death(p)
	})
}

func stall(p *probing, host string) {
	p.must(p.lab.SetHost(host, lab.HostStalled))
	time.Sleep(400 * time.Millisecond)
	for len(p.reports) > 0 {
		<-p.reports
	}
	time.Sleep(1100 * time.Millisecond) // longer than a live agent keeps quiet
	for len(p.reports) > 0 {
		if report, ok := (<-p.reports).(models.Report); !ok || report.Host == host || len(report.Tallies) > 0 {
			p.Errorf("with %s stalled came %+v", host, report)
		}
	}
	p.must(p.lab.SetHost(host, lab.HostWell))
	if got := p.until(settled(300)); got.lost() != 0 {
		p.Errorf("after a stall of %s: %+v", host, got)
	}
}

func death(p *probing) {
	events := p.watch(subject)
	p.must(p.lab.SetHost(p.receiver.Name, lab.HostDead))
	p.awaitCarrier(events, "eth6", false)
	p.must(p.lab.Clear())
	p.awaitNeighbour(events, "eth6", models.Port{Node: p.receiver.Name, Name: "nic1"})
	if host := next[models.Registration](p).Host; host.Name != p.receiver.Name {
		p.Errorf("%s registered anew", host.Name)
	}
}
