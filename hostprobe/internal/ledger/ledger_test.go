package ledger

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func at(ms int) time.Time { return time.UnixMilli(int64(ms)) }

func TestLossWaitsForTheDeadlineAndCanBeTakenBack(t *testing.T) {
	var l Ledger
	l.Open(0)
	l.Sent(3, at(0))
	l.Arrive(0, 2*time.Millisecond, at(1))
	l.Arrive(2, 4*time.Millisecond, at(1))
	if l.Settle(at(-1)); l.Urgent() {
		t.Fatal("a probe was called lost before its time")
	}
	l.Settle(at(0))
	tally, _ := l.Take(at(100))
	if tally.Arrived != 2 || len(tally.Lost) != 1 || tally.Lost[0].Seq != 1 || tally.Lost[0].Age != 100*time.Millisecond || tally.Delay != 3*time.Millisecond {
		t.Fatalf("got %+v", tally)
	}
	l.Arrive(1, 0, at(150))
	l.Arrive(1, 0, at(151))
	if tally, _ := l.Take(at(200)); len(tally.Late) != 1 || tally.Arrived != 0 {
		t.Errorf("a late probe and its duplicate gave %+v", tally)
	}
}

func TestChangedProbeIsALossThatStands(t *testing.T) {
	var l Ledger
	l.Open(0)
	l.ArriveChanged(1, at(0))
	l.Settle(at(0))
	if tally, _ := l.Take(at(100)); tally.Arrived != 0 || len(tally.Lost) != 2 || tally.Lost[0].Changed || !tally.Lost[1].Changed {
		t.Fatalf("got %+v", tally)
	}
	l.ArriveChanged(0, at(150))
	l.Arrive(1, 0, at(150))
	if tally, told := l.Take(at(200)); told {
		t.Errorf("a loss was taken back: %+v", tally)
	}
}

func TestDoubtSparesOnlyChangedProbes(t *testing.T) {
	var l Ledger
	l.Open(0)
	l.Sent(5, at(0))
	l.Arrive(0, 0, at(0))
	l.ArriveChanged(1, at(0))
	if first, again := l.Doubt(), l.Doubt(); first != 4 || again != 0 {
		t.Errorf("%d were voided, and then %d", first, again)
	}
	l.Arrive(2, 0, at(1))
	l.ArriveChanged(3, at(1))
	l.Settle(at(1))
	if tally, _ := l.Take(at(100)); tally.Arrived != 0 || len(tally.Lost) != 2 || !tally.Lost[0].Changed || !tally.Lost[1].Changed {
		t.Errorf("got %+v", tally)
	}
}

func TestWhatIsNotLoss(t *testing.T) {
	for name, story := range map[string]func(*Ledger){
		"silence":                            func(l *Ledger) { l.Open(0) },
		"probes from before the lane's plan": func(l *Ledger) { l.Sent(50, at(0)) },
		"the same, told by an arrival":       func(l *Ledger) { l.Arrive(50, 0, at(0)) },
		"the host's own overflow":            func(l *Ledger) { l.Open(0); l.Sent(5, at(0)); l.Doubt() },
		"a probe that took the loopback":     func(l *Ledger) { l.Open(0); l.Void(0, at(0)) },
		"an absurd notice":                   func(l *Ledger) { l.Open(0); l.Sent(1<<62, at(0)) },
		"the last sequence number":           func(l *Ledger) { l.Open(0); l.Arrive(1<<64-1, 0, at(0)) },
	} {
		var l Ledger
		story(&l)
		if l.Settle(at(1000)); l.Urgent() {
			t.Errorf("%s was called loss", name)
		}
	}
}

// However probes are dropped, delayed and duplicated, each is settled once, and
// what stands as lost in the end is what never came.
func TestEveryProbeIsSettledOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arrivals := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 300), 0, 2), 1, 40).Draw(t, "delays of each probe's arrivals")
		var l Ledger
		l.Open(0)
		var settled uint64
		lost := map[uint64]bool{}
		for now := range 500 {
			l.Sent(uint64(min(now+1, len(arrivals))), at(now))
			for seq, delays := range arrivals {
				for _, delay := range delays {
					if seq+delay == now {
						l.Arrive(uint64(seq), 0, at(now))
					}
				}
			}
			l.Settle(at(now - 100))
			tally, _ := l.Take(at(now))
			settled += tally.Arrived + uint64(len(tally.Lost))
			for _, loss := range tally.Lost {
				lost[loss.Seq] = true
			}
			for _, seq := range tally.Late {
				delete(lost, seq)
			}
		}
		for seq, delays := range arrivals {
			if lost[uint64(seq)] != (len(delays) == 0) || settled != uint64(len(arrivals)) {
				t.Fatalf("probe %d stands as lost: %v; %d were settled", seq, lost[uint64(seq)], settled)
			}
		}
	})
}
