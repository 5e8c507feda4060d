package balance

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
)

const (
	// The search for weights takes so many steps, or as many as maxEdgeSteps allows.
	steps        = 400
	maxEdgeSteps = 30_000_000

	// The sharpness with which it attends to the busiest links grows from the first to the last.
	firstSharpness, lastSharpness = 8.0, 250.0
	// No next hop gets less than this much of an equal share.
	leastShare = 0.02
)

// A fork is one switch's choice of next hop towards one leaf.
type fork struct {
	node fabric.NodeID
	// Its next hops are the edges from first up to last.
	first, last int
}

// A descent lowers the load of the busiest link, by gradient steps on every switch's shares towards
// every leaf. Routing by destination alone can reach the optimum of all routings on those paths.
type descent struct {
	*network
	traffic matrix
	// fixed is what no weight moves, by link.
	fixed []float64
	// forks are by leaf, from the farthest switch on. The rest is by edge.
	forks  [][]fork
	links  []fabric.LinkID
	ends   []fabric.NodeID
	shares []float64
}

// optimise starts from the shares by capacity, and returns the best that it finds.
func (n *network) optimise(traffic matrix, fixed []float64) splitter {
	d := &descent{network: n, traffic: traffic, fixed: fixed, forks: make([][]fork, len(traffic))}
	start := n.byCapacity()
	for leaf := range fabric.LeafID(len(traffic)) {
		if traffic[leaf] != nil && !d.lay(leaf, start) {
			return start
		}
	}
	best, lowest := slices.Clone(d.shares), math.Inf(1)
	loads, passing := make([]float64, len(n.speed)), make([]float64, len(n.Graph.Nodes))
	count := min(steps, maxEdgeSteps/max(1, len(d.shares)))
	for step := range count {
		d.load(loads, passing)
		peak := n.peak(loads)
		if peak <= 0 {
			break
		}
		if peak < lowest {
			lowest = peak
			copy(best, d.shares)
		}
		sharpness := firstSharpness * math.Pow(lastSharpness/firstSharpness, float64(step)/float64(count))
		for _, link := range n.trunks { // each load becomes the price of adding to it
			loads[link] = math.Exp(sharpness*(loads[link]/n.speed[link]/peak-1)) / n.speed[link]
		}
		d.shift(loads, passing, 0.6/sharpness)
	}
	d.shares = best
	return d.splitter(start)
}

// lay adds a leaf's forks, and reports whether the problem is still small enough.
func (d *descent) lay(leaf fabric.LeafID, start splitter) bool {
	const leastSteps = 30
	for _, node := range d.order(leaf) {
		f, weights := fork{node: node, first: len(d.links)}, start(node, leaf)
		total := sum(weights)
		for i, link := range d.hops(node, leaf).Links {
			if weights[i] > 0 {
				d.links, d.ends, d.shares = append(d.links, link), append(d.ends, d.Graph.To(link)), append(d.shares, weights[i]/total)
			}
		}
		f.last = len(d.links)
		d.forks[leaf] = append(d.forks[leaf], f)
	}
	return len(d.links)*leastSteps <= maxEdgeSteps
}

func (d *descent) load(loads, passing []float64) {
	copy(loads, d.fixed)
	for leaf, forks := range d.forks {
		clear(passing)
		for from, amount := range d.traffic[leaf] {
			passing[d.Graph.Leaves[from]] = amount
		}
		for _, f := range forks {
			for e := f.first; e < f.last && passing[f.node] > 0; e++ {
				amount := passing[f.node] * d.shares[e]
				loads[d.links[e]] += amount
				passing[d.ends[e]] += amount
			}
		}
	}
}

// shift moves each fork's shares towards its cheaper ways. onward is room for the price from each switch on.
func (d *descent) shift(prices, onward []float64, rate float64) {
	// Far from any busy link, prices are so low that nothing need move.
	const calm, steepest = 1e-3, 4
	for _, forks := range d.forks {
		clear(onward)
		for _, f := range slices.Backward(forks) {
			var mean, total float64
			for e := f.first; e < f.last; e++ {
				mean += d.shares[e] * (prices[d.links[e]] + onward[d.ends[e]])
			}
			if onward[f.node] = mean; f.last-f.first < 2 {
				continue
			}
			scale, least := 1/(mean+calm/d.speed[d.links[f.first]]), leastShare/float64(f.last-f.first)
			for e := f.first; e < f.last; e++ {
				dearer := (prices[d.links[e]] + onward[d.ends[e]] - mean) * scale
				d.shares[e] = max(least, d.shares[e]*(1-rate*min(dearer, steepest)))
				total += d.shares[e]
			}
			for e := f.first; e < f.last; e++ {
				d.shares[e] /= total
			}
		}
	}
}

// splitter falls back on another for the leaves that have no traffic.
func (d *descent) splitter(otherwise splitter) splitter {
	var weights []float64
	byNode, current := make([]fork, len(d.Graph.Nodes)), fabric.NoLeaf
	return func(node fabric.NodeID, leaf fabric.LeafID) []float64 {
		if d.forks[leaf] == nil {
			return otherwise(node, leaf)
		}
		if leaf != current {
			current = leaf
			for _, f := range d.forks[leaf] {
				byNode[f.node] = f
			}
		}
		weights = weights[:0]
		e := byNode[node].first
		for _, link := range d.hops(node, leaf).Links {
			if e < byNode[node].last && d.links[e] == link {
				weights, e = append(weights, d.shares[e]), e+1
			} else {
				weights = append(weights, 0)
			}
		}
		return weights
	}
}
