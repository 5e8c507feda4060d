package survey

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
)

const (
	// Before any measurement, the background is as if half a packet had been lost
	// in 500 crossings: anything up to a few in a thousand is no surprise.
	priorLost, priorCrossings = 0.5, 500

	// The background stays where the arithmetic is sound and leaves room for a fault.
	leastMean, mostMean = 1e-12, 0.25

	// A fault loses at least this many times the background, on top of it.
	contrast = 3

	// No path gives its loss more exactly than this many losses would, which is to 1%.
	mostLost = 1e4
)

// A background is what healthy links lose.
type background struct {
	// mean takes the prior into account, and observed does not.
	mean, observed float64
	// variety is the variance of a link's loss over the square of the mean.
	variety float64
	// firmness is the shape of the gamma distribution of belief about the mean.
	firmness float64
	// spread says how likely a link is to lose each multiple of the mean.
	spread spread
}

func (b background) least() float64 { return contrast * b.mean }

// span is the width, in logs, of the rates that a fault may have.
func (b background) span() float64 { return -math.Log(b.least()) }

// weight is the share of a path's packets that count as independent evidence. Once
// the counts resolve the differences between healthy links, more of them add nothing.
func (b background) weight(p path) float64 {
	return 1 / (1 + p.sent*b.mean*b.variety + p.lost/mostLost)
}

// chance is the loss of a healthy path.
func (b background) chance(p path) float64 {
	return -math.Expm1(p.hops() * math.Log1p(-b.mean))
}

// level moves the mean to that of the paths not set aside, and returns their weights.
func (t *table) level(b background, aside []bool) (background, []float64) {
	weights := make([]float64, len(t.paths))
	var lost, crossings float64
	for i, p := range t.paths {
		if !aside[i] {
			weights[i] = b.weight(p)
			lost, crossings = lost+weights[i]*p.lost, crossings+weights[i]*p.crossings()
		}
	}
	b.observed = lost / max(crossings, math.SmallestNonzeroFloat64)
	b.mean = min(max((lost+priorLost)/(crossings+priorCrossings), leastMean), mostMean)
	b.firmness = lost + priorLost
	return b, weights
}

// guess finds a rough background with no suspects to go by, by setting aside the
// paths that lose far more than the rest until there are no more.
func (t *table) guess(aside []bool) background {
	const rounds = 20
	aside = slices.Clone(aside)
	b := background{variety: 0.5}
	for range rounds {
		before, trimmed := b.mean, false
		b, _ = t.level(b, aside)
		for i, p := range t.paths {
			if expected := b.mean * p.crossings(); !aside[i] && p.lost > contrast*expected+3*math.Sqrt(expected)+2 {
				aside[i], trimmed = true, true
			}
		}
		if !trimmed && math.Abs(b.mean-before) < b.mean/10 {
			break
		}
	}
	return b
}

// measure fits the background to the paths that cross none of the faulty links.
func (t *table) measure(b background, faulty []estimate.Finding) background {
	aside := t.crossed(linksOf(faulty))
	// The weights depend on the mean, so the first pass only brings it near.
	b, _ = t.level(b, aside)
	b, weights := t.level(b, aside)

	var samples []sample
	var crossings, squares float64
	for l, link := range t.links {
		sum := t.pool(l, weights)
		if sum.sent == 0 {
			continue
		}
		var counting float64
		for _, p := range link.paths {
			counting += weights[p] * weights[p] * t.paths[p].crossings() * b.mean
		}
		unit := sum.sent * b.mean
		samples = append(samples, sample{
			excess: (sum.lost - sum.crossings*b.mean) / unit, counting: counting / (unit * unit),
			hops: sum.crossings / sum.sent, overlap: sum.overlap,
		})
		crossings, squares = crossings+sum.sent, squares+sum.sent*sum.sent
	}
	cut := math.Inf(1)
	for _, f := range faulty {
		cut = min(cut, 1+f.Rate/b.mean)
	}
	b.spread, b.variety = fitSpread(samples, len(faulty), cut)
	if crossings > 0 {
		// The mean of a few links is uncertain however well each was measured.
		b.firmness = max(priorLost, 1/(1/b.firmness+b.variety*squares/(crossings*crossings)))
	}
	return b
}
