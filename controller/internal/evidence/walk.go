package evidence

import (
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
)

// maxWays is the number from which a search for a way across a link chooses.
const maxWays = 8

// A search looks for a way from NIC to NIC across a link between switches, along
// shortest paths.
type search struct {
	*Lanes
	// turn varies the choices that are otherwise equal.
	turn   int
	barred func(fabric.LinkID) bool
	// Wanted links are taken where there is a choice, and of several ways the one with
	// the most worth. Both are nil if any way will do.
	wanted func(fabric.LinkID) bool
	worth  func(route) int
	// prefix, unless zero, must hold the receiver's address.
	prefix netip.Prefix
	// ends, unless nil, are the only NICs that will do.
	ends *pair
}

// across returns the best way that it finds.
func (s search) across(target fabric.LinkID) (best route, found bool) {
	g := s.graph
	if !g.IsTrunk(target) || s.trouble.Closed[target] {
		return route{}, false
	}
	var leaves []fabric.LeafID
	for leaf := range s.routes.Leaves() {
		switch {
		case !s.routes.Leads(target, leaf):
		case s.ends != nil && g.To(s.ends.dst) != g.Leaves[leaf]:
		case s.prefix.IsValid() && !slices.Contains(g.Nodes[g.Leaves[leaf]].Prefixes, s.prefix):
		default:
			leaves = append(leaves, leaf)
		}
	}
	most, tried := -1, 0
	leaves = shuffled(leaves, s.turn+int(target))
	for i := 0; i < len(leaves) || most >= 0 && tried < maxWays && i < 4*maxWays; i++ {
		r, ok := walk{search: s, leaf: leaves[i%len(leaves)], visited: map[fabric.NodeID]bool{}}.across(target)
		switch s.turn++; {
		case !ok:
		case s.worth == nil:
			return r, true
		default:
			if worth := s.worth(r); worth > most {
				best, most = r, worth
			}
			if tried++; tried == maxWays {
				return best, true
			}
		}
	}
	return best, most >= 0
}

// A walk is a search of the paths to one leaf.
type walk struct {
	search
	leaf    fabric.LeafID
	visited map[fabric.NodeID]bool
}

func (w walk) open(link fabric.LinkID) bool { return !w.trouble.Closed[link] && !w.barred(link) }

func (w walk) across(target fabric.LinkID) (route, bool) {
	g := w.graph
	receivers := slices.DeleteFunc(shuffled(w.nicsOn(g.Leaves[w.leaf]), w.turn), func(nic fabric.LinkID) bool {
		return !w.open(g.Reverse(nic)) || w.ends != nil && nic != w.ends.dst
	})
	if len(receivers) == 0 {
		return route{}, false
	}
	after, arrives := w.down(g.To(target))
	if !arrives {
		return route{}, false
	}
	before, senders := w.up(g.From(target))
	for _, sender := range senders {
		// One host's clock can time a lane between its own NICs.
		if i := slices.IndexFunc(receivers, func(nic fabric.LinkID) bool { return g.From(nic) == g.From(sender) }); i > 0 {
			receivers[0], receivers[i] = receivers[i], receivers[0]
		}
		for _, receiver := range receivers {
			if p := (pair{sender, receiver}); len(w.addressesOf(p, w.prefix)) > 0 {
				return route{pair: p, target: target, pins: slices.Concat(before, []fabric.LinkID{target}, after)}, true
			}
		}
	}
	return route{}, false
}

// order puts the wanted links first.
func (w walk) order(links []fabric.LinkID) []fabric.LinkID {
	links = slices.DeleteFunc(shuffled(links, w.turn), func(link fabric.LinkID) bool { return !w.open(link) })
	if w.wanted == nil {
		return links
	}
	first := 0
	for i, link := range links {
		if w.wanted(link) {
			links[first], links[i] = link, links[first]
			first++
		}
	}
	return links
}

// down returns the links from a switch to the leaf.
func (w walk) down(node fabric.NodeID) ([]fabric.LinkID, bool) {
	g := w.graph
	if node == g.Leaves[w.leaf] {
		return nil, true
	}
	w.visited[node] = true
	for _, link := range w.order(w.routes.Next(node, w.leaf)) {
		if !w.visited[g.To(link)] {
			if rest, ok := w.down(g.To(link)); ok {
				return append([]fabric.LinkID{link}, rest...), true
			}
		}
	}
	return nil, false
}

// up returns the links that lead to a switch from one with NICs, and those NICs.
func (w walk) up(node fabric.NodeID) (links, senders []fabric.LinkID) {
	g := w.graph
	senders = slices.DeleteFunc(shuffled(w.nicsOn(node), w.turn), func(nic fabric.LinkID) bool {
		return !w.open(nic) || w.ends != nil && nic != w.ends.src
	})
	if len(senders) > 0 {
		return nil, senders
	}
	w.visited[node] = true
	inlets := slices.DeleteFunc(g.Inlets(node), func(link fabric.LinkID) bool { return !g.IsTrunk(link) || !w.routes.Leads(link, w.leaf) })
	for _, link := range w.order(inlets) {
		if !w.visited[g.From(link)] {
			if links, senders := w.up(g.From(link)); senders != nil {
				return append(links, link), senders
			}
		}
	}
	return nil, nil
}

// shuffled returns a copy that starts at another place for each turn, and takes
// strides through the list so that its first few lie far apart.
func shuffled[T fabric.LinkID | fabric.LeafID](ids []T, turn int) []T {
	const stride = 7919 // a prime, and more than a list has
	out := make([]T, len(ids))
	for i := range out {
		out[i] = ids[(turn+i*stride)%len(ids)]
	}
	return out
}
