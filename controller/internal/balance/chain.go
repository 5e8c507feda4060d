package balance

import (
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
)

// In a full fabric there may be no path with room on all its links. A chain puts the flow on the best
// one all the same, moves on a flow that is then in its way, and so on until one finds room. Between
// two tiers that is the Kempe chain by which the edges of a bipartite graph are coloured.

const (
	longestChain = 200
	// A chain must take this share of its first flow's demand off the overloads.
	chainRelief = 0.5
	// Chains are given up after so many failures in a row, or so many links looked at in all.
	maxFailures = 48
	maxWork     = 4_000_000
)

// chain reports whether it has helped any flow.
func (p *placer) chain() (helped bool) {
	failures := 0
	for _, m := range p.troubled() {
		switch {
		case failures >= maxFailures || p.work >= maxWork:
			return helped
		case p.relief(m) < chainRelief*m.demand:
		case p.chainFrom(m):
			helped, failures = true, 0
		default:
			failures++
		}
	}
	return helped
}

// chainFrom keeps the shortest start of a chain that helps enough, or none of it.
func (p *placer) chainFrom(m *mover) bool {
	type step struct {
		*mover
		was []fabric.LinkID
	}
	var steps []step
	needed, gained := chainRelief*m.demand, 0.0
	defer func() { p.barred = fabric.NoLink }()
	for p.barred = p.worst(m); m != nil && len(steps) < longestChain; {
		relief := p.relief(m)
		p.lift(m)
		path, cost := p.search(m)
		if path == nil {
			p.land(m, m.path)
			break
		}
		steps = append(steps, step{m, m.path})
		if p.land(m, path); gained+relief-cost >= needed {
			return true
		}
		gained += relief - cost
		p.barred = p.worst(m)
		m = p.victim(p.barred, m, len(steps))
	}
	for _, s := range slices.Backward(steps) {
		p.lift(s.mover)
		p.land(s.mover, s.was)
	}
	return false
}

// worst returns the most overloaded link of a flow's path, or NoLink.
func (p *placer) worst(m *mover) fabric.LinkID {
	worst, over := fabric.NoLink, 0.0
	for _, link := range m.path {
		if by := p.carried[link] - p.limit[link]; by > over {
			worst, over = link, by
		}
	}
	return worst
}

// victim picks the flow to leave a link: the one that relieves most, and for choice one that is
// moving anyway. The turn breaks ties, so that a chain does not go round in circles.
func (p *placer) victim(link fabric.LinkID, newcomer *mover, turn int) (chosen *mover) {
	if link == fabric.NoLink {
		return nil
	}
	const alreadyMoving = 1.25
	best, riders := 0.0, p.riders[link]
	for i := range riders {
		m := riders[(i+turn)%len(riders)]
		worth := p.relief(m) / m.demand
		if m.moved() {
			worth *= alreadyMoving
		}
		if m != newcomer && worth > best {
			chosen, best = m, worth
		}
	}
	return chosen
}
