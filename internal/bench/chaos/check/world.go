package check

import (
	"maps"
	"slices"

	"github.com/weft-sdn/weft/models"
)

// rounding is far less than any link's share.
const rounding = 1e-9

// A world is a state of the whole fabric: the real one, or one that a controller
// may believe in.
type world struct {
	*cabling
	switches map[string]*forwarding
	works    func(models.Link) bool
}

// with returns the world in which one switch forwards otherwise.
func (w world) with(name string, f *forwarding) world {
	w.switches = maps.Clone(w.switches)
	w.switches[name] = f
	return w
}

// loops returns the ports of a switch from which some of a flow can come back to
// it. A dead link is no excuse, since it may come to life.
func (w world) loops(name string, fl flow) []uint64 {
	var returns func(e exit, seen map[string]bool) bool
	returns = func(e exit, seen map[string]bool) bool {
		link, isTrunk := w.trunks[e]
		next := link.To.Node
		if !isTrunk || next == name || seen[next] {
			return next == name
		}
		seen[next] = true
		return slices.ContainsFunc(w.switches[next].ports(fl), func(port uint64) bool { return returns(exit{next, port}, seen) })
	}
	return slices.DeleteFunc(slices.Clone(w.switches[name].ports(fl)), func(port uint64) bool {
		return !returns(exit{name, port}, map[string]bool{})
	})
}

// capacity is the maximum flow from a leaf to an address, over the links that work
// and that the tables use for it. Each can carry its share, so 1 is all.
func (w world) capacity(from string, to target) float64 {
	fl := flow{to: to.address}
	if !slices.Equal(w.switches[to.node].ports(fl), []uint64{to.port}) {
		return 0
	}
	room := residual{}
	for e, share := range w.shares(from, to.node) {
		if link := w.trunks[e]; w.works(link) && slices.Contains(w.switches[e.node].ports(fl), e.port) {
			room.add(e.node, link.To.Node, share)
		}
	}
	for total := 0.0; ; {
		more := room.augment(from, to.node, 1, map[string]bool{})
		if more == 0 {
			return total
		}
		total += more
	}
}

// misroutes reports whether a switch drops the traffic to some NIC, or sends any
// of it off the shortest paths.
func (w world) misroutes(name string) bool {
	return slices.ContainsFunc(w.targets, func(to target) bool {
		ports := w.switches[name].ports(flow{to: to.address})
		return len(ports) == 0 || slices.ContainsFunc(ports, func(port uint64) bool {
			return exit{name, port} != to.exit && !w.nearer(exit{name, port}, to.node)
		})
	})
}

// residual is the room that is left from one switch to another, as in Ford and Fulkerson's method.
type residual map[string]map[string]float64

func (r residual) add(from, to string, room float64) {
	if r[from] == nil {
		r[from] = map[string]float64{}
	}
	r[from][to] += room
}

func (r residual) augment(from, sink string, most float64, seen map[string]bool) float64 {
	if from == sink {
		return most
	}
	seen[from] = true
	for next, room := range r[from] {
		if seen[next] || room < rounding {
			continue
		}
		if sent := r.augment(next, sink, min(most, room), seen); sent > 0 {
			r.add(from, next, -sent)
			r.add(next, from, sent)
			return sent
		}
	}
	return 0
}
