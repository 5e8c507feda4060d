package evidence

import (
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

const (
	// lanesPerUplink is the number of lanes that should hash onto each of a
	// leaf's uplinks. With many, a link's losses reach many different neighbours,
	// which is what tells it from them.
	lanesPerUplink = 16

	// Hashed lanes between two NICs take the first source ports, and pinned
	// lanes the rest.
	minPerPair    = 2
	maxPerPair    = 64
	pinnedPerPair = 128

	// With a single peer, a NIC's link could not be told from the peer's. One with
	// fewer than minPeers on its own host probes farPeers elsewhere too.
	minPeers = 2
	farPeers = 3
)

type pair struct{ src, dst fabric.LinkID }

// Spread makes the hashed lanes suit the NICs that can probe now. Lanes that
// are still wanted keep running.
func (s *Lanes) Spread(now time.Time) {
	wanted := map[models.Flow]pair{}
	var order []route
	for _, pairs := range s.pairs() {
		uplinks := len(s.routes.Trunks(s.graph.To(pairs[0].src)))
		count := min(max((lanesPerUplink*uplinks+len(pairs)-1)/len(pairs), minPerPair), maxPerPair)
		for _, p := range pairs {
			for i := range count {
				if flow, ok := s.flow(p, i, i); ok {
					wanted[flow] = p
					order = append(order, route{src: p.src, dst: p.dst, flow: flow, target: fabric.NoLink})
				}
			}
		}
	}
	s.removeIf(func(l *lane) bool {
		if l.pins != nil {
			return false
		}
		p, keep := wanted[l.flow]
		if keep = keep && p == (pair{l.src, l.dst}); keep {
			delete(wanted, l.flow)
		}
		return !keep
	})
	for _, r := range order {
		if _, missing := wanted[r.flow]; missing {
			s.add(r)
			s.lastSpread = now
		}
	}
}

// flow returns a 5-tuple between two NICs, from the slot'th source port. Where
// they share both address families, variant takes turns between them.
func (s *Lanes) flow(p pair, variant, slot int) (models.Flow, bool) {
	var flows []models.Flow
	for _, family := range []func(netip.Addr) bool{netip.Addr.Is4, netip.Addr.Is6} {
		from, to := s.graph.Ports[p.src].Routed, s.graph.Ports[p.dst].Routed
		if i, j := slices.IndexFunc(from, family), slices.IndexFunc(to, family); i >= 0 && j >= 0 {
			flows = append(flows, models.Flow{
				Src:      netip.AddrPortFrom(from[i], s.config.Port+1+uint16(slot)),
				Dst:      netip.AddrPortFrom(to[j], s.config.Port),
				Protocol: models.ProtocolUDP,
			})
		}
	}
	if len(flows) == 0 {
		return models.Flow{}, false
	}
	return flows[variant%len(flows)], true
}

// canProbe reports whether a port is a NIC that lanes can start and end at.
func (s *Lanes) canProbe(nic fabric.LinkID) bool {
	p := s.graph.Ports[nic]
	return p.Probing && p.Peer != fabric.NoLink && len(p.Routed) > 0 && !s.graph.IsDown(nic)
}

// nicsOn lists the NICs of a switch that can probe.
func (s *Lanes) nicsOn(node fabric.NodeID) []fabric.LinkID {
	var nics []fabric.LinkID
	for _, port := range s.graph.Nodes[node].Ports {
		if nic := s.graph.Reverse(port); nic != fabric.NoLink && s.canProbe(nic) {
			nics = append(nics, nic)
		}
	}
	return nics
}

// pairs returns the NICs that probe each other, grouped by the sender's leaf.
// As in Hostmesh, a host probes the mesh of its own NICs, which needs no other
// host and gives one-way delay on one clock.
func (s *Lanes) pairs() [][]pair {
	g := s.graph
	var racks [][]fabric.LinkID
	for _, leaf := range g.Leaves {
		if nics := s.nicsOn(leaf); len(nics) > 0 {
			racks = append(racks, nics)
		}
	}

	byLeaf, seen := make([][]pair, len(g.Leaves)), map[pair]bool{}
	link := func(a, b fabric.LinkID) {
		for _, p := range []pair{{a, b}, {b, a}} {
			if a != b && !seen[p] && s.routes.Distance(g.To(p.src), g.Nodes[g.To(p.dst)].Leaf) != steer.Unreachable {
				leaf := g.Nodes[g.To(p.src)].Leaf
				byLeaf[leaf], seen[p] = append(byLeaf[leaf], p), true
			}
		}
	}
	for r, rack := range racks {
		for i, nic := range rack {
			siblings := slices.DeleteFunc(slices.Clone(g.Nodes[g.From(nic)].Ports), func(sibling fabric.LinkID) bool {
				return !s.canProbe(sibling) || g.To(sibling) == g.To(nic)
			})
			for _, peer := range siblings {
				link(nic, peer)
			}
			if len(siblings) < minPeers {
				for _, peer := range strangers(racks, r, i) {
					link(nic, peer)
				}
			}
		}
	}
	return slices.DeleteFunc(byLeaf, func(pairs []pair) bool { return len(pairs) == 0 })
}

// strangers picks other NICs for the i'th of a rack to probe. The strides reach
// near and far racks, and differ from NIC to NIC.
func strangers(racks [][]fabric.LinkID, r, i int) []fabric.LinkID {
	others := len(racks) - 1
	peers := make([]fabric.LinkID, farPeers)
	for k := range peers {
		far := racks[r]
		if others > 0 {
			far = racks[(r+1+(i+k*others/farPeers)%others)%len(racks)]
		}
		peers[k] = far[(i+k)%len(far)]
	}
	return peers
}
