package locate

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A trial probes a fabric of 4 leaves and 4 spines, with no copies and no bursts.
type trial struct {
	*Locator
	rand  *rand.Rand
	now   time.Time
	seq   uint64
	paths [][]fabric.LinkID
	loss  map[fabric.LinkID]float64
}

func up(leaf, spine int) fabric.LinkID   { return fabric.LinkID(4*leaf + spine) }
func down(spine, leaf int) fabric.LinkID { return fabric.LinkID(16 + 4*spine + leaf) }

func newTrial(seed uint64) *trial {
	t := &trial{Locator: New(), rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(0, 0), loss: map[fabric.LinkID]float64{}}
	for i := range 64 {
		if from, to, spine := i%4, i/4%4, i/16; from != to {
			t.paths = append(t.paths, []fabric.LinkID{up(from, spine), down(spine, to)})
		}
	}
	return t
}

// run sends a probe down each path every 30 ms, which is 100 a second on a link.
func (t *trial) run(span time.Duration, everywhere float64) (convicted []fabric.LinkID, last Judgement) {
	for end := t.now.Add(span); t.now.Before(end); t.now = t.now.Add(30 * time.Millisecond) {
		lost := false
		for lane, path := range t.paths {
			if slices.ContainsFunc(path, func(link fabric.LinkID) bool { return slices.Contains(convicted, link) }) {
				continue
			}
			if t.seq++; slices.ContainsFunc(path, func(link fabric.LinkID) bool { return t.rand.Float64() < t.loss[link]+everywhere }) {
				t.Lost(Loss{Time: t.now, Lane: models.LaneID(lane), Seq: t.seq, Links: path, LastSeen: fabric.NoLink})
				lost = true
			} else {
				t.Passed(path, 1, t.now)
			}
		}
		if lost {
			last = t.Judge(t.now, Threshold(3200))
			for _, verdict := range last.Verdicts {
				convicted = append(convicted, verdict.Link)
			}
		}
	}
	return convicted, last
}

func TestConvictsTheFaultyLinksAndNoOthers(t *testing.T) {
	for seed := range uint64(60) {
		tr := newTrial(seed)
		tr.run(10*time.Second, 2e-5) // leaves stray losses and long clean runs behind
		for len(tr.loss) < 1+int(seed%3) {
			tr.loss[fabric.LinkID(tr.rand.IntN(32))] = []float64{0.02, 0.1, 1}[tr.rand.IntN(3)]
		}
		convicted, _ := tr.run(20*time.Second, 2e-5)
		if len(convicted) != len(tr.loss) || slices.ContainsFunc(convicted, func(link fabric.LinkID) bool { return tr.loss[link] == 0 }) {
			t.Errorf("seed %d: convicted %v, but the faults are %v", seed, convicted, tr.loss)
		}
	}
}

func TestBackgroundLossConvictsNothing(t *testing.T) {
	if convicted, _ := newTrial(1).run(30*time.Minute, background/2); len(convicted) > 0 {
		t.Errorf("convicted %v", convicted)
	}
}

func TestLinksThatCannotBeToldApartStaySuspects(t *testing.T) {
	tr := newTrial(1)
	tr.paths, tr.loss[up(0, 0)] = [][]fabric.LinkID{{up(0, 0), down(0, 1)}}, 0.5
	if convicted, last := tr.run(10*time.Second, 0); len(convicted) > 0 || len(last.Suspects) != 2 {
		t.Errorf("convicted %v, suspects %v", convicted, last.Suspects)
	}
}

// A long tie must not end in a verdict on either link, or on a third that shares
// some of its losses, when the fault ends and another begins.
func TestLongTieIsNotBrokenByAnotherFault(t *testing.T) {
	const nicUp, nicDown fabric.LinkID = 100, 101
	for seed := range uint64(4) {
		tr := newTrial(seed)
		for spine := range 4 {
			tr.paths = append(tr.paths, []fabric.LinkID{nicUp, up(0, spine), down(spine, 1), nicDown})
		}
		tr.loss = map[fabric.LinkID]float64{nicUp: 0.5}
		first, _ := tr.run(20*time.Second, 0)
		tr.paths = append(tr.paths, []fabric.LinkID{up(2, 0), down(0, 1), nicDown})
		tr.loss = map[fabric.LinkID]float64{up(2, 0): 0.3}
		second, _ := tr.run(5*time.Second, 0)
		if got := slices.Concat(first, second); slices.ContainsFunc(got, func(l fabric.LinkID) bool { return l != nicUp && l != up(2, 0) }) || !slices.Contains(got, up(2, 0)) {
			t.Errorf("seed %d: convicted %v", seed, got)
		}
	}
}

// Good news from before a fault must not count against the link that has it, or
// the next link on some of its lanes would look the likelier.
func TestLateGoodNewsDoesNotShiftTheBlame(t *testing.T) {
	const faulty, next fabric.LinkID = 1, 2
	l, onset := New(), time.Unix(100, 0)
	l.Lost(Loss{Time: onset.Add(-500 * time.Millisecond), Links: []fabric.LinkID{faulty, 3}})
	for i := range 20 {
		now := onset.Add(time.Duration(i) * 20 * time.Millisecond)
		l.Lost(Loss{Time: now, Seq: uint64(i), Links: []fabric.LinkID{faulty, next}})
		l.Passed([]fabric.LinkID{faulty, 3}, 20, onset.Add(-400*time.Millisecond))
		if verdicts := l.Judge(now, Threshold(3200)).Verdicts; len(verdicts) > 0 {
			t.Fatalf("convicted %+v", verdicts)
		}
	}
}

// lose gives link 1 losses that only it can explain.
func lose(l *Locator, count int, every time.Duration) (now time.Time, seqs []uint64) {
	for i := range count {
		now, seqs = time.Unix(0, 0).Add(time.Duration(i)*every), append(seqs, uint64(i))
		l.Lost(Loss{Time: now, Lane: 7, Seq: uint64(i), Links: []fabric.LinkID{1}, LastSeen: 1})
		l.Passed([]fabric.LinkID{1}, 20, now)
	}
	return now, seqs
}

func TestWhatSparesALink(t *testing.T) {
	for name, c := range map[string]struct {
		every  time.Duration
		excuse func(l *Locator, now time.Time, seqs []uint64)
		want   int
	}{
		"nothing":               {50 * time.Millisecond, func(*Locator, time.Time, []uint64) {}, 1},
		"losses in one instant": {100 * time.Microsecond, func(*Locator, time.Time, []uint64) {}, 0},
		"late arrivals":         {50 * time.Millisecond, func(l *Locator, _ time.Time, seqs []uint64) { l.Retract(7, seqs) }, 0},
		"a path that was wrong": {50 * time.Millisecond, func(l *Locator, _ time.Time, _ []uint64) { l.ForgetLane(7) }, 0},
		"its queue's discards":  {50 * time.Millisecond, func(l *Locator, now time.Time, _ []uint64) { l.Congested(1, 0.04, now) }, 0},
		"too few discards":      {50 * time.Millisecond, func(l *Locator, now time.Time, _ []uint64) { l.Congested(1, 1e-5, now) }, 1},
	} {
		l := New()
		now, seqs := lose(l, 30, c.every)
		c.excuse(l, now, seqs)
		if got := l.Judge(now, Threshold(3200)).Verdicts; len(got) != c.want {
			t.Errorf("%s: verdicts %+v, want %d", name, got, c.want)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	l := New()
	now, _ := lose(l, maxLosses, instant)
	const never = 1e9
	if l.Judge(now, never); len(l.losses) > maxLosses || len(l.watches[1].marks) > maxMarks {
		t.Errorf("holds %d losses and %d marks", len(l.losses), len(l.watches[1].marks))
	}
	if l.Judge(now.Add(horizon+time.Second), never); !l.Idle() {
		t.Error("old losses are kept")
	}
}
