// Package evidence decides which lanes the hosts probe and how hard, learns each
// lane's path from copies, and joins the copies with what the hosts report.
package evidence

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

// maxSightings bounds the probes of one lane whose copies wait for a tally.
const maxSightings = 1 << 12

// A route is what makes a lane the one that it is.
type route struct {
	// src and dst are NICs.
	src, dst fabric.LinkID
	flow     models.Flow
	// pins are the trunks that a pinned lane is meant to cross, for the sake of
	// target. A lane without them goes where the switches hash it.
	pins   []fabric.LinkID
	target fabric.LinkID
}

// A lane keeps one id for as long as it keeps one path. A write that can move it
// suspends it, and it resumes under a new id once the write has landed, so no
// report or copy can ever straddle a change.
type lane struct {
	route
	id   models.LaneID // 0 while suspended
	leaf fabric.LeafID

	// path has a hop for each link from NIC to NIC. possible caches links().
	path     []hop
	possible []fabric.LinkID
	// strayed is set if a switch sent the lane off the shortest paths.
	strayed bool
	// sightings holds, by sequence number, what copies showed of each probe.
	sightings map[uint64]sighting
	// The lane was last told to colour its probes at colouredAt, and a copy shows
	// that it has done so from colouredFrom on. settled is how far it is tallied.
	colouredAt            time.Time
	colouredFrom, settled uint64

	base, boost models.Rate
	suspected   bool
	told        models.Lane // what its hosts last heard
	tallied     time.Time
	delay       time.Duration
}

type hop struct {
	link fabric.LinkID // NoLink until a copy shows it
	// diverted is unset only if a copy showed the switch's first choice to stand.
	diverted bool
}

type sighting struct {
	// hops has a bit for each hop that the probe was seen to start.
	hops    uint64
	dropped bool
}

func (s sighting) startedHop(i int) bool { return s.hops>>i&1 != 0 }

// lastHop is 0, the sender's own link, if no copy came.
func (s sighting) lastHop() int { return max(0, bits.Len64(s.hops)-1) }

// start forgets the old path. The cabling alone gives the first and last hop.
func (l *lane) start(id models.LaneID, g *fabric.Graph, routes *steer.Routes, now time.Time) {
	l.id, l.leaf = id, g.Nodes[g.To(l.dst)].Leaf
	l.path = slices.Repeat([]hop{{link: fabric.NoLink, diverted: true}}, routes.Distance(g.To(l.src), l.leaf)+2)
	l.path[0], l.path[len(l.path)-1] = hop{link: l.src}, hop{link: g.Reverse(l.dst)}
	l.possible, l.strayed, l.sightings, l.tallied = nil, false, nil, now
	l.colouredFrom, l.settled = math.MaxUint64, 0
}

func (l *lane) located() bool {
	return !slices.ContainsFunc(l.path, func(h hop) bool { return h.link == fabric.NoLink })
}

// hopOf returns the hop at which the lane is known to cross a link, or -1.
func (l *lane) hopOf(link fabric.LinkID) int {
	return slices.IndexFunc(l.path, func(h hop) bool { return h.link == link })
}

// links returns every link that the lane may cross.
func (l *lane) links(g *fabric.Graph, routes *steer.Routes) []fabric.LinkID {
	if l.possible == nil {
		l.possible = l.linksFrom(0, g, routes)
	}
	return l.possible
}

// linksFrom returns the links that the lane may cross from a hop on, in order.
// Where no copy has shown a hop, that is every link that could be it.
func (l *lane) linksFrom(first int, g *fabric.Graph, routes *steer.Routes) []fabric.LinkID {
	var links []fabric.LinkID
	var reached []fabric.NodeID
	for _, h := range l.path[first:] {
		start := len(links)
		if h.link != fabric.NoLink {
			links = append(links, h.link)
		} else {
			for _, node := range reached {
				links = append(links, routes.Next(node, l.leaf)...)
			}
		}
		reached = reached[:0]
		for _, link := range links[start:] {
			reached = append(reached, g.To(link))
		}
		slices.Sort(reached)
		reached = slices.Compact(reached)
	}
	return links
}

// learn records a hop, and reports whether that agrees with what was known.
func (l *lane) learn(i int, link fabric.LinkID) bool {
	if l.path[i].link == fabric.NoLink {
		l.path[i].link, l.possible = link, nil
	}
	return l.path[i].link == link
}

func (l *lane) sight(seq uint64, s sighting) {
	if l.sightings == nil || len(l.sightings) >= maxSightings {
		l.sightings = map[uint64]sighting{}
	}
	old := l.sightings[seq]
	l.sightings[seq] = sighting{hops: old.hops | s.hops, dropped: old.dropped || s.dropped}
}

// movedBy reports whether a change of one switch's next hops for the lane's leaf
// can put the lane on another path.
func (l *lane) movedBy(node fabric.NodeID, old, next *steer.Hops, g *fabric.Graph, routes *steer.Routes) bool {
	if !l.located() {
		return slices.ContainsFunc(l.links(g, routes), func(link fabric.LinkID) bool { return g.From(link) == node })
	}
	i := slices.IndexFunc(l.path, func(h hop) bool { return g.From(h.link) == node })
	if i < 0 || l.pins != nil && l.hopOf(l.target) >= 0 {
		return false
	}
	return !old.SameLinks(next) || !next.Uses(l.path[i].link) || l.path[i].diverted && old.Weights != nil
}
