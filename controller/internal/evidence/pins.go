package evidence

import (
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/models"
)

const (
	// pinnedPerLink lanes are pinned across a link that needs them.
	pinnedPerLink = 3

	// thin is the number of hashed lanes below which a link needs pinned ones.
	thin = 2

	// learningTime is how long agents get to attach, and lanes to show their
	// paths, before links are taken for thinly covered.
	learningTime = 3 * time.Second

	// maxPins bounds the pins of one switch, well within its table.
	maxPins = 2048
)

// Trouble tells the pinned lanes what is wrong with the fabric.
type Trouble struct {
	// Faulty links have an open incident. Each gets lanes of its own, which cross
	// other faulty links only if there is no other way.
	Faulty map[fabric.LinkID]bool
	// Closed links are down, or lead to a switch that does not forward.
	Closed map[fabric.LinkID]bool
}

// Settled reports whether the lanes have had their chance to show their paths.
func (s *Lanes) Settled(now time.Time) bool {
	if s.suspended > 0 || len(s.all) == 0 || now.Sub(s.lastSpread) < learningTime {
		return false
	}
	return now.Sub(s.lastResumed) > learningTime || !slices.ContainsFunc(s.all, func(l *lane) bool { return !l.located() })
}

// Thin lists the links between switches that too few hashed lanes cross.
func (s *Lanes) Thin() []fabric.LinkID {
	var links []fabric.LinkID
	for _, node := range s.graph.Switches {
		for _, link := range s.routes.Trunks(node) {
			if len(slices.DeleteFunc(s.across(link), func(l *lane) bool { return l.pins != nil })) < thin {
				links = append(links, link)
			}
		}
	}
	return links
}

// Pin keeps lanes pinned across the faulty links, which could not otherwise be
// seen to recover once drained, and across the thinly covered ones. It returns
// the switches whose pins changed.
func (s *Lanes) Pin(trouble Trouble, thinLinks []fabric.LinkID) []fabric.NodeID {
	p := pinning{lanes: s, trouble: trouble, slots: map[pair]int{}, load: map[fabric.NodeID]int{}}
	for _, link := range slices.Sorted(maps.Keys(trouble.Faulty)) {
		if !p.cover(link, trouble.Faulty) {
			p.cover(link, nil)
		}
	}
	for _, link := range thinLinks {
		if !trouble.Faulty[link] {
			p.cover(link, trouble.Faulty)
		}
	}

	var touched []fabric.NodeID
	touch := func(r route) {
		for _, link := range r.pins {
			touched = append(touched, s.graph.From(link))
		}
	}
	wanted := map[models.Flow]route{}
	for _, r := range p.routes {
		wanted[r.flow] = r
	}
	s.removeIf(func(l *lane) bool {
		if l.pins == nil {
			return false
		}
		if r := wanted[l.flow]; r.src == l.src && r.dst == l.dst && r.target == l.target && slices.Equal(r.pins, l.pins) {
			delete(wanted, l.flow)
			return false
		}
		touch(l.route)
		return true
	})
	for _, r := range p.routes {
		if _, missing := wanted[r.flow]; missing {
			s.add(r)
			touch(r)
		}
	}
	return touched
}

// Pins returns the probe pins of each switch.
func (s *Lanes) Pins() map[fabric.NodeID][]models.Pin {
	pins := map[fabric.NodeID][]models.Pin{}
	for _, l := range s.all {
		for _, link := range l.pins {
			node := s.graph.From(link)
			pins[node] = append(pins[node], models.Pin{Flow: l.flow, Port: s.graph.Ports[link].Number})
		}
	}
	return pins
}

// A pinning is one round of choosing pinned lanes.
type pinning struct {
	lanes   *Lanes
	trouble Trouble
	routes  []route
	slots   map[pair]int
	load    map[fabric.NodeID]int
}

// cover pins lanes across a link, by ways that differ where they can and that
// keep off the shunned links. It reports whether it found any.
func (p *pinning) cover(target fabric.LinkID, shunned map[fabric.LinkID]bool) bool {
	s, before := p.lanes, len(p.routes)
	if !s.graph.IsTrunk(target) || p.trouble.Closed[target] {
		return false
	}
	var leaves []fabric.LeafID
	for leaf := range s.routes.Leaves() {
		if s.routes.Leads(target, leaf) {
			leaves = append(leaves, leaf)
		}
	}
	for variant := range pinnedPerLink {
		for _, leaf := range rotate(leaves, variant+int(target)) {
			w := walk{lanes: s, leaf: leaf, variant: variant, visited: map[fabric.NodeID]bool{},
				barred: func(link fabric.LinkID) bool { return p.trouble.Closed[link] || shunned[link] }}
			if r, ok := w.across(target); ok && p.admit(r, leaf, variant) {
				break
			}
		}
	}
	return len(p.routes) > before
}

func (p *pinning) admit(r route, leaf fabric.LeafID, variant int) bool {
	s, ends := p.lanes, pair{r.src, r.dst}
	full := func(link fabric.LinkID) bool { return p.load[s.graph.From(link)] >= maxPins }
	if p.slots[ends] >= pinnedPerPair || slices.ContainsFunc(r.pins, full) || !guard.AllowsPins(s.routes, r.pins, leaf) {
		return false
	}
	var ok bool
	if r.flow, ok = s.flow(ends, variant, maxPerPair+p.slots[ends]); !ok {
		return false
	}
	p.slots[ends]++
	for _, link := range r.pins {
		p.load[s.graph.From(link)]++
	}
	p.routes = append(p.routes, r)
	return true
}

// A walk searches the shortest paths to one leaf for a way from NIC to NIC.
type walk struct {
	lanes   *Lanes
	leaf    fabric.LeafID
	variant int
	barred  func(fabric.LinkID) bool
	visited map[fabric.NodeID]bool
}

func (w walk) across(target fabric.LinkID) (route, bool) {
	g := w.lanes.graph
	receivers := w.nics(g.Leaves[w.leaf], g.Reverse)
	after, arrives := w.down(g.To(target))
	before, senders := w.up(g.From(target))
	if !arrives || len(receivers) == 0 || len(senders) == 0 {
		return route{}, false
	}
	r := route{src: senders[0], dst: receivers[0], target: target, pins: slices.Concat(before, []fabric.LinkID{target}, after)}
	if i := slices.IndexFunc(receivers, func(nic fabric.LinkID) bool { return g.From(nic) == g.From(r.src) }); i >= 0 {
		r.dst = receivers[i]
	}
	return r, true
}

// nics lists a switch's NICs whose access link, as direction picks it, is open.
func (w walk) nics(node fabric.NodeID, direction func(fabric.LinkID) fabric.LinkID) []fabric.LinkID {
	nics := slices.DeleteFunc(w.lanes.nicsOn(node), func(nic fabric.LinkID) bool { return w.barred(direction(nic)) })
	return rotate(nics, w.variant)
}

// down returns the links from a switch to the leaf.
func (w walk) down(node fabric.NodeID) ([]fabric.LinkID, bool) {
	g := w.lanes.graph
	if node == g.Leaves[w.leaf] {
		return nil, true
	}
	w.visited[node] = true
	for _, link := range rotate(w.lanes.routes.Next(node, w.leaf), w.variant) {
		if !w.barred(link) && !w.visited[g.To(link)] {
			if rest, ok := w.down(g.To(link)); ok {
				return append([]fabric.LinkID{link}, rest...), true
			}
		}
	}
	return nil, false
}

// up returns the links that lead to a switch from one with NICs, and those NICs.
func (w walk) up(node fabric.NodeID) (links, senders []fabric.LinkID) {
	g := w.lanes.graph
	if senders := w.nics(node, func(nic fabric.LinkID) fabric.LinkID { return nic }); len(senders) > 0 {
		return nil, senders
	}
	w.visited[node] = true
	for _, trunk := range rotate(w.lanes.routes.Trunks(node), w.variant) {
		link := g.Reverse(trunk)
		if w.lanes.routes.Leads(link, w.leaf) && !w.barred(link) && !w.visited[g.From(link)] {
			if links, senders := w.up(g.From(link)); senders != nil {
				return append(links, link), senders
			}
		}
	}
	return nil, nil
}

func rotate[T fabric.LinkID | fabric.LeafID](ids []T, by int) []T {
	if len(ids) == 0 {
		return nil
	}
	return slices.Concat(ids[by%len(ids):], ids[:by%len(ids)])
}
