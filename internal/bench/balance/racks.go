package balance

import (
	"context"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/weft-sdn/weft/internal/bench/sim"
)

// testbed is FlowTracer's shape: 4 leaves, 4 spines and 4 cables between each pair.
var testbed = sim.Shape{Pods: 1, Rails: 4, HostsPerPod: 16, Spines: 4, SingleNIC: true}

const flowsPerNIC = 4

type racksResult struct {
	ecmp, weft, perLink, movedPct, settled, steadyMoves, steadyWrites float64
}

func racksFigures(ctx context.Context, o Options) ([]Figure, error) {
	results, err := each(ctx, o.Seed, o.Seeds, func(ctx context.Context, i int, seed uint64) (racksResult, error) {
		if i < o.SteadySeeds {
			return racks(ctx, seed, time.Hour)
		}
		return racks(ctx, seed, 0)
	})
	if err != nil {
		return nil, err
	}
	weft := column(results, func(r racksResult) float64 { return r.weft })
	moved := column(results, func(r racksResult) float64 { return r.movedPct })
	settled := column(results, func(r racksResult) float64 { return r.settled })
	return []Figure{
		{"fim_ecmp", stat.Mean(column(results, func(r racksResult) float64 { return r.ecmp }), nil)},
		{"fim_weft", stat.Mean(weft, nil)}, {"fim_weft_worst", slices.Max(weft)}, {"flows_per_link", results[0].perLink},
		{"moved_pct", stat.Mean(moved, nil)}, {"moved_worst_pct", slices.Max(moved)},
		{"settle_s", stat.Mean(settled, nil)}, {"settle_worst_s", slices.Max(settled)},
		{"moves_when_steady", floats.Sum(column(results, func(r racksResult) float64 { return r.steadyMoves }))},
		{"writes_when_steady", floats.Sum(column(results, func(r racksResult) float64 { return r.steadyWrites }))},
		{"steady_hours", float64(min(o.SteadySeeds, o.Seeds))},
	}, nil
}

// racks pairs the NICs of two racks at random, both ways, and watches for a while after the allowance.
func racks(ctx context.Context, seed uint64, steady time.Duration) (r racksResult, err error) {
	s, err := newSite(ctx, testbed, seed)
	if err != nil {
		return r, err
	}
	here, there := slices.Repeat(s.nics[:len(s.nics)/2], flowsPerNIC), slices.Repeat(s.nics[len(s.nics)/2:], flowsPerNIC)
	flows, began := s.connect(slices.Concat(here, there), slices.Concat(s.shuffled(there), s.shuffled(here))), s.Now()
	r.ecmp, r.perLink = s.imbalance()
	if err := s.run(ctx, allowance); err != nil {
		return r, err
	}
	before := s.Accounts()
	r.weft, _ = s.imbalance()
	r.movedPct, r.settled = 100*float64(before.Moved)/float64(len(flows)), s.settled(began)

	err = s.run(ctx, steady)
	after := s.Accounts()
	r.steadyMoves = float64(after.Moves - before.Moves)
	r.steadyWrites = float64(after.PinWrites + after.WeightWrites - before.PinWrites - before.WeightWrites)
	return r, err
}

// imbalance returns the Flow Imbalance Metric of the links between switches, which all have the same ideal.
func (s *site) imbalance() (fim, ideal float64) {
	counts := column(s.trunks, func(link *sim.Link) float64 { return float64(len(s.FlowsOn(link))) })
	ideal = stat.Mean(counts, nil)
	return 100 * stat.Mean(column(counts, func(count float64) float64 { return math.Abs(count-ideal) / ideal }), nil), ideal
}
