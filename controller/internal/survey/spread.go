package survey

import (
	"math"
	"slices"
)

const (
	// A link's loss is considered at multiples of the mean from e^lowest up, in
	// steps of e^step.
	lowest, step, steps = -8, 0.1, 240

	// The standard deviation of the log of healthy links' loss is considered in
	// these steps. Its prior is half-normal, with the usual width as its scale.
	widthStep, widths, usualWidth = 0.125, 20, 0.75

	// Losses are never negative, so with more variety than this they must be skewed.
	mostEven = 0.5

	// alikeOdds favours the narrowest width, at which all links lose much the same.
	alikeOdds = 10

	// evenLead is the log odds against a tail where counts are too small to show one.
	// Even shapes gain on the wider ones too, once there are more than a few links.
	evenLead, fewLinks = 12, 5
)

// A spread holds the probability of each multiple of the mean.
type spread []float64

func multiple(i int) float64 { return math.Exp(lowest + step*float64(i)) }

// A sample is what the paths across one link lost, in units of the mean.
type sample struct {
	// excess is the loss beyond what links at the mean would lose.
	excess float64
	// counting is the variance that the excess has if all links are alike.
	counting      float64
	hops, overlap float64
}

func (s sample) variance(variety float64) float64 { return s.counting + variety*(1+s.overlap) }

// weigh says how much each sample counts. Links that share paths repeat each other's
// evidence. And on a link with few packets a weak fault looks like a wide spread, so
// where some links are measured far better than the rest, those decide.
func weigh(samples []sample) []float64 {
	weights := make([]float64, len(samples))
	for i, s := range samples {
		weights[i] = s.counting
	}
	if len(samples) > 0 {
		slices.Sort(weights)
		sharp := weights[len(weights)/10]
		for i, s := range samples {
			weights[i] = math.Pow(min(1, (1+sharp)/(1+s.counting)), 3) / (1 + s.overlap)
		}
	}
	return weights
}

// fitSpread returns the distribution of one more healthy link's loss. It averages
// over all the shapes that the samples allow, so the fewer and poorer they are, the
// longer is its tail. The omitted links lose cut times the mean or more.
func fitSpread(samples []sample, omitted int, cut float64) (_ spread, variety float64) {
	weights := weigh(samples)
	shapes, fits := make([]shape, widths), make([]float64, widths)
	for w := range shapes {
		shapes[w] = newShape(widthStep*float64(w+1), len(samples), omitted, cut)
		fits[w] = logLikelihood(samples, weights, shapes[w].variety)
	}
	// The likelihood takes the samples for normal. The wider the spread, the more
	// of its variance lies in rare links, and the less the samples tell.
	best := slices.Index(fits, slices.Max(fits))
	trust := min(1, mostEven/shapes[best].variety)

	s := make(spread, steps)
	var total float64
	for w, shape := range shapes {
		belief := math.Exp(trust*(fits[w]-fits[best]) - square(shape.width/usualWidth)/2)
		if belief < 1e-20 {
			continue
		}
		// Where counting noise hides the shape, a tail is not taken for granted, and the
		// less so the more links there are that might have shown it.
		blur := blurOf(samples, shape.variety)
		even := evenness(samples, weights, shape.variety, blur*evenLead)
		belief /= 1 - even + even/math.Pow(1+float64(len(samples))/fewLinks, blur)
		if w == 0 {
			belief *= alikeOdds
		}
		total, variety = total+belief, variety+belief*shape.variety
		s.add(belief, shape, even)
	}
	for i := range s {
		s[i] /= total
	}
	return s, variety / total
}

// A shape is a log-normal distribution as a sample shows it: without the rare links
// that were not drawn or were left out, and so with less mean and variance.
type shape struct {
	width float64
	// centre is the log of the median over the sample's mean.
	centre, variety float64
}

func newShape(width float64, links, omitted int, cut float64) shape {
	// The sample ends at the cut, within what its size and the omitted links allow.
	below := func(rank int) float64 { return math.Sqrt2 * math.Erfcinv(2*float64(rank+1)/float64(links+rank+2)) }
	highest := min(below(0), max(below(omitted), math.Log(cut)/width+width/2))
	if links == 0 {
		highest = math.Inf(1) // the mean is the prior's, and no sample's
	}
	moment := func(power float64) float64 {
		return math.Exp(square(power*width)/2) * math.Erfc((power*width-highest)/math.Sqrt2) / math.Erfc(-highest/math.Sqrt2)
	}
	return shape{width: width, centre: -math.Log(moment(1)), variety: moment(2)/square(moment(1)) - 1}
}

func square(x float64) float64 { return x * x }

func logLikelihood(samples []sample, weights []float64, variety float64) (sum float64) {
	for i, s := range samples {
		variance := s.variance(variety)
		sum -= (s.excess*s.excess/variance + math.Log(variance)) / 2 * weights[i]
	}
	return sum
}

// blurOf is the share of the samples' variance that is counting noise.
func blurOf(samples []sample, variety float64) (blur float64) {
	for _, s := range samples {
		blur += s.counting / s.variance(variety) / float64(len(samples))
	}
	return blur
}

// evenness is the probability that losses lie evenly about their mean and are not
// log-normal, given the prior log odds for that. It goes by the skew of the samples,
// in a Gram-Charlier series.
func evenness(samples []sample, weights []float64, variety, lead float64) float64 {
	if variety > mostEven {
		return 0
	}
	for i, s := range samples {
		variance := s.variance(variety)
		cube := variance * math.Sqrt(variance)
		seen := (s.excess*(s.excess*s.excess-3*variance) - s.counting*s.counting/s.hops) / cube
		expected := (variety + 3) * variety * variety / cube
		lead -= weights[i] * expected * (seen - expected/2) / 6
	}
	return 1 / (1 + math.Exp(-lead))
}

// add mixes in a shape and the normal distribution that a sample would match as well.
func (s spread) add(belief float64, shape shape, even float64) {
	deviation := math.Sqrt(shape.variety)
	for i := range s {
		m := multiple(i)
		s[i] += belief * step * (even*m*normal(m-1, deviation) + (1-even)*normal(math.Log(m)-shape.centre, shape.width))
	}
}

// normal is the density at a distance from the mean.
func normal(distance, deviation float64) float64 {
	return math.Exp(-square(distance/deviation)/2) / (deviation * math.Sqrt(2*math.Pi))
}
