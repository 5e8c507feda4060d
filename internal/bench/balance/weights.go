package balance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

// healthyLoad is that of the busiest link between switches, before any is damaged.
const healthyLoad = 0.7

// These are as large as the solver manages in about a second.
var (
	smallTwoTiers   = sim.Shape{Pods: 1, Rails: 10, HostsPerPod: 12, Spines: 6}
	smallThreeTiers = sim.Shape{Pods: 4, Rails: 3, HostsPerPod: 6, Spines: 3, Cores: 3}
)

type weightsResult struct{ ecmp, weft, fitError, entries float64 }

func weightsFigures(ctx context.Context, o Options) ([]Figure, error) {
	var cases []Figure
	var worst weightsResult
	var worstSeed float64
	for tiers, shape := range []sim.Shape{smallTwoTiers, smallThreeTiers} {
		for _, percent := range []int{5, 20} {
			results, err := each(ctx, o.Seed, o.Seeds, func(ctx context.Context, _ int, seed uint64) (weightsResult, error) {
				return weights(ctx, shape, seed, percent)
			})
			if err != nil {
				return nil, err
			}
			bySeed := column(results, func(r weightsResult) float64 { return r.weft })
			weft, ecmp := stat.Mean(bySeed, nil), stat.Mean(column(results, func(r weightsResult) float64 { return r.ecmp }), nil)
			suffix := fmt.Sprintf("_%d_tiers_%dpct", tiers+2, percent)
			cases = append(cases, Figure{"util_vs_lp" + suffix, weft}, Figure{"ecmp_vs_lp" + suffix, ecmp})
			worst.weft, worst.ecmp, worstSeed = max(worst.weft, weft), max(worst.ecmp, ecmp), max(worstSeed, slices.Max(bySeed))
			for _, r := range results {
				worst.fitError, worst.entries = max(worst.fitError, r.fitError), max(worst.entries, r.entries)
			}
		}
	}
	return slices.Concat([]Figure{{"util_vs_lp", worst.weft}, {"ecmp_vs_lp", worst.ecmp}}, cases, []Figure{
		{"util_vs_lp_worst_seed", worstSeed}, {"weight_error_pct", 100 * worst.fitError}, {"weight_entries", worst.entries},
	}), nil
}

// weights damages the same fabric twice, with weights and without, and compares both with the optimum.
func weights(ctx context.Context, shape sim.Shape, seed uint64, percent int) (r weightsResult, err error) {
	plain, _, err := damaged(ctx, shape, seed, percent, func(c *controller.Config) { c.Balance = models.BalanceSettings{} })
	if err != nil {
		return r, err
	}
	s, demand, err := damaged(ctx, shape, seed, percent)
	if err != nil {
		return r, err
	}
	s.Tap = func(effects *controller.Effects) {
		for _, forwarding := range effects.Writes {
			r.entries = max(r.entries, float64(entries(forwarding)))
		}
	}
	best, err := optimum(s.Fabric, demand)
	if err = errors.Join(err, plain.run(ctx, allowance), s.run(ctx, allowance)); err != nil {
		return r, err
	}
	if stranded := plain.Accounts().Stranded + s.Accounts().Stranded; stranded > 0 {
		return r, fmt.Errorf("with seed %d, %s is still sent to dead links", seed, stranded)
	}
	if r.ecmp, r.weft = plain.peak()/best, s.peak()/best; min(r.ecmp, r.weft) < 1-tolerance {
		return r, fmt.Errorf("with seed %d, the solver's %g is not the optimum", seed, best)
	}
	balance, err := s.Core.Balance(nil)
	r.fitError = float64(balance.WeightError)
	return r, err
}

// damaged returns a fabric that has just been damaged under load, and the demand between any two leaves.
func damaged(ctx context.Context, shape sim.Shape, seed uint64, percent int, adjust ...func(*controller.Config)) (*site, models.BitRate, error) {
	s, err := newSite(ctx, shape, seed, adjust...)
	if err != nil {
		return nil, 0, err
	}
	s.setDemand(lineRate)
	demand := lineRate * models.BitRate(healthyLoad/s.peak())
	s.setDemand(demand)
	if err := s.run(ctx, warmUp); err != nil {
		return nil, 0, err
	}

	cables := slices.DeleteFunc(slices.Clone(s.trunks), func(link *sim.Link) bool { return link.From.Name > link.To.Name })
	count := int(math.Round(float64(len(cables)*percent) / 100))
	for {
		chosen, half := s.shuffled(cables)[:count], (count+s.rand.IntN(2))/2
		gone, slowed := chosen[:half], chosen[half:]
		if !connected(s.Fabric, func(link *sim.Link) bool { return !slices.Contains(gone, link) && !slices.Contains(gone, link.Reverse) }) {
			continue
		}
		for _, cable := range gone {
			s.Plug(cable, false)
		}
		for _, cable := range slowed {
			s.SetSpeed(cable, lineRate/models.BitRate(2+2*s.rand.IntN(2)))
		}
		return s, demand, nil
	}
}

func (s *site) setDemand(demand models.BitRate) {
	for _, from := range s.Leaves {
		for _, to := range s.Leaves {
			if from != to {
				s.SetDemand(from, to, demand)
			}
		}
	}
}

// peak returns the highest load of a link between switches, over its speed.
func (s *site) peak() float64 {
	return slices.Max(column(s.trunks, func(link *sim.Link) float64 { return float64(s.LoadOn(link) / link.Speed()) }))
}

// entries returns the most divert entries that a switch's weights can take: one for each port of each.
func entries(forwarding models.Forwarding) (count int) {
	for _, group := range forwarding.Groups {
		count += len(group.Weightings) * len(group.Ports)
	}
	return count
}
