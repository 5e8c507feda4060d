package controller

import (
	"fmt"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// reconsider asks for the weights and pins to be worked out again. Unless a
// link has died, that waits for the writes under way.
func (c *Core) reconsider(urgent bool) {
	c.rollout.stale, c.rollout.repin = true, true
	c.rollout.urgent = c.rollout.urgent || urgent
	c.diagnosis.troubled = nil
}

// steer turns the incidents into the stages that the guard allows.
func (c *Core) steer() {
	r := &c.rollout
	c.giveUpOnSlowSwitches()
	if r.stale && (r.urgent || len(r.awaited) == 0) {
		r.stale, r.urgent = false, false
		dead, drains := c.wishes()
		avoid, refusals := guard.Admit(c.routes, c.config.Floor, dead, drains)
		r.stages = guard.Stages(c.routes, r.issued, avoid)
		for _, i := range c.incidents.open {
			c.explainAction(i, avoid, refusals)
		}
		c.announceWeights(r.issued.Table, r.stages[len(r.stages)-1].Table)
	}
	if len(r.stages) > 0 && (r.stages[0].Urgent || len(r.awaited) == 0) {
		c.issue(r.stages[0])
		r.stages = r.stages[1:]
	}
}

func (c *Core) wishes() (dead []fabric.LinkID, drains []guard.Drain) {
	dead = c.closedTrunks()
	for _, f := range c.ports.pending {
		if c.graph.IsTrunk(f.port) { // it may be up again, but is unproven
			drains = append(drains, guard.Drain{Link: f.port}, guard.Drain{Link: c.graph.Reverse(f.port)})
		}
	}
	for _, i := range c.incidents.open {
		for _, link := range i.avoid {
			switch {
			case i.probation.serving():
			case i.outage(): // up again, but unproven
				drains = append(drains, guard.Drain{Link: link})
			case i.Loss >= blackHole && !i.Prefix.IsValid():
				dead = append(dead, link)
			case i.Kind == models.KindMTU: // which is nearly all that a job sends
				drains = append(drains, guard.Drain{Link: link, Loss: blackHole})
			default:
				drains = append(drains, guard.Drain{Link: link, Loss: i.Loss})
			}
		}
	}
	return dead, drains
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

func (c *Core) explainAction(i *incident, avoid steer.Avoid, refusals map[fabric.LinkID]guard.Refusal) {
	g := c.graph
	switch {
	case len(i.trials) == 0:
		return
	case len(i.avoid) == 0 && i.link != fabric.NoLink:
		c.act(i, false, "not steered: it is a NIC's only link")
		return
	case len(i.avoid) == 0:
		c.act(i, false, "not steered: there is no other way to or from a leaf's hosts")
		return
	case i.probation.serving():
		c.act(i, false, "on probation: it carries traffic again, since only its counters can show a repair")
		return
	}
	for _, link := range i.avoid {
		if refusal, refused := refusals[link]; refused {
			c.act(i, false, fmt.Sprintf("kept in service: without it %s would have %s of its capacity towards %s, and the floor is %s",
				g.Nodes[g.Leaves[refusal.Pair.From]].Name, refusal.Left, g.Nodes[g.Leaves[refusal.Pair.To]].Name, c.config.Floor))
			return
		}
	}
	goal := c.rollout.stages[len(c.rollout.stages)-1].Table
	switch {
	case slices.ContainsFunc(i.avoid, func(link fabric.LinkID) bool { return avoid[link] == steer.Dead && c.stranded(link, goal) }):
		c.act(i, false, "cannot be fully steered around: some leaves have no other shortest path")
	case i.Kind == models.KindFlap:
		c.act(i, true, "drained until it has stayed up and probes are clean")
	case i.outage() && g.IsDown(i.avoid[0]):
		c.act(i, true, "steered around until the port is up and probes are clean")
	case i.outage():
		c.act(i, true, "up again; drained until probes are clean")
	case i.Kind == models.KindCorruption && !i.trials[0].visible():
		c.act(i, true, fmt.Sprintf("drained for %s, and then tried on probation", i.probation.rest()))
	default:
		c.act(i, true, "drained until probes are clean")
	}
}

// stranded reports whether some leaf's traffic still reaches a dead link.
func (c *Core) stranded(link fabric.LinkID, table steer.Table) bool {
	for leaf := range c.routes.Leaves() {
		if c.carries(link, leaf, table) {
			return true
		}
	}
	return false
}

func (c *Core) carries(link fabric.LinkID, leaf fabric.LeafID, table steer.Table) bool {
	from := c.graph.From(link)
	// The table may be older than the cabling.
	if !c.graph.IsTrunk(link) || !table.Row(from).At(leaf).Uses(link) || !c.routes.Leads(link, leaf) {
		return false
	}
	return c.graph.Nodes[from].Leaf != fabric.NoLeaf || slices.ContainsFunc(c.routes.Trunks(from), func(trunk fabric.LinkID) bool {
		return c.carries(c.graph.Reverse(trunk), leaf, table)
	})
}

func (c *Core) announceWeights(old, goal steer.Table) {
	var changed int
	for _, node := range c.graph.Switches {
		if !old.Row(node).Equal(goal.Row(node)) {
			changed++
		}
	}
	if changed > 0 && old != nil {
		c.announce(models.NewsWeights, "new weights for "+names.Count(changed, "switch", "switches"))
	}
}
