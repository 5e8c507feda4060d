package locate

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

func baselines() []baseline {
	return []baseline{
		{"007", []axis{
			{name: "least_lost", values: []float64{1, 2, 3, 4, 5, 6, 8, 12, 16}, floored: true},
			{name: "vote_share", values: decades(-4, 0, 12)},
		}, voting},
		{"netbouncer", []axis{
			{name: "lambda", values: append([]float64{0}, decades(-3, 0, 2)...), floored: true},
			{name: "loss", values: decades(-5, -1, 16)},
		}, leastSquares},
		{"flock", []axis{
			{name: "p_good", values: decades(-4, -2, 10)},
			{name: "p_bad/p_good-1", values: decades(-1, 2, 6)},
			{name: "prior_cost", values: decades(-1, 3, 10)},
		}, likelihood},
	}
}

// voting is 007. A path that lost enough packets shares one vote among its links.
// The top link is blamed while it holds enough of the votes that remain.
func voting(t *trial) func([]float64) []pick {
	return func(values []float64) []pick {
		vote := func(p int) float64 {
			if float64(t.measurements[p].Lost) < values[0] {
				return 0
			}
			return 1 / float64(len(t.paths[p]))
		}
		votes := make([]float64, len(t.across))
		for p, path := range t.paths {
			for _, l := range path {
				votes[l] += vote(p)
			}
		}
		return t.peel(votes, vote, func(top float64) float64 { return top / floats.Sum(votes) })
	}
}

// likelihood is Flock. A path loses at p_bad if it crosses a blamed link, and else at
// p_good. The link that most raises the log likelihood is blamed while that gain
// exceeds the cost of its prior.
func likelihood(t *trial) func([]float64) []pick {
	lost, passed := make([]float64, len(t.across)), make([]float64, len(t.across))
	for p, m := range t.measurements {
		for _, l := range t.paths[p] {
			lost[l] += float64(m.Lost)
			passed[l] += float64(m.Sent - m.Lost)
		}
	}
	return func(values []float64) []pick {
		good, bad := values[0], min(values[0]*(1+values[1]), 0.999)
		ifLost, ifPassed := math.Log(bad/good), math.Log((1-bad)/(1-good))
		gains := floats.ScaleTo(make([]float64, len(lost)), ifLost, lost)
		floats.AddScaled(gains, ifPassed, passed)
		return t.peel(gains, func(p int) float64 {
			m := t.measurements[p]
			return float64(m.Lost)*ifLost + float64(m.Sent-m.Lost)*ifPassed
		}, func(gain float64) float64 { return gain })
	}
}

// leastSquares is NetBouncer. It gives each link a success rate x so as to minimise
// the squared errors of the paths' success rates plus lambda times the sum of x(1-x),
// by coordinate descent from the mean of each link's paths.
func leastSquares(t *trial) func([]float64) []pick {
	const maxSweeps, precision = 100, 1e-6
	// A rate of exactly zero could not be divided out of a path's product.
	const nearZero = 1e-9
	seen := make([]float64, len(t.paths))
	for p, m := range t.measurements {
		seen[p] = 1 - float64(m.Lost)/float64(m.Sent)
	}
	return func(values []float64) []pick {
		x, fitted := make([]float64, len(t.across)), make([]float64, len(t.paths))
		floats.AddConst(1, fitted)
		set := func(l int, from, to float64) {
			ratio := to / from
			for _, p := range t.across[l] {
				fitted[p] *= ratio
			}
			x[l] = to
		}
		for l, paths := range t.across {
			var sum float64
			for _, p := range paths {
				sum += seen[p]
			}
			set(l, 1, max(sum/float64(len(paths)), nearZero))
		}
		for sweep, moved := 0, 1.0; sweep < maxSweeps && moved > precision; sweep++ {
			moved = 0
			for l, paths := range t.across {
				var cross, squares float64
				for _, p := range paths {
					cross, squares = cross+fitted[p]*seen[p], squares+fitted[p]*fitted[p]
				}
				if next := max(minimum(squares/(x[l]*x[l])-values[0], 2*cross/x[l]-values[0]), nearZero); next != x[l] {
					moved = max(moved, math.Abs(next-x[l]))
					set(l, x[l], next)
				}
			}
		}
		picks := make([]pick, len(x))
		for l := range x {
			picks[l] = pick{link: l, score: 1 - x[l]}
		}
		return picks
	}
}

// minimum returns the x from 0 to 1 at which a*x*x - b*x is least.
func minimum(a, b float64) float64 {
	switch {
	case a > 0:
		return min(max(b/(2*a), 0), 1)
	case a <= b:
		return 1
	}
	return 0
}
