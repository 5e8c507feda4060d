package balance

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// This file decides when to place the large flows, and checks what came of it.

const (
	// Flows are placed once they and their paths have been steady for a while, or have been
	// changing for long. With no change, they are looked at again now and then.
	steadyTime  = 1400 * time.Millisecond
	longestStir = 6 * time.Second
	lookAgain   = 30 * time.Second

	// A placement has pinPatience to show a tenth of its predicted gain, in the best second at each receiver.
	pinPatience = 30 * time.Second
	shownGain   = 0.1

	listedMoves = 64
)

type placing struct {
	// stirred and lastStir are the first and the last change since the flows were looked at.
	stirred, lastStir, looked time.Time
	rest                      rest
}

// A move is a flow's change of path. before is the pin that it had.
type move struct {
	*flow
	from, to, before []fabric.LinkID
}

// stir notes that the large flows, or their paths, have changed.
func (b *Balancer) stir() {
	p := &b.placing
	if p.lastStir = b.now; p.stirred.IsZero() {
		p.stirred = b.now
	}
}

// noteGreed stirs when a link becomes pressed under a flow, or ceases to be.
func (b *Balancer) noteGreed() {
	for _, f := range b.flows.large {
		if greedy := f.active && b.isGreedy(f); greedy != f.greedy {
			f.greedy = greedy
			b.stir()
		}
	}
}

// settled waits too for each flow to show that it is not of a job that has just ended.
func (b *Balancer) settled() bool {
	p := &b.placing
	if p.stirred.IsZero() {
		return b.now.Sub(p.looked) >= lookAgain
	}
	return b.now.Sub(p.stirred) >= longestStir ||
		b.now.Sub(p.lastStir) >= steadyTime && !slices.ContainsFunc(b.flows.large, func(f *flow) bool { return f.active && f.seen.Before(p.stirred) })
}

func (b *Balancer) proposePins() *Change {
	p := &b.placing
	if b.settings.Pins == 0 || len(b.flows.large) == 0 || b.now.Before(p.rest.until) {
		return nil
	}
	if b.noteGreed(); !b.settled() {
		return nil
	}
	p.stirred, p.looked = time.Time{}, b.now

	small := b.traffic(b.loads(b.now.Add(-rateWindow)), true)
	background, _ := b.net.spread(small, b.net.installed(b.overlay))
	placer := newPlacer(b.net, b.present(), small, background, b.pinCounts(), b.settings.Pins)
	throughputs := make(map[*mover]float64, len(placer.movers))
	for _, m := range placer.movers {
		throughputs[m] = placer.throughput(m)
	}
	total, least := placer.outlook()
	moved := slices.DeleteFunc(placer.place(), func(m *mover) bool { return m.path == nil })
	totalAfter, leastAfter := placer.outlook()
	// What a flow loses by being moved must be well repaid.
	var stake float64
	for _, m := range moved {
		stake += m.demand
	}
	const leastReturn = 0.05
	if len(moved) == 0 || totalAfter-total < leastReturn*stake && leastAfter < (1+leastReturn)*least {
		return nil
	}

	change := b.pinsChange(moved)
	change.Plan.Reason = fmt.Sprintf("moving %d of %s should raise their rate from %s to %s, and the slowest from %.0f%% to %.0f%% of what it could send",
		len(moved), names.Count(len(placer.movers), "large flow", "large flows"), models.BitRate(total), models.BitRate(totalAfter), 100*least, 100*leastAfter)
	gains := map[fabric.LinkID]float64{}
	for _, m := range placer.movers {
		gains[m.exit] += placer.throughput(m) - throughputs[m]
	}
	var concerned []*flow
	for _, m := range placer.movers {
		if gains[m.exit] > 0 {
			concerned = append(concerned, m.flow)
		}
	}
	change.check = b.pinsCheck(change, gains, concerned)
	return change
}

func (b *Balancer) pinsChange(moved []*mover) *Change {
	change, switches := &Change{Plan: models.Plan{Kind: models.PlanPins, Omitted: max(0, len(moved)-listedMoves)}}, map[fabric.NodeID]bool{}
	for i, m := range moved {
		from, _ := b.pathOf(m.flow)
		if change.moves = append(change.moves, move{flow: m.flow, from: from, to: m.path}); i < listedMoves {
			change.Plan.Moves = append(change.Plan.Moves, models.PinnedFlow{Flow: m.Flow, Path: b.nameLinks(m.path)})
		}
		for _, link := range m.path {
			if node := b.graph.From(link); b.net.choosy(node, m.to) {
				switches[node] = true
			}
		}
	}
	change.Plan.Switches = len(switches)
	return change
}

// pinsCheck watches the counters at the NICs that should receive more, for as long as their flows are the same.
func (b *Balancer) pinsCheck(change *Change, gains map[fabric.LinkID]float64, concerned []*flow) func() (bool, string) {
	var nics []fabric.LinkID
	for nic, gain := range gains {
		if gain > 0 && b.gauges.of(nic) != nil {
			nics = append(nics, nic)
		}
	}
	slices.Sort(nics)
	since := b.now.Add(-pressMemory)
	for _, f := range concerned {
		if f.first.After(since) {
			since = f.first
		}
	}
	var before, promised float64
	for _, nic := range nics {
		best := b.gauges.best(nic, since)
		before, promised = before+best, promised+min(gains[nic], math.Max(0, b.speedAt(nic)-best))
	}
	best := make([]float64, len(nics))
	return func() (bool, string) {
		for i, nic := range nics {
			best[i] = max(best[i], b.gauges.best(nic, change.applied))
		}
		// NICs that were full already can show no gain, and must only show no loss.
		const noise = 0.98
		ended := slices.ContainsFunc(concerned, func(f *flow) bool { return !f.active })
		switch after := sum(best); {
		case len(nics) == 0 || after >= before+shownGain*promised || promised < (1-noise)*before && after >= noise*before:
			return true, ""
		case b.now.Sub(change.applied) < pinPatience: // unless another job needs placing
			return ended && slices.ContainsFunc(b.flows.large, func(f *flow) bool { return f.first.After(change.applied) }), ""
		case ended:
			return true, ""
		default:
			return true, fmt.Sprintf("the receivers got %s at best, against %s before", models.BitRate(after), models.BitRate(before))
		}
	}
}
