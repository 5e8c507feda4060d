package steer

import (
	"cmp"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
)

// Spread follows traffic to a leaf along the equal-cost paths. offered holds, by
// switch, what sets out from there, and ends up holding all that passes it. crossed
// is told how much takes each link.
func (r *Routes) Spread(leaf fabric.LeafID, offered []float64, crossed func(fabric.LinkID, float64)) {
	farthestFirst := slices.SortedFunc(slices.Values(r.graph.Switches), func(a, b fabric.NodeID) int {
		return cmp.Compare(r.Distance(b, leaf), r.Distance(a, leaf))
	})
	for _, node := range farthestFirst {
		next := r.Next(node, leaf)
		for i := 0; i < len(next) && offered[node] > 0; i++ {
			share := offered[node] / float64(len(next))
			offered[r.graph.To(next[i])] += share
			crossed(next[i], share)
		}
	}
}

// Transit lists the switches that traffic to a leaf passes, from any leaf.
func (r *Routes) Transit(leaf fabric.LeafID) []fabric.NodeID {
	offered := make([]float64, len(r.trunks))
	for _, node := range r.graph.Leaves {
		if r.Distance(node, leaf) != Unreachable {
			offered[node] = 1
		}
	}
	r.Spread(leaf, offered, func(fabric.LinkID, float64) {})
	return slices.DeleteFunc(slices.Clone(r.graph.Switches), func(node fabric.NodeID) bool { return offered[node] == 0 })
}
