package trace

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A port can drop a packet after the pipeline has counted it as sent, in a queue of the
// kernel's or of the MAC's. Only its own counters tell that from the wire.

const (
	// portSample is how often they are read, and portPatience outlasts two readings.
	portSample   = time.Second
	portPatience = 2500 * time.Millisecond
	// portMemory outlasts the longest period and the wait for it.
	portMemory = 2 * time.Minute
)

// ports hold what has been counted while traces run.
type ports struct {
	read     map[fabric.LinkID]time.Time
	discards map[fabric.LinkID][]discards
	flipped  map[fabric.LinkID]time.Time
}

// discards were counted in one sample, of all flows together.
type discards struct {
	read    time.Time
	packets uint64
	share   models.Share
}

// Port takes in a reading of a port's counters, and what it discarded since the last.
func (t *Tracer) Port(link fabric.LinkID, discarded uint64, share models.Share, now time.Time) {
	p := &t.ports
	if !t.Busy() {
		return
	}
	if p.read == nil {
		p.read, p.discards = map[fabric.LinkID]time.Time{}, map[fabric.LinkID][]discards{}
	}
	if discarded > 0 {
		kept := slices.DeleteFunc(p.discards[link], func(d discards) bool { return !t.sampling() && now.Sub(d.read) > portMemory })
		p.discards[link] = append(kept, discards{read: now, packets: discarded, share: share})
	}
	p.read[link] = now
}

// Flipped says that a cable has gone down or come up.
func (t *Tracer) Flipped(link fabric.LinkID, now time.Time) {
	if t.ports.flipped == nil {
		t.ports.flipped = map[fabric.LinkID]time.Time{}
	}
	t.ports.flipped[link], t.ports.flipped[t.graph.Reverse(link)] = now, now
}

// unsteady reports whether a link has gone down or come up since a time. The news may come a
// little before the packets that it cost are counted.
func (t *Tracer) unsteady(link fabric.LinkID, since time.Time) bool {
	return t.ports.flipped[link].After(since.Add(-t.config.Probes.Timeout))
}

// sampling reports whether a task needs all the discards since it began.
func (t *Tracer) sampling() bool {
	return slices.ContainsFunc(t.tasks[:], func(k *task) bool { return k != nil && !k.counting() })
}

// discarded adds up the samples that overlap a span and could account for a finding. They are
// fresh if one of them began after the task did, so that they cannot all be of an earlier time.
func (k *task) discarded(f finding, span models.Span) (packets uint64, fresh bool) {
	for _, d := range k.ports.discards[f.link] {
		if d.overlaps(span) && (f.cause != models.CauseWire || d.couldLose(f)) {
			packets, fresh = packets+d.packets, fresh || d.read.Sub(k.began) >= portSample
		}
	}
	return packets, fresh
}

func (d discards) overlaps(span models.Span) bool {
	return d.read.After(span.From) && d.read.Sub(span.To) < portSample*3/2
}

// couldLose allows for chance, and for a burst that hits one flow ten times as hard as the rest.
func (d discards) couldLose(f finding) bool {
	const unluckiest, leastChance = 10, 0.001
	expected := unluckiest * float64(d.share) * float64(f.of)
	return expected >= leastChance && float64(f.packets) <= expected+3*math.Sqrt(expected)+1
}

// portsRead reports whether the ports at which packets vanished have had their say. One that
// discarded nothing while it lost some needs no more.
func (k *task) portsRead(a *account, span models.Span) bool {
	return k.now.Sub(span.To) > portPatience || !slices.ContainsFunc(a.findings, func(f finding) bool {
		if f.cause != models.CauseWire || f.aside != "" {
			return false
		}
		read := k.ports.read[f.link]
		if discarded, fresh := k.discarded(f, span); discarded > 0 {
			return (discarded < f.packets || !fresh) && (!read.After(span.To) || read.Sub(k.began) < portSample)
		}
		return !read.After(k.firstLoss(f, span.To))
	})
}

// explainWires puts down to a port's queue as many of the losses as it discarded.
func (k *task) explainWires(a *account, span models.Span) {
	findings := a.findings
	a.findings = nil
	for _, f := range findings {
		if f.link == fabric.NoLink || f.cause != models.CauseWire && f.cause != models.CauseDelivered {
			a.lose(f)
			continue
		}
		discarded, fresh := k.discarded(f, span)
		// Where the pipeline sees the queue's drops, those are what the port counts.
		queued := slices.ContainsFunc(findings, func(g finding) bool { return g.cause == models.CauseQueue && g.link == f.link })
		switch {
		case f.cause == models.CauseDelivered:
			if fresh && !queued {
				f.aside = fmt.Sprintf("that port discarded %d packets of some flow meanwhile", discarded)
			}
		case f.aside != "": // it was down, which a port counts as discards too
		case discarded > 0 && !queued && !fresh:
			f.cause, f.aside = queueOrWire, fmt.Sprintf("the port counted %d discards, which may have come before the trace; trace again", discarded)
		case discarded > 0 && !queued:
			queue := f
			queue.cause, queue.packets = models.CauseQueue, min(discarded, f.packets)
			queue.aside = fmt.Sprintf("they left the pipeline, and the port counted %d discards meanwhile", discarded)
			a.lose(queue)
			f.packets -= queue.packets
		case !k.ports.read[f.link].After(span.From):
			f.aside = "the port's own counters have not come, so it may have discarded them"
		default:
			k.explainSizes(&f)
		}
		a.lose(f)
	}
}
