package evidence

import (
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/models"
)

// Copy learns from a switch's copy of a probe. If the copy contradicts the
// lane's path, the lane starts over, and Copy returns the id that it had: what
// was concluded from that is void. astray says that the copy fits no shortest
// path of the cabling at all.
func (s *Lanes) Copy(node fabric.NodeID, c models.Copy, p probe.Probe, now time.Time) (void models.LaneID, astray bool) {
	s.witness(node, now).lastCopy = now
	l := s.byID[p.Lane]
	if l == nil || l.flow != c.Flow {
		return 0, false
	}
	i, in, out, onRoute := s.place(l, node, c)
	if l.strayed {
		return 0, !onRoute
	}
	if !onRoute {
		l.strayed = true
		return l.id, true
	}

	wasLocated := l.located()
	if !l.learn(i-1, in) || out != fabric.NoLink && !l.learn(i, out) {
		s.suspend(l)
		return p.Lane, false
	}
	// An earlier copy might be from the last time that the lane was coloured.
	if l.told.Coloured && now.Sub(l.colouredAt) > s.config.Timeout {
		l.colouredFrom = min(l.colouredFrom, p.Seq)
	}
	if out == fabric.NoLink {
		l.sight(p.Seq, sighting{dropped: true})
	} else {
		l.path[i].diverted = c.Rule == models.RuleDivert
		l.sight(p.Seq, sighting{hops: 1 << i})
	}
	if !wasLocated && l.possible == nil {
		s.crossing, s.unbalanced = nil, true
		s.refocus = s.refocus || len(s.focus.Watched) > 0
		s.changed = append(s.changed, l)
	}
	return 0, false
}

// place returns the hop that starts at a switch, and the links by which the
// probe came and went; out is NoLink if it was dropped there.
func (s *Lanes) place(l *lane, node fabric.NodeID, c models.Copy) (hop int, in, out fabric.LinkID, onRoute bool) {
	g, last := s.graph, len(l.path)-1
	hop, in, out = last-s.routes.Distance(node, l.leaf), g.Numbered(node, c.In), fabric.NoLink
	if hop < 1 || in == fabric.NoLink {
		return 0, 0, 0, false
	}
	in = g.Reverse(in)
	if c.Drop == models.NotDropped {
		if out = g.Numbered(node, c.Out); out == fabric.NoLink {
			return 0, 0, 0, false
		}
	}
	fits := func(i int, link fabric.LinkID) bool {
		if i == 0 || i == last {
			return link == l.path[i].link
		}
		return g.IsTrunk(link) && s.routes.Leads(link, l.leaf)
	}
	return hop, in, out, fits(hop-1, in) && (out == fabric.NoLink || fits(hop, out))
}

// An Outcome is a tally joined with the copies of its probes.
type Outcome struct {
	// Links holds every link that the lane may cross, in order.
	Links []fabric.LinkID
	// Arrived probes were all sent at about Since or later.
	Arrived uint64
	Since   time.Time
	// Lost leaves out the probes that a switch says it dropped: no link lost those.
	Lost []locate.Loss

	lane *lane
}

// Crosses reports whether copies have shown the lane to cross a link.
func (o Outcome) Crosses(link fabric.LinkID) bool { return o.lane.hopOf(link) >= 0 }

// Survived returns the links that a lost probe got across.
func (o Outcome) Survived(loss locate.Loss) []fabric.LinkID {
	return o.Links[:max(0, slices.Index(o.Links, loss.Links[0]))]
}

// Tally joins a host's tally with the copies. A copy clears the links before
// it; a missing copy clears none. It returns false if the tally is for a lane
// that has ended, or that the host does not receive.
func (s *Lanes) Tally(host fabric.NodeID, tally models.Tally, now time.Time) (Outcome, bool) {
	l := s.byID[tally.Lane]
	if l == nil || s.graph.From(l.dst) != host {
		return Outcome{}, false
	}
	if l.strayed {
		if now.Sub(l.tallied) > learningTime {
			s.suspend(l) // to try again
		}
		return Outcome{}, false
	}
	outcome := Outcome{Links: l.links(s.graph, s.routes), Arrived: tally.Arrived, Since: l.tallied, lane: l}
	l.tallied = now.Add(-s.config.Timeout) // the host settles a probe that long after its sending
	if tally.Delay > 0 {
		l.delay = tally.Delay
	}
	for _, h := range l.path {
		if h.link != fabric.NoLink {
			s.probes[h.link] += tally.Arrived
		}
	}

	for _, lost := range tally.Lost {
		seen := l.sightings[lost.Seq]
		if seen.dropped {
			continue
		}
		loss := locate.Loss{Time: now.Add(-lost.Age), Lane: l.id, Seq: lost.Seq, Links: outcome.Links, LastSeen: fabric.NoLink}
		if last := seen.lastHop(); last > 0 {
			loss.Links, loss.LastSeen = l.linksFrom(last, s.graph, s.routes), l.path[last].link
		}
		if seen.hops != 0 || lost.Seq >= l.colouredFrom {
			loss.Doubts = s.doubts(loss.Links, loss.Time, now)
		}
		outcome.Lost = append(outcome.Lost, loss)
	}
	s.vouch(l, tally, now)
	l.settled = tally.Through
	maps.DeleteFunc(l.sightings, func(seq uint64, _ sighting) bool { return seq < tally.Through })
	return outcome, true
}
