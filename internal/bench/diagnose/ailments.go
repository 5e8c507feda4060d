package diagnose

import (
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

// An ailment is one injected fault, and what became of it.
type ailment struct {
	kind models.IncidentKind
	// Its place is a link or a node. cable is set if either direction names it.
	link   *sim.Link
	node   *sim.Node
	cable  bool
	prefix netip.Prefix
	// loss is the true rate, for the kinds that have one.
	loss models.Share
	// set starts or ends it.
	set func(on bool)

	began, ended time.Duration
	over         bool
	// incident is the latest account of the one that named it, at found.
	incident models.Incident
	found    time.Duration
	// steered is when the job left its link.
	steered time.Duration
}

func (a *ailment) String() string {
	place := models.Place{Prefix: a.prefix}
	if a.link != nil {
		place.Link = a.link.Name
	} else {
		place.Node = a.node.Name
	}
	text := fmt.Sprintf("(%s of %s at %s, from %s", a.kind, a.loss, place, a.began)
	if a.over {
		text += fmt.Sprint(" to ", a.ended)
	}
	return text + ")"
}

func (a *ailment) named() bool { return a.incident.ID != 0 }

func (a *ailment) isAt(place models.Place) bool {
	if a.node != nil {
		return place.Node == a.node.Name && place.Prefix == a.prefix
	}
	return place.Link == a.link.Name || a.cable && place.Link == a.link.Reverse.Name
}

// clashes reports whether two ailments are at one place, or one makes the other
// no fault: a dead host's NIC cannot lose packets.
func (a *ailment) clashes(b *ailment) bool {
	touches := func(a, b *ailment) bool {
		return a.node != nil && (a.node == b.node || a.node.IsHost() && b.link != nil && (b.link.From == a.node || b.link.To == a.node))
	}
	return touches(a, b) || touches(b, a) || a.link != nil && b.link != nil && (a.link == b.link || a.link == b.link.Reverse)
}

func pick[T *sim.Link | *sim.Node](w *ward, from []T) T { return from[w.rand.IntN(len(from))] }

// between draws a rate, log-uniformly.
func (w *ward) between(low, high models.Share) models.Share {
	return low * models.Share(math.Pow(float64(high/low), w.rand.Float64()))
}

// onLink gives a link a fault, and leaves its queue as it is.
func (w *ward) onLink(kind models.IncidentKind, link *sim.Link, fault sim.Fault) *ailment {
	return &ailment{kind: kind, link: link, loss: fault.Loss + fault.Corrupt + fault.Flip, set: func(on bool) {
		w.Alter(func(f *sim.Fault) {
			queue := sim.Fault{Congest: f.Congest, Paused: f.Paused}
			if *f = queue; on {
				*f = fault
				f.Congest, f.Paused = queue.Congest, queue.Paused
			}
		}, link)
	}}
}

func (w *ward) onSwitch(kind models.IncidentKind, sw *sim.Node, fault sim.Fault) *ailment {
	return &ailment{kind: kind, node: sw, prefix: fault.Prefix, loss: fault.Loss, set: func(on bool) {
		if on {
			w.BreakSwitch(fault, sw)
		} else {
			w.BreakSwitch(sim.Fault{}, sw)
		}
	}}
}

func (w *ward) silent(loss models.Share) *ailment {
	return w.onLink(models.KindLoss, pick(w, w.trunks), sim.Fault{Loss: loss})
}

func (w *ward) corrupt(loss models.Share) *ailment {
	return w.onLink(models.KindCorruption, pick(w, w.trunks), sim.Fault{Corrupt: loss})
}

func (w *ward) congested(share models.Share) *ailment {
	link := pick(w, w.queues)
	return &ailment{kind: models.KindCongestion, link: link, set: func(on bool) {
		w.Alter(func(f *sim.Fault) {
			if f.Paused {
				return
			}
			if f.Congest = 0; on {
				f.Congest = share
			}
		}, link)
	}}
}

func (w *ward) stalled() *ailment {
	host := pick(w, w.Hosts)
	return &ailment{kind: models.KindStalledAgent, node: host, set: func(on bool) { w.SetAgent(host, agentState(on, sim.Stalled)) }}
}

func agentState(ailing bool, state sim.AgentState) sim.AgentState {
	if ailing {
		return state
	}
	return sim.Running
}

func (w *ward) restarted() *ailment {
	host := pick(w, w.Hosts)
	return &ailment{node: host, set: func(on bool) { w.SetAgent(host, agentState(on, sim.Gone)) }}
}

func (w *ward) dead() *ailment {
	host := pick(w, w.Hosts)
	return &ailment{kind: models.KindDeadHost, node: host, set: func(on bool) {
		w.SetAgent(host, agentState(on, sim.Stalled))
		for _, nic := range host.Out {
			w.Plug(nic, !on)
		}
	}}
}

func (w *ward) flapping() *ailment {
	a, period := &ailment{kind: models.KindFlap, link: pick(w, w.trunks), cable: true}, w.span(time.Second, 4*time.Second)
	var flap func()
	flap = func() {
		if !a.over {
			w.Plug(a.link, false)
			w.after(period/5, func() { w.Plug(a.link, true) })
			w.after(period, flap)
		}
	}
	a.set = func(bool) { flap() }
	return a
}

// storm has a NIC pause its leaf, and the leaf the links that feed it.
func (w *ward) storm() *ailment {
	link := pick(w, pick(w, w.Hosts).Out).Reverse
	var upstream []*sim.Link
	for _, out := range link.From.Out {
		if out.IsTrunk() {
			upstream = append(upstream, out.Reverse)
		}
	}
	return &ailment{kind: models.KindPauseStorm, link: link, set: func(on bool) {
		pause := func(drops models.Share, links ...*sim.Link) {
			w.Alter(func(f *sim.Fault) {
				if f.Paused, f.Congest = on, 0; on {
					f.Congest = drops
				}
			}, links...)
		}
		pause(0.9, link)
		pause(0.03, upstream...)
	}}
}

// anyFault draws from all that the simulator can do. Rates are from 0.05% to 100%.
func (w *ward) anyFault() *ailment {
	loss, trunk, sw := w.between(0.0005, 1), pick(w, w.trunks), pick(w, w.Switches)
	choices := []struct {
		percent int
		draw    func() *ailment
	}{
		{36, func() *ailment { return w.silent(loss) }},
		{4, func() *ailment { return w.silent(1) }},
		{10, func() *ailment { return w.corrupt(loss) }},
		{7, func() *ailment { return w.onSwitch(models.KindSwitch, sw, sim.Fault{Loss: loss}) }},
		{8, func() *ailment {
			nic := pick(w, pick(w, w.Hosts).Out)
			return w.onLink(models.KindNIC, pick(w, []*sim.Link{nic, nic.Reverse}), sim.Fault{Loss: loss})
		}},
		{4, func() *ailment {
			return w.onSwitch(models.KindPrefixHole, sw, sim.Fault{Prefix: pick(w, w.Leaves).Prefix})
		}},
		{3, func() *ailment { return w.onLink(models.KindFlowHole, trunk, sim.Fault{Flows: w.between(0.25, 0.5)}) }},
		{1, func() *ailment { return w.onSwitch(models.KindFlowHole, sw, sim.Fault{Flows: w.between(0.02, 0.25)}) }},
		{4, func() *ailment { return w.onLink(models.KindMTU, trunk, sim.Fault{Large: true}) }},
		{3, func() *ailment { return w.onLink(models.KindLoop, trunk, sim.Fault{Loop: true}) }},
		{4, func() *ailment { return w.onLink(models.KindPayload, trunk, sim.Fault{Flip: loss}) }},
		{3, w.flapping},
		{2, func() *ailment {
			return &ailment{kind: models.KindDown, link: trunk, cable: true, set: func(on bool) { w.Plug(trunk, !on) }}
		}},
		{4, func() *ailment { return w.congested(min(loss, 0.5)) }},
		{2, w.storm},
		{2, w.dead},
		{3, w.stalled},
	}
	roll := w.rand.IntN(100)
	for roll >= choices[0].percent {
		roll, choices = roll-choices[0].percent, choices[1:]
	}
	return choices[0].draw()
}
