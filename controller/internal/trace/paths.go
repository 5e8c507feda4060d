package trace

import (
	"cmp"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A leg is one switch on a packet's way. Its node is NoNode for a stretch that nothing shows.
type leg struct {
	node    fabric.NodeID
	in, out fabric.LinkID
}

// A step is a leg, with the packet's own copy from there if that came.
type step struct {
	leg
	seen *sighting
}

// A way is the steps that some packets have in common.
type way struct {
	legs  []leg
	path  models.TracePath
	flows map[int32]bool
}

// A surveyor fills the gaps in packets' own copies.
type surveyor struct {
	*task
	counts sheet
	// exits hold the port by which each flow leaves a switch, and soleExits that by which all
	// of the trace's packets do. They are NoLink where there is more than one.
	exits     map[visit]fabric.LinkID
	soleExits map[fabric.NodeID]fabric.LinkID
}

type visit struct {
	flow int32
	node fabric.NodeID
}

// agree records a value, or NoLink if it contradicts an earlier one.
func agree[K comparable](known map[K]fabric.LinkID, key K, link fabric.LinkID) {
	if old, has := known[key]; !has {
		known[key] = link
	} else if old != link {
		known[key] = fabric.NoLink
	}
}

// rebuild works out each packet's path and fate.
func (k *task) rebuild(a *account, counts sheet) {
	s := surveyor{task: k, counts: counts, exits: map[visit]fabric.LinkID{}, soleExits: map[fabric.NodeID]fabric.LinkID{}}
	for at, t := range counts {
		if t.queued > 0 {
			agree(s.soleExits, at.node, k.graph.Numbered(at.node, at.port))
		}
	}
	numbers, flows := map[models.Flow]int32{}, make([]int32, len(k.packets.all))
	for i := range k.packets.all {
		p := &k.packets.all[i]
		flow, known := numbers[p.flow]
		if !known {
			flow = int32(len(numbers))
			numbers[p.flow] = flow
		}
		flows[i] = flow
		for _, seen := range p.sightings {
			if seen.drop == models.NotDropped {
				agree(s.exits, visit{flow, seen.node}, seen.out)
			}
		}
	}

	var ways []*way
	var steps []step
	byStart := map[[2]leg][]int{}
	k.Packets = make([]models.TracedPacket, len(k.packets.all))
	for i := range k.packets.all {
		p := &k.packets.all[i]
		var sound bool
		if steps, sound = s.walk(steps[:0], p, flows[i], true); !sound {
			steps, _ = s.walk(steps[:0], p, flows[i], false) // it left the flow's usual way
		}
		ends := [2]leg{steps[0].leg, steps[len(steps)-1].leg}
		at := slices.IndexFunc(byStart[ends], func(w int) bool {
			return slices.EqualFunc(ways[w].legs, steps, func(l leg, s step) bool { return l == s.leg })
		})
		if at < 0 {
			at, byStart[ends], ways = len(byStart[ends]), append(byStart[ends], len(ways)), append(ways, k.newWay(steps, p))
		}
		number := byStart[ends][at]
		k.Packets[i] = models.TracedPacket{ID: p.id, Flow: p.flow, Length: p.length, Path: number, Reached: ways[number].take(steps, flows[i])}
	}
	k.settleFates(a, ways)
	k.listPaths(ways)
}

// walk follows a packet from its first leaf. With hearsay, other packets may show where it went
// between its own copies too. It reports whether the way leads through all of those.
func (s *surveyor) walk(steps []step, p *packet, flow int32, hearsay bool) (_ []step, sound bool) {
	if len(s.packets.looping) > 0 && s.packets.looping[p.flow] {
		return s.circle(steps, p, flow), true
	}
	ahead := p.sightings
	for here := s.start(p); ; {
		switch {
		case len(ahead) > 0 && ahead[0].node == here.node:
			if here.seen, here.out, ahead = &ahead[0], ahead[0].out, ahead[1:]; here.seen.in != fabric.NoLink {
				here.in = here.seen.in
			}
			if here.seen.drop != models.NotDropped {
				here.out = fabric.NoLink
				return append(steps, here), true
			}
		case len(ahead) > 0 && s.feeds(here.node, &ahead[0]):
			here.out = s.graph.Reverse(ahead[0].in)
		case hearsay || len(ahead) == 0:
			here.out = s.exit(flow, here.node)
		}
		steps = append(steps, here)

		switch {
		case s.isTrunk(here.out) && (len(ahead) > 0 || s.received(flow, here.out)):
			here = s.cross(here.out)
		case len(ahead) == 0 || here.out != fabric.NoLink && hearsay:
			return steps, len(ahead) == 0
		default:
			steps, here = s.leap(steps, &ahead[0])
		}
		if visits(steps, here.node) {
			return steps, len(ahead) == 0
		}
	}
}

// circle follows a flow that loops, once round. Any of a packet's turns may be the one
// that it was copied on, so the order of its copies says nothing.
func (s *surveyor) circle(steps []step, p *packet, flow int32) []step {
	for here := s.start(p); !visits(steps, here.node); here = s.cross(here.out) {
		here.out = s.exit(flow, here.node)
		if at := slices.IndexFunc(p.sightings, func(seen sighting) bool { return seen.node == here.node }); at >= 0 {
			here.seen, here.out = &p.sightings[at], p.sightings[at].out
		}
		if steps = append(steps, here); !s.isTrunk(here.out) || !s.received(flow, here.out) {
			break
		}
	}
	return steps
}

func (s *surveyor) start(p *packet) step {
	in := s.accessPort(p.flow.Src.Addr())
	if in != fabric.NoLink && s.graph.From(in) != p.origin {
		in = fabric.NoLink
	}
	return step{leg: leg{p.origin, in, fabric.NoLink}}
}

func (s *surveyor) cross(link fabric.LinkID) step {
	return step{leg: leg{s.graph.To(link), s.graph.Reverse(link), fabric.NoLink}}
}

// leap takes up the trail at a packet's next copy, or at the switch before that.
func (s *surveyor) leap(steps []step, to *sighting) ([]step, step) {
	g, next := s.graph, to.node
	if s.isTrunk(to.in) && !visits(steps, g.To(to.in)) {
		next = g.To(to.in)
	}
	if !slices.ContainsFunc(g.Nodes[steps[len(steps)-1].node].Ports, func(port fabric.LinkID) bool { return g.IsTrunk(port) && g.To(port) == next }) {
		steps = append(steps, step{leg: leg{fabric.NoNode, fabric.NoLink, fabric.NoLink}})
	}
	return steps, step{leg: leg{next, fabric.NoLink, fabric.NoLink}}
}

func visits(steps []step, node fabric.NodeID) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return s.node == node })
}

// feeds reports whether a switch is the one before a sighting.
func (s *surveyor) feeds(node fabric.NodeID, next *sighting) bool {
	return s.isTrunk(next.in) && s.graph.To(next.in) == node
}

func (s *surveyor) exit(flow int32, node fabric.NodeID) fabric.LinkID {
	if out, known := s.exits[visit{flow, node}]; known {
		return out
	}
	if out, known := s.soleExits[node]; known {
		return out
	}
	return fabric.NoLink
}

// received reports whether any packet is known to have got across a link.
func (s *surveyor) received(flow int32, link fabric.LinkID) bool {
	_, seen := s.exits[visit{flow, s.graph.To(link)}]
	return seen || s.counts[s.spotOf(s.graph.Reverse(link))].received > 0
}

func (k *task) newWay(steps []step, p *packet) *way {
	g, w := k.graph, &way{flows: map[int32]bool{}, path: models.TracePath{Flow: p.flow, To: k.graph.PortName(k.graph.NIC(p.flow.Dst.Addr()))}}
	if in := steps[0].in; in != fabric.NoLink {
		w.path.From = g.PortName(g.Reverse(in))
	}
	for _, s := range steps {
		hop := models.TraceHop{In: g.PortName(s.in).Name, Out: g.PortName(s.out).Name}
		if s.node != fabric.NoNode {
			hop.Switch = k.name(s.node)
		}
		w.legs, w.path.Hops = append(w.legs, s.leg), append(w.path.Hops, hop)
	}
	return w
}

// take adds a packet to a way, and returns how far along it that was seen.
func (w *way) take(steps []step, flow int32) (reached int) {
	w.flows[flow] = true
	w.path.Packets, w.path.Flows = w.path.Packets+1, len(w.flows)
	for i, s := range steps {
		if hop := &w.path.Hops[i]; s.seen != nil {
			hop.Copies, hop.Rule, hop.QueueDepth, reached = hop.Copies+1, s.seen.rule, max(hop.QueueDepth, s.seen.depth), i+1
		}
	}
	return reached
}

// listPaths puts the busiest first.
func (k *task) listPaths(ways []*way) {
	order, places := make([]int, len(ways)), make([]int, len(ways))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(ways[b].path.Packets, ways[a].path.Packets) })
	for place, number := range order {
		places[number], k.Paths = place, append(k.Paths, ways[number].path)
	}
	for i := range k.Packets {
		k.Packets[i].Path = places[k.Packets[i].Path]
	}
}
