package trace

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// Each leaf keeps to the budget by itself, so together they may go over it until the
	// trace stops them. The packets beyond maxPackets are only counted.
	maxPackets = models.MaxTracePackets + 2000
	// maxSightings is more than any path has, and enough to see a loop.
	maxSightings = 16

	originShift = 20
)

// packets are those that a task has had copies of.
type packets struct {
	all  []packet
	byID map[uint32]int32
	// origins count them by the leaf that they came in at, and heard is when the last copy came.
	origins map[fabric.NodeID]int
	heard   time.Time
	// looping holds, in the end, the flows of which a packet passed a switch twice.
	looping map[models.Flow]bool
}

type packet struct {
	id     uint32
	flow   models.Flow
	length uint32
	origin fabric.NodeID
	// first is when its first copy came.
	first time.Time
	// sightings are in the order of its journey. ttls has a bit for each one, kept or not.
	sightings []sighting
	ttls      [4]uint64
}

// A sighting is a copy. Every switch lowers the TTL, so that orders a packet's copies and
// shows repeats and gaps, with no clock.
type sighting struct {
	node fabric.NodeID
	// in and out are the switch's own ports, or NoLink.
	in, out fabric.LinkID
	depth   uint32
	rule    models.Rule
	aclRule uint16
	// ttl is that with which the packet arrived.
	ttl  uint8
	drop models.DropReason
}

func (p *packet) last() *sighting { return &p.sightings[len(p.sightings)-1] }

// add reports whether a sighting is new.
func (p *packet) add(s sighting) bool {
	word, bit := &p.ttls[s.ttl/64], uint64(1)<<(s.ttl%64)
	if *word&bit != 0 {
		return false
	}
	*word |= bit
	at := len(p.sightings)
	for at > 0 && p.sightings[at-1].ttl < s.ttl {
		at--
	}
	// The start of a journey and its end are worth more than the turns of a loop.
	if p.sightings = slices.Insert(p.sightings, at, s); len(p.sightings) > maxSightings {
		p.sightings = slices.Delete(p.sightings, maxSightings-1, maxSightings)
	}
	return true
}

// looped reports whether it was seen at one switch twice.
func (p *packet) looped() bool {
	for i, s := range p.sightings {
		if slices.ContainsFunc(p.sightings[:i], func(before sighting) bool { return before.node == s.node }) {
			return true
		}
	}
	return false
}

func (k *task) onCopy(node fabric.NodeID, copied *models.Copy) {
	g, p := k.graph, k.packetOf(copied)
	s := sighting{
		node: node, in: g.Numbered(node, copied.In), out: fabric.NoLink,
		depth: copied.QueueDepth, rule: copied.Rule, aclRule: copied.ACLRule, ttl: copied.HopLimit, drop: copied.Drop,
	}
	if copied.Rule != models.RuleNone {
		s.out = g.Numbered(node, copied.Out)
	}
	if s.drop == models.NotDropped {
		s.ttl++
	}
	if p == nil || !p.add(s) {
		return
	}
	k.Copies, k.packets.heard = k.Copies+1, k.now
	if k.delivers(&s) {
		k.Delivered++
	}
	if k.Request.Capture {
		k.capture(&s, copied)
	}
}

// packetOf returns nil for one that there is no room for, or that is not the task's.
func (k *task) packetOf(copied *models.Copy) *packet {
	ps := &k.packets
	if at, known := ps.byID[copied.Packet]; known {
		return &ps.all[at]
	}
	origin, leaf := k.sources[0], int(copied.Packet>>originShift)
	if len(ps.all) == maxPackets || leaf > len(k.graph.Leaves) || (leaf == 0) != k.injecting() {
		return nil
	}
	if ps.byID == nil {
		ps.all, ps.byID, ps.origins = make([]packet, 0, k.Request.Packets), make(map[uint32]int32, k.Request.Packets), map[fabric.NodeID]int{}
	}
	if leaf > 0 {
		origin = k.graph.Leaves[leaf-1]
	}
	const usualHops = 3
	ps.byID[copied.Packet], ps.origins[origin] = int32(len(ps.all)), ps.origins[origin]+1
	ps.all = append(ps.all, packet{id: copied.Packet, flow: copied.Flow, length: copied.Length, origin: origin, first: k.now, sightings: make([]sighting, 0, usualHops)})
	k.Entered++
	return &ps.all[len(ps.all)-1]
}

func (k *task) delivers(s *sighting) bool {
	return s.drop == models.NotDropped && s.rule == models.RuleHost
}

func (k *task) capture(s *sighting, copied *models.Copy) {
	frame := models.TraceFrame{Time: k.now, Port: k.graph.PortName(s.out), Packet: copied.Packet, Data: copied.Frame, Length: copied.Length}
	if s.drop != models.NotDropped {
		frame.Port, frame.Dropped = k.graph.PortName(s.in), causeOf(s.drop)
	}
	if frame.Port.Node = k.name(s.node); !k.Request.Payload {
		frame.Data = slices.Clone(copied.Frame[:copied.Headers])
	}
	k.news.Frames = append(k.news.Frames, frame)
}

func causeOf(drop models.DropReason) models.Cause {
	switch drop {
	case models.DropNoRoute:
		return models.CauseNoRoute
	case models.DropTTLExpired:
		return models.CauseTTLExpired
	case models.DropDenied:
		return models.CauseDenied
	case models.DropPoliced:
		return models.CausePoliced
	case models.DropTooBig:
		return models.CauseMTU
	default:
		return models.CauseUnknown
	}
}
