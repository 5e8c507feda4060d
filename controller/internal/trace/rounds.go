package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A round is one question to some switches. The zero round has been answered.
type round struct {
	revision uint64
	asked    time.Time
	awaited  map[fabric.NodeID]bool
	// counts is nil unless they were asked for.
	counts  cells
	failure string
}

func (r *round) wants(node fabric.NodeID) bool { return r.counts != nil && r.awaited[node] }

// A spot is a port of a switch, cabled or not.
type spot struct {
	node fabric.NodeID
	port models.PortNumber
}

type cell struct {
	spot
	odd bool
}

type tally struct{ received, queued, sent uint64 }

func (a tally) plus(b tally) tally {
	return tally{a.received + b.received, a.queued + b.queued, a.sent + b.sent}
}

// cells hold a slot's running totals, and a sheet what they rose by.
type (
	cells map[cell]tally
	sheet map[spot]tally
)

func (s sheet) spots() []spot {
	return slices.SortedFunc(maps.Keys(s), func(a, b spot) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.port, b.port)) })
}

// books keep a task's readings.
type books struct {
	// base is what has been accounted for, and last the reading before this one.
	base, last cells
	// turned is when the leaves had changed, and next when to read.
	turned, next time.Time
}

// risen returns what one colour's counts, or both, have gained on the base.
func (b *books) risen(counts cells, even, odd bool) sheet {
	risen := sheet{}
	for at, now := range counts {
		if was := b.base[at]; now != was && (at.odd && odd || !at.odd && even) {
			risen[at.spot] = risen[at.spot].plus(tally{now.received - was.received, now.queued - was.queued, now.sent - was.sent})
		}
	}
	return risen
}

// ask sends the switches that still answer the task's present rule, or lack of one.
func (k *task) ask(switches []fabric.NodeID, counts bool) {
	k.round = round{revision: k.revision + 1, asked: k.now, awaited: map[fabric.NodeID]bool{}}
	if counts {
		k.round.counts = cells{}
	}
	for _, node := range switches {
		if k.blind[node] == "" {
			k.round.awaited[node] = true
			k.owe(node)
		}
	}
}

func (k *task) onAnswer(node fabric.NodeID, answer models.Traced) {
	r := &k.round
	if !r.awaited[node] || answer.Revision < r.revision {
		return
	}
	delete(r.awaited, node)
	if answer.Failure != "" && r.failure == "" {
		r.failure = fmt.Sprintf("%s refused a trace's rule: %s", k.name(node), answer.Failure)
	}
	if r.counts == nil {
		return
	}
	for _, count := range answer.Counts {
		if count.Slot == k.slot {
			r.counts[cell{spot{node, count.Port}, count.Odd}] = tally{count.Received, count.Queued, count.Sent}
		}
	}
}

// answered gives up on the switches that are overdue.
func (k *task) answered() bool {
	if k.now.Sub(k.round.asked) > patience {
		for node := range k.round.awaited {
			k.lose(node, fmt.Sprintf("it did not answer within %s", patience))
		}
	}
	return len(k.round.awaited) == 0
}

// read asks until two readings agree. Switches are not read at one instant, and only
// then is no packet on its way between them.
func (k *task) read() {
	b, counts := &k.books, k.round.counts
	if counts == nil {
		switch {
		case k.now.Before(b.next):
		case k.Refusal != nil:
			k.resume()
		default:
			k.ask(k.graph.Switches, true)
		}
		return
	}
	k.round = round{}
	for at, was := range b.base {
		if now := counts[at]; now.received < was.received || now.queued < was.queued || now.sent < was.sent {
			k.lose(at.node, "its counters were reset")
		}
	}
	// While it goes on, only the colour that is not being given stands still.
	even, odd := !k.armed || k.odd, !k.armed || !k.odd
	seeing := func(counts cells) sheet {
		risen := b.risen(counts, even, odd)
		maps.DeleteFunc(risen, func(at spot, _ tally) bool { return k.blind[at.node] != "" })
		return risen
	}
	switch risen := seeing(counts); {
	case b.last != nil && maps.Equal(risen, seeing(b.last)):
		for at, now := range counts {
			if at.odd && odd || !at.odd && even {
				b.base[at] = now
			}
		}
		k.closePeriod(risen)
		k.resume()
	case k.now.Sub(b.turned) < patience+k.config.Probes.Timeout:
		b.last, b.next = counts, k.now.Add(k.config.Probes.Timeout/2)
	case k.counting():
		k.refuse(refuse(models.GroundState, "packets of the old colour were still on their way after %s, so no count can be trusted; "+
			"a switch may be far behind, as in a loop, which a trace that samples would show", patience))
		k.resume()
	default: // the copies may still tell
		for _, node := range k.graph.Switches {
			k.lose(node, fmt.Sprintf("packets were still on their way after %s", patience))
		}
		k.closePeriod(sheet{})
		k.resume()
	}
}

func (k *task) resume() {
	if k.phase = judging; k.armed {
		k.phase = following
	}
}
