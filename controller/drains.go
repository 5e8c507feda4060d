package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// This file places and releases holds, as people ask.

// maxHolds bounds the holds that have not ended.
const maxHolds = 1000

func (c *Core) drain(order models.Order) (models.Outcome, *models.Refusal) {
	places, refusal := c.resolve(order.Targets)
	if refusal != nil {
		return models.Outcome{}, refusal
	}
	for _, place := range places {
		if node, known := c.graph.Node(place.Node); known && c.graph.Nodes[node].IsHost {
			return models.Outcome{}, refuse(models.GroundInvalid, "%s is a host, and no traffic passes through one; drain a switch or a cable", place.Node)
		}
	}
	return c.placeHold(order, places)
}

func (c *Core) placeHold(order models.Order, places []models.Place) (models.Outcome, *models.Refusal) {
	record := models.Hold{
		State: models.HoldDraining, Places: places, Owner: cmp.Or(order.Owner, order.Actor), Reason: order.Reason, Created: c.now, Due: order.Until,
	}
	if record.Due.IsZero() && order.For > 0 {
		record.Due = c.now.Add(order.For)
	}
	if !record.Due.IsZero() && !record.Due.After(c.now) {
		return models.Outcome{}, refuse(models.GroundInvalid, "the hold would be overdue at once; give a time after %s", stamp(c.now))
	}
	for _, h := range c.holds.live {
		if h.Released.IsZero() && h.Owner == record.Owner && slices.Equal(h.Places, places) {
			return c.renewHold(h, record, order.DryRun), nil
		}
	}
	if len(c.holds.live) >= maxHolds {
		return models.Outcome{}, refuse(models.GroundLimit, "there are %d holds already, which is the most; release some", maxHolds)
	}

	var outcome models.Outcome
	outcome.Risk, outcome.CutOff = c.riskOf(places)
	record.Forced = outcome.Risk != ""
	switch {
	case order.DryRun:
		outcome.Plan = c.rehearse(&hold{Hold: &record})
		return outcome, nil
	case record.Forced && !order.Force:
		return models.Outcome{}, &models.Refusal{Ground: models.GroundUnsafe, Text: outcome.Risk + "; it needs weft drain --force", CutOff: outcome.CutOff}
	}
	record.ID = c.holds.nextID()
	h := &hold{Hold: c.holds.add(record)}
	c.holds.live = append(c.holds.live, h)
	c.noteHold(h, models.NewsHold, "placed: "+names.Printable(h.Reason))
	c.gatherWishes()
	outcome.Plan, outcome.Holds = c.enact(c.draftHold(h), order.Actor), []models.Hold{record}
	return outcome, nil
}

// renewHold answers an owner who asks for the same places again. Only a new due time
// changes anything.
func (c *Core) renewHold(h *hold, asked models.Hold, dryRun bool) models.Outcome {
	same := asked.Due.IsZero() || asked.Due.Equal(h.Due)
	if !same && !dryRun {
		h.Due, h.Overdue = asked.Due, false
		c.noteHold(h, models.NewsHold, "now due at "+stamp(h.Due))
	}
	return models.Outcome{Holds: []models.Hold{*h.Hold}, Repeated: same}
}

func (c *Core) draftHold(h *hold) change {
	return c.draft(models.Plan{Kind: models.PlanHold, Hold: h.ID, Reason: h.Reason}, c.trunksOf(h.Places), nil)
}

// rehearse returns the plan that a hold would have.
func (c *Core) rehearse(h *hold) *models.Plan {
	live := c.holds.live
	c.holds.live = append(slices.Clone(live), h)
	c.gatherWishes()
	plan := c.draftHold(h).plan
	c.holds.live = live
	c.gatherWishes()
	return &plan
}

// riskOf says why a hold on some places needs force, if it does.
func (c *Core) riskOf(places []models.Place) (risk string, cutOff []models.Port) {
	g, before := c.graph, c.ledger.capacityLost(c.ledger.entries)
	after, links := maps.Clone(before), c.linksOf(places)
	for _, link := range c.trunksOf(places) {
		after[link] = max(after[link], steer.Held)
	}
	// A lossy link that is drained would be given back before any leaf was cut off.
	spared := func(avoid steer.Avoid) steer.Avoid {
		avoid = maps.Clone(avoid)
		maps.DeleteFunc(avoid, func(_ fabric.LinkID, condition steer.Condition) bool { return condition == steer.Drained })
		return avoid
	}
	for _, leaf := range guard.Assess(c.routes, 0, spared(before), spared(after)).CutOff {
		links = append(links, g.Inlets(g.Leaves[leaf])...)
	}
	var texts []string
	for _, link := range links {
		if g.Nodes[g.From(link)].IsHost && !slices.Contains(cutOff, g.PortName(link)) {
			cutOff = append(cutOff, g.PortName(link))
		}
	}
	slices.SortFunc(cutOff, func(a, b models.Port) int { return names.Compare(a.String(), b.String()) })
	for _, nic := range cutOff {
		texts = append(texts, nic.String())
	}
	if len(cutOff) > 0 {
		return fmt.Sprintf("it would cut off %s: %s", names.Count(len(cutOff), "NIC", "NICs"), listOf(texts)), cutOff
	}
	if assessed := guard.Assess(c.routes, c.config.Floor, before, after); assessed.Breached {
		return c.shortfall(assessed.Worst), nil
	}
	return "", nil
}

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
