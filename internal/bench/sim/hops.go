package sim

import (
	"slices"

	"github.com/weft-sdn/weft/models"
)

// wholeShare is the number of steps in which the pipeline diverts a port's flows.
const wholeShare = 256

// hops are a switch's equal-cost links towards a leaf, and those of them that have any weight.
type hops struct {
	equal, used []*Link
	// weights run parallel to equal, and are nil for an equal split.
	weights []uint16
	total   int
	// excess is the sum of all that lies over an equal share, and unit divides each part of it.
	excess, unit int
}

func weigh(equal []*Link, weights []uint16) hops {
	if weights == nil {
		return hops{equal: equal, used: equal, total: len(equal)}
	}
	h := hops{equal: equal, weights: weights}
	for i, weight := range weights {
		if h.total += int(weight); weight > 0 {
			h.used = append(h.used, equal[i])
		}
	}
	for i := range weights {
		h.excess += max(0, h.over(i))
		for rest := max(0, h.over(i)); rest != 0; {
			h.unit, rest = rest, h.unit%rest
		}
	}
	return h
}

// over returns how far a link's weight lies over an equal share, which is the total.
func (h *hops) over(i int) int { return int(h.weights[i])*len(h.equal) - h.total }

// part returns a link's share by the weights.
func (h *hops) part(i int) float64 {
	if h.weights == nil {
		return 1 / float64(h.total)
	}
	return float64(h.weights[i]) / float64(h.total)
}

// choose does as the pipeline does. The selector ignores weights, a flow pin overrules it, and
// a link with less than an equal share gives up the difference to those with more.
func (h *hops) choose(hash uint64, pinned *Link) hop {
	i := int(hash % uint64(len(h.equal)))
	chosen := hop{Link: h.equal[i], rule: models.RuleSelector}
	if pinned != nil {
		chosen, i = hop{Link: pinned, rule: models.RuleFlowPin}, slices.Index(h.equal, pinned)
	}
	if h.weights == nil || i < 0 {
		return chosen
	}
	share := (-h.over(i)*wholeShare + h.total/2) / h.total
	if int(mix(^hash)%wholeShare) >= share || pinned != nil && share < wholeShare {
		return chosen
	}
	draw := int(mix(hash)%uint64(h.excess/h.unit)) * h.unit
	for i = 0; draw >= max(0, h.over(i)); i++ {
		draw -= max(0, h.over(i))
	}
	return hop{Link: h.equal[i], rule: models.RuleDivert}
}
