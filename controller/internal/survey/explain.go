package survey

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
)

const (
	// maxFindings bounds the work on measurements in which little is healthy.
	maxFindings = 256

	// candidateOdds is the Bayes factor from which a link is worth judging.
	candidateOdds = 100

	// few is the number of faults that may, between them, cross nearly every path.
	few = 4
)

// A question is a table in the estimator's terms. Causes are numbered as links.
type question struct {
	rows   []estimate.Row
	causes []estimate.Cause
}

// ask counts each path with the weight that one background gives it, and sets its
// losses against another, so that two backgrounds can be put to the same counts.
func (t *table) ask(weighing, against background) question {
	q := question{causes: make([]estimate.Cause, len(t.links))}
	rows, passed := make([]int, len(t.paths)), make([]float64, len(t.paths))
	for i, p := range t.paths {
		w := weighing.weight(p)
		rows[i], passed[i] = len(q.rows), w*(p.sent-p.lost)
		if p.lost > 0 {
			q.rows = append(q.rows, estimate.Row{Lost: w * p.lost, Chance: against.chance(p)})
		}
	}
	for l, link := range t.links {
		cause := estimate.Cause{Least: against.least(), Cost: math.Log(candidateOdds), Marks: make([]estimate.Mark, 0, len(link.paths))}
		var survivors float64
		for _, p := range link.paths {
			survivors += passed[p]
			if t.paths[p].lost > 0 {
				cause.Marks = append(cause.Marks, estimate.Mark{Row: rows[p], Doubt: 1})
			}
		}
		if len(cause.Marks) > 0 {
			cause.Marks[0].Passed = survivors
		}
		// What gains nothing alone gains nothing beside others, and need not be fitted again.
		if estimate.Alone(q.rows, cause).Gain < 0 {
			cause.Marks = nil
		}
		q.causes[l] = cause
	}
	return q
}

func (q question) explain(limit int) []estimate.Finding {
	return estimate.Explain(q.rows, q.causes, limit)
}

func (q question) worth(findings []estimate.Finding) float64 {
	return estimate.Worth(q.rows, q.causes, findings)
}

func linksOf(findings []estimate.Finding) []int {
	links := make([]int, len(findings))
	for i, f := range findings {
		links[i] = f.Cause
	}
	return links
}

// start returns the background from which to look for faults. Where a few links
// carry most paths, their faults would pass for background, so it first asks what
// is left if the background is far lower than it seems.
func (t *table) start() background {
	const farLower = 30
	b := t.guess(t.crossed(nil))
	loads := make([]int, len(t.links))
	for l, link := range t.links {
		loads[l] = len(link.paths)
	}
	slices.Sort(loads)
	var carried int
	for _, load := range loads[max(0, len(loads)-few):] {
		carried += load
	}
	if 2*carried < len(t.paths) {
		return b
	}
	findings := t.ask(b, background{mean: max(b.mean/farLower, leastMean)}).explain(few)
	rest := t.guess(t.crossed(linksOf(findings)))
	if rest.mean >= b.mean {
		return b
	}
	if t.support(b, rest) > t.support(b, background{mean: min(max(b.mean, b.observed), mostMean)}) {
		return rest
	}
	return b
}

// support is the log of the probability of a background, the few faults that best
// go with it, and the weighted counts, but for a constant.
func (t *table) support(weighing, b background) float64 {
	q := t.ask(weighing, b)
	findings := q.explain(few)
	// A fault is charged its prior, in place of the cost of a candidate.
	prior := math.Log(candidateOdds * expectedFaults / float64(len(t.links)))
	sum := q.worth(findings) + prior*float64(len(findings)) - priorCrossings*b.mean
	for _, p := range t.paths {
		sum += weighing.weight(p) * (p.lost*math.Log(b.chance(p)) + (p.sent-p.lost)*p.hops()*math.Log1p(-b.mean))
	}
	return sum
}
