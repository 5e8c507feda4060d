package prober

import (
	"errors"
	"time"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/internal/transport"
)

// maxBacklog is how far a lane catches up after the agent was held up. Sending
// all that it owes would be a burst that fills a queue and causes the very loss
// that it is there to measure.
const maxBacklog = 2 * Interval

// maxBurst is how many probes all lanes together may owe, if that is more than
// maxBacklog's worth. The least receive queue holds as many.
const maxBurst = 32

func (p *Prober) send() {
	slowdown := max(1, p.asked/MaxRate)
	now := time.Now()
	// After a hold-up every lane is overdue. They all slip alike, to stay out of step.
	slip := now.Sub(p.lastSend) - max(maxBacklog, maxBurst*gap(p.asked))
	p.lastSend = now
	for _, l := range p.sending {
		if l.Rate <= 0 || slip <= 0 && l.due.After(now) {
			continue
		}
		step := gap(l.Rate / slowdown)
		if slip > 0 {
			l.due = l.due.Add(slip)
			// A lane that began during the hold-up need not wait it out again.
			l.due = l.due.Add(-max(0, l.due.Sub(now)).Truncate(step))
		}
		if behind := now.Sub(l.due) - maxBacklog; behind > 0 {
			l.due = l.due.Add(behind.Truncate(step)) // whole steps, to keep the lane's phase
		}
		for ; !l.due.After(now); l.due = l.due.Add(step) {
			p.sendOne(l)
		}
	}
}

// sendOne spends a sequence number only on a probe that left, so that a gap at
// the receiver always means a loss on the way. A large probe that the host
// refuses is counted as unsent, and a small one takes its number, or the lane
// would never get past it.
func (p *Prober) sendOne(l *lane) {
	size := l.payloadBytes()
	left, err := p.emit(l, size)
	if errors.Is(err, transport.ErrNotYet) {
		return
	}
	if err != nil {
		p.report.Unsent++
		if errors.Is(err, transport.ErrHeld) {
			p.report.Held, p.report.HeldAt = p.report.Held+1, l.out.nic
		} else {
			p.report.WhyUnsent = l.out.nic + ": " + cause(l.out.nic, err)
		}
		p.watch(Sighting{Lane: l.ID, Unsent: err})
		if size == probe.Small {
			return
		}
		if left, err = p.emit(l, probe.Small); err != nil {
			return
		}
	}
	if l.sent++; l.in != nil {
		l.ledger.Sent(l.sent, left)
	}
}

// payloadBytes keeps RoCE within both ports' RDMA MTU, which is a power of two below
// the Ethernet one, and to whole words, which need no padding.
func (l *lane) payloadBytes() int {
	if l.Large == 0 || !probe.IsLarge(l.sent) {
		return probe.Small
	}
	size := transport.PayloadBytes(int(l.Large), l.Flow.Dst.Addr())
	if l.RoCE {
		size = min(size-transport.RoCEBytes, l.Queue.MaxPayload, l.out.traits.Queue.MaxPayload) &^ 3
	}
	return max(size, probe.Small)
}

// emit returns when the probe left, or a time soon after if the NIC does not say.
func (p *Prober) emit(l *lane, payloadBytes int) (time.Time, error) {
	dscp, handed := p.config.Settings.DSCP, time.Now()
	if l.Coloured {
		dscp |= p.config.Settings.MirrorMask
	}
	p.buffer = probe.Probe{Lane: l.ID, Seq: l.sent, Sent: handed, Synced: p.config.Synced, HopLimit: l.out.traits.HopLimit}.Fill(p.buffer[:0], payloadBytes)
	left, err := l.out.Send(transport.Datagram{SourcePort: l.Flow.Src.Port(), To: l.Flow.Dst, Queue: l.Queue, DSCP: dscp, Payload: p.buffer})
	if err != nil {
		return left, err
	}
	if l.stamped = !left.IsZero(); !l.stamped {
		return time.Now(), nil
	}
	l.out.sendTime += max(0, left.Sub(handed))
	l.out.stamped++
	return left, nil
}
