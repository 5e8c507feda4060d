package controller

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/evidence"
	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/models"
)

// This file turns what the probes show into incidents: the locator gives the
// place, and the way in which they were lost gives the kind.

// together is how close in time two faults must begin to be taken for one.
const together = 30 * time.Second

func (c *Core) placeOf(cause locate.Cause) models.Place {
	if cause.Scope == locate.Wire || cause.Scope == locate.Queue {
		return models.Place{Link: c.graph.Name(cause.Link)}
	}
	return models.Place{Node: c.graph.Nodes[cause.Node].Name, Prefix: cause.Prefix}
}

func (c *Core) placesOf(causes []locate.Cause) (places []models.Place) {
	for _, cause := range causes {
		if place := c.placeOf(cause); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places
}

// patternOf returns the kind that some losses' symptoms point to, if any.
func patternOf(s locate.Symptoms) (models.IncidentKind, bool) {
	// Other links lose the odd probe, of any size.
	const nearlyAll, oneIn = 0.9, 10000
	switch {
	case s.Looped > 1 || s.Looped == 1 && s.Coloured < changeLosses: // a loop uses up the meter, so few show
		return models.KindLoop, true
	case 2*s.Changed > s.Lost:
		return models.KindPayload, true
	case float64(s.Large) >= nearlyAll*float64(s.Lost) && math.Pow(probe.LargeEvery, float64(s.Large)) > oneIn:
		return models.KindMTU, true
	}
	return "", false
}

func (c *Core) kindOf(cause locate.Cause, symptoms locate.Symptoms) models.IncidentKind {
	kind, patterned := patternOf(symptoms)
	switch {
	case cause.Scope == locate.Route && kind != models.KindLoop:
		return models.KindPrefixHole
	case patterned:
		return kind
	case cause.Scope == locate.Switch:
		return models.KindSwitch
	case c.graph.IsTrunk(cause.Link):
		return models.KindLoss
	default:
		return models.KindNIC
	}
}

func (c *Core) record(verdict locate.Verdict) models.Incident {
	place := c.placeOf(verdict.Cause)
	record := models.Incident{
		Kind: c.kindOf(verdict.Cause, verdict.Symptoms), Link: place.Link, Node: place.Node, Prefix: place.Prefix,
		Began: verdict.Began, Confidence: verdict.Confidence, Evidence: verdict.Evidence,
	}
	if verdict.Rival.Scope == locate.Wire {
		record.Evidence.Rival = c.graph.Name(verdict.Rival.Link)
	}
	// The count starts with a loss, which would flatter the rate.
	if e := verdict.Evidence; e.Lost > 1 && e.Lost < e.Sent {
		measure(&record, e.Lost-1, e.Sent-1)
	} else {
		measure(&record, e.Lost, e.Sent)
	}
	record.Testimony = c.testimonyOf(verdict)
	return record
}

func (c *Core) convict(verdict locate.Verdict) {
	cause, e := verdict.Cause, verdict.Evidence
	if cause.Scope == locate.Wire {
		c.incidents.lost[cause.Link] += e.Lost
	}
	record := c.record(verdict)
	if c.inKnownHole(verdict) {
		c.lanes.Explain(evidence.Hole{Dark: verdict.Lanes})
		return
	}
	for _, i := range c.incidents.open {
		for _, t := range i.trials {
			if t.cause == cause && t.Prefix == cause.Prefix && !i.selective() && !i.outage() {
				c.worsen(t, verdict, "now loses ")
				return
			}
		}
	}
	// One NIC, or one port's MTU, is most often behind both directions.
	if i := c.find(func(i *incident) bool {
		return cause.Scope == locate.Wire && i.link == c.graph.Reverse(cause.Link) && i.Kind == record.Kind && i.is(models.KindNIC, models.KindMTU)
	}); i != nil {
		c.worsen(c.addWire(i, cause.Link), verdict, "the other direction loses ")
		return
	}
	i := c.open(record, c.absorb(&record, cause), fmt.Sprintf("lost %d of %d probes, on %s", e.Lost, e.Sent, names.Count(e.Lanes, "lane", "lanes")))
	i.symptoms = verdict.Symptoms
	c.reclassify(i)
}

// worsen follows a known fault that is still in service and has got worse.
func (c *Core) worsen(t *trial, verdict locate.Verdict, news string) {
	i, found := t.of, sample{sent: verdict.Evidence.Sent, lost: verdict.Evidence.Lost}
	if t.restart(c.now); found.loss() < 2*t.loss() && (found.loss() < blackHole || t.loss() >= blackHole) {
		return
	}
	t.sample, t.verdict, t.recent, t.unread = found, found, sample{}, nil
	if t.putAt(interval(found.loss(), found.sent).Low); found.loss() > i.Loss {
		measure(&i.Incident, found.lost, found.sent)
	}
	c.reconsider(i.Loss >= blackHole)
	c.note(i, models.NewsIncidentUpdate, news+found.loss().String())
}

// absorb returns the open incident that a new one is a better account of, if any,
// and closes any others of which that is true too.
func (c *Core) absorb(record *models.Incident, cause locate.Cause) (was *incident) {
	place := c.placeOf(cause)
	for _, i := range slices.Clone(c.incidents.open) {
		candidate := slices.ContainsFunc(i.Candidates, func(p models.Place) bool {
			return p == place || place.Node != "" && (p.Link.To.Node == place.Node || p.Link.From.Node == place.Node)
		})
		// What was down has come back, and is not well.
		returned := i.Kind != models.KindFlap && i.outage() && (i.Node != "" && i.Node == place.Node || cause.Scope == locate.Wire && c.onCable(i, cause.Link))
		if !candidate && !returned && !c.partOf(i, record, cause) {
			continue
		}
		if was == nil {
			was = i
		} else {
			c.close(i, fmt.Sprintf("part of incident %d", was.ID))
		}
	}
	return was
}

// partOf reports whether a link's incident looks like one port's view of a fault
// in the switch at its end.
func (c *Core) partOf(i *incident, record *models.Incident, cause locate.Cause) bool {
	const alike = 4
	if cause.Scope == locate.Wire || i.link == fabric.NoLink || c.graph.To(i.link) != cause.Node && c.graph.From(i.link) != cause.Node {
		return false
	}
	if i.selective() {
		return i.Kind == record.Kind || record.Prefix.IsValid() && record.Prefix.Contains(i.Flows[0].Dst.Addr())
	}
	sameKind := i.Kind == record.Kind || i.is(models.KindLoss, models.KindNIC) && record.Kind == models.KindSwitch
	return sameKind && i.Began.Sub(record.Began).Abs() < together && i.Loss < alike*record.Loss && record.Loss < alike*i.Loss
}

// reclassify gives an incident another kind, once further probes or the counters
// have shown how its packets are lost.
func (c *Core) reclassify(i *incident) {
	if i.is(models.KindLoss, models.KindNIC) && c.blameErrors(i) {
		return
	}
	kind := c.kindOf(i.trials[0].cause, i.symptoms)
	// Half a pattern is one that has not yet been refuted.
	if i.selective() || kind == i.Kind || i.symptoms.Lost < 2*changeLosses && !i.is(models.KindLoss, models.KindNIC, models.KindSwitch) {
		return
	}
	was := i.Kind
	i.Kind, i.Testimony.Hosts = kind, hostsSaid(i.symptoms, 0, 0)
	i.trials[0].Resting = kind == models.KindLoop
	c.reconsider(false)
	c.note(i, models.NewsIncidentUpdate, fmt.Sprintf("it is %s, not %s: %s", kind, was, i.Testimony.Hosts))
}
