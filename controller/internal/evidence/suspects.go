package evidence

import (
	"math/bits"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/models"
)

// loss works out what can have befallen one probe.
func (s *Lanes) loss(l *lane, lost models.Loss, seen sighting, now time.Time) locate.Loss {
	loss := locate.Loss{Time: now.Add(-lost.Age), Lane: l.id, Seq: lost.Seq, LastSeen: fabric.NoLink}
	// A lane that dies before the first switch never shows that it is coloured.
	coloured := seen != (sighting{}) || lost.Seq >= l.colouredFrom || l.told.Coloured && loss.Time.Sub(l.colouredAt) > obedience
	count := func(is bool) uint64 {
		if is {
			return 1
		}
		return 0
	}
	loss.Symptoms = locate.Symptoms{
		Lost: 1, Large: count(l.isLarge(lost.Seq)), Changed: count(lost.Changed),
		Coloured: count(coloured), Looped: count(seen.looped), Refused: count(seen.refusedAt != 0),
	}

	// A switch that says what it did needs no link to share the blame.
	if culprit := max(seen.refusedAt-1, l.strayed); culprit != fabric.NoNode {
		loss.Suspects = []locate.Suspect{
			{Cause: locate.Cause{Scope: locate.Switch, Node: culprit}, Doubt: 1},
			{Cause: locate.Cause{Scope: locate.Route, Node: culprit, Prefix: l.prefix}, Doubt: 1},
		}
		return loss
	}

	first, end := lastHop(seen.hops), len(l.path)
	var doubts []float64
	switch {
	case lost.Changed:
		if seen.changed != 0 {
			end = bits.TrailingZeros64(seen.changed)
		}
		first = lastHop(seen.whole & (1<<end - 1))
	case seen.looped && seen.hops != 0:
		end = first + 1
	}
	links := l.linksBetween(first, end, s.graph, s.routes)
	if coloured && !lost.Changed && !seen.looped {
		doubts = s.doubts(links, loss.Time, now)
	}
	if loss.Suspects = s.suspects(l, links, doubts); first > 0 {
		loss.LastSeen = links[0]
	}
	if lost.Changed || seen.looped { // a queue drops a packet, or leaves it as it is
		loss.Suspects = slices.DeleteFunc(loss.Suspects, func(suspect locate.Suspect) bool { return suspect.Scope == locate.Queue })
	}
	return loss
}

// suspects lists what can lose a lane's probe that has set out on the first of the
// links. Each link leads to a switch, which looks up a route and queues the probe
// before it makes a copy. doubts, if any, run parallel to the links.
func (s *Lanes) suspects(l *lane, links []fabric.LinkID, doubts []float64) []locate.Suspect {
	g := s.graph
	suspects := make([]locate.Suspect, 0, 4*len(links))
	reached := map[fabric.NodeID]float64{}
	add := func(cause locate.Cause, doubt float64) {
		suspects = append(suspects, locate.Suspect{Cause: cause, Doubt: doubt})
	}
	if from := g.From(links[0]); !g.Nodes[from].IsHost {
		add(locate.Cause{Scope: locate.Switch, Node: from}, 1) // it may lose a packet after copying it
	}
	for i, link := range links {
		doubt := 1.0
		if doubts != nil {
			doubt = doubts[i]
		}
		if before, queued := reached[g.From(link)]; queued {
			add(locate.Cause{Scope: locate.Queue, Link: link}, before)
		}
		add(locate.Cause{Scope: locate.Wire, Link: link}, doubt)
		if _, listed := reached[g.To(link)]; !listed && !g.Nodes[g.To(link)].IsHost {
			reached[g.To(link)] = doubt
			add(locate.Cause{Scope: locate.Switch, Node: g.To(link)}, doubt)
			add(locate.Cause{Scope: locate.Route, Node: g.To(link), Prefix: l.prefix}, doubt)
		}
	}
	return suspects
}
