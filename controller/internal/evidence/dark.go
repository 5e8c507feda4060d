package evidence

import (
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/models"
)

// A lane that loses everything, beside others that lose nothing, is one piece of
// evidence however many probes it sends, and no loss rate describes it. Such lanes
// are placed by their copies, and grouped by where they end.

const (
	// A lane is dark after darkRun losses in a row, and is judged after darkTime.
	darkRun  = 6
	darkTime = 3 * time.Second

	// darkPatience is how long copies and further lanes are waited for.
	darkPatience = 8 * time.Second

	// sure is the log odds from which missing copies place a lane's end.
	sure = 12

	// aliveRun is the number of arrivals in a row that shows a lane to be alive.
	aliveRun = 3

	// Fewer lanes than telling share a link or a prefix by chance too often.
	telling = 3
)

type darkness struct {
	since    time.Time
	symptoms locate.Symptoms
	// reach is the farthest hop that a lost probe was seen to start, and certainty
	// the log odds that they go no farther.
	reach     int
	certainty float64
}

func (d *darkness) wantsCopies() bool { return d != nil && d.certainty < 2*sure }

// Darken counts a loss that neither an incident nor a queue accounts for towards
// its lane's being dark.
func (s *Lanes) Darken(o *Outcome, loss *locate.Loss) {
	l := o.lane
	if loss.Seq < l.arrivedThrough {
		return
	}
	if l.dark == nil {
		l.dark = &darkness{since: loss.Time}
	}
	d := l.dark
	if d.symptoms.Add(loss.Symptoms); d.symptoms.Lost == darkRun && !slices.Contains(s.dark, l) {
		s.dark, s.rates.refocus = append(s.dark, l), true
	}
	reach := 0
	if loss.LastSeen != fabric.NoLink {
		reach = l.hopOf(loss.LastSeen)
	}
	if reach > d.reach {
		d.reach, d.certainty = reach, 0
	}
	var beyond float64
	for _, suspect := range loss.Suspects {
		if suspect.Scope == locate.Wire && suspect.Link != l.path[reach].link {
			beyond = max(beyond, suspect.Doubt)
		}
	}
	if reach == d.reach && loss.Symptoms.Refused == 0 && l.strayed == fabric.NoNode {
		d.certainty -= math.Log(max(beyond, leastMissing))
	}
}

// Excuse says that something accounts for the losses of an outcome's lane.
func (s *Lanes) Excuse(o *Outcome) { o.lane.dark = nil }

// Explain says that an incident accounts for a hole's lanes.
func (s *Lanes) Explain(hole Hole) {
	for _, id := range hole.Dark {
		if l := s.running.find(id); l != nil {
			l.dark, l.explained = nil, true
		}
	}
}

// Explained reports whether the lane was dark in a known hole, and still is.
func (o *Outcome) Explained() bool { return o.lane.explained }

// Benighted returns the lanes that have stopped being dark since the last call. Their
// losses could no longer be told from those of a lossy link.
func (s *Lanes) Benighted() (ids []models.LaneID) {
	ids, s.benighted = s.benighted, nil
	return ids
}

// Recovered implements locate.Lanes.
func (s *Lanes) Recovered(id models.LaneID, seq uint64) bool {
	l := s.running.find(id)
	return l == nil || l.arrivedThrough > seq
}

// Census implements locate.Lanes.
func (s *Lanes) Census(cause locate.Cause, since time.Time) (census locate.Census) {
	inlets := []fabric.LinkID{cause.Link}
	if cause.Scope == locate.Switch || cause.Scope == locate.Route {
		inlets = s.graph.Inlets(cause.Node)
	}
	for _, inlet := range inlets {
		before := census.Lanes
		for _, l := range s.across(inlet) {
			if cause.Scope == locate.Route && l.prefix != cause.Prefix || s.crosses(l, s.trouble.Opaque, fabric.NoLink) {
				continue
			}
			switch {
			case l.settled > l.arrivedThrough:
				census.Dark++
			case l.clean >= aliveRun && l.tallied.Sub(since).Seconds()*float64(l.told.Rate) >= aliveRun:
				census.Alive++
			case l.role == scout || l.tallied.Before(since.Add(-learningTime)):
				continue // too slow to have shown anything yet, or silent
			}
			census.Lanes++
		}
		if census.Lanes > before {
			census.Inlets++
		}
	}
	return census
}
