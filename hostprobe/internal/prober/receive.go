package prober

import (
	"fmt"
	"maps"
	"time"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

const (
	// reportInterval is how long good news waits. Losses never wait.
	reportInterval = time.Second

	// hurryInterval paces notices, and the tallies of coloured lanes, on which
	// the controller is waiting to decide.
	hurryInterval = 40 * time.Millisecond

	// hurryArrivals is how much good news earns any lane the hurried pace. So many
	// within a report's interval are a burst, on which the controller waits too.
	hurryArrivals = 200

	// overflowDoubt is how long after an overflow of the host's own queue a
	// notice may still name a probe that the host dropped.
	overflowDoubt = time.Second

	// earlyMemory is how far a lane's probes may run ahead of its plan.
	earlyMemory = time.Minute
)

func (p *Prober) receive(now time.Time) error {
	for address, endpoint := range p.endpoints {
		overflowed, err := endpoint.Poll(func(arrival transport.Arrival) { p.arrive(arrival, now) })
		if err != nil {
			return fmt.Errorf("receiving probes at %s: %w", address, err)
		}
		if overflowed {
			// Not from now: the agent may have been held up since, which is how queues fill.
			p.voidUntil = time.Now().Add(overflowDoubt)
		}
	}
	return nil
}

func (p *Prober) arrive(arrival transport.Arrival, now time.Time) {
	got, changed, err := probe.Read(arrival.Payload)
	if err != nil {
		p.report.Malformed++
		return
	}
	l := p.lanes[got.Lane]
	switch {
	case l == nil || l.in == nil:
		// The lane has just ended, or its plan has yet to reach this host.
		if early, heard := p.early[got.Lane]; heard || len(p.early) < maxLanes {
			p.early[got.Lane] = earlyLane{next: max(early.next, got.Seq+1), heard: now}
		}
	case l.out != nil && got.Seq >= l.sent:
		p.report.Malformed++
	case arrival.HopLimit >= transport.HopLimit:
		p.report.Bypassed++
		l.in.Void(got.Seq, now)
	case changed:
		l.in.ArriveChanged(got.Seq, now)
	case l.out != nil || got.Synced && p.config.Synced:
		l.in.Arrive(got.Seq, arrival.At.Sub(got.Sent), now)
	default:
		l.in.Arrive(got.Seq, 0, now)
	}
}

// settle follows receive, with the time from before it: the queues have been
// read at least that far.
func (p *Prober) settle(read time.Time) {
	timeout := p.config.Settings.Timeout
	// Whatever held the agent up may have held up the kernel's receive path too,
	// so probes get a little longer. An agent that is held up all the time must
	// still report, so one grace does not follow straight on another.
	if read.Sub(p.lastTick) > timeout/2 && p.holdUntil.Before(p.lastTick.Add(-timeout)) {
		p.holdUntil = read.Add(timeout / 2)
	}
	p.lastTick = read
	for _, l := range p.lanes {
		if l.in == nil {
			continue
		}
		if read.Before(p.voidUntil) {
			l.in.VoidAwaited()
		}
		if !read.Before(p.holdUntil) {
			l.in.Settle(read.Add(-timeout))
		}
	}
}

// gather returns whatever is due to be told.
func (p *Prober) gather(now time.Time) (*models.Report, []Notice) {
	all, hurry := !now.Before(p.nextReport), !now.Before(p.nextHurry)
	if all {
		p.nextReport = now.Add(reportInterval)
		maps.DeleteFunc(p.early, func(_ models.LaneID, early earlyLane) bool { return now.Sub(early.heard) > earlyMemory })
	}
	if hurry {
		p.nextHurry = now.Add(hurryInterval)
	}

	var notices []Notice
	for _, l := range p.lanes {
		if l.in == nil {
			if hurry && l.noticed < l.sent {
				l.noticed = l.sent
				notices = append(notices, Notice{Lane: l.ID, Sent: l.sent})
			}
		} else if all || hurry && (l.Coloured || l.in.Arrived() >= hurryArrivals) || l.in.Urgent() {
			if tally, ok := l.in.Take(now); ok {
				tally.Lane = l.ID
				p.report.Tallies = append(p.report.Tallies, tally)
			}
		}
	}
	if !all && len(p.report.Tallies) == 0 {
		return nil, notices
	}
	report := p.report
	p.report = models.Report{}
	return &report, notices
}
