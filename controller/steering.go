package controller

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/evidence"
	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// coverageInterval is how often links are checked for having enough lanes.
const coverageInterval = time.Second

// reconsider asks for the weights and pins to be worked out again. Unless a
// link has died, that waits for the writes under way.
func (c *Core) reconsider(urgent bool) {
	c.rollout.stale, c.rollout.repin = true, true
	c.rollout.urgent = c.rollout.urgent || urgent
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
	for _, i := range c.incidents.open {
		for _, t := range i.trials {
			switch {
			case !c.graph.IsTrunk(t.link):
			case i.Kind == models.KindDown:
				drains = append(drains, guard.Drain{Link: t.link}) // up again, but unproven
			case i.Loss >= blackHole:
				dead = append(dead, t.link)
			default:
				drains = append(drains, guard.Drain{Link: t.link, Loss: i.Loss})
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
	if !g.IsTrunk(i.link()) {
		c.act(i, false, "not steered: it is a NIC's only link; check the NIC and its cable")
		return
	}
	for _, t := range i.trials {
		if refusal, refused := refusals[t.link]; refused {
			c.act(i, false, fmt.Sprintf("kept in service: without it %s would have %s of its capacity towards %s, and the floor is %s",
				g.Nodes[g.Leaves[refusal.Pair.From]].Name, refusal.Left, g.Nodes[g.Leaves[refusal.Pair.To]].Name, c.config.Floor))
			return
		}
	}
	goal := c.rollout.stages[len(c.rollout.stages)-1].Table
	switch {
	case slices.ContainsFunc(i.trials, func(t *trial) bool { return avoid[t.link] == steer.Dead && c.stranded(t.link, goal) }):
		c.act(i, false, "cannot be fully steered around: some leaves have no other shortest path")
	case i.Kind == models.KindDown && g.IsDown(i.link()):
		c.act(i, true, "steered around until the port is up and probes are clean")
	case i.Kind == models.KindDown:
		c.act(i, true, "up again; drained until probes are clean")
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

// probe keeps the lanes in step with the fabric and its faults.
func (c *Core) probe() {
	r := &c.rollout
	if r.respread {
		c.lanes.Spread(c.now)
		r.respread, r.repin = false, true
	}
	if c.now.Sub(r.covered) > coverageInterval && c.lanes.Settled(c.now) {
		thin := c.lanes.Thin()
		r.repin = r.repin || !slices.Equal(thin, r.thin)
		r.thin, r.covered = thin, c.now
	}
	if r.repin {
		trouble := evidence.Trouble{Faulty: map[fabric.LinkID]bool{}, Closed: map[fabric.LinkID]bool{}}
		for link := range c.incidents.byLink {
			trouble.Faulty[link] = true
		}
		for _, link := range c.closedTrunks() {
			trouble.Closed[link] = true
		}
		for _, node := range c.lanes.Pin(trouble, r.thin) {
			c.switches[node].unwritten = true
		}
		r.pins, r.repin = c.lanes.Pins(), false
	}
	watched := slices.Sorted(maps.Keys(c.incidents.byLink))
	c.lanes.Focus(evidence.Focus{
		Suspects: c.diagnosis.suspects, Watched: watched, Budget: c.config.Burst,
		Opaque: slices.DeleteFunc(slices.Clone(watched), func(link fabric.LinkID) bool { return !c.opaque(link) }),
	})
}
