// Package balance finds the large flows and says how evenly the fabric is loaded, after
// FlowTracer (Jamil et al., ICC 2025). It cures what it finds in two ways: pins place the
// large flows, and weights share out the rest.
//
// Neither adds a next hop or takes one away, so whatever the guard has allowed holds with
// any subset of their writes. Loads and speeds are in bits a second.
package balance

import (
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
)

// A Network is the fabric as the guard has left it.
type Network struct {
	Graph  *fabric.Graph
	Routes *steer.Routes
	Table  steer.Table
	Avoid  steer.Avoid
	// Faulty links have an incident, and may be in use all the same. Balancing adds nothing to them.
	Faulty map[fabric.LinkID]bool
}

// A network has what is worked out from a Network once.
type network struct {
	Network
	trunks []fabric.LinkID
	// speed is by link. One that is not reported is taken to be the median of those that are,
	// and all are 1 unless some are known.
	speed []float64
	known bool
	// orders holds, for each leaf that has been asked for, the switches from the farthest to it.
	orders [][]fabric.NodeID
}

func newNetwork(n Network) *network {
	g := n.Graph
	net := &network{Network: n, speed: make([]float64, len(g.Ports)), orders: make([][]fabric.NodeID, n.Routes.Leaves())}
	var reported []float64
	for link := range fabric.LinkID(len(g.Ports)) {
		if net.speed[link] = float64(g.Speed(link)); net.speed[link] > 0 {
			reported = append(reported, net.speed[link])
		}
	}
	usual := 1.0
	if net.known = len(reported) > 0; net.known {
		slices.Sort(reported)
		usual = reported[len(reported)/2]
	}
	for link, speed := range net.speed {
		if speed == 0 {
			net.speed[link] = usual
		}
	}
	for _, node := range g.Switches {
		net.trunks = append(net.trunks, n.Routes.Trunks(node)...)
	}
	return net
}

func (n *network) hops(node fabric.NodeID, leaf fabric.LeafID) *steer.Hops {
	return n.Table.Row(node).At(leaf)
}

func (n *network) dead(link fabric.LinkID) bool {
	return len(n.Avoid) > 0 && n.Avoid[link] == steer.Dead
}

// carries reports whether a path between switches is one that the table allows, and is alive.
func (n *network) carries(path []fabric.LinkID, leaf fabric.LeafID) bool {
	return !slices.ContainsFunc(path, func(link fabric.LinkID) bool {
		return !n.Graph.IsTrunk(link) || !n.hops(n.Graph.From(link), leaf).Uses(link) || !n.Routes.Leads(link, leaf) || n.dead(link)
	})
}

func (n *network) faulty(link fabric.LinkID) bool { return len(n.Faulty) > 0 && n.Faulty[link] }

// mayPin reports whether a flow may be held to a path.
func (n *network) mayPin(path []fabric.LinkID, leaf fabric.LeafID) bool {
	return n.carries(path, leaf) && !slices.ContainsFunc(path, n.faulty)
}

// choosy reports whether a switch has more than one next hop to a leaf, and so needs a pin.
func (n *network) choosy(node fabric.NodeID, leaf fabric.LeafID) bool {
	return len(n.Routes.Next(node, leaf)) > 1
}

func (n *network) order(leaf fabric.LeafID) []fabric.NodeID {
	if n.orders[leaf] == nil {
		nodes := slices.DeleteFunc(slices.Clone(n.Graph.Switches), func(node fabric.NodeID) bool { return n.hops(node, leaf) == nil })
		slices.SortStableFunc(nodes, func(a, b fabric.NodeID) int { return n.Routes.Distance(b, leaf) - n.Routes.Distance(a, leaf) })
		n.orders[leaf] = nodes
	}
	return n.orders[leaf]
}

// A matrix holds traffic by the leaf that it goes to, and then by the one that it comes from.
// A row with none may be nil.
type matrix [][]float64

func (n *network) newMatrix() matrix { return make(matrix, n.Routes.Leaves()) }

func (m matrix) add(from, to fabric.LeafID, amount float64) {
	if from == to || amount <= 0 {
		return
	}
	if m[to] == nil {
		m[to] = make([]float64, len(m))
	}
	m[to][from] += amount
}

func (m matrix) clone() matrix {
	copied := make(matrix, len(m))
	for to, row := range m {
		copied[to] = slices.Clone(row)
	}
	return copied
}

// A splitter gives a switch's weights towards a leaf, parallel to its next hops. It is asked
// for one leaf after another, and the result is good until the next call.
type splitter func(node fabric.NodeID, leaf fabric.LeafID) []float64

// spread returns each link's load, and what is sent onto dead links.
func (n *network) spread(traffic matrix, split splitter) (loads []float64, stranded float64) {
	return n.spreadLossy(traffic, split, nil)
}

// spreadLossy has each link pass on only a share of its load, unless there are no shares.
func (n *network) spreadLossy(traffic matrix, split splitter, passes []float64) (loads []float64, stranded float64) {
	g := n.Graph
	loads = make([]float64, len(n.speed))
	passing := make([]float64, len(g.Nodes))
	for to, row := range traffic {
		if row == nil {
			continue
		}
		leaf := fabric.LeafID(to)
		clear(passing)
		for from, amount := range row {
			passing[g.Leaves[from]] = amount
		}
		for _, node := range n.order(leaf) {
			if passing[node] == 0 {
				continue
			}
			weights := split(node, leaf)
			unit := passing[node] / sum(weights)
			for i, link := range n.hops(node, leaf).Links {
				if amount := unit * weights[i]; n.dead(link) {
					stranded += amount
				} else {
					if loads[link] += amount; passes != nil {
						amount *= passes[link]
					}
					passing[g.To(link)] += amount
				}
			}
		}
	}
	return loads, stranded
}

// installed splits as the switches do under an overlay.
func (n *network) installed(o overlay) splitter {
	var weights []float64
	return func(node fabric.NodeID, leaf fabric.LeafID) []float64 {
		hops := weighted(n.hops(node, leaf), o[node].At(leaf))
		weights = weights[:0]
		for i := range hops.Links {
			weights = append(weights, float64(hops.Weight(i)))
		}
		return weights
	}
}

// byCapacity splits by what is left downstream: through each neighbour, the lesser of the
// cables to it and of what it can pass on.
func (n *network) byCapacity() splitter {
	g := n.Graph
	reach, bundles, current := make([]float64, len(g.Nodes)), make([]float64, len(g.Nodes)), fabric.NoLeaf
	var weights []float64
	weigh := func(node fabric.NodeID, leaf fabric.LeafID) []float64 {
		hops := n.hops(node, leaf)
		weights = weights[:0]
		for i, link := range hops.Links {
			weights = append(weights, float64(min(1, hops.Weight(i)))*n.speed[link])
			bundles[g.To(link)] += weights[i]
		}
		for i, link := range hops.Links {
			if next := g.To(link); weights[i] > 0 && next != g.Leaves[leaf] && reach[next] > 0 {
				weights[i] *= min(1, reach[next]/bundles[next])
			}
		}
		for _, link := range hops.Links {
			bundles[g.To(link)] = 0
		}
		return weights
	}
	return func(node fabric.NodeID, leaf fabric.LeafID) []float64 {
		if leaf != current {
			current = leaf
			for _, nearer := range slices.Backward(n.order(leaf)) {
				reach[nearer] = sum(weigh(nearer, leaf))
			}
		}
		return weigh(node, leaf)
	}
}

// peak returns the highest share of its speed that a link between switches is loaded to.
func (n *network) peak(loads []float64) (highest float64) {
	for _, link := range n.trunks {
		highest = max(highest, loads[link]/n.speed[link])
	}
	return highest
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
