package balance

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

// timings is the number of forecasts of which the median is taken.
const timings = 9

type crowdResult struct {
	took     time.Duration
	forecast models.Forecast
}

func crowdFigures(ctx context.Context, o Options) ([]Figure, error) {
	r, err := crowd(ctx, sim.ThreeTiers, o.Seed, 10_000)
	return []Figure{
		{"place_10000_ms", r.took.Seconds() * 1000}, {"place_10000_pinned", float64(r.forecast.Placed)},
		{"place_10000_peak_before", float64(r.forecast.PeakBefore)}, {"place_10000_peak_after", float64(r.forecast.PeakAfter)},
	}, err
}

// crowd times the placing of many flows, of which each NIC sends and receives about as many.
func crowd(ctx context.Context, shape sim.Shape, seed uint64, count int) (r crowdResult, err error) {
	s, err := newSite(ctx, shape, seed, func(c *controller.Config) {
		c.Policy.Mode = models.ModeApprove
		c.Balance.SampleRate, c.Balance.Large = 2000, 0.01
	})
	if err != nil {
		return r, err
	}
	ends := slices.Repeat(s.nics, 1+count/len(s.nics))[:count]
	to := s.shuffled(ends)
	for i := range to {
		for to[i].To == ends[i].To {
			if j := s.rand.IntN(count); to[j].To != ends[i].To && to[i].To != ends[j].To {
				to[i], to[j] = to[j], to[i]
			}
		}
	}
	s.connect(ends, to)
	if err := s.locate(ctx, count); err != nil {
		return r, err
	}
	if writes := s.Accounts().PinWrites; writes > 0 {
		return r, fmt.Errorf("%d writes pinned flows without approval", writes)
	}

	took := make([]time.Duration, timings)
	for i := range took {
		runtime.GC()
		began := time.Now()
		if r.forecast, err = s.Core.Forecast(models.Scenario{Rebalance: true}); err != nil {
			return r, err
		}
		took[i] = time.Since(began)
	}
	slices.Sort(took)
	if r.took = took[timings/2]; r.forecast.Placed == 0 || r.forecast.PeakAfter >= r.forecast.PeakBefore {
		return r, fmt.Errorf("the forecast placed %d flows, and took the peak from %.2f to %.2f", r.forecast.Placed, r.forecast.PeakBefore, r.forecast.PeakAfter)
	}
	return r, nil
}

// locate runs until the controller knows the paths of so many flows.
func (s *site) locate(ctx context.Context, count int) error {
	located := 0
	for end := s.Now() + allowance; located < count; {
		if s.Now() >= end {
			return fmt.Errorf("only %d of %d flows were located in %s", located, count, allowance)
		}
		if err := s.run(ctx, 5*time.Second); err != nil {
			return err
		}
		balance, err := s.Core.Balance(nil)
		if err != nil {
			return err
		}
		located = balance.Flows
	}
	return nil
}
