package controller

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
)

// This file puts the ledger to the guard's floor.

// capacityLost is what the ledger avoids, and the black holes that are still in use.
func (l *ledger) capacityLost() steer.Avoid { return marked(l.avoid, l.holes, steer.Dead) }

// marked returns a copy in which some links have at least a condition.
func marked(avoid steer.Avoid, links []fabric.LinkID, condition steer.Condition) steer.Avoid {
	next := steer.Avoid{}
	maps.Copy(next, avoid)
	for _, link := range links {
		next[link] = max(next[link], condition)
	}
	return next
}

// overdrawn returns the links, of those that are drained and some more, that the floor has
// no room for.
func (c *Core) overdrawn(avoid steer.Avoid, more []fabric.LinkID) map[fabric.LinkID]guard.Refusal {
	l, lost := &c.ledger, maps.Clone(avoid)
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

// admit says which of some links cannot be drained, and which drained ones must give way
// to the rest. A drain may neither count on a link that may be a black hole,
// nor overlook that a held link may be what a leaf is living on.
func (c *Core) admit(wanted []fabric.LinkID) map[fabric.LinkID]guard.Refusal {
	l := &c.ledger
	lost := l.capacityLost()
	refusals := c.overdrawn(lost, wanted)
	var granted []guard.Drain
	for _, link := range wanted {
		if _, refused := refusals[link]; !refused {
			granted = append(granted, guard.Drain{Link: link})
		}
	}
	maps.DeleteFunc(lost, func(link fabric.LinkID, _ steer.Condition) bool { _, back := refusals[link]; return back })
	unsettled := c.withoutUnsettled(lost)
	for _, view := range []steer.Avoid{marked(lost, l.doubted, steer.Dead), unsettled, marked(unsettled, l.doubted, steer.Dead)} {
		if maps.Equal(view, lost) {
			continue
		}
		if doubts := guard.Admit(c.routes, c.config.Floor, view, granted); len(doubts) > 0 {
			refusal := doubts[slices.Min(slices.Collect(maps.Keys(doubts)))]
			refusals = map[fabric.LinkID]guard.Refusal{}
			for _, link := range wanted {
				refusals[link] = refusal
			}
			break
		}
	}
	return refusals
}

// withoutUnsettled leaves out the held links that may be carrying traffic.
func (c *Core) withoutUnsettled(avoid steer.Avoid) steer.Avoid {
	avoid = maps.Clone(avoid)
	maps.DeleteFunc(avoid, func(link fabric.LinkID, condition steer.Condition) bool {
		return condition == steer.Held && (!c.ledger.wishes[link].settled || c.rollout.issued.Avoid[link] == steer.Healthy)
	})
	return avoid
}

// goal is what the switches should avoid now. Unless its hold was forced, a held link
// outranks the floor only from when it is said to be drained, and while another way is left.
func (c *Core) goal() steer.Avoid {
	l, issued := &c.ledger, c.rollout.issued.Avoid
	if c.observing() {
		goal := maps.Clone(issued)
		maps.DeleteFunc(goal, func(link fabric.LinkID, _ steer.Condition) bool { return !c.graph.IsTrunk(link) })
		return goal
	}
	goal, lost := maps.Clone(l.avoid), l.capacityLost()
	held := slices.DeleteFunc(l.entries.links(), func(link fabric.LinkID) bool { return lost[link] != steer.Held || l.wishes[link].forced })
	if len(held) == 0 {
		return goal
	}
	var yielding, fresh []guard.Drain
	table := c.routes.Weigh(goal)
	for _, link := range held {
		if drain := (guard.Drain{Link: link, InForce: issued[link] != steer.Healthy}); !drain.InForce || !l.wishes[link].settled || c.routes.Relies(table, goal, link) {
			delete(lost, link)
			if yielding = append(yielding, drain); !drain.InForce {
				fresh = append(fresh, drain)
			}
		}
	}
	refusals := guard.Admit(c.routes, c.config.Floor, lost, yielding)
	for _, drain := range yielding {
		if _, refused := refusals[drain.Link]; drain.InForce && !refused {
			lost[drain.Link] = steer.Held
		}
	}
	for _, refused := range []map[fabric.LinkID]guard.Refusal{guard.Admit(c.routes, c.config.Floor, marked(lost, l.doubted, steer.Dead), fresh), refusals} {
		for link, refusal := range refused {
			delete(goal, link)
			l.refusals[link] = refusal
		}
	}
	return goal
}

func (c *Core) shortfall(refusal guard.Refusal) string {
	g := c.graph
	return fmt.Sprintf("without it %s would have %s of its capacity towards %s, and the floor is %s",
		g.Nodes[g.Leaves[refusal.Pair.From]].Name, refusal.Left, g.Nodes[g.Leaves[refusal.Pair.To]].Name, c.config.Floor)
}
