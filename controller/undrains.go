package controller

import (
	"cmp"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

func (c *Core) undrain(order models.Order) (models.Outcome, *models.Refusal) {
	holds, refusal := c.selectHolds(order)
	if refusal != nil {
		return models.Outcome{}, refusal
	}
	outcome := models.Outcome{Repeated: true}
	var ending []*hold
	for _, record := range holds {
		outcome.Holds = append(outcome.Holds, *record)
		if at := slices.IndexFunc(c.holds.live, func(h *hold) bool { return h.Hold == record }); at >= 0 && (record.Released.IsZero() || order.Force) {
			ending, outcome.Repeated = append(ending, c.holds.live[at]), false
		}
	}
	if order.DryRun {
		outcome.Plan = c.rehearseRelease(ending)
		return outcome, nil
	}
	for _, h := range ending {
		if h.Overdue = false; h.Released.IsZero() {
			h.Released, h.State, h.Note = c.now, models.HoldReturning, "waits for clean probes"
			c.noteHold(h, models.NewsHold, "released by "+order.Actor)
		}
		if order.Force {
			c.endHold(h, "ended by force, without waiting for probes")
		}
	}
	c.reviewHolds()
	return outcome, nil
}

// selectHolds finds the hold with an id, or an owner's holds on some targets.
func (c *Core) selectHolds(order models.Order) ([]*models.Hold, *models.Refusal) {
	if order.ID != 0 {
		if len(order.Targets) > 0 {
			return nil, refuse(models.GroundInvalid, "give a hold's id or its places, not both")
		} else if record := c.holds.find(order.ID); record != nil {
			return []*models.Hold{record}, nil
		}
		return nil, refuse(models.GroundNotFound, "there is no hold %d; see weft holds", order.ID)
	}
	places, refusal := c.resolve(order.Targets)
	if refusal != nil {
		return nil, refusal
	}
	owner := cmp.Or(order.Owner, order.Actor)
	var own []*models.Hold
	var others []string
	for _, h := range c.holds.live {
		asked := func(place models.Place) bool { return slices.Contains(places, place) }
		switch {
		case h.Owner == owner && !slices.ContainsFunc(h.Places, func(place models.Place) bool { return !asked(place) }):
			own = append(own, h.Hold)
		case h.Released.IsZero() && slices.ContainsFunc(places, func(place models.Place) bool { return within(place, h.Places) }):
			others = append(others, describeHold(h.Hold))
		}
	}
	switch {
	case len(own) > 0:
		return own, nil
	case len(others) > 0:
		return nil, refuse(models.GroundNotFound, "%s has no hold on just %s; to release one of these, give its id: %s", owner, describePlaces(places), listOf(others))
	default:
		return nil, refuse(models.GroundNotFound, "nobody holds %s; see weft holds", describePlaces(places))
	}
}

// rehearseRelease returns the plan that would follow the end of some holds.
func (c *Core) rehearseRelease(ending []*hold) *models.Plan {
	live := c.holds.live
	c.holds.live = slices.DeleteFunc(slices.Clone(live), func(h *hold) bool { return slices.Contains(ending, h) })
	c.gatherWishes()
	links := slices.DeleteFunc(c.ledger.entries.links(), func(link fabric.LinkID) bool {
		_, wished := c.ledger.wishes[link]
		return wished || c.ledger.entries[link].kind != models.PlanHold
	})
	plan := c.draft(models.Plan{Kind: models.PlanRestore, Reason: "its last hold is released"}, nil, links).plan
	c.holds.live = live
	c.gatherWishes()
	return &plan
}
