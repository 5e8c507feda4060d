// Package locate names the link that loses probes.
//
// Each link that may have lost a probe is scored by how much likelier the
// observations are if it began to lose packets at some moment, at some rate,
// than if all loss were background. A link is convicted when its score passes a
// threshold that holds false alarms to a budget for the whole fabric and day,
// and no explanation without it comes close. Until then it is a suspect, and
// more probes are the answer.
package locate

import (
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// background is the loss that a healthy path is allowed.
	background = 1e-4

	// instant is the time within which losses on one link count as one: a queue
	// that overflows drops whatever comes, and that is a single piece of news.
	instant = 10 * time.Millisecond

	// horizon, maxLosses and maxMarks bound what is remembered.
	horizon   = 3 * time.Minute
	maxLosses = 1 << 13
	maxMarks  = 256

	// congestionSpan is how far a port's discards excuse losses, in either
	// direction of time. Counters are read about once a second.
	congestionSpan = 3 * time.Second

	// slack multiplies a loss that is already accounted for. Discards come in
	// bursts, which a probe can meet more often than their average suggests, and
	// an incident's rate is an estimate.
	slack = 4
)

// rates are the loss rates that a fault may have, all equally likely.
var rates = [...]float64{0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.7, 0.99}

// byRate holds a log-likelihood ratio for each of the rates.
type byRate [len(rates)]float64

// A Loss is a probe that did not arrive.
type Loss struct {
	Time time.Time
	Lane models.LaneID
	Seq  uint64
	// Links holds every link on which it can have died.
	Links []fabric.LinkID
	// Doubts, if set, run parallel to Links: how likely the copies are to be as
	// they were, had it died there.
	Doubts []float64
	// Known is the loss that open incidents already put down to some of the Links.
	Known models.Share
	// LastSeen is the link by which its last copy shows it leaving, or NoLink.
	LastSeen fabric.LinkID
}

type loss struct {
	Loss
	gone bool
}

// A watch follows a link from its first loss on.
type watch struct {
	totals
	marks []mark
}

// totals count what has no mark of its own. An echo is a loss in the same instant
// as an earlier one: it counts towards a loss rate, but not towards a verdict.
type totals struct {
	passed, echoes, mirroredEchoes uint64
}

// A mark is a loss, with the link's totals as they were before it.
type mark struct {
	*loss
	totals
	// weights say how much the loss speaks against this link.
	weights byRate
}

type congestion struct {
	share models.Share
	until time.Time
}

// A Locator holds the losses that no incident explains yet.
type Locator struct {
	losses    []*loss
	watches   map[fabric.LinkID]*watch
	congested map[fabric.LinkID]congestion
}

// New returns a Locator that has seen nothing.
func New() *Locator {
	return &Locator{watches: map[fabric.LinkID]*watch{}, congested: map[fabric.LinkID]congestion{}}
}

// Idle reports whether there is no loss to explain.
func (l *Locator) Idle() bool { return len(l.watches) == 0 }

// Passed records probes that crossed the links, none of them before since. They
// say nothing against a fault that began after that, since hosts report good news
// late and it may all be from before.
func (l *Locator) Passed(links []fabric.LinkID, count uint64, since time.Time) {
	for _, link := range links {
		w := l.watches[link]
		if w == nil {
			continue
		}
		w.passed += count
		for i := range w.marks {
			if w.marks[i].Time.After(since) {
				w.marks[i].passed += count
			}
		}
	}
}

// Lost records a loss.
func (l *Locator) Lost(lost Loss) {
	if slices.ContainsFunc(lost.Links, func(link fabric.LinkID) bool { return l.watches[link].lostAt(lost.Time) }) {
		l.echo(lost)
		return
	}
	entry, crowded := &loss{Loss: lost}, false
	l.losses = append(l.losses, entry)
	for _, link := range lost.Links {
		w := l.watches[link]
		if w == nil {
			w = &watch{}
			l.watches[link] = w
		}
		w.marks = append(w.marks, mark{loss: entry, totals: w.totals, weights: l.weigh(entry, link)})
		// A loss is forgotten by all its links or by none. One that remembered
		// further back than its rivals would outscore them for that alone.
		if len(w.marks) > maxMarks {
			crowded = true
			for _, m := range w.marks[:maxMarks/2] {
				m.gone = true
			}
		}
	}
	if crowded {
		l.drop(func(entry *loss) bool { return entry.gone })
	}
}

func (w *watch) lostAt(t time.Time) bool {
	return w != nil && slices.ContainsFunc(w.marks, func(m mark) bool { return m.Time.Sub(t).Abs() < instant })
}

func (l *Locator) echo(lost Loss) {
	for _, link := range lost.Links {
		if w := l.watches[link]; w != nil {
			w.echoes++
			if link == lost.LastSeen {
				w.mirroredEchoes++
			}
		}
	}
}

// weigh works out how much a loss says against a link, given what else could
// have caused it.
func (l *Locator) weigh(entry *loss, against fabric.LinkID) (weights byRate) {
	excuse, doubt := background+slack*float64(entry.Known), 1.0
	for i, link := range entry.Links {
		if link == against && entry.Doubts != nil {
			doubt = entry.Doubts[i]
		}
		if c := l.congested[link]; entry.Time.Before(c.until) {
			excuse += slack * float64(c.share)
		}
	}
	for i, rate := range rates {
		weights[i] = math.Log1p(doubt * rate * max(0, 1-excuse) / excuse)
	}
	return weights
}

// Congested records that a link's own queue has just discarded a share of its
// packets, which is a rival explanation for the losses around that time.
func (l *Locator) Congested(link fabric.LinkID, share models.Share, now time.Time) {
	l.congested[link] = congestion{share: share, until: now.Add(congestionSpan)}
	if l.watches[link] == nil {
		return
	}
	for watched, w := range l.watches {
		for i, m := range w.marks {
			if now.Sub(m.Time) < congestionSpan && slices.Contains(m.Links, link) {
				w.marks[i].weights = l.weigh(m.loss, watched)
			}
		}
	}
}

// Retract takes back the losses of probes that have arrived after all.
func (l *Locator) Retract(lane models.LaneID, seqs []uint64) {
	l.drop(func(entry *loss) bool { return entry.Lane == lane && slices.Contains(seqs, entry.Seq) })
}

// ForgetLane drops a lane's losses, because its path was not what it seemed.
func (l *Locator) ForgetLane(lane models.LaneID) {
	l.drop(func(entry *loss) bool { return entry.Lane == lane })
}

// Explain drops the losses that the link, now known to be bad, can have caused.
func (l *Locator) Explain(link fabric.LinkID) {
	if l.watches[link] != nil {
		l.drop(func(entry *loss) bool { return slices.Contains(entry.Links, link) })
	}
}

func (l *Locator) expire(now time.Time) {
	for _, entry := range l.losses[:max(0, len(l.losses)-maxLosses)] {
		entry.gone = true
	}
	l.drop(func(entry *loss) bool { return entry.gone || now.Sub(entry.Time) > horizon })
}

func (l *Locator) drop(doomed func(*loss) bool) {
	before := len(l.losses)
	l.losses = slices.DeleteFunc(l.losses, func(entry *loss) bool {
		entry.gone = doomed(entry)
		return entry.gone
	})
	if len(l.losses) == before {
		return
	}
	for link, w := range l.watches {
		if w.marks = slices.DeleteFunc(w.marks, func(m mark) bool { return m.gone }); len(w.marks) == 0 {
			delete(l.watches, link)
		}
	}
}
