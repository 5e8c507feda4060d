package evidence

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
)

// A fault may strike one prefix or a few 5-tuples, and no fixed set of lanes meets
// them all. So scouts visit the prefixes that a leaf's other lanes do not, and
// hashed lanes keep moving to new source ports.

const (
	// In each rotationInterval, a leaf replaces this many scouts and mesh lanes, or more
	// of the latter if it has no scouts.
	rotationInterval = 5 * time.Second
	scoutsPerTurn    = 8
	meshPerTurn      = 2

	// It takes two lanes from different NICs to tell a leaf's route from a NIC's link.
	scoutsPerPrefix = 2
	maxScouts       = 64 // from one leaf

	// plenty is the number of mesh lanes with which a link can spare one, and has no
	// need of scouts for new 5-tuples.
	plenty = 4

	// grudge is how long a lane that has lost a probe stays as it is.
	grudge = 30 * time.Second
)

// A scouting is one leaf's tour of other leaves' prefixes.
type scouting struct {
	senders  []fabric.LinkID
	prefixes []destination
	// Each prefix gets this many scouts when its turn comes.
	each       int
	next, turn int
}

type destination struct {
	prefix netip.Prefix
	nics   []fabric.LinkID
}

func (s *Lanes) prefixOf(r route) netip.Prefix {
	return s.graph.PrefixOf(s.graph.To(r.dst), r.flow.Dst.Addr())
}

// destinations lists the prefixes that have NICs which can probe.
func (s *Lanes) destinations() []destination {
	var all []destination
	for _, leaf := range s.graph.Leaves {
		nics := map[netip.Prefix][]fabric.LinkID{}
		for _, nic := range s.nicsOn(leaf) {
			for _, address := range s.graph.Ports[nic].Routed {
				prefix := s.graph.PrefixOf(leaf, address)
				nics[prefix] = append(nics[prefix], nic)
			}
		}
		for _, prefix := range slices.SortedFunc(maps.Keys(nics), netip.Prefix.Compare) {
			all = append(all, destination{prefix: prefix, nics: nics[prefix]})
		}
	}
	return all
}

type leafPrefix struct {
	leaf   fabric.NodeID
	prefix netip.Prefix
}

// planScouts works out the prefixes that each leaf has to visit.
func (s *Lanes) planScouts() {
	g := s.graph
	reached, sent := map[leafPrefix]int{}, map[fabric.NodeID]int{}
	for _, l := range s.all {
		if l.role == mesh {
			reached[leafPrefix{g.To(l.src), s.prefixOf(l.route)}]++
			sent[g.To(l.src)]++
		}
	}
	destinations, visited := s.destinations(), map[leafPrefix]bool{}
	for _, leaf := range g.Leaves {
		tour := s.scouting[leaf]
		if tour == nil {
			tour = &scouting{}
			s.scouting[leaf] = tour
		}
		tour.senders, tour.prefixes, tour.each = s.nicsOn(leaf), nil, scoutsPerPrefix
		uplinks := len(s.routes.Trunks(leaf))
		sparse := sent[leaf] < plenty*uplinks
		for _, d := range destinations {
			at := leafPrefix{leaf, d.prefix}
			if len(tour.senders) > 0 && g.To(d.nics[0]) != leaf && s.joins(pair{tour.senders[0], d.nics[0]}) && (sparse || reached[at] < scoutsPerPrefix) {
				tour.prefixes, visited[at] = append(tour.prefixes, d), true
			}
		}
		if sparse && len(tour.prefixes) > 0 {
			tour.each = min(max(scoutsPerPrefix, 2*uplinks/len(tour.prefixes)), scoutsPerTurn)
		}
	}
	s.removeIf(func(l *lane) bool { return l.role == scout && !visited[leafPrefix{g.To(l.src), s.prefixOf(l.route)}] })
	s.sendScouts()
}

// sendScouts goes on with each leaf's tour, as far as it may have scouts out.
func (s *Lanes) sendScouts() {
	g := s.graph
	out, total := map[leafPrefix][]pair{}, map[fabric.NodeID]int{}
	for _, l := range s.all {
		if l.role == scout {
			at := leafPrefix{g.To(l.src), s.prefixOf(l.route)}
			out[at] = append(out[at], l.pair)
			total[at.leaf]++
		}
	}
	for _, leaf := range g.Leaves {
		tour := s.scouting[leaf]
		for i := 0; tour != nil && i < len(tour.prefixes) && total[leaf]+tour.each <= maxScouts; i++ {
			d := tour.prefixes[tour.next%len(tour.prefixes)]
			tour.next++
			others := out[leafPrefix{leaf, d.prefix}]
			for range tour.each - len(others) {
				p := tour.pair(d, others, int(leaf))
				if flow, ok := s.freeFlow(s.addressesOf(p, d.prefix), tour.turn+tour.turn/hashedPorts, 0, hashedPorts); ok && s.joins(p) {
					s.add(route{pair: p, role: scout, flow: flow, target: fabric.NoLink})
					others = append(others, p)
					total[leaf]++
				}
			}
		}
	}
}

// pair takes the next NICs in turn, but not those of the last scout to the same prefix.
func (t *scouting) pair(d destination, others []pair, offset int) pair {
	t.turn++
	next := func(nics []fabric.LinkID, turn int, taken func(pair) fabric.LinkID) fabric.LinkID {
		if len(others) > 0 && nics[turn%len(nics)] == taken(others[len(others)-1]) {
			turn++
		}
		return nics[turn%len(nics)]
	}
	// The turns of senders and receivers must not keep in step.
	return pair{
		src: next(t.senders, t.turn, func(p pair) fabric.LinkID { return p.src }),
		dst: next(d.nics, t.turn+t.turn/len(t.senders)+offset, func(p pair) fabric.LinkID { return p.dst }),
	}
}

// Rotate replaces each leaf's oldest hashed lanes, when it is time to.
func (s *Lanes) Rotate(now time.Time) {
	if now.Before(s.nextRotation) {
		return
	}
	s.nextRotation = now.Add(rotationInterval)
	idle := func(l *lane) bool {
		return l.id != 0 && l.boost == 0 && !l.suspected && now.Sub(l.lostAt) > grudge && now.Sub(l.started) > learningTime && !l.silent(now)
	}
	scouts, meshed := make([]int, len(s.graph.Switches)), make([]int, len(s.graph.Switches))
	var renewed []*lane
	s.all = slices.DeleteFunc(s.all, func(l *lane) bool {
		leaf := s.graph.To(l.src)
		switch {
		case l.role == mesh && meshed[leaf] < s.meshTurn(leaf) && idle(l) && s.spare(l):
			meshed[leaf]++
			renewed = append(renewed, l)
		case l.role == scout && scouts[leaf] < scoutsPerTurn && idle(l):
			scouts[leaf]++
			s.retire(l)
		default:
			return false
		}
		s.stop(l)
		return true
	})
	for _, l := range renewed {
		old, ways := l.flow, [][2]netip.Addr{{l.flow.Src.Addr(), l.flow.Dst.Addr()}}
		if flow, ok := s.freeFlow(ways, int(old.Src.Port()-s.config.Port), 0, hashedPorts); ok {
			delete(s.byFlow, old)
			s.forgetPort(l)
			l.flow, s.byFlow[flow] = flow, l
		}
	}
	s.all = append(s.all, renewed...)
	s.sendScouts()

	// A pinned lane whose copies did not come gets another chance too.
	for _, l := range s.unlocated {
		if l.role >= cover && !l.located() && idle(l) && now.Sub(l.started) > grudge {
			s.stop(l)
		}
	}
}

func (s *Lanes) meshTurn(leaf fabric.NodeID) int {
	if tour := s.scouting[leaf]; tour == nil || len(tour.prefixes) == 0 {
		return scoutsPerTurn
	}
	return meshPerTurn
}

// spare reports whether a mesh lane's links would be watched as well without it.
func (s *Lanes) spare(l *lane) bool {
	return !l.located() || !slices.ContainsFunc(l.trunks(), func(h hop) bool {
		lanes := 0
		for _, other := range s.crossing[h.link] {
			if other.role == mesh {
				lanes++
			}
		}
		return lanes <= plenty
	})
}
