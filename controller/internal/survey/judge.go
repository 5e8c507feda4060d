package survey

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
)

const (
	// expectedFaults is the number in a network of which nothing is known yet.
	expectedFaults = 0.2

	// Faults come in kinds: each leads one to expect this many more, at rates whose
	// log lies about kinWidth from its own.
	expectedKin, kinWidth = 2, 0.7

	// A link is named from the first probability of a fault up, and from the second if
	// its kin at least double the faults to be expected.
	convincing, likely = 0.8, 0.5

	// No link is named unless one has these odds against chance with no help from kin.
	firstOdds = 20
)

// acquit starts with all findings out of the background, and returns to it those
// that do not stand out. That may widen it, so the others are judged again.
func (t *table) acquit(findings []estimate.Finding, b background) (_ background, beliefs []float64) {
	acquitted := make([]bool, len(findings))
	for faulty := findings; ; {
		b = t.measure(b, faulty)
		beliefs = t.judge(findings, b)
		var kept []estimate.Finding
		for i, f := range findings {
			if acquitted[i] = acquitted[i] || beliefs[i] == 0; acquitted[i] {
				beliefs[i] = 0
			} else {
				kept = append(kept, f)
			}
		}
		if len(kept) == len(faulty) {
			return b, beliefs
		}
		faulty = kept
	}
}

// judge returns, for each finding, the probability that it or a rival is a fault, or
// zero if that is too low to name it.
func (t *table) judge(findings []estimate.Finding, b background) []float64 {
	rates, weights := make([]float64, len(t.links)), make([]float64, len(t.paths))
	for _, f := range findings {
		rates[f.Cause] = f.Rate
	}
	verdicts := make([]verdict, len(findings))
	for i, f := range findings {
		verdicts[i] = t.read(f.Cause, rates, b, weights).weigh(b)
	}

	// Among many links a few always look lossy by chance, and would vouch for each other.
	beliefs, lifts := make([]float64, len(findings)), make([]float64, len(findings))
	prior := expectedFaults / float64(len(t.links))
	if !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.faulty*prior > firstOdds*v.ordinary }) {
		return beliefs
	}
	const rounds = 8
	for range rounds {
		for i, v := range verdicts {
			lifts[i] = lift(findings, beliefs, i, b)
			// Kin make a poor link likelier just as they do a fault, since they may be poor too.
			faulty := v.faulty * lifts[i] * prior
			beliefs[i] = faulty / max(faulty+v.poor*lifts[i]+v.ordinary, math.SmallestNonzeroFloat64)
		}
	}
	for i, belief := range beliefs {
		if named := belief >= convincing || belief >= likely && lifts[i] >= 2; !named {
			beliefs[i] = 0
		}
	}
	return beliefs
}

// lift is how many times likelier the other findings make a fault at one's rate.
func lift(findings []estimate.Finding, beliefs []float64, i int, b background) float64 {
	var kin float64
	for j, other := range findings {
		if j != i {
			kin += beliefs[j] * normal(math.Log(findings[i].Rate/other.Rate), kinWidth)
		}
	}
	return 1 + expectedKin*kin/(expectedFaults/b.span())
}
