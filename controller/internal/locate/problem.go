package locate

import (
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
)

const (
	// contrast is how many times the background a link must lose to be faulty.
	contrast = 10

	// routeLoss is the least that a broken route loses.
	routeLoss = 0.9

	// maxFaults bounds the causes in one explanation.
	maxFaults = 16
)

// A problem is some watches as the estimator sees them.
type problem struct {
	rows    []estimate.Row
	causes  []estimate.Cause
	watches []*watch
	// marks holds, for each cause, the marks that it was given.
	marks [][]mark
}

func (l *Locator) pose(watches []*watch, threshold float64) problem {
	p := problem{watches: watches, causes: make([]estimate.Cause, len(watches)), marks: make([][]mark, len(watches))}
	l.pass++
	for i, w := range watches {
		p.marks[i] = l.standing(w)
		cause := estimate.Cause{Sudden: true, Least: contrast * l.background.rate, Cost: threshold, Marks: make([]estimate.Mark, len(p.marks[i]))}
		if w.Scope == Route {
			cause.Least = routeLoss
		}
		for j, m := range p.marks[i] {
			if m.pass != l.pass {
				m.pass, m.row = l.pass, len(p.rows)
				p.rows = append(p.rows, estimate.Row{Lost: 1, Chance: min(l.chance(m.loss), pardon)})
			}
			cause.Marks[j] = estimate.Mark{Row: m.row, Doubt: m.doubt, Passed: float64(w.passed - m.passed)}
		}
		p.causes[i] = cause
	}
	return p
}

// standing returns the marks that still stand against a cause. A queue is cleared
// of those that its counters have had the time to show.
func (l *Locator) standing(w *watch) []mark {
	if w.Scope != Queue {
		return w.marks
	}
	cleared := l.queue(w.Link).read.Add(-counterLag)
	first, _ := slices.BinarySearchFunc(w.marks, 0, func(m mark, _ int) int { return m.Time.Compare(cleared) })
	return w.marks[first:]
}

func (l *Locator) refit(w *watch) {
	p := l.pose([]*watch{w}, 0)
	w.fit, w.fitted = estimate.Alone(p.rows, p.causes[0]), w.passed
}

// contenders returns the hot causes, and all that share a loss with one.
func (l *Locator) contenders() []*watch {
	var watches []*watch
	l.pass++
	for _, hot := range l.hot {
		for _, m := range hot.marks[hot.fit.Start:] {
			for _, w := range m.watches {
				if w.pass != l.pass {
					w.pass, watches = l.pass, append(watches, w)
				}
			}
		}
	}
	watches = slices.DeleteFunc(watches, func(w *watch) bool {
		if w.Scope != Route {
			return false
		}
		// A route that has lost only what one link can have is that link by another name.
		l.refit(w)
		return len(w.marks) == 0 || !spreads(w.marks[w.fit.Start:], 2)
	})
	slices.SortFunc(watches, func(a, b *watch) int { return a.compare(b.Cause) })
	return watches
}

// spreads reports whether it takes at least so many links to have lost the marks.
func spreads(marks []mark, links int) bool {
	marks = slices.Clone(marks)
	for range links - 1 {
		votes, best := map[*watch]int{}, (*watch)(nil)
		for _, m := range marks {
			for i, w := range m.watches {
				if w.Scope == Wire && m.Suspects[i].Doubt == 1 {
					if votes[w]++; votes[w] > votes[best] {
						best = w
					}
				}
			}
		}
		marks = slices.DeleteFunc(marks, func(m mark) bool {
			i := slices.Index(m.watches, best)
			return i >= 0 && m.Suspects[i].Doubt == 1
		})
	}
	return len(marks) > 0
}
