package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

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
			return c.renewHold(h, record.Due, order), nil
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
// changes anything, or force for a hold that the floor keeps waiting.
func (c *Core) renewHold(h *hold, due time.Time, order models.Order) (outcome models.Outcome) {
	for _, link := range c.trunksOf(h.Places) {
		if refusal, refused := c.ledger.refusals[link]; refused {
			outcome.Risk = c.shortfall(refusal)
		}
	}
	extended, forced := !due.IsZero() && !due.Equal(h.Due), order.Force && outcome.Risk != ""
	if extended && !order.DryRun {
		h.Due, h.Overdue = due, false
		c.noteHold(h, models.NewsHold, "now due at "+stamp(h.Due))
	}
	if forced && !order.DryRun {
		h.Forced = true
		c.noteHold(h, models.NewsHold, "now forced, though "+outcome.Risk)
	} else if !order.DryRun {
		outcome.Risk = ""
	}
	outcome.Holds, outcome.Repeated = []models.Hold{*h.Hold}, !extended && !forced
	return outcome
}

func (c *Core) draftHold(h *hold) change {
	return c.draft(models.Plan{Kind: models.PlanHold, Hold: h.ID, Reason: h.Reason}, c.trunksOf(h.Places), c.displacedBy(h.Places))
}

// displacedBy lists the drained links that the floor would need back, were some places held.
func (c *Core) displacedBy(places []models.Place) []fabric.LinkID {
	return slices.Sorted(maps.Keys(c.overdrawn(marked(c.ledger.avoid, c.trunksOf(places), steer.Held), nil)))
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
	g, before := c.graph, c.ledger.capacityLost()
	after, links := marked(before, c.trunksOf(places), steer.Held), c.linksOf(places)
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
	if displaced := c.displacedBy(places); len(displaced) > 0 {
		for _, link := range displaced {
			texts = append(texts, fmt.Sprintf("%s (losing %s)", g.Name(link), c.ledger.wishes[link].loss))
		}
		return fmt.Sprintf("for the floor of %s, traffic would go back onto %s", c.config.Floor, listOf(texts)), nil
	}
	if assessed := guard.Assess(c.routes, c.config.Floor, before, after); assessed.Breached {
		return c.shortfall(assessed.Worst), nil
	}
	return "", nil
}
