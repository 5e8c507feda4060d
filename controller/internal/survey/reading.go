package survey

import "math"

const (
	// mostSigmas keeps a likelihood wide enough for the steps in which it is summed.
	mostSigmas = 1 / step

	// However long the tail, a link that loses well over both this share and this
	// multiple of the mean is not healthy.
	poorest, poorestMultiple = 0.003, 50
)

// A reading is the loss across one candidate as a single Poisson count.
type reading struct {
	lost, sent float64
	// others counts the crossings of other links, and explained the losses that
	// fall to other candidates.
	others, explained float64
}

// read pools the paths of one of the findings. rates holds theirs, by link, and
// weights is scratch space, by path.
func (t *table) read(l int, rates []float64, b background, weights []float64) reading {
	inside := map[int]float64{}
	for _, i := range t.links[l].paths {
		for _, other := range t.paths[i].links {
			if other != l && rates[other] > 0 {
				inside[other] += b.weight(t.paths[i]) * t.paths[i].sent
			}
		}
	}
	// Another candidate's rate is known only from the paths that do not cross this one.
	doubt := make(map[int]float64, len(inside))
	for other, sent := range inside {
		var all float64
		for _, i := range t.links[other].paths {
			all += b.weight(t.paths[i]) * t.paths[i].sent
		}
		doubt[other] = 1 / max(1-sent/all, 1e-9)
	}

	var explained, variance float64
	for _, i := range t.links[l].paths {
		p := t.paths[i]
		healthy, survives, noise := b.mean*p.hops(), 1.0, 0.0
		for _, other := range p.links {
			if other != l && rates[other] > 0 {
				survives *= 1 - rates[other]
				noise += rates[other] * doubt[other] * (1 + p.lost/mostLost)
			}
		}
		w := b.weight(p) * survives * (healthy + rates[l]) / (healthy + rates[l] + noise)
		weights[i] = w
		explained += w * p.sent * (1 - survives)
		variance += w * w * p.sent * (healthy + noise)
	}
	sum := t.pool(l, weights)
	variance += square(sum.sent*b.mean) * b.variety * sum.overlap

	// The count is scaled so that its variance is its mean, as a Poisson count's is.
	expected := explained + sum.crossings*b.mean
	scale := min(expected/variance, square(mostSigmas)*sum.lost/square(sum.lost-expected))
	reach := 1 - explained/sum.sent
	return reading{
		lost: scale * sum.lost, sent: scale * sum.sent * reach,
		others: scale * max(0, sum.crossings-sum.sent) * reach, explained: scale * explained,
	}
}

// likelihood is relative to that of the mean that fits best.
func (r reading) likelihood(own, mean float64) float64 {
	expected := r.explained + r.others*mean + r.sent*own
	return math.Exp(r.lost*math.Log(expected/r.lost) + r.lost - expected)
}

// A verdict holds the likelihood of a reading under each account of its link.
type verdict struct {
	faulty float64
	// An ordinary link is healthy and loses less than any fault. A poor one is healthy
	// too, in the tail of a wide spread.
	ordinary, poor float64
}

// weigh sums over all the ways in which a healthy link may seem lossy: by chance,
// because links differ, or because the background is higher than other paths suggest.
func (r reading) weigh(b background) (v verdict) {
	const means = 24
	deviation := 1 / math.Sqrt(b.firmness)
	from, to := -4*deviation, math.Log1p(5*deviation+8/b.firmness)
	span := b.span()
	for k := range means {
		shift := from + (to-from)*float64(k)/(means-1)
		mean, belief := b.mean*math.Exp(shift), math.Exp(b.firmness*(shift-math.Expm1(shift)))
		for i, share := range b.spread {
			if own := mean * multiple(i); own < mean+b.least() {
				v.ordinary += belief * share * r.likelihood(own, mean)
			} else if own <= 1 {
				v.poor += belief * share * math.Exp(-square(own/max(poorest, poorestMultiple*mean))) * r.likelihood(own, mean)
			}
		}
		for depth := step / 2; depth < span; depth += step {
			v.faulty += belief * step / span * r.likelihood(mean+math.Exp(-depth), mean)
		}
	}
	return v
}
