// Package steer works out where each switch sends the traffic for each leaf:
// along the shortest paths of the cabling, less the next hops that lead into a
// link to be avoided.
package steer

import (
	"cmp"
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// Unreachable is the distance to a leaf that no cable leads to.
const Unreachable = math.MaxUint8

// Hops are a switch's next hops towards one leaf. They are never changed once
// made, so tables share them.
type Hops struct {
	// Links are all the equal-cost next hops, by rising port number.
	Links []fabric.LinkID
	// Weights run parallel to Links. Nil means an equal split.
	Weights []uint16
}

// Weight returns the weight of the i'th next hop.
func (h *Hops) Weight(i int) uint16 {
	if h.Weights == nil {
		return 1
	}
	return h.Weights[i]
}

// Uses reports whether the link gets any traffic.
func (h *Hops) Uses(link fabric.LinkID) bool {
	if h == nil {
		return false
	}
	i := slices.Index(h.Links, link)
	return i >= 0 && h.Weight(i) > 0
}

// shuns reports whether the link is a next hop that gets no traffic.
func (h *Hops) shuns(link fabric.LinkID) bool {
	return h != nil && h.Weights != nil && !h.Uses(link) && slices.Contains(h.Links, link)
}

// SameLinks reports whether both have the same equal-cost next hops.
func (h *Hops) SameLinks(other *Hops) bool {
	return h == other || h != nil && other != nil && slices.Equal(h.Links, other.Links)
}

// Equal reports whether both forward alike.
func (h *Hops) Equal(other *Hops) bool {
	return h == other || h.SameLinks(other) && slices.Equal(h.Weights, other.Weights)
}

// A Row holds a switch's next hops by leaf; nil where it has none. Like Hops,
// rows are shared and never changed.
type Row []*Hops

// At returns the next hops towards a leaf, which may be newer than the row.
func (r Row) At(leaf fabric.LeafID) *Hops {
	if int(leaf) >= len(r) {
		return nil
	}
	return r[leaf]
}

// Equal reports whether both rows forward alike.
func (r Row) Equal(other Row) bool {
	if len(r) > 0 && len(r) == len(other) && &r[0] == &other[0] {
		return true
	}
	for leaf := range fabric.LeafID(max(len(r), len(other))) {
		if !r.At(leaf).Equal(other.At(leaf)) {
			return false
		}
	}
	return true
}

// Least returns the next row without the next hops that this one leaves out: the
// least that a switch uses on its way from one to the other. It may use none.
func (r Row) Least(next Row) Row {
	if r.Equal(next) {
		return next
	}
	least := slices.Clone(next)
	for leaf, hops := range next {
		old := r.At(fabric.LeafID(leaf))
		if hops == nil || !slices.ContainsFunc(hops.Links, old.shuns) {
			continue
		}
		least[leaf] = &Hops{Links: hops.Links, Weights: make([]uint16, len(hops.Links))}
		for i, link := range hops.Links {
			if !old.shuns(link) {
				least[leaf].Weights[i] = hops.Weight(i)
			}
		}
	}
	return least
}

// A Table holds every switch's row, by node.
type Table []Row

// Row returns a switch's row, which is empty if the table lacks it.
func (t Table) Row(node fabric.NodeID) Row {
	if int(node) >= len(t) {
		return nil
	}
	return t[node]
}

// Routes are the shortest paths of the cabling, whatever the health of its links.
type Routes struct {
	graph    *fabric.Graph
	trunks   [][]fabric.LinkID // by node, by rising port number
	distance [][]uint8         // by leaf, then node
	equal    Table
	tiers    []int
	tags     []models.Destination // by leaf
}

// Compute finds the routes of the graph as it is now.
func Compute(g *fabric.Graph) *Routes {
	nodes := 0
	if len(g.Switches) > 0 {
		nodes = int(slices.Max(g.Switches)) + 1
	}
	r := &Routes{graph: g, trunks: make([][]fabric.LinkID, nodes), equal: make(Table, nodes)}
	for _, node := range g.Switches {
		r.trunks[node] = slices.DeleteFunc(slices.Clone(g.Nodes[node].Ports), func(l fabric.LinkID) bool { return !g.IsTrunk(l) })
		slices.SortFunc(r.trunks[node], func(a, b fabric.LinkID) int { return cmp.Compare(g.Ports[a].Number, g.Ports[b].Number) })
	}
	for _, leaf := range g.Leaves {
		r.distance = append(r.distance, r.search(leaf))
	}
	for _, node := range g.Switches {
		r.equal[node] = r.row(node)
	}
	for _, d := range r.search(g.Leaves...) {
		r.tiers = append(r.tiers, (int(d)+1)%(Unreachable+1))
	}
	r.tags = r.tagLeaves()
	return r
}

// search returns each switch's distance from the nearest of the given ones.
func (r *Routes) search(from ...fabric.NodeID) []uint8 {
	distance := slices.Repeat([]uint8{Unreachable}, len(r.trunks))
	for _, node := range from {
		distance[node] = 0
	}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, link := range r.trunks[queue[0]] {
			if next := r.graph.To(link); distance[next] == Unreachable && distance[queue[0]]+1 < Unreachable {
				distance[next] = distance[queue[0]] + 1
				queue = append(queue, next)
			}
		}
	}
	return distance
}

func (r *Routes) row(node fabric.NodeID) Row {
	row := make(Row, len(r.distance))
	var distinct []*Hops
	var links []fabric.LinkID
	for leaf := range fabric.LeafID(len(row)) {
		links = links[:0]
		for _, link := range r.trunks[node] {
			if r.Leads(link, leaf) {
				links = append(links, link)
			}
		}
		if len(links) == 0 {
			continue
		}
		i := slices.IndexFunc(distinct, func(h *Hops) bool { return slices.Equal(h.Links, links) })
		if i < 0 {
			i, distinct = len(distinct), append(distinct, &Hops{Links: slices.Clone(links)})
		}
		row[leaf] = distinct[i]
	}
	return row
}

// Leaves returns the number of leaves.
func (r *Routes) Leaves() fabric.LeafID { return fabric.LeafID(len(r.distance)) }

// Distance returns the number of links from a switch to a leaf, or Unreachable.
func (r *Routes) Distance(node fabric.NodeID, leaf fabric.LeafID) int {
	return int(r.distance[leaf][node])
}

// Leads reports whether a link between switches lies on a shortest path to a leaf.
func (r *Routes) Leads(trunk fabric.LinkID, leaf fabric.LeafID) bool {
	return r.Distance(r.graph.From(trunk), leaf) == r.Distance(r.graph.To(trunk), leaf)+1
}

// Next returns a switch's equal-cost next hops towards a leaf.
func (r *Routes) Next(node fabric.NodeID, leaf fabric.LeafID) []fabric.LinkID {
	if hops := r.equal[node][leaf]; hops != nil {
		return hops.Links
	}
	return nil
}

// Trunks returns the links from a switch to other switches.
func (r *Routes) Trunks(node fabric.NodeID) []fabric.LinkID { return r.trunks[node] }

// Tier is 1 for a leaf, 2 for a switch next to one, and so on; 0 for a host or
// a switch that reaches no leaf.
func (r *Routes) Tier(node fabric.NodeID) int {
	if int(node) >= len(r.tiers) {
		return 0
	}
	return r.tiers[node]
}
