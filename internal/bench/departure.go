package bench

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
)

const (
	// shortestRound is the finest that the time of departure is measured.
	shortestRound = 2 * time.Millisecond

	// cleanRounds in a row end the watch.
	cleanRounds = 10
)

// awaitDeparture returns when the traffic left the faulty links, and every
// flow's path after that; or the deadline and nil.
//
// It watches one affected flow for each pair of leaves, since those are what
// switches steer by, and believes that only once a survey of all flows agrees.
func (l *loop) awaitDeparture(ctx context.Context, before []lab.Journey, faulty func(models.Link) bool, deadline time.Time) (time.Time, []lab.Journey, error) {
	suffers := func(j lab.Journey) bool { return !j.Delivered || slices.ContainsFunc(j.Links, faulty) }
	for paths := before; ; {
		left, err := l.watch(ctx, l.sample(paths, suffers), suffers, deadline)
		if err != nil || left.After(deadline) {
			return deadline, nil, err
		}
		if paths, err = l.survey(ctx); err != nil || !slices.ContainsFunc(paths, suffers) {
			return left, paths, err
		}
	}
}

func (l *loop) sample(journeys []lab.Journey, suffers func(lab.Journey) bool) []models.Flow {
	subnets := map[netip.Addr]netip.Prefix{}
	for _, host := range l.bed.Fabric.Hosts {
		for _, nic := range host.NICs {
			for _, address := range nic.Addresses {
				subnets[address.Addr()] = address.Masked()
			}
		}
	}
	var flows []models.Flow
	seen := map[[2]netip.Prefix]bool{}
	for i, flow := range l.flows {
		if pair := [2]netip.Prefix{subnets[flow.Src.Addr()], subnets[flow.Dst.Addr()]}; suffers(journeys[i]) && !seen[pair] {
			flows, seen[pair] = append(flows, flow), true
		}
	}
	return flows
}

type outcome struct {
	journeys []lab.Journey
	err      error
}

// watch sends rounds of the flows, without waiting for one to end before the
// next. It returns when the last packet was sent of the first round from which
// none suffers, or a time after the deadline.
func (l *loop) watch(ctx context.Context, flows []models.Flow, suffers func(lab.Journey) bool, deadline time.Time) (time.Time, error) {
	if len(flows) == 0 {
		return time.Now(), nil
	}
	var senders sync.WaitGroup
	defer senders.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	const maxUnderway = 1024
	rounds := make(chan chan outcome, maxUnderway)
	senders.Go(func() {
		defer close(rounds)
		interval := max(shortestRound, time.Duration(float64(len(flows))/float64(l.bed.TrafficRate())*float64(time.Second)))
		for ; ctx.Err() == nil && len(rounds) < maxUnderway; _ = lab.Sleep(ctx, interval) {
			done := make(chan outcome, 1)
			rounds <- done
			senders.Go(func() {
				journeys, err := l.bed.Trace(ctx, flows)
				done <- outcome{journeys, err}
			})
		}
	})

	var left time.Time
	clean := 0
	for done := range rounds {
		o := <-done
		switch {
		case o.err != nil || time.Now().After(deadline):
			return time.Now(), o.err
		case slices.ContainsFunc(o.journeys, suffers):
			clean = 0
			continue
		case clean == 0:
			left = o.journeys[len(flows)-1].Sent
		}
		if clean++; clean == cleanRounds {
			return left, nil
		}
	}
	return time.Now(), ctx.Err()
}
