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

const (
	// maxFlows is the number of failing 5-tuples that an incident keeps.
	maxFlows = 4

	// together is how close in time two faults must begin to be taken for one.
	together = 30 * time.Second

	// unresolvedHold is how long an unresolved incident outlasts its losses.
	unresolvedHold = 10 * time.Second
)

func (c *Core) placeOf(cause locate.Cause) models.Place {
	if cause.Scope == locate.Wire || cause.Scope == locate.Queue {
		return models.Place{Link: c.graph.Name(cause.Link)}
	}
	return models.Place{Node: c.graph.Nodes[cause.Node].Name, Prefix: cause.Prefix}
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
	for _, i := range c.incidents.open {
		for _, t := range i.trials {
			if t.cause == cause && t.Prefix == cause.Prefix && !i.selective() {
				c.worsen(t, verdict)
				return
			}
		}
	}
	record := c.record(verdict)
	i := c.open(record, c.absorb(&record, cause), fmt.Sprintf("lost %d of %d probes, on %s", e.Lost, e.Sent, names.Count(e.Lanes, "lane", "lanes")))
	i.symptoms = verdict.Symptoms
	c.reclassify(i)
}

// worsen follows a known fault that is still in service and has got worse, or a NIC
// that turns out to lose packets the other way too.
func (c *Core) worsen(t *trial, verdict locate.Verdict) {
	i, found := t.of, sample{sent: verdict.Evidence.Sent, lost: verdict.Evidence.Lost}
	if t.restart(c.now); i.outage() || found.loss() < 2*t.loss() && (found.loss() < blackHole || t.loss() >= blackHole) {
		return
	}
	text := "now loses " + found.loss().String()
	if t != i.trials[0] {
		text = fmt.Sprintf("the other direction loses %s", found.loss())
	}
	t.sample, t.verdict, t.recent, t.unread = found, found, sample{}, nil
	if found.loss() > i.Loss {
		measure(&i.Incident, found.lost, found.sent)
	}
	c.reconsider(i.Loss >= blackHole)
	c.note(i, models.NewsIncidentUpdate, text)
}

// absorb returns the open incident that a new one is a better account of, if any,
// and closes any others of which that is true too.
func (c *Core) absorb(record *models.Incident, cause locate.Cause) (was *incident) {
	place := c.placeOf(cause)
	for _, i := range slices.Clone(c.incidents.open) {
		candidate := slices.ContainsFunc(i.Candidates, func(p models.Place) bool {
			return p == place || place.Node != "" && (p.Link.To.Node == place.Node || p.Link.From.Node == place.Node)
		})
		if !candidate && !c.partOf(i, record, cause) {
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
	c.dropTrials(i)
	c.setTrials(i)
	c.reconsider(false)
	c.note(i, models.NewsIncidentUpdate, fmt.Sprintf("it is %s, not %s: %s", kind, was, i.Testimony.Hosts))
}

// leaveOpen tells of a fault that is certain while its place is not.
func (c *Core) leaveOpen(tie locate.Tie) {
	record := c.record(tie.Verdict)
	c.unresolved(record, tie.Causes)
}

func (c *Core) unresolved(record models.Incident, causes []locate.Cause) {
	record.Kind, record.Link, record.Node, record.Prefix, record.Flows = models.KindUnresolved, models.Link{}, "", models.Place{}.Prefix, nil
	for _, cause := range causes {
		if place := c.placeOf(cause); !slices.Contains(record.Candidates, place) {
			record.Candidates = append(record.Candidates, place)
		}
	}
	among := func(i *incident) (count int) {
		for _, place := range i.Candidates {
			if slices.Contains(record.Candidates, place) {
				count++
			}
		}
		return count
	}
	was := c.find(func(i *incident) bool { return among(i) > 0 })
	// A rival on the edge of being beaten would come and go, so the list changes at
	// once only if it must grow.
	if was != nil && among(was) == len(record.Candidates) && (len(was.Candidates) == among(was) || c.now.Sub(was.History[len(was.History)-1].Time) < unresolvedHold) {
		was.lastSign = c.now
		return
	}
	record.Action = "not steered until the evidence says which; more probes are being sent"
	c.open(record, was, fmt.Sprintf("loses %s of its probes, and the evidence cannot yet say where", record.Loss))
	c.rollout.repin = true
}

func (c *Core) closeUnresolved() {
	for _, i := range slices.Clone(c.incidents.open) {
		if i.Kind == models.KindUnresolved && c.now.Sub(i.lastSign) > unresolvedHold {
			c.close(i, "the losses stopped before they could be placed")
			c.rollout.repin = true
		}
	}
}

// doubts returns the trials that could tell an unresolved incident's links apart.
func (c *Core) doubts(i *incident) (trials []evidence.Trial) {
	var links []fabric.LinkID
	for _, place := range i.Candidates {
		if link := c.graph.FindLink(place.Link); link != fabric.NoLink {
			links = append(links, link)
		}
	}
	for n := range links {
		trials = append(trials, evidence.Trial{Links: links[n : n+1], Shunned: links, Resting: true})
	}
	return trials
}

// reviewHoles opens an incident where lanes have gone dark beside others that have not.
func (c *Core) reviewHoles() {
	holes, inquiries := c.lanes.Holes(c.now)
	same := func(a, b evidence.Trial) bool { return a.Prefix == b.Prefix && slices.Equal(a.Links, b.Links) }
	if !slices.EqualFunc(inquiries, c.diagnosis.inquiries, same) {
		c.diagnosis.inquiries, c.rollout.repin = inquiries, true
	}
	for _, hole := range holes {
		c.convictHole(hole)
	}
}

func (c *Core) convictHole(hole evidence.Hole) {
	cause := hole.Causes[0]
	place, flows := c.placeOf(cause), c.lanes.Flows(hole.Dark)
	record := models.Incident{
		Kind: models.KindFlowHole, Link: place.Link, Node: place.Node, Prefix: hole.Prefix, Flows: flows[:min(len(flows), maxFlows)],
		Began: hole.Began, Confidence: hole.Confidence, Testimony: c.testimonyOfHole(hole),
		Evidence: models.Evidence{Sent: hole.Symptoms.Lost, Lost: hole.Symptoms.Lost, Lanes: len(hole.Dark)},
	}
	if hole.Mirrored {
		record.Evidence.Mirrored = hole.Symptoms.Coloured
	}
	measure(&record, uint64(len(hole.Dark)), uint64(hole.Lanes))
	if len(hole.Causes) > 1 {
		c.unresolved(record, hole.Causes)
		return
	}
	if kind, _ := patternOf(hole.Symptoms); kind == models.KindLoop || kind == models.KindPayload {
		record.Kind = kind
	} else if hole.Prefix.IsValid() {
		record.Kind = models.KindPrefixHole
	}
	c.locator.ForgetLanes(hole.Dark...)
	c.lanes.Explain(hole)

	// More 5-tuples of a known hole are no news, unless they come by another link.
	known := c.find(func(i *incident) bool {
		return i.selective() && (i.trials[0].cause == cause || i.node != fabric.NoNode && cause.Scope == locate.Wire && c.graph.To(cause.Link) == i.node)
	})
	if known != nil {
		return
	}
	links := []fabric.LinkID{cause.Link}
	for _, i := range c.incidents.open {
		if cause.Scope == locate.Wire && i.selective() && i.link != fabric.NoLink && i.Kind == record.Kind && c.graph.To(i.link) == c.graph.To(cause.Link) {
			links = append(links, i.link)
		}
	}
	if len(links) > 1 && c.lanes.Widespread(c.graph.To(cause.Link), links) {
		cause = locate.Cause{Scope: locate.Switch, Node: c.graph.To(cause.Link)}
		record.Link, record.Node = models.Link{}, c.placeOf(cause).Node
	}
	c.open(record, c.absorb(&record, cause), fmt.Sprintf("%d of the %d lanes there lose every probe, and the others none", len(hole.Dark), hole.Lanes))
}
