package prober

import (
	"time"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/internal/transport"
)

// maxBacklog is how far a lane catches up after the agent was held up. Sending
// all that it owes would be a burst that fills a queue and causes the very loss
// that it is there to measure.
const maxBacklog = 2 * Interval

func (p *Prober) send() {
	slowdown := max(1, p.asked/MaxRate)
	now := time.Now()
	for _, l := range p.lanes {
		if l.out == nil || l.Rate <= 0 || l.due.After(now) {
			continue
		}
		step := gap(l.Rate / slowdown)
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
	size := probe.Small
	if l.Large != 0 && probe.IsLarge(l.sent) {
		size = max(size, transport.PayloadBytes(int(l.Large), l.Flow.Dst.Addr()))
	}
	if p.emit(l, size) != nil {
		p.report.Unsent++
		if size == probe.Small || p.emit(l, probe.Small) != nil {
			return
		}
	}
	l.sent++
	if l.in != nil {
		l.in.Sent(l.sent, time.Now())
	}
}

func (p *Prober) emit(l *lane, payloadBytes int) error {
	dscp := p.config.Settings.DSCP
	if l.Coloured {
		dscp |= p.config.Settings.MirrorMask
	}
	p.buffer = probe.Probe{Lane: l.ID, Seq: l.sent, Sent: time.Now(), Synced: p.config.Synced}.Fill(p.buffer[:0], payloadBytes)
	_, err := l.out.Send(transport.Datagram{SourcePort: l.Flow.Src.Port(), To: l.Flow.Dst, DSCP: dscp, Payload: p.buffer})
	return err
}
