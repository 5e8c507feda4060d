package controller

import (
	"fmt"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// This file keeps what belongs to an incident whatever it turns out to be: its key, who
// has taken it on, and how often its place has failed before.

// keyOf names the sort of fault and its place. Kinds that one fault can pass through,
// as the evidence grows, share a sort. A link goes by the port that it leaves.
func keyOf(record *models.Incident) string {
	sort, place := string(record.Kind), record.Place()
	switch record.Kind {
	case models.KindDown, models.KindFlap:
		sort, place.Link = string(models.KindDown), cableOf(place.Link)
	case models.KindDeadHost, models.KindStalledAgent:
		sort = "host"
	case models.KindCongestion, models.KindPauseStorm, models.KindMiscabled, models.KindUnresolved,
		models.KindNICFlap, models.KindGID, models.KindNICMTU, models.KindPCIe, models.KindSlowHost:
	default:
		sort = string(models.KindLoss)
	}
	if len(record.Candidates) > 0 {
		place = slices.MinFunc(record.Candidates, func(a, b models.Place) int { return names.Compare(a.String(), b.String()) })
	}
	key := sort + "@" + place.Node
	if place.Node == "" {
		key += place.Link.From.String()
	}
	if place.Prefix.IsValid() {
		key += "," + place.Prefix.String()
	}
	return key
}

// uniqueKey adds the id where another open incident has had the key first.
func (c *Core) uniqueKey(record *models.Incident, key string) string {
	if c.find(func(i *incident) bool { return i.Key == key && i.ID != record.ID }) != nil {
		return fmt.Sprintf("%s,%d", key, record.ID)
	}
	return key
}

// inherit gives a new account of a fault what the old one, open or lately closed, had.
func (c *Core) inherit(record *models.Incident, was *incident) {
	if was == nil {
		record.Key, record.Relapses = c.uniqueKey(record, keyOf(record)), c.relapses(record)
		return
	}
	record.Key, record.Untold, record.Window, record.OnProbation = c.uniqueKey(record, was.Key), was.Untold, was.Window, false
	record.Relapses, record.Ticket = max(was.Relapses, c.relapses(record)), was.Ticket
	if was.Open() {
		record.Acknowledged, record.AcknowledgedBy = was.Acknowledged, was.AcknowledgedBy
	} else {
		record.Relapses++
	}
}

// relapses counts the times in a row that a place has failed in the same way soon after
// its return.
func (c *Core) relapses(record *models.Incident) int {
	if record.Kind == models.KindUnresolved {
		return 0
	}
	key := keyOf(record)
	for _, old := range slices.Backward(c.incidents.closed) {
		if c.now.Sub(old.Closed) < guard.LongestHoldDown && old.Place().Node == record.Node && keyOf(&old) == key {
			return old.Relapses + 1
		}
	}
	return 0
}

// openIncident returns the open incident with an id, or nil.
func (c *Core) openIncident(id uint64) *incident {
	return c.find(func(i *incident) bool { return i.ID == id })
}

// recordOf also finds a closed one.
func (c *Core) recordOf(id uint64) *models.Incident {
	if i := c.openIncident(id); i != nil {
		return &i.Incident
	}
	if at := slices.IndexFunc(c.incidents.closed, func(old models.Incident) bool { return old.ID == id }); at >= 0 {
		return &c.incidents.closed[at]
	}
	return nil
}

// acknowledge takes a closed incident too, whose ticket may come late.
func (c *Core) acknowledge(order models.Order) (models.Outcome, *models.Refusal) {
	record := c.recordOf(order.ID)
	if record == nil {
		return models.Outcome{}, refuse(models.GroundNotFound, "there is no incident %d; see weft incidents", order.ID)
	}
	if record.AcknowledgedBy == order.Actor && (order.Ticket == "" || order.Ticket == record.Ticket) {
		return models.Outcome{Incident: record, Repeated: true}, nil
	}
	text := "acknowledged by " + order.Actor
	if record.Acknowledged, record.AcknowledgedBy = c.now, order.Actor; order.Ticket != "" {
		record.Ticket, text = order.Ticket, text+", ticket "+names.Printable(order.Ticket)
	}
	if i := c.openIncident(order.ID); i != nil {
		c.note(i, models.NewsIncidentUpdate, text)
	} else {
		addEntry(record, models.Entry{Time: c.now, Text: text})
		c.effects.Save.Incidents = append(c.effects.Save.Incidents, *record)
	}
	return models.Outcome{Incident: record}, nil
}
