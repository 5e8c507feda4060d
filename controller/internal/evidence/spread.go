package evidence

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

const (
	// lanesPerUplink is the number of lanes within hosts that should hash onto each
	// of a leaf's uplinks. With many, a link's losses reach many different
	// neighbours, which is what tells it from them.
	lanesPerUplink = 12

	// Hashed lanes between two NICs take the first source ports, and pinned lanes
	// the rest. maxPerPair leaves some free to rotate through.
	hashedPorts = 64
	pinnedPorts = 128
	maxPerPair  = 48

	// With a single peer, a NIC's link could not be told from the peer's.
	minPeers = 2
)

// Spread makes the hashed lanes suit the NICs that can probe now. Lanes that
// are still wanted keep running.
func (s *Lanes) Spread(now time.Time) {
	pairs, wanted := s.pairs()
	s.removeIf(func(l *lane) bool {
		if !s.joins(l.pair) || s.graph.NIC(l.flow.Src.Addr()) != l.src || s.graph.NIC(l.flow.Dst.Addr()) != l.dst {
			return true
		}
		if l.role == mesh {
			wanted[l.pair]--
		}
		return l.role == mesh && wanted[l.pair] < 0
	})
	for _, p := range pairs {
		for i := range wanted[p] {
			if flow, ok := s.freeFlow(s.addressesOf(p, netip.Prefix{}), i, 0, hashedPorts); ok {
				s.add(route{pair: p, role: mesh, flow: flow, target: fabric.NoLink})
				s.lastSpread, s.uncovered = now, true
			}
		}
	}
	s.planScouts()
}

// addressesOf returns the ways to address one NIC from another, within a prefix
// unless that is zero.
func (s *Lanes) addressesOf(p pair, prefix netip.Prefix) (ways [][2]netip.Addr) {
	from := s.graph.Ports[p.src].Routed
	for _, to := range s.graph.Ports[p.dst].Routed {
		i := slices.IndexFunc(from, func(address netip.Addr) bool { return address.Is4() == to.Is4() })
		if i >= 0 && (!prefix.IsValid() || prefix.Contains(to)) {
			ways = append(ways, [2]netip.Addr{from[i], to})
		}
	}
	return ways
}

// freeFlow returns a 5-tuple that no lane has, from one of count source ports.
// Each turn starts at another port, and takes another of the ways.
func (s *Lanes) freeFlow(ways [][2]netip.Addr, turn, first, count int) (models.Flow, bool) {
	for i := 0; i < count && len(ways) > 0; i++ {
		way := ways[turn%len(ways)]
		flow := models.Flow{
			Src:      netip.AddrPortFrom(way[0], s.config.Port+1+uint16(first+(turn+i)%count)),
			Dst:      netip.AddrPortFrom(way[1], s.config.Port),
			Protocol: models.ProtocolUDP,
		}
		if s.byFlow[flow] == nil {
			return flow, true
		}
	}
	return models.Flow{}, false
}

// canProbe reports whether a port is a NIC that lanes can start and end at.
func (s *Lanes) canProbe(nic fabric.LinkID) bool {
	p := &s.graph.Ports[nic]
	return !s.paused && p.Probing && !p.Stalled && !p.Unusable && p.Peer != fabric.NoLink && len(p.Routed) > 0 && !s.graph.IsDown(nic)
}

// joins reports whether a lane can run between two NICs.
func (s *Lanes) joins(p pair) bool {
	g := s.graph
	return p.src != p.dst && s.canProbe(p.src) && s.canProbe(p.dst) && s.routes.Distance(g.To(p.src), g.Nodes[g.To(p.dst)].Leaf) != steer.Unreachable
}

// nicsOn lists the NICs of a switch that can probe.
func (s *Lanes) nicsOn(node fabric.NodeID) []fabric.LinkID {
	return slices.DeleteFunc(s.graph.Inlets(node), func(nic fabric.LinkID) bool { return !s.canProbe(nic) })
}

// pairs returns the NICs that probe each other, and on how many lanes. As in
// Hostmesh, a host probes the mesh of its own NICs, which needs no other host and
// gives one-way delay on one clock. A NIC with too few siblings has one lane to and
// from each of its neighbours in a ring that goes from leaf to leaf.
func (s *Lanes) pairs() (order []pair, lanes map[pair]int) {
	g := s.graph
	lanes = map[pair]int{}
	var ring []fabric.LinkID
	lonely := map[fabric.LinkID]bool{}
	for _, leaf := range g.Leaves {
		first := len(order)
		for _, nic := range s.nicsOn(leaf) {
			before := len(order)
			for _, sibling := range g.Nodes[g.From(nic)].Ports {
				if p := (pair{nic, sibling}); s.joins(p) && g.To(sibling) != leaf {
					order = append(order, p)
				}
			}
			ring, lonely[nic] = append(ring, nic), len(order)-before < minPeers
		}
		for _, p := range order[first:] {
			pairs := len(order) - first
			lanes[p] = min(max(lanesPerUplink*len(s.routes.Trunks(leaf))/pairs, 1), maxPerPair)
		}
	}

	slices.SortStableFunc(ring, func(a, b fabric.LinkID) int {
		return cmp.Compare(g.Ports[g.Reverse(a)].Number, g.Ports[g.Reverse(b)].Number)
	})
	for i, nic := range ring {
		next := ring[(i+1)%len(ring)]
		for _, p := range []pair{{nic, next}, {next, nic}} {
			if (lonely[nic] || lonely[next]) && lanes[p] == 0 && s.joins(p) {
				order, lanes[p] = append(order, p), 1
			}
		}
	}
	return order, lanes
}
