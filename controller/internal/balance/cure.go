package balance

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// This file holds the pins and weights that are in force.

// An overlay holds the weights of some switches. Like a table, it is never changed once made.
type overlay map[fabric.NodeID]steer.Row

// weighted lays weights over the next hops that the guard allows. One that has come back since
// gets the mean of the others.
func weighted(allowed, over *steer.Hops) *steer.Hops {
	if over == nil || !over.SameLinks(allowed) {
		return allowed
	}
	var total, used int
	fits := true
	for i, weight := range over.Weights {
		total, used, fits = total+int(weight), used+int(min(1, weight)), fits && (weight > 0) == (allowed.Weight(i) > 0)
	}
	if fits {
		return over
	}
	hops := &steer.Hops{Links: allowed.Links, Weights: make([]uint16, len(allowed.Links))}
	for i, weight := range over.Weights {
		if allowed.Weight(i) > 0 {
			hops.Weights[i] = cmp.Or(weight, uint16(max(1, total/max(1, used))))
		}
	}
	return hops
}

// Row returns the guard's row for a switch, with the weights in force.
func (b *Balancer) Row(node fabric.NodeID, allowed steer.Row) steer.Row {
	return b.overlay.row(node, allowed)
}

func (o overlay) row(node fabric.NodeID, allowed steer.Row) steer.Row {
	if o[node] == nil {
		return allowed
	}
	row := slices.Clone(allowed)
	for leaf, hops := range row {
		if hops != nil {
			row[leaf] = weighted(hops, o[node].At(fabric.LeafID(leaf)))
		}
	}
	return row
}

// Weighs reports whether a switch has weights.
func (b *Balancer) Weighs(node fabric.NodeID) bool { return b.overlay[node] != nil }

func (b *Balancer) setOverlay(next overlay, fitError float64) {
	for _, node := range b.graph.Switches {
		if old := b.overlay[node]; !old.Equal(next[node]) {
			b.touched[node] = true
			b.forget(node, func(leaf fabric.LeafID) bool { return !old.At(leaf).Equal(next[node].At(leaf)) }, nil)
		}
	}
	b.overlay, b.fitError, b.unsaved = next, fitError, true
}

// forget drops what is known of the way out of a switch for the flows to some leaves. Pins hold, and
// so do the links that are sure to keep their flows.
func (b *Balancer) forget(node fabric.NodeID, towards func(fabric.LeafID) bool, keeps func(*flow, fabric.LinkID) bool) {
	if b.doubts == nil {
		b.doubts = map[fabric.NodeID][]doubt{}
	}
	b.doubts[node] = append(b.doubts[node], doubt{towards, keeps})
}

type doubt struct {
	towards func(fabric.LeafID) bool
	keeps   func(*flow, fabric.LinkID) bool
}

// settleDoubts goes through the flows once, for all that forget has been told.
func (b *Balancer) settleDoubts() {
	if len(b.doubts) == 0 {
		return
	}
	for _, f := range b.flows.byKey {
		if f.pin != nil || f.to == fabric.NoLeaf {
			continue
		}
		known := len(f.exits)
		if f.exits = slices.DeleteFunc(f.exits, func(link fabric.LinkID) bool {
			return slices.ContainsFunc(b.doubts[b.graph.From(link)], func(d doubt) bool { return d.towards(f.to) && (d.keeps == nil || !d.keeps(f, link)) })
		}); len(f.exits) < known {
			f.trusted = b.now.Add(writeLag)
		}
	}
	b.doubts = nil
	b.stir()
}

// Pins returns a switch's, in an order that a restart does not change.
func (b *Balancer) Pins(node fabric.NodeID) (pins []models.Pin) {
	for f, link := range b.pins[node] {
		pins = append(pins, models.Pin{Flow: f.Flow, Port: b.graph.Ports[link].Number})
	}
	slices.SortFunc(pins, func(a, b models.Pin) int { return compareFlows(a.Flow, b.Flow) })
	return pins
}

func compareFlows(a, b models.Flow) int {
	return cmp.Or(a.Src.Compare(b.Src), a.Dst.Compare(b.Dst), cmp.Compare(a.Protocol, b.Protocol))
}

func (b *Balancer) pinCounts() []int {
	counts := make([]int, len(b.graph.Nodes))
	for node, pins := range b.pins {
		counts[node] = len(pins)
	}
	return counts
}

// setPin holds a flow to a path, or with none lets it go.
func (b *Balancer) setPin(f *flow, path []fabric.LinkID) {
	for _, link := range f.pin {
		node := b.graph.From(link)
		if _, has := b.pins[node][f]; has {
			delete(b.pins[node], f)
			b.touch(node)
		}
	}
	for _, link := range path {
		if node := b.graph.From(link); b.net.choosy(node, f.to) {
			if b.pins[node] == nil {
				b.pins[node] = map[*flow]fabric.LinkID{}
			}
			b.pins[node][f] = link
			b.touch(node)
		}
	}
	f.pin, f.exits, f.trusted, b.unsaved = path, slices.Clone(path), b.now.Add(writeLag), true
}

func (b *Balancer) touch(node fabric.NodeID) {
	if _, has := b.touched[node]; !has {
		b.touched[node] = false
	}
}

// Touched returns the switches that need a new Forwarding since it was last called, and for
// each whether its weights have changed.
func (b *Balancer) Touched() map[fabric.NodeID]bool {
	if len(b.touched) == 0 {
		return nil
	}
	b.settleDoubts()
	touched := b.touched
	b.touched = map[fabric.NodeID]bool{}
	return touched
}

// Unsaved returns the placement if it has changed since this was last called.
func (b *Balancer) Unsaved() *models.Placement {
	if !b.unsaved {
		return nil
	}
	b.unsaved = false
	return b.Placement()
}

// Placement states what is in force, by name.
func (b *Balancer) Placement() *models.Placement {
	if b.recalled != nil {
		return b.recalled
	}
	g, p := b.graph, &models.Placement{Error: models.Share(b.fitError), Plan: b.lastPlan}
	for _, f := range b.flows.large {
		if f.pin != nil {
			p.Pins = append(p.Pins, models.PinnedFlow{Flow: f.Flow, Path: b.nameLinks(f.pin)})
		}
	}
	slices.SortFunc(p.Pins, func(a, b models.PinnedFlow) int { return compareFlows(a.Flow, b.Flow) })
	for _, node := range slices.SortedFunc(maps.Keys(b.overlay), func(a, b fabric.NodeID) int { return names.Compare(g.Nodes[a].Name, g.Nodes[b].Name) }) {
		at := map[*steer.Hops]int{}
		for leaf, hops := range b.overlay[node] {
			if _, listed := at[hops]; hops != nil && !listed {
				split := models.Split{Switch: g.Nodes[node].Name, Weights: hops.Weights}
				for _, link := range hops.Links {
					split.Ports = append(split.Ports, g.Ports[link].Name)
				}
				at[hops], p.Splits = len(p.Splits), append(p.Splits, split)
			}
			if hops != nil {
				split := &p.Splits[at[hops]]
				split.Leaves = append(split.Leaves, g.Nodes[g.Leaves[leaf]].Name)
			}
		}
	}
	return p
}

func (b *Balancer) nameLinks(links []fabric.LinkID) []models.Link {
	named := make([]models.Link, len(links))
	for i, link := range links {
		named[i] = b.graph.Name(link)
	}
	return named
}

// recall takes up a stored placement, as far as the fabric and the settings still allow it.
func (b *Balancer) recall(stored *models.Placement) {
	g := b.graph
	b.lastPlan, b.fitError = stored.Plan, float64(stored.Error)
	for _, pinned := range stored.Pins {
		var path []fabric.LinkID
		for _, name := range pinned.Path {
			path = append(path, g.FindLink(name))
		}
		f := b.follow(pinned.Flow)
		if f == nil || len(path) == 0 || slices.Contains(path, fabric.NoLink) || f.to == fabric.NoLeaf || !b.net.mayPin(path, f.to) ||
			!guard.AllowsPins(b.net.Routes, path, f.to) || slices.ContainsFunc(path, func(l fabric.LinkID) bool {
			return len(b.pins[g.From(l)]) >= b.settings.Pins && b.net.choosy(g.From(l), f.to)
		}) {
			continue
		}
		f.from = g.Nodes[g.From(path[0])].Leaf
		b.promote(f, b.now)
		b.setPin(f, path)
	}
	for _, split := range stored.Splits {
		if node, known := g.Switch(split.Switch); known && b.settings.Weights && len(split.Weights) == len(split.Ports) {
			b.recallSplit(node, split)
		}
	}
	b.weighing.outdated, b.weighing.recalled = len(b.overlay) > 0, true
	b.unsaved = len(stored.Pins)+len(stored.Splits) > 0
}

func (b *Balancer) recallSplit(node fabric.NodeID, split models.Split) {
	g, hops := b.graph, &steer.Hops{Weights: split.Weights}
	for _, port := range split.Ports {
		hops.Links = append(hops.Links, g.Find(models.Port{Node: split.Switch, Name: port}))
	}
	for _, name := range split.Leaves {
		if to, known := g.Switch(name); known && g.Nodes[to].Leaf != fabric.NoLeaf && hops.SameLinks(b.net.hops(node, g.Nodes[to].Leaf)) {
			if b.overlay[node] == nil {
				b.overlay[node] = make(steer.Row, b.net.Routes.Leaves())
			}
			b.overlay[node][g.Nodes[to].Leaf] = hops
		}
	}
}
