package evidence

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

// Config says how the fabric is probed.
type Config struct {
	// Port is where probes are sent. Lanes send from the ports above it.
	Port uint16
	// Rate is what each link between switches should carry.
	Rate models.Rate
	// Timeout is how long hosts wait for a probe.
	Timeout time.Duration
}

// Lanes are all the lanes of the fabric.
type Lanes struct {
	config Config
	graph  *fabric.Graph
	routes *steer.Routes

	all    []*lane
	byID   map[models.LaneID]*lane
	lastID models.LaneID
	// crossing holds the running lanes by the links that they may cross. It is
	// nil when it has to be worked out again.
	crossing map[fabric.LinkID][]*lane

	suspended   int
	lastResumed time.Time
	// lastSpread is when hashed lanes were last added.
	lastSpread  time.Time
	unbalanced  bool
	nextBalance time.Time
	focus       Focus
	refocus     bool
	boosted     []*lane

	changed   []*lane
	plans     map[string]*models.ProbePlan
	probes    map[fabric.LinkID]uint64
	witnesses map[fabric.NodeID]*witness
}

// New returns a fabric with no lanes. Ids count on from the time, so that probes
// still under way from an earlier controller match no lane.
func New(config Config, g *fabric.Graph, now time.Time) *Lanes {
	return &Lanes{
		config: config, graph: g, lastID: models.LaneID(now.UnixNano()),
		byID: map[models.LaneID]*lane{}, plans: map[string]*models.ProbePlan{}, probes: map[fabric.LinkID]uint64{},
		witnesses: map[fabric.NodeID]*witness{},
	}
}

// Reroute switches to new routes after the given ports were recabled, and
// suspends the lanes whose paths no longer fit.
func (s *Lanes) Reroute(routes *steer.Routes, recabled []fabric.LinkID) {
	changed := map[fabric.LinkID]bool{}
	for _, link := range recabled {
		changed[link] = true
	}
	s.routes = routes
	s.suspendIf(func(l *lane) bool {
		if !l.located() || slices.ContainsFunc(l.path, func(h hop) bool { return changed[h.link] }) {
			return true
		}
		return routes.Distance(s.graph.To(l.src), l.leaf) != len(l.path)-2
	})
}

// Move suspends the lanes that a change of a switch's row can move.
func (s *Lanes) Move(node fabric.NodeID, old, next steer.Row) {
	for _, l := range s.through(node) {
		before, after := old.At(l.leaf), next.At(l.leaf)
		if l.id != 0 && !before.Equal(after) && l.movedBy(node, before, after, s.graph, s.routes) {
			s.suspend(l)
		}
	}
}

// Unsettle suspends the lanes through a switch whose tables changed unasked.
func (s *Lanes) Unsettle(node fabric.NodeID) {
	for _, l := range s.through(node) {
		s.suspend(l)
	}
}

// Drop ends the lanes of a host whose agent has gone, or has started afresh.
func (s *Lanes) Drop(host fabric.NodeID) {
	s.removeIf(func(l *lane) bool { return s.graph.From(l.src) == host || s.graph.From(l.dst) == host })
}

func (s *Lanes) through(node fabric.NodeID) []*lane {
	var lanes []*lane
	for _, link := range s.graph.Nodes[node].Ports {
		lanes = append(lanes, s.index()[link]...)
	}
	return lanes
}

// index may list lanes that have since been suspended.
func (s *Lanes) index() map[fabric.LinkID][]*lane {
	if s.crossing == nil {
		s.crossing = map[fabric.LinkID][]*lane{}
		for _, l := range s.all {
			if l.id != 0 {
				for _, link := range l.links(s.graph, s.routes) {
					s.crossing[link] = append(s.crossing[link], l)
				}
			}
		}
	}
	return s.crossing
}

// across returns the running lanes that copies have shown to cross a link.
func (s *Lanes) across(link fabric.LinkID) []*lane {
	return slices.DeleteFunc(slices.Clone(s.index()[link]), func(l *lane) bool { return l.id == 0 || l.hopOf(link) < 0 })
}

func (s *Lanes) add(r route) {
	s.all = append(s.all, &lane{route: r})
	s.suspended++
}

func (s *Lanes) suspendIf(moved func(*lane) bool) {
	for _, l := range s.all {
		if l.id != 0 && moved(l) {
			s.suspend(l)
		}
	}
	s.crossing = nil
}

func (s *Lanes) suspend(l *lane) {
	if l.id == 0 {
		return
	}
	if l.told.ID == l.id {
		s.tell(l, func(plan *models.ProbePlan) { plan.Remove = append(plan.Remove, l.id) })
	}
	delete(s.byID, l.id)
	l.id = 0
	s.suspended++
	s.unbalanced, s.refocus = true, true
}

func (s *Lanes) removeIf(doomed func(*lane) bool) {
	s.all = slices.DeleteFunc(s.all, func(l *lane) bool {
		if !doomed(l) {
			return false
		}
		s.suspend(l)
		s.suspended--
		return true
	})
}

// Resume starts the lanes that are new or suspended. Call it only when no write
// is under way, and after Spread and Pin have seen the latest cabling.
func (s *Lanes) Resume(now time.Time) {
	if s.suspended == 0 {
		return
	}
	for _, l := range s.all {
		if l.id == 0 {
			s.lastID++
			l.start(s.lastID, s.graph, s.routes, now)
			s.byID[l.id] = l
			s.changed = append(s.changed, l)
		}
	}
	s.suspended, s.lastResumed, s.crossing = 0, now, nil
	s.unbalanced, s.nextBalance, s.refocus = true, now, true
}

// Plans returns what the hosts have yet to hear.
func (s *Lanes) Plans(now time.Time) []models.ProbePlan {
	if s.unbalanced && !now.Before(s.nextBalance) {
		s.balance()
		s.unbalanced, s.nextBalance = false, now.Add(balanceInterval)
	}
	if s.refocus {
		s.boost()
		s.refocus = false
	}
	for _, l := range s.changed {
		if spec := s.spec(l); l.id != 0 && worthTelling(l.told, spec) {
			if l.told.ID != spec.ID || l.told.Coloured != spec.Coloured {
				l.colouredAt, l.colouredFrom = now, math.MaxUint64
			}
			l.told = spec
			s.tell(l, func(plan *models.ProbePlan) { plan.Set = append(plan.Set, spec) })
		}
	}
	s.changed = s.changed[:0]

	var plans []models.ProbePlan
	for _, host := range slices.Sorted(maps.Keys(s.plans)) {
		plans = append(plans, *s.plans[host])
	}
	clear(s.plans)
	return plans
}

// spec colours a lane to learn its path, and while it crosses a suspect.
func (s *Lanes) spec(l *lane) models.Lane {
	return models.Lane{
		ID: l.id, From: s.graph.PortName(l.src), To: s.graph.PortName(l.dst), Flow: l.flow,
		Rate: l.base + l.boost, Coloured: l.suspected || !l.located(),
	}
}

func worthTelling(told, spec models.Lane) bool {
	const tolerance = 0.05
	return told.ID != spec.ID || told.Coloured != spec.Coloured ||
		spec.Rate > told.Rate*(1+tolerance) || spec.Rate < told.Rate*(1-tolerance)
}

func (s *Lanes) tell(l *lane, write func(*models.ProbePlan)) {
	for _, node := range slices.Compact([]fabric.NodeID{s.graph.From(l.src), s.graph.From(l.dst)}) {
		host := s.graph.Nodes[node].Name
		if s.plans[host] == nil {
			s.plans[host] = &models.ProbePlan{Host: host}
		}
		write(s.plans[host])
	}
}

// Count returns the number of lanes, and of those whose whole path is known.
func (s *Lanes) Count() (lanes, located int) {
	for _, l := range s.byID {
		if l.located() {
			located++
		}
	}
	return len(s.all), located
}

// Health fills in what the lanes say about a link. A lane whose host has stopped
// reporting watches nothing.
func (s *Lanes) Health(link fabric.LinkID, now time.Time) models.LinkHealth {
	health := models.LinkHealth{Link: s.graph.Name(link), Probes: s.probes[link]}
	var timed time.Duration
	for _, l := range s.across(link) {
		if silence := now.Sub(l.tallied); silence > learningTime && silence.Seconds()*float64(l.told.Rate) > 3 {
			continue
		}
		health.Lanes++
		health.Rate += l.told.Rate
		if l.delay > 0 {
			health.Delay += l.delay
			timed++
		}
	}
	health.Delay /= max(1, timed)
	return health
}
