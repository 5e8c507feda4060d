package evidence

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	balanceInterval = 250 * time.Millisecond
	balanceRounds   = 6

	// boostedPerLink is the most lanes over which a link's extra probes are spread.
	boostedPerLink = 12

	// witnessShare is the part of a suspect's burst that goes past it.
	witnessShare = 0.1

	// recoveryFactor is how many times the usual rate a faulty link is given, if
	// half of the budget allows.
	recoveryFactor = 10
)

// balance sets the lanes' rates so that each link between switches carries
// about the configured one. It starts from an even spread over each leaf's
// uplinks, and corrects that by the paths that copies have shown.
func (s *Lanes) balance() {
	g := s.graph
	running := slices.DeleteFunc(slices.Clone(s.all), func(l *lane) bool { return l.id == 0 })
	fromLeaf := map[fabric.NodeID]int{}
	for _, l := range s.all {
		fromLeaf[g.From(g.Reverse(l.src))]++
	}
	for _, l := range running {
		leaf := g.To(l.src)
		l.base = s.config.Rate * min(1, models.Rate(max(1, len(s.routes.Trunks(leaf))))/models.Rate(fromLeaf[leaf]))
	}

	// A correction from some of the paths would be far off.
	known := slices.DeleteFunc(slices.Clone(running), func(l *lane) bool { return !l.located() || len(l.path) == 2 })
	for round := 0; round < balanceRounds && 10*len(known) >= 9*len(s.all); round++ {
		load := make([]models.Rate, len(g.Ports))
		for _, l := range known {
			for _, h := range l.trunks() {
				load[h.link] += l.base
			}
		}
		for _, l := range known {
			var sum models.Rate
			for _, h := range l.trunks() {
				sum += load[h.link]
			}
			l.base *= s.config.Rate * models.Rate(len(l.trunks())) / sum
		}
	}
	s.changed = append(s.changed, running...)
}

func (l *lane) trunks() []hop { return l.path[1 : len(l.path)-1] }

// A Focus says where probes beyond the usual rate should go.
type Focus struct {
	// Suspects get a burst of coloured probes, to tell them apart.
	Suspects []fabric.LinkID
	// Watched links are faulty, and are probed to see them recover.
	Watched []fabric.LinkID
	// Opaque are those of them whose lanes can say nothing of a suspect.
	Opaque []fabric.LinkID
	// Budget is the most that both may add, over the whole fabric.
	Budget models.Rate
}

// Focus replaces the focus.
func (s *Lanes) Focus(focus Focus) {
	focus.Suspects = slices.Sorted(slices.Values(focus.Suspects))
	if !slices.Equal(focus.Suspects, s.focus.Suspects) || !slices.Equal(focus.Watched, s.focus.Watched) || !slices.Equal(focus.Opaque, s.focus.Opaque) {
		s.focus, s.refocus = focus, true
	}
}

func (s *Lanes) boost() {
	for _, l := range s.boosted {
		l.boost, l.suspected = 0, false
	}
	s.changed, s.boosted = append(s.changed, s.boosted...), nil

	// give spreads a rate over lanes, and returns what that took from the budget.
	give := func(lanes []*lane, rate models.Rate, suspected bool) models.Rate {
		count := min(len(lanes), boostedPerLink)
		for i := range count {
			l := lanes[i*len(lanes)/count]
			l.boost += rate / models.Rate(count)
			l.suspected = l.suspected || suspected
			s.boosted = append(s.boosted, l)
		}
		return rate * models.Rate(min(1, count))
	}
	left := s.focus.Budget
	for _, link := range s.focus.Watched {
		rate := min(recoveryFactor*s.config.Rate, s.focus.Budget/2/models.Rate(len(s.focus.Watched)))
		lanes := slices.DeleteFunc(s.across(link), func(l *lane) bool { return s.crosses(l, s.focus.Watched, link) })
		if len(lanes) == 0 {
			lanes = s.across(link)
		}
		left -= give(lanes, rate, false)
	}
	for _, link := range s.focus.Suspects {
		lanes := slices.DeleteFunc(slices.Clone(s.index()[link]), func(l *lane) bool { return l.id == 0 || s.crosses(l, s.focus.Opaque, fabric.NoLink) })
		share := left / models.Rate(len(s.focus.Suspects))
		// If the link is a black hole, only other lanes can show that the switch
		// behind it is sending copies.
		witnesses := slices.DeleteFunc(s.through(s.graph.To(link)), func(l *lane) bool {
			return l.id == 0 || !s.graph.IsTrunk(link) || l.hopOf(link) >= 0 || s.crosses(l, s.focus.Opaque, fabric.NoLink)
		})
		give(lanes, share-give(witnesses, share*witnessShare, true), true)
	}
	s.changed = append(s.changed, s.boosted...)
}

// crosses reports whether a lane may cross any of the links but one, which would
// muddle what its probes say.
func (s *Lanes) crosses(l *lane, links []fabric.LinkID, except fabric.LinkID) bool {
	return slices.ContainsFunc(l.links(s.graph, s.routes), func(link fabric.LinkID) bool {
		return link != except && slices.Contains(links, link)
	})
}

// Watches reports whether any lane, running or about to, can show a link to recover.
func (s *Lanes) Watches(link fabric.LinkID) bool {
	return slices.ContainsFunc(s.all, func(l *lane) bool { return l.target == link || l.id != 0 && l.hopOf(link) >= 0 })
}
