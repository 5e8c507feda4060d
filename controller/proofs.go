package controller

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/evidence"
	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/models"
)

// This file follows a hold from its release until its links have proved themselves.

const (
	// A link is proved by fullProof clean probes in a row or, where they come slowly, by
	// minCleanRun of them over slowProof.
	fullProof = 1000
	slowProof = 10 * time.Second
)

// A proof counts the probes that have crossed a link since the last was lost.
type proof struct {
	clean uint64
	since time.Time
}

// trackProofs keeps a proof for each link that only released holds keep out.
func (c *Core) trackProofs() {
	wanted := map[fabric.LinkID]bool{}
	for _, h := range c.holds.live {
		for _, link := range c.trunksOf(h.Places) {
			released, seen := wanted[link]
			wanted[link] = !h.Released.IsZero() && (released || !seen)
		}
	}
	before := len(c.holds.proofs)
	maps.DeleteFunc(c.holds.proofs, func(link fabric.LinkID, _ *proof) bool { return !wanted[link] })
	changed := len(c.holds.proofs) != before
	for link, released := range wanted {
		if known := c.holds.proofs[link] != nil; released && (!known || c.closed(link)) {
			c.holds.proofs[link], changed = &proof{since: c.now}, changed || !known
		}
	}
	c.rollout.repin = c.rollout.repin || changed
}

// prove counts an outcome towards the proofs of the links that it may have crossed.
func (c *Core) prove(outcome *evidence.Outcome) {
	for _, link := range outcome.Links {
		p := c.holds.proofs[link]
		if p == nil || !outcome.Crosses(link) {
			continue
		}
		// A loss on a lane that crosses a known fault elsewhere says nothing.
		elsewhere := slices.ContainsFunc(outcome.Links, func(other fabric.LinkID) bool { return other != link && c.incidents.byLink[other] != nil })
		if p.clean += outcome.Arrived; (!elsewhere || c.incidents.byLink[link] != nil) &&
			slices.ContainsFunc(outcome.Lost, func(loss locate.Loss) bool { return loss.Blames(locate.Cause{Scope: locate.Wire, Link: link}) }) {
			*p = proof{since: c.now}
		}
	}
}

// proofTrials asks for probes across the links that no incident is testing.
func (c *Core) proofTrials() (trials []evidence.Trial) {
	for _, link := range slices.Sorted(maps.Keys(c.holds.proofs)) {
		if c.incidents.byLink[link] == nil && c.graph.IsTrunk(link) {
			trials = append(trials, evidence.Trial{Links: []fabric.LinkID{link}})
		}
	}
	return trials
}

// reviewReturn ends a released hold once each link is proved, or is kept out by
// something else. One bad cable does not hold back the rest of its switch, but a hold
// with nothing good to show waits.
func (c *Core) reviewReturn(h *hold) {
	var proved, untested, held, faulty []fabric.LinkID
	for _, link := range c.trunksOf(h.Places) {
		p := c.holds.proofs[link]
		if p == nil {
			held = append(held, link)
			continue
		}
		switch waited := c.now.Sub(p.since); {
		case c.graph.IsDown(link) || c.find(func(i *incident) bool { return !i.outage() && slices.Contains(c.demanded(i), link) }) != nil:
			faulty = append(faulty, link)
		case c.closed(link) || c.suspect(link):
			return
		case p.clean >= fullProof || p.clean >= minCleanRun && waited >= slowProof:
			proved = append(proved, link)
		case waited >= unprobedHold && !c.lanes.Tests(evidence.Trial{Links: []fabric.LinkID{link}}):
			untested = append(untested, link)
		default:
			c.setHold(h, models.HoldReturning, "waits for clean probes")
			return
		}
	}
	note := "probes are clean"
	switch {
	case len(proved)+len(untested) == 0 && len(faulty) > 0:
		c.setHold(h, models.HoldReturning, fmt.Sprintf("waits for %s, which is down or faulty; see weft incidents", c.describeLinks(faulty)))
		return
	case len(untested) > 0:
		note = fmt.Sprintf("no probe can reach %s, which has been up for %s", c.describeLinks(untested), unprobedHold)
	case len(proved) == 0:
		note = "it gives nothing back"
	}
	if len(faulty) > 0 {
		note += fmt.Sprintf("; %s is down or faulty, and stays out", c.describeLinks(faulty))
	}
	if len(held) > 0 {
		note += fmt.Sprintf("; another hold keeps %s out", c.describeLinks(held))
	}
	c.endHold(h, note)
}

func (c *Core) endHold(h *hold, note string) {
	c.holds.live = slices.DeleteFunc(c.holds.live, func(other *hold) bool { return other == h })
	c.setHold(h, models.HoldEnded, note)
	c.reconsider(false)
}
