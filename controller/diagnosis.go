package controller

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/evidence"
	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/models"
)

const (
	// judgeInterval paces the locator when losses pour in.
	judgeInterval = 10 * time.Millisecond

	// mildLoss is the most through which another fault can still be seen.
	mildLoss models.Share = 0.2
)

type diagnosis struct {
	threshold float64
	suspects  []fabric.LinkID
	// fresh is set while there is a loss that the locator has not judged.
	fresh  bool
	judged time.Time
}

func (c *Core) onCopy(copied models.Copy) {
	node, ok := c.graph.Switch(copied.Switch)
	if !ok {
		return
	}
	status := &c.switches[node].status
	p, err := probe.Parse(copied.Payload)
	if err != nil {
		status.MalformedCopies++
		return
	}
	status.Copies++
	void, astray := c.lanes.Copy(node, copied, p, c.now)
	if void != 0 {
		c.locator.ForgetLane(void)
	}
	if astray || copied.Drop != models.NotDropped {
		c.switches[node].misrouted = c.now
	}
}

func (c *Core) onCopiesDropped(dropped models.CopiesDropped) {
	if node, ok := c.graph.Switch(dropped.Switch); ok {
		c.switches[node].status.MalformedCopies += dropped.Malformed
		c.switches[node].status.ShedCopies += dropped.Shed
	}
}

// onCounters offers a port's discards to the locator as a rival to a bad link.
func (c *Core) onCounters(counters models.PortCounters) {
	link := c.graph.Find(counters.Port)
	if link == fabric.NoLink {
		return
	}
	before, known := c.counters[link]
	now := counters.Totals
	c.counters[link] = now
	if known && now.OutDiscards > before.OutDiscards && now.OutPackets >= before.OutPackets && !c.graph.IsDown(link) {
		discarded, sent := float64(now.OutDiscards-before.OutDiscards), float64(now.OutPackets-before.OutPackets)
		c.locator.Congested(link, models.Share(discarded/(discarded+sent)), c.now)
	}
}

func (c *Core) onReport(report models.Report) {
	agent := c.agents[report.Host]
	if agent == nil || !agent.Connected {
		return
	}
	agent.Malformed += report.Malformed
	agent.Bypassed += report.Bypassed
	agent.Unsent += report.Unsent

	host, _ := c.graph.Node(report.Host)
	for _, tally := range report.Tallies {
		outcome, ok := c.lanes.Tally(host, tally, c.now)
		if !ok {
			continue
		}
		if len(tally.Late) > 0 {
			c.locator.Retract(tally.Lane, tally.Late)
		}
		if slices.ContainsFunc(outcome.Links, c.closed) {
			continue
		}
		if c.creditIncidents(outcome); !slices.ContainsFunc(outcome.Links, c.opaque) {
			c.weigh(outcome)
		}
	}
}

// opaque reports whether the lanes across a link can speak for that link alone.
// Those across a mildly lossy one that stays in service must go on watching the
// links behind it, for they may be the only ones.
func (c *Core) opaque(link fabric.LinkID) bool {
	return slices.ContainsFunc(c.incidents.byLink[link], func(t *trial) bool { return t.of.Drained || t.of.Loss > mildLoss })
}

func (c *Core) weigh(outcome evidence.Outcome) {
	for _, loss := range outcome.Lost {
		c.locator.Passed(outcome.Survived(loss), 1, loss.Time)
		for _, link := range loss.Links {
			for _, t := range c.incidents.byLink[link] {
				loss.Known += t.of.Loss
			}
		}
		c.locator.Lost(loss)
		c.diagnosis.fresh = true
	}
	c.locator.Passed(outcome.Links, outcome.Arrived, outcome.Since)
}

// diagnose opens an incident for each link that the evidence now convicts.
func (c *Core) diagnose() {
	d := &c.diagnosis
	if c.locator.Idle() {
		d.suspects = nil
		return
	}
	if since := c.now.Sub(d.judged); since < judgeInterval || since < Tick && !d.fresh {
		return
	}
	judgement := c.locator.Judge(c.now, d.threshold)
	d.suspects, d.fresh, d.judged = judgement.Suspects, false, c.now
	for _, verdict := range judgement.Verdicts {
		// A known fault that has got worse shows in its own trial.
		if c.incidents.byLink[verdict.Link] == nil {
			c.openLoss(verdict)
		}
	}
}
