package controller

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A drain that a person has refused, or that did more harm than good, is not planned
// again at once.

const (
	// A veto lapses when the loss has grown by vetoFactor.
	vetoFactor = 10

	// Congestion is put down to a drain if it begins within trialPeriod of it.
	trialPeriod = time.Minute

	// A drain that was undone is tried again after firstRetry, which then doubles.
	firstRetry = 10 * time.Minute
)

// veto returns the plan whose fate keeps an incident's links in use, or nil.
func (c *Core) veto(i *incident) *models.Plan {
	if len(i.vetoes) == 0 {
		return nil
	}
	last := i.vetoes[len(i.vetoes)-1]
	worse := i.Loss >= vetoFactor*last.Loss || i.Loss >= blackHole && last.Loss < blackHole
	if worse || last.State == models.PlanUndone && c.now.Sub(last.Decided) >= firstRetry<<min(len(i.vetoes)-1, 8) {
		return nil
	}
	return last
}

func isVeto(plan *models.Plan) bool {
	return plan.Kind == models.PlanDrain && slices.Contains([]models.PlanState{models.PlanRejected, models.PlanRolledBack, models.PlanUndone}, plan.State)
}

// overrule ends a drain, pending or applied, and gives back what nothing else wants out.
func (c *Core) overrule(plan *models.Plan, state models.PlanState, by, note string) {
	c.decide(plan, state, by, note)
	if i := c.openIncident(plan.Incident); i != nil {
		i.vetoes = append(i.vetoes, plan)
	}
	c.gatherWishes()
	links := slices.DeleteFunc(c.takenBy(plan), func(link fabric.LinkID) bool { _, wished := c.ledger.wishes[link]; return wished })
	if len(links) > 0 {
		reason := fmt.Sprintf("plan %d was %s", plan.ID, state)
		c.enact(c.draft(models.Plan{Kind: models.PlanRestore, Incident: plan.Incident, Reason: reason, Loss: plan.Loss}, nil, links), by)
	}
	c.reconsider(false)
}

// takenBy lists the links that a plan still keeps out of use.
func (c *Core) takenBy(plan *models.Plan) []fabric.LinkID {
	return slices.DeleteFunc(c.ledger.entries.links(), func(link fabric.LinkID) bool { return c.ledger.entries[link].plan != plan.ID })
}

// reviewDrains undoes each drain whose traffic now overflows other links, and loses
// more there than it did before. It also notices the vetoes that have lapsed.
func (c *Core) reviewDrains() {
	for _, i := range c.incidents.open {
		if vetoed := c.veto(i) != nil; vetoed != i.vetoed {
			i.vetoed = vetoed
			c.reconsider(false)
		}
	}
	if c.freeze.On() || c.observing() || c.rollout.stale {
		return
	}
	for _, queue := range c.incidents.open {
		if queue.Kind != models.KindCongestion || !c.graph.IsTrunk(queue.link) || c.now.Sub(queue.Opened) > trialPeriod {
			continue
		}
		// One at a time, the mildest first: that may be relief enough.
		var mildest *models.Plan
		for _, plan := range c.plans.all {
			if c.caused(plan, queue) && (mildest == nil || plan.Loss < mildest.Loss) {
				mildest = plan
			}
		}
		if mildest != nil && c.now.Sub(queue.relieved) > calm {
			queue.relieved = c.now
			note := fmt.Sprintf("its traffic overflowed %s, which lost %s (incident %d)", queue.Link, queue.Loss, queue.ID)
			c.audit(models.AuditEntry{Actor: models.Weft, Action: "undo", Subject: describePlan(mildest), Reason: note})
			c.overrule(mildest, models.PlanUndone, models.Weft, note)
		}
	}
}

func (c *Core) caused(plan *models.Plan, queue *incident) bool {
	// Counters date an episode from the start of its first sample.
	const sample = 2 * time.Second
	after := queue.Began.Sub(plan.Decided)
	if plan.Kind != models.PlanDrain || plan.State != models.PlanApplied || after < -sample || after > trialPeriod || queue.lastSign.Before(c.now.Add(-sample)) {
		return false
	}
	i, links := c.openIncident(plan.Incident), c.takenBy(plan)
	// Changed bits do harm that no loss rate measures.
	if i == nil || len(links) == 0 || i.outage() || i.Kind == models.KindPayload || queue.Loss <= i.harm() {
		return false
	}
	without := maps.Clone(c.ledger.avoid)
	for _, link := range links {
		delete(without, link)
	}
	return c.routes.Takers(c.routes.Weigh(without), c.routes.Weigh(c.ledger.avoid))[queue.link]
}
