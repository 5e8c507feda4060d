package controller

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// judgePlan approves, rejects or rolls back a plan.
func (c *Core) judgePlan(order models.Order) (models.Outcome, *models.Refusal) {
	plan := c.plans.find(order.ID)
	if plan == nil {
		return models.Outcome{}, refuse(models.GroundNotFound, "there is no plan %d; see weft plans", order.ID)
	}
	from, to := models.PlanPending, models.PlanApplied
	switch order.Verb {
	case models.VerbReject:
		to = models.PlanRejected
	case models.VerbRollBack:
		from, to = models.PlanApplied, models.PlanRolledBack
	default:
	}
	switch outcome := (models.Outcome{Plan: plan}); {
	case plan.State == to:
		outcome.Repeated = true
		return outcome, nil
	case plan.State == models.PlanStale:
		return models.Outcome{}, refuse(models.GroundStale, "plan %d is stale: %s", plan.ID, plan.Note)
	case plan.State != from:
		return models.Outcome{}, refuse(models.GroundState, "plan %d is %s, and only one that is %s can be %s", plan.ID, plan.State, from, to)
	case balances(plan):
		if refusal := c.judgeBalance(plan, to, order); refusal != nil {
			return models.Outcome{}, refusal
		}
		return outcome, nil
	case to == models.PlanApplied:
		c.enact(c.ledger.offers[plan.ID], order.Actor)
		return outcome, nil
	default:
		return c.takeBack(plan, to, order)
	}
}

// takeBack refuses a pending plan or reverses an applied one, in a way that lasts:
// left alone, the controller would only plan the same again.
func (c *Core) takeBack(plan *models.Plan, state models.PlanState, order models.Order) (models.Outcome, *models.Refusal) {
	order.Owner, order.Targets, order.Force = "", nil, false
	var outcome models.Outcome
	var refusal *models.Refusal
	switch plan.Kind {
	case models.PlanDrain:
		if state == models.PlanRolledBack && len(c.freedBy(plan)) == 0 {
			return outcome, refuse(models.GroundStale, "rolling plan %d back would change nothing: %s", plan.ID, c.whereNow(plan))
		}
		c.overrule(plan, state, order.Actor, order.Reason)
		return models.Outcome{Plan: plan}, nil
	case models.PlanHold:
		if h := c.holds.find(plan.Hold); h == nil || !h.Released.IsZero() {
			return outcome, refuse(models.GroundStale, "the hold of plan %d has been released already", plan.ID)
		}
		order.ID = plan.Hold
		outcome, refusal = c.undrain(order)
	case models.PlanRestore:
		outcome, refusal = c.keepOut(plan, state, order)
	case models.PlanDown:
		refusal = refuse(models.GroundState, "plan %d routes around ports that were down; they return by themselves once they are up and probes are clean", plan.ID)
	default:
		refusal = refuse(models.GroundState, "plan %d follows the cabling and the config; change those instead", plan.ID)
	}
	if refusal != nil {
		return models.Outcome{}, refusal
	}
	c.decide(plan, state, order.Actor, order.Reason)
	return models.Outcome{Plan: plan, Holds: outcome.Holds}, nil
}

// whereNow says what has become of a drain's links.
func (c *Core) whereNow(plan *models.Plan) string {
	for _, name := range plan.Links {
		if e, out := c.ledger.entries[c.graph.FindLink(name)]; out && e.plan != plan.ID {
			return fmt.Sprintf("plan %d keeps %s out of use now", e.plan, name)
		} else if out {
			return fmt.Sprintf("%s is down, or has another incident", name)
		}
	}
	return "its links have returned"
}

// keepOut puts a hold on the cables that a plan gives back.
func (c *Core) keepOut(plan *models.Plan, state models.PlanState, order models.Order) (models.Outcome, *models.Refusal) {
	if slices.ContainsFunc(plan.Links, func(link models.Link) bool { return c.graph.FindLink(link) == fabric.NoLink }) {
		return models.Outcome{}, refuse(models.GroundStale, "a cable of plan %d has been moved since", plan.ID)
	}
	for _, link := range plan.Links {
		order.Targets = append(order.Targets, link.From)
	}
	order.Reason = cmp.Or(order.Reason, fmt.Sprintf("plan %d was %s", plan.ID, state))
	outcome, refusal := c.drain(order)
	if refusal != nil && refusal.Ground == models.GroundUnsafe {
		refusal.Text = fmt.Sprintf("plan %d can be %s only by a hold on its cables, and %s", plan.ID, state, refusal.Text)
	}
	return outcome, refusal
}
