package evidence

import (
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/models"
)

const (
	// A trial pins lanesPerTrial lanes across its link, or one across each of
	// several, up to maxPerTrial.
	lanesPerTrial = 3
	maxPerTrial   = 12

	// maxPins bounds the pins of one switch, well within its table.
	maxPins = 2048
)

// A Trial asks for lanes that put a place to the test.
type Trial struct {
	// Lanes take part if they cross one of the Links, lead to the Prefix unless that
	// is zero, and have one of the Flows if there are any.
	Links  []fabric.LinkID
	Prefix netip.Prefix
	Flows  []models.Flow
	// Shunned links are kept off where there is another way.
	Shunned []fabric.LinkID
	// Resting is set if the lanes need no more than the usual probes.
	Resting bool
}

func (t *Trial) takes(l *lane) bool {
	return (!t.Prefix.IsValid() || t.Prefix == l.prefix) && (len(t.Flows) == 0 || slices.Contains(t.Flows, l.sample()))
}

// Trouble tells the lanes what is wrong with the fabric.
type Trouble struct {
	Trials []Trial
	// Faulty links have an open incident. The lanes across an Opaque one can say
	// nothing of any other.
	Faulty, Opaque map[fabric.LinkID]bool
	// Closed links are down, or lead to a switch that does not forward.
	Closed map[fabric.LinkID]bool
}

// Pin keeps lanes pinned for the trials. A drained link could not otherwise be
// seen to recover.
func (s *Lanes) Pin(trouble Trouble) {
	s.trouble, s.rates.refocus, s.uncovered = trouble, true, true
	var wanted []route
	for _, t := range trouble.Trials {
		if len(t.Flows) > 0 {
			wanted = append(wanted, s.specimens(t)...)
		} else {
			wanted = append(wanted, s.trialRoutes(t)...)
		}
	}

	s.removeIf(func(l *lane) bool {
		if l.role == cover {
			return slices.ContainsFunc(s.plan(l.route), func(link fabric.LinkID) bool { return trouble.Closed[link] || trouble.Opaque[link] })
		}
		i := slices.IndexFunc(wanted, func(r route) bool {
			return l.role >= trial && r.role == l.role && r.pair == l.pair && r.target == l.target && slices.Equal(r.pins, l.pins) &&
				(r.role == specimen && r.flow == l.flow && r.roce.standsFor == l.roce.standsFor || r.role == trial && s.prefixOf(r) == s.prefixOf(l.route))
		})
		if i >= 0 {
			wanted = slices.Delete(wanted, i, i+1)
			return false
		}
		return l.role >= trial
	})
	load := s.pinLoad()
	for _, r := range wanted {
		if holder := s.byFlow[r.flow]; r.role == specimen && holder != nil && !s.config.Passive {
			s.removeIf(func(l *lane) bool { return l == holder })
		}
		s.addPinned(r, load)
	}
}

func (s *Lanes) trialRoutes(t Trial) (routes []route) {
	wanted := min(max(lanesPerTrial, len(t.Links)), maxPerTrial)
	links := shuffled(t.Links, 0)
	for turn := 0; turn < max(wanted, len(links)) && len(routes) < wanted && len(links) > 0; turn++ {
		target := links[turn%len(links)]
		if r, ok := s.wayAcross(search{Lanes: s, turn: turn, prefix: t.Prefix}, target, t.Shunned); ok {
			ways := s.addressesOf(r.pair, t.Prefix)
			r.role, r.flow = trial, models.Flow{Src: netip.AddrPortFrom(ways[turn%len(ways)][0], 0), Dst: netip.AddrPortFrom(ways[turn%len(ways)][1], 0)}
			routes = append(routes, r)
		}
	}
	return routes
}

// specimens pins each 5-tuple across the fault. One that cannot be pinned there
// cannot be steered away either, and goes where it hashes.
func (s *Lanes) specimens(t Trial) (routes []route) {
	for _, sample := range t.Flows {
		ends := pair{s.graph.NIC(sample.Src.Addr()), s.graph.NIC(sample.Dst.Addr())}
		if ends.src == fabric.NoLink || ends.dst == fabric.NoLink || !s.joins(ends) {
			continue
		}
		flow, roce, possible := s.specimenOf(sample, ends)
		if !possible {
			continue
		}
		r := route{pair: ends, target: fabric.NoLink}
		for _, target := range t.Links {
			if pinned, ok := s.wayAcross(search{Lanes: s, ends: &ends}, target, nil); ok {
				r = pinned
				break
			}
		}
		r.role, r.flow, r.roce = specimen, flow, roce
		routes = append(routes, r)
	}
	return routes
}

// wayAcross keeps off the shunned and the faulty links as far as it can.
func (s *Lanes) wayAcross(by search, target fabric.LinkID, shunned []fabric.LinkID) (route, bool) {
	for _, by.barred = range []func(fabric.LinkID) bool{
		func(link fabric.LinkID) bool { return s.trouble.Faulty[link] || slices.Contains(shunned, link) },
		func(link fabric.LinkID) bool { return s.trouble.Opaque[link] },
		func(fabric.LinkID) bool { return false },
	} {
		if r, ok := by.across(target); ok {
			return r, true
		}
	}
	return route{}, false
}

// plan returns the links that a pinned lane is meant to cross, from NIC to NIC.
func (s *Lanes) plan(r route) []fabric.LinkID {
	return slices.Concat([]fabric.LinkID{r.src}, r.pins, []fabric.LinkID{s.graph.Reverse(r.dst)})
}

func (s *Lanes) pinLoad() []int {
	load := make([]int, len(s.graph.Switches))
	for _, l := range s.all {
		for _, link := range l.pins {
			load[s.graph.From(link)]++
		}
	}
	return load
}

// addPinned adds a lane if the switches and the guard allow it. Unless it is a
// specimen, its flow gives only the addresses.
func (s *Lanes) addPinned(r route, load []int) bool {
	g := s.graph
	full := func(link fabric.LinkID) bool { return load[g.From(link)] >= maxPins }
	if s.config.Passive || slices.ContainsFunc(r.pins, full) || !guard.AllowsPins(s.routes, r.pins, g.Nodes[g.To(r.dst)].Leaf) {
		return false
	}
	if r.role != specimen {
		var ok bool
		if r.flow, ok = s.freeFlow([][2]netip.Addr{{r.flow.Src.Addr(), r.flow.Dst.Addr()}}, 0, hashedPorts, pinnedPorts); !ok {
			return false
		}
	}
	for _, link := range r.pins {
		load[g.From(link)]++
	}
	s.add(r)
	return true
}

// Pins returns the probe pins of each switch.
func (s *Lanes) Pins() map[fabric.NodeID][]models.Pin {
	pins := map[fabric.NodeID][]models.Pin{}
	for _, l := range s.all {
		if !l.pinned() {
			continue
		}
		for _, link := range l.pins {
			node := s.graph.From(link)
			pins[node] = append(pins[node], models.Pin{Flow: l.wire(), Port: s.graph.Ports[link].Number})
		}
	}
	return pins
}

// Tests reports whether any lane, running or about to, takes part in a trial.
func (s *Lanes) Tests(t Trial) bool {
	return len(s.testers(t)) > 0 || slices.ContainsFunc(s.all, func(l *lane) bool { return l.role >= trial && slices.Contains(t.Links, l.target) })
}
