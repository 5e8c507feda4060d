// Package ledger decides the fate of a lane's probes at the receiver. A probe
// is lost only if it is known to have been sent, and the receiver has read its
// queue to the end a full time-out after learning that. Both times are on the
// receiver's clock, so the rule holds between hosts as it does within one.
package ledger

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// maxPending bounds the probes that wait for a verdict. It is far more than
	// a lane sends in one time-out.
	maxPending = 1 << 14

	// maxRemembered bounds the losses that a late arrival can take back.
	maxRemembered = 1 << 10
)

type fate uint8

const (
	awaited fate = iota
	arrived
	changed // arrived, with other bits than it left with
	void    // arrived in a way that proves nothing
	doubted // due while the host itself may have dropped probes
)

type entry struct {
	known time.Time
	fate  fate
}

// A Ledger follows one lane. The zero value has yet to hear of any probe.
type Ledger struct {
	opened  bool
	first   uint64  // sequence number of pending[0]
	pending []entry // the unsettled probes, in order
	lost    []uint64

	tally   models.Tally
	lostAt  []time.Time // parallel to tally.Lost
	delays  time.Duration
	delayed int64
}

// Open says from which sequence number on the receiver was listening. Without
// it, the first Sent or Arrive settles that: probes that left before the
// receiver knew of the lane are not its to judge.
func (l *Ledger) Open(first uint64) {
	if !l.opened {
		l.opened, l.first = true, first
	}
}

// Sent records that every probe below the sequence number has left its sender.
func (l *Ledger) Sent(through uint64, now time.Time) {
	l.Open(through)
	if through <= l.first {
		return
	}
	if through-l.first > maxPending {
		l.first, l.pending = through, nil
	}
	for l.first+uint64(len(l.pending)) < through {
		l.pending = append(l.pending, entry{known: now})
	}
}

// SentAt returns the time that Sent was given for a probe that is not yet settled.
func (l *Ledger) SentAt(seq uint64) (time.Time, bool) {
	if seq < l.first || seq-l.first >= uint64(len(l.pending)) {
		return time.Time{}, false
	}
	return l.pending[seq-l.first].known, true
}

// Arrive records a probe, with its delay or zero if that is unknown. A probe
// also vouches that those before it were sent. Duplicates count once.
func (l *Ledger) Arrive(seq uint64, delay time.Duration, now time.Time) {
	if e := l.find(seq, now); e != nil && e.fate == awaited {
		e.fate = arrived
		if delay > 0 {
			l.delays += delay
			l.delayed++
		}
	} else if i, found := slices.BinarySearch(l.lost, seq); found {
		l.lost = slices.Delete(l.lost, i, i+1)
		l.tally.Late = append(l.tally.Late, seq)
	}
}

// ArriveChanged records a probe whose bits were changed on the way. That is a
// loss, and one that nothing takes back.
func (l *Ledger) ArriveChanged(seq uint64, now time.Time) {
	if e := l.find(seq, now); e != nil && (e.fate == awaited || e.fate == doubted) {
		e.fate = changed
	}
}

// Void strikes out a probe that arrived in a way that proves nothing.
func (l *Ledger) Void(seq uint64, now time.Time) {
	if e := l.find(seq, now); e != nil && e.fate == awaited {
		e.fate = void
	}
}

// Doubt strikes out the unsettled probes, because the host itself may have dropped
// some, and returns how many. Those that arrived go too, or a lossy lane would look
// clean. Changed ones stay, for dropping changes no bits.
func (l *Ledger) Doubt() (voided int) {
	for i := range l.pending {
		if e := &l.pending[i]; e.fate == awaited || e.fate == arrived {
			e.fate = doubted
			voided++
		}
	}
	return voided
}

func (l *Ledger) find(seq uint64, now time.Time) *entry {
	l.Open(seq)
	l.Sent(seq+1, now)
	if seq < l.first || seq-l.first >= uint64(len(l.pending)) {
		return nil
	}
	return &l.pending[seq-l.first]
}

// Overdue reports whether Settle would call a probe lost for not arriving.
func (l *Ledger) Overdue(deadline time.Time) bool {
	for _, e := range l.pending {
		if e.known.After(deadline) {
			break
		}
		if e.fate == awaited {
			return true
		}
	}
	return false
}

// Settle gives a verdict on every probe that was known to be sent by the
// deadline. The caller has read its queue to the end, a time-out or more after
// the deadline. Arrivals wait as long as losses do, or a tally would be rosier
// than the lane.
func (l *Ledger) Settle(deadline time.Time) {
	for len(l.pending) > 0 && !l.pending[0].known.After(deadline) {
		switch e := l.pending[0]; e.fate {
		case arrived:
			l.tally.Arrived++
		case awaited, changed:
			l.tally.Lost = append(l.tally.Lost, models.Loss{Seq: l.first, Changed: e.fate == changed})
			l.lostAt = append(l.lostAt, e.known)
			if e.fate == awaited {
				l.lost = append(l.lost, l.first)
			}
		case void, doubted:
		}
		l.pending = l.pending[1:]
		l.first++
	}
	l.lost = l.lost[max(0, len(l.lost)-maxRemembered):]
}

// Urgent reports whether there is a loss to report or to take back.
func (l *Ledger) Urgent() bool { return len(l.tally.Lost)+len(l.tally.Late) > 0 }

// Arrived returns the number of arrivals that are settled and not yet taken.
func (l *Ledger) Arrived() uint64 { return l.tally.Arrived }

// Take returns what was settled since the last call, and whether that is anything.
func (l *Ledger) Take(now time.Time) (models.Tally, bool) {
	if l.tally.Arrived == 0 && !l.Urgent() {
		return models.Tally{}, false
	}
	tally := l.tally
	tally.Through = l.first
	for i, known := range l.lostAt {
		tally.Lost[i].Age = now.Sub(known)
	}
	if l.delayed > 0 {
		tally.Delay = l.delays / time.Duration(l.delayed)
	}
	l.tally, l.lostAt, l.delays, l.delayed = models.Tally{}, nil, 0, 0
	return tally, true
}
