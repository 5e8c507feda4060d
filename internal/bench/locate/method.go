package locate

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A baseline is a published method with the grid over which it is tuned.
type baseline struct {
	name string
	// The last axis is a threshold, so one run serves all of its values.
	axes []axis
	// prepare returns a function that ranks a trial's links, given a value on each
	// axis but the last.
	prepare func(t *trial) func(values []float64) []pick
}

// A pick is a link that is blamed at every threshold up to its score.
type pick struct {
	link  int
	score float64
}

type axis struct {
	name   string
	values []float64
	// floored says that the parameter can go no lower than the first value.
	floored bool
}

// decades returns values from 10^from to 10^to, evenly spaced in their logs.
func decades(from, to, perDecade int) []float64 {
	var values []float64
	for i := from * perDecade; i <= to*perDecade; i++ {
		values = append(values, math.Pow(10, float64(i)/float64(perDecade)))
	}
	return values
}

func (b baseline) settings() int {
	n := 1
	for _, a := range b.axes {
		n *= len(a.values)
	}
	return n
}

// values returns those of a setting. Settings count through the last axis first.
func (b baseline) values(setting int) []float64 {
	values := make([]float64, len(b.axes))
	for i, a := range slices.Backward(b.axes) {
		values[i], setting = a.values[setting%len(a.values)], setting/len(a.values)
	}
	return values
}

func (b baseline) describe(setting int) string {
	var parts []string
	for i, value := range b.values(setting) {
		parts = append(parts, fmt.Sprintf("%s=%.3g", b.axes[i].name, value))
	}
	return strings.Join(parts, " ")
}

// atEdge reports whether a wider grid would have more settings beside this one.
func (b baseline) atEdge(setting int) bool {
	for i, value := range b.values(setting) {
		if a := b.axes[i]; value == a.values[0] && !a.floored || value == a.values[len(a.values)-1] {
			return true
		}
	}
	return false
}

// run returns a tally for each setting.
func (b baseline) run(t *trial) []tally {
	rank, thresholds := b.prepare(t), b.axes[len(b.axes)-1].values
	tallies := make([]tally, 0, b.settings())
	for len(tallies) < b.settings() {
		picks := rank(b.values(len(tallies)))
		for _, threshold := range thresholds {
			sum := tally{faults: t.faults}
			for _, p := range picks {
				if p.score >= threshold {
					sum.blame(t.faulty[p.link])
				}
			}
			tallies = append(tallies, sum)
		}
	}
	return tallies
}

// best returns the setting with the highest score, and of equals one inside the grid.
func (b baseline) best(score func(setting int) float64) (best int) {
	for setting := range b.settings() {
		if gain := score(setting) - score(best); gain > 0 || gain == 0 && b.atEdge(best) {
			best = setting
		}
	}
	return best
}

// A tally counts the faults, the links blamed, and those of them that were faulty.
type tally struct {
	faults, blamed, right int
	// groundless counts those blamed in trials with no fault.
	groundless int
}

func (t *tally) blame(faulty bool) {
	t.blamed++
	if faulty {
		t.right++
	}
	if t.faults == 0 {
		t.groundless++
	}
}

func (t *tally) add(u tally) {
	t.faults, t.blamed, t.right = t.faults+u.faults, t.blamed+u.blamed, t.right+u.right
	t.groundless += u.groundless
}

func (t tally) f1() float64 { return 2 * float64(t.right) / float64(max(1, t.faults+t.blamed)) }

// peel is the greedy search of 007 and Flock. It takes the link with the highest
// total, takes that link's paths out of all totals, and repeats while a total is
// positive. score turns a total into what the method holds against its threshold.
func (t *trial) peel(totals []float64, worth func(path int) float64, score func(total float64) float64) []pick {
	// No setting that blames this many can be the best, with at most maxFaults faults.
	const most = 8 * maxFaults
	var picks []pick
	taken, lowest := make([]bool, len(t.paths)), math.Inf(1)
	for len(picks) < most {
		top := 0
		for l, total := range totals {
			if total > totals[top] {
				top = l
			}
		}
		if totals[top] < 1e-6 {
			break
		}
		lowest = min(lowest, score(totals[top]))
		picks = append(picks, pick{link: top, score: lowest})
		for _, p := range t.across[top] {
			if !taken[p] {
				taken[p] = true
				w := worth(p)
				for _, l := range t.paths[p] {
					totals[l] -= w
				}
			}
		}
	}
	return picks
}
