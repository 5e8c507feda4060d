package balance

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
)

// A switch realises weights by diverting from the ports that are below an equal share to a group
// of those above it. If an equal share is a power of two, that is exact, and the group has as many
// members as those ports have weight to spare.
const (
	finestShare = 128
	groupLimit  = 256
	// Weights may have half of a switch's diverts and group members. The rest is for drains.
	divertLimit = 2048
	memberLimit = 8192

	// closeEnough is an error for which no larger group is worth having.
	closeEnough = 0.008
)

// reduce fits ideal weights into a group of at most so many members. It returns them, or nil for
// an equal split, and the most by which a next hop's share exceeds its ideal.
func reduce(ideal []float64, members int) (best []uint16, lowest float64) {
	support := make([]uint16, len(ideal))
	for i, weight := range ideal {
		if weight > 0 {
			support[i] = 1
		}
	}
	lowest = excess(ideal, support)
	for share := 2; share <= finestShare && lowest > closeEnough; share *= 2 {
		weights, spare := apportion(ideal, share*len(ideal)), 0
		for _, weight := range weights {
			spare += max(0, int(weight)-share)
		}
		if spare > members {
			break
		}
		if e := excess(ideal, weights); e < lowest-1e-9 {
			best, lowest = weights, e
		}
	}
	return best, lowest
}

// apportion is WCMP's reduction (Zhou et al., EuroSys 2014): every next hop starts with 1, and the
// one that this overloads least is raised, until the total is reached.
func apportion(ideal []float64, total int) []uint16 {
	weights, whole, given := make([]uint16, len(ideal)), sum(ideal), 0
	for i, weight := range ideal {
		if weight > 0 { // the steps that it would surely take are taken at once
			weights[i] = uint16(max(1, weight/whole*float64(total-len(ideal))))
			given += int(weights[i])
		}
	}
	for ; given < total; given++ {
		next, least := 0, math.Inf(1)
		for i, weight := range ideal {
			if load := float64(weights[i]+1) / weight; load < least {
				next, least = i, load
			}
		}
		weights[next]++
	}
	return weights
}

func excess(ideal []float64, weights []uint16) (most float64) {
	var total float64
	for _, weight := range weights {
		total += float64(weight)
	}
	whole := sum(ideal)
	for i, weight := range weights {
		if weight > 0 {
			most = max(most, float64(weight)*whole/(ideal[i]*total)-1)
		}
	}
	return most
}

// fit turns shares into weights that the switches have room for, and returns the largest error.
func (n *network) fit(split splitter) (o overlay, worst float64) {
	ideals := map[fabric.NodeID][][]float64{}
	for leaf := range n.Routes.Leaves() {
		for _, node := range n.order(leaf) {
			if weights := split(node, leaf); n.choosy(node, leaf) {
				if ideals[node] == nil {
					ideals[node] = make([][]float64, n.Routes.Leaves())
				}
				ideals[node][leaf] = normalised(weights)
			}
		}
	}
	o = overlay{}
	for node, byLeaf := range ideals {
		row, e := n.fitRow(node, byLeaf)
		if worst = max(worst, e); row != nil {
			o[node] = row
		}
	}
	return o, worst
}

func normalised(weights []float64) []float64 {
	shares, total := slices.Clone(weights), sum(weights)
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

// fitRow gives each leaf weights of its own if there is room for that. If not, the leaves that have
// the same next hops in use share their mean.
func (n *network) fitRow(node fabric.NodeID, ideals [][]float64) (row steer.Row, worst float64) {
	var classes [][]fabric.LeafID
	entries := 0
	for leaf, ideal := range ideals {
		if entries += len(ideal); ideal != nil {
			classes = append(classes, []fabric.LeafID{fabric.LeafID(leaf)})
		}
	}
	if entries > divertLimit {
		classes = n.alike(node, classes)
	}
	var distinct []*steer.Hops
	for _, class := range classes {
		hops := n.hops(node, class[0])
		mean := make([]float64, len(hops.Links))
		for _, leaf := range class {
			for i, share := range ideals[leaf] {
				mean[i] += share
			}
		}
		weights, e := reduce(mean, min(groupLimit, memberLimit/len(classes)))
		if worst = max(worst, e); weights == nil {
			continue
		}
		fitted := &steer.Hops{Links: hops.Links, Weights: weights}
		if at := slices.IndexFunc(distinct, fitted.Equal); at >= 0 {
			fitted = distinct[at]
		} else {
			distinct = append(distinct, fitted)
		}
		if row == nil {
			row = make(steer.Row, len(ideals))
		}
		for _, leaf := range class {
			row[leaf], worst = fitted, max(worst, excess(ideals[leaf], weights))
		}
	}
	return row, worst
}

func (n *network) alike(node fabric.NodeID, singles [][]fabric.LeafID) (classes [][]fabric.LeafID) {
	for _, single := range singles {
		if at := slices.IndexFunc(classes, func(class []fabric.LeafID) bool { return n.hops(node, class[0]).Equal(n.hops(node, single[0])) }); at >= 0 {
			classes[at] = append(classes[at], single[0])
		} else {
			classes = append(classes, single)
		}
	}
	return classes
}
