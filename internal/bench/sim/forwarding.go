package sim

import (
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/models"
)

type switchState struct {
	// leaf is its place among the leaves.
	leaf int
	salt uint64
	// next holds its next hops by leaf.
	next []hops
	pins map[models.Flow]*Link
	// copies is what is left of its meter, as of metered.
	copies  float64
	metered float64
}

// hops are the equal-cost links, and those of them that have any weight.
type hops struct{ equal, used []*Link }

func (f *Fabric) write(writes []models.Forwarding) {
	leaves := map[netip.Prefix]int{}
	for i, leaf := range f.Leaves {
		leaves[leaf.Prefix] = i
	}
	var changed []*Link
	steered := false
	for _, forwarding := range writes {
		sw := f.nodes[forwarding.Switch]
		next := make([]hops, len(f.Leaves))
		for _, group := range forwarding.Groups {
			equal := sw.links(group.Ports, nil)
			for _, route := range group.Routes {
				h := hops{equal: equal, used: equal}
				if weights := weightsOf(group, route.To); weights != nil {
					h.used = sw.links(group.Ports, weights)
				}
				next[leaves[route.Prefix]] = h
			}
		}
		pins := map[models.Flow]*Link{}
		for _, pin := range forwarding.ProbePins {
			pins[pin.Flow] = sw.Out[pin.Port-1]
		}
		moved := !slices.EqualFunc(next, sw.next, func(a, b hops) bool { return slices.Equal(a.used, b.used) })
		sw.next, sw.pins, steered, changed = next, pins, steered || moved, append(changed, sw.In()...)
		f.events = append(f.events, models.Written{Switch: sw.Name, Revision: forwarding.Revision, Updates: 1})
	}
	f.revisit(changed, func() {})
	if steered {
		f.spreadJob()
	}
}

func (n *Node) links(ports []models.PortNumber, weights []uint16) (links []*Link) {
	for i, port := range ports {
		if weights == nil || weights[i] > 0 {
			links = append(links, n.Out[port-1])
		}
	}
	return links
}

// weightsOf returns the most specific weights that match a destination, or nil.
func weightsOf(group models.Group, to models.Destination) []uint16 {
	for _, match := range []models.Destination{to, {Pod: to.Pod}, {}} {
		if i := slices.IndexFunc(group.Weightings, func(w models.Weighting) bool { return w.Match == match }); i >= 0 {
			return group.Weightings[i].Weights
		}
	}
	return nil
}

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func hash(flow models.Flow) uint64 {
	h := uint64(flow.Src.Port())
	for _, address := range []netip.Addr{flow.Src.Addr(), flow.Dst.Addr()} {
		for _, b := range address.As4() {
			h = h*257 + uint64(b)
		}
		h = mix(h)
	}
	return h
}

// A hop is a link of a path, and the rule by which the switch before it chose it.
type hop struct {
	*Link
	rule models.Rule
}

// route puts a lane on the path that the switches now give it.
func (f *Fabric) route(l *lane) {
	var room [6]hop
	if path := l.follow(room[:0]); !slices.Equal(path, l.path) {
		l.leave()
		l.path = slices.Clone(path)
		for _, h := range l.path {
			h.lanes = append(h.lanes, l)
		}
	}
}

func (l *lane) leave() {
	for _, h := range l.path {
		h.lanes = slices.DeleteFunc(h.lanes, func(other *lane) bool { return other == l })
	}
}

// follow goes through the switches' tables, as far as they lead.
func (l *lane) follow(path []hop) []hop {
	path = append(path, hop{Link: l.src})
	for sw := l.src.To; sw != l.dst.To; sw = path[len(path)-1].To {
		if sw.next == nil || sw.next[l.dst.To.leaf].equal == nil {
			return path
		}
		next, h := sw.next[l.dst.To.leaf], mix(l.hash^sw.salt)
		chosen := hop{Link: next.equal[h%uint64(len(next.equal))], rule: models.RuleSelector}
		if len(next.used) < len(next.equal) && !slices.Contains(next.used, chosen.Link) {
			chosen = hop{Link: next.used[mix(h)%uint64(len(next.used))], rule: models.RuleDivert}
		}
		if pinned := sw.pins[l.Flow]; pinned != nil {
			chosen = hop{Link: pinned, rule: models.RuleProbePin}
		}
		path = append(path, chosen)
	}
	return append(path, hop{Link: l.dst.Reverse, rule: models.RuleHost})
}

// spreadJob works out each link's share of the job's traffic.
func (f *Fabric) spreadJob() {
	for _, link := range f.Links {
		f.count(link)
		if link.load = 0; !link.IsTrunk() {
			link.load = float64(f.config.Load)
		}
	}
	offered := make([]float64, len(f.nodes))
	for _, to := range f.Leaves {
		wave := slices.DeleteFunc(slices.Clone(f.Leaves), func(from *Node) bool { return from == to })
		for _, from := range wave {
			offered[from.index] = float64(f.config.Load) * float64(f.config.Shape.HostsPerPod) / float64(len(wave))
		}
		for ; len(wave) > 0; wave = wave[1:] {
			sw := wave[0]
			for i := 0; sw.next != nil && i < len(sw.next[to.leaf].used); i++ {
				link, share := sw.next[to.leaf].used[i], offered[sw.index]/float64(len(sw.next[to.leaf].used))
				if link.load += share; offered[link.To.index] == 0 {
					wave = append(wave, link.To)
				}
				offered[link.To.index] += share
			}
			offered[sw.index] = 0
		}
	}
}

// Carries reports whether the switches' tables send any of the job over a link.
func (l *Link) Carries() bool { return l.load > 0 }
