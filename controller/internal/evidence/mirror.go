package evidence

import (
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// This file keeps the coloured probes through each switch within its budget. The
// switch's meter would do that too, but would drop the copies that matter along
// with those that do not.

const (
	// learningTime is how long agents get to attach, and lanes to show their paths.
	learningTime = 3 * time.Second

	// mirrorShare is the part of the budget that is planned for, since probes do not
	// come evenly. Lanes that are showing their paths may take learningShare of that.
	mirrorShare   = 0.9
	learningShare = 0.5
)

func (s *Lanes) learningRate() models.Rate { return min(10, s.config.Rate/4, s.config.MirrorRate/4) }

// A copier is a switch that a lane passes with some probability.
type copier struct {
	node  fabric.NodeID
	share models.Rate
}

// likelyCopiers follows a lane's pins, or else spreads it as ECMP would. Lanes that
// a drain had diverted may all go back to one switch, so they count in full at each.
func (s *Lanes) likelyCopiers(l *lane) []copier {
	g := s.graph
	ends := [2]fabric.NodeID{g.To(l.src), g.To(l.dst)}
	if l.pins != nil {
		copiers := []copier{{node: ends[0], share: 1}}
		for _, link := range l.pins {
			copiers = append(copiers, copier{node: g.To(link), share: 1})
		}
		return copiers
	}
	if s.copiers[ends] == nil {
		copiers := []copier{{node: ends[0], share: 1}}
		for i := 0; i < len(copiers); i++ {
			next := s.routes.Next(copiers[i].node, g.Nodes[ends[1]].Leaf)
			for _, link := range next {
				at := slices.IndexFunc(copiers, func(c copier) bool { return c.node == g.To(link) })
				if at < 0 {
					at, copiers = len(copiers), append(copiers, copier{node: g.To(link)})
				}
				copiers[at].share += copiers[i].share / models.Rate(len(next))
			}
		}
		s.copiers[ends] = copiers
	}
	if !l.homing {
		return s.copiers[ends]
	}
	copiers := slices.Clone(s.copiers[ends])
	for i := range copiers {
		copiers[i].share = 1
	}
	return copiers
}

// copiersOf charges a lane in full to every switch that it may pass, since one lane's
// burst goes one way.
func (s *Lanes) copiersOf(l *lane) []copier {
	var copiers []copier
	for _, link := range l.links(s.graph, s.routes)[1:] {
		if c := (copier{node: s.graph.From(link), share: 1}); !slices.Contains(copiers, c) {
			copiers = append(copiers, c)
		}
	}
	return copiers
}

// A mirror is the copies that each switch has been asked for, by node.
type mirror struct {
	limit           models.Rate
	learning, total []models.Rate
}

func (s *Lanes) mirrorLoad() *mirror {
	m := &mirror{limit: mirrorShare * s.config.MirrorRate, total: make([]models.Rate, len(s.graph.Switches))}
	for _, l := range s.unlocated {
		if l.id != 0 && l.learning {
			m.charge(s.likelyCopiers(l), s.learningRate())
		}
	}
	m.learning = slices.Clone(m.total)
	for _, l := range s.rates.boosted {
		if l.id != 0 && l.learning {
			m.charge(s.copiersOf(l), l.boost)
		} else if l.id != 0 && l.suspected {
			m.charge(s.copiersOf(l), l.base+l.boost)
		}
	}
	return m
}

func (m *mirror) charge(copiers []copier, rate models.Rate) {
	for _, c := range copiers {
		m.total[c.node] += c.share * rate
	}
}

// room returns the rate that a lane can add, and leave some for lanes that have
// yet to show their paths.
func (m *mirror) room(copiers []copier) models.Rate {
	room := models.Rate(math.Inf(1))
	for _, c := range copiers {
		room = min(room, (m.limit-m.total[c.node]-max(0, m.limit/10-m.learning[c.node]))/c.share)
	}
	return room
}

// admit charges for a lane that is to show its path, if there is room.
func (m *mirror) admit(copiers []copier, rate models.Rate) bool {
	if slices.ContainsFunc(copiers, func(c copier) bool {
		return m.learning[c.node]+c.share*rate > learningShare*m.limit || m.total[c.node]+c.share*rate > m.limit
	}) {
		return false
	}
	m.charge(copiers, rate)
	for _, c := range copiers {
		m.learning[c.node] += c.share * rate
	}
	return true
}
