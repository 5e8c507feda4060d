package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

// The ledger holds the links that plans have taken out of use. Ports, incidents and
// holds only wish; a link enters or leaves the ledger by a plan and in no other way.
type ledger struct {
	entries entries
	// avoid is what the entries came to, after the last plan.
	avoid steer.Avoid

	// These are as of the last planning.
	wishes   map[fabric.LinkID]wish
	closed   []fabric.LinkID
	holes    []fabric.LinkID
	refusals map[fabric.LinkID]guard.Refusal
	// offers holds what each pending plan would do.
	offers map[uint64]change

	pace guard.Pace
	// due is when a plan that waits for its turn may go, or zero.
	due time.Time
}

type entries map[fabric.LinkID]entry

type entry struct {
	name models.Link
	plan uint64
	// kind says who has a say in its return.
	kind models.PlanKind
}

func (e entries) links() []fabric.LinkID { return slices.Sorted(maps.Keys(e)) }

// A wish sums up the reasons for keeping a link out of use. With none of its fields
// set, the link has been down and is unproven.
type wish struct {
	loss models.Share
	// faulty is set for an incident that probes or counters found, and dead if the
	// link delivers next to nothing.
	faulty, dead bool
	held, forced bool
}

// gatherWishes asks the ports, the incidents and the holds.
func (c *Core) gatherWishes() {
	g, l := c.graph, &c.ledger
	l.wishes, l.closed, l.holes = map[fabric.LinkID]wish{}, c.closedTrunks(), nil
	for _, link := range l.closed {
		if g.IsDown(link) {
			l.wishes[link] = wish{}
		}
	}
	for _, f := range c.ports.pending {
		if g.IsTrunk(f.port) {
			l.wishes[f.port], l.wishes[g.Reverse(f.port)] = wish{}, wish{}
		}
	}
	for _, i := range c.incidents.open {
		if i.isHole() {
			l.holes = append(l.holes, i.avoid...)
		}
		if !c.demands(i) {
			continue
		}
		for _, link := range i.avoid {
			w := l.wishes[link]
			l.wishes[link] = wish{loss: max(w.loss, i.harm()), faulty: w.faulty || !i.outage(), dead: w.dead || i.isHole()}
		}
	}
	for _, h := range c.holds.live {
		for _, link := range c.trunksOf(h.Places) {
			w := l.wishes[link]
			w.held, w.forced = true, w.forced || h.Forced
			l.wishes[link] = w
		}
	}
}

// demands reports whether an incident wants its links out of use.
func (c *Core) demands(i *incident) bool {
	return len(i.avoid) > 0 && !i.OnProbation && c.veto(i) == nil
}

// harm is the share of a job's packets that an incident's links would lose.
func (i *incident) harm() models.Share {
	switch {
	case i.outage():
		return 0
	case i.Kind == models.KindMTU: // which is nearly all that a job sends
		return blackHole
	default:
		return i.Loss
	}
}

// isHole reports whether an incident's links are no capacity, and so are beyond the
// floor's protection. A few probes lost in a row are not enough to say that.
func (i *incident) isHole() bool {
	const surely = 0.8
	return !i.outage() && i.Loss >= blackHole && i.Interval.Low >= surely && !i.Prefix.IsValid() && !i.selective()
}

func (c *Core) closedTrunks() []fabric.LinkID {
	var links []fabric.LinkID
	for _, node := range c.graph.Switches {
		for _, link := range c.routes.Trunks(node) {
			if c.closed(link) {
				links = append(links, link)
			}
		}
	}
	return links
}

// conditions says how badly each link is to be avoided, given some entries. A switch
// without its tables needs no plan to be avoided.
func (l *ledger) conditions(e entries) steer.Avoid {
	avoid := steer.Avoid{}
	for link := range e {
		switch w := l.wishes[link]; {
		case w.dead:
			avoid[link] = steer.Dead
		case w.held:
			avoid[link] = steer.Held
		default:
			avoid[link] = steer.Drained
		}
	}
	for _, link := range l.closed {
		avoid[link] = steer.Dead
	}
	return avoid
}

// capacityLost adds the black holes that are still in use.
func (l *ledger) capacityLost(e entries) steer.Avoid {
	lost := l.conditions(e)
	for _, link := range l.holes {
		lost[link] = steer.Dead
	}
	return lost
}

// overdrawn returns the links, of the ledger's and some more, that the floor has no
// room for.
func (c *Core) overdrawn(more []fabric.LinkID) map[fabric.LinkID]guard.Refusal {
	l := &c.ledger
	lost := l.capacityLost(l.entries)
	var drains []guard.Drain
	for _, link := range l.entries.links() {
		if lost[link] == steer.Drained {
			delete(lost, link)
			drains = append(drains, guard.Drain{Link: link, Loss: l.wishes[link].loss, InForce: true})
		}
	}
	for _, link := range more {
		drains = append(drains, guard.Drain{Link: link, Loss: l.wishes[link].loss})
	}
	return guard.Admit(c.routes, c.config.Floor, lost, drains)
}

// goal is what the switches should avoid now. Unless its hold was forced, a link that
// carries traffic leaves service only when the floor has room: one that has yet to be
// drained, and one that has had to be taken back as a last resort.
func (c *Core) goal() steer.Avoid {
	l, issued := &c.ledger, c.rollout.issued.Avoid
	if c.observing() {
		goal := maps.Clone(issued)
		maps.DeleteFunc(goal, func(link fabric.LinkID, _ steer.Condition) bool { return !c.graph.IsTrunk(link) })
		return goal
	}
	goal, lost := maps.Clone(l.avoid), l.capacityLost(l.entries)
	held := slices.DeleteFunc(l.entries.links(), func(link fabric.LinkID) bool { return lost[link] != steer.Held || l.wishes[link].forced })
	if len(held) == 0 {
		return goal
	}
	var inUse []guard.Drain
	table := c.routes.Weigh(goal)
	for _, link := range held {
		if issued[link] == steer.Healthy || c.routes.Relies(table, goal, link) {
			delete(lost, link)
			inUse = append(inUse, guard.Drain{Link: link, InForce: issued[link] != steer.Healthy})
		}
	}
	for link, refusal := range guard.Admit(c.routes, c.config.Floor, lost, inUse) {
		delete(goal, link)
		l.refusals[link] = refusal
	}
	return goal
}

// forgetMoved drops the entries of cables that now lead elsewhere.
func (c *Core) forgetMoved() {
	l := &c.ledger
	maps.DeleteFunc(l.entries, func(link fabric.LinkID, e entry) bool { return c.graph.FindLink(e.name) != link })
	maps.DeleteFunc(l.avoid, func(link fabric.LinkID, _ steer.Condition) bool { return !c.graph.IsTrunk(link) })
	l.closed = slices.DeleteFunc(l.closed, func(link fabric.LinkID) bool { return !c.graph.IsTrunk(link) })
}
