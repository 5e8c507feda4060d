package balance

import (
	"context"
	"slices"

	"github.com/weft-sdn/weft/internal/bench/sim"
)

type ringResult struct{ ecmp, weft, settled, movedPct float64 }

func ringFigures(ctx context.Context, o Options) ([]Figure, error) {
	shapes := []sim.Shape{sim.TwoTiers, sim.ThreeTiers}
	results, err := each(ctx, o.Seed, len(shapes), func(ctx context.Context, i int, seed uint64) (ringResult, error) { return ring(ctx, shapes[i], seed) })
	if err != nil {
		return nil, err
	}
	two, three := results[0], results[1]
	return []Figure{
		{"ring_vs_ideal", min(two.weft, three.weft)}, {"ring_ecmp_vs_ideal", min(two.ecmp, three.ecmp)},
		{"ring_settle_s", max(two.settled, three.settled)}, {"ring_moved_pct", max(two.movedPct, three.movedPct)},
	}, nil
}

// ring has each NIC send to the next of a random order.
func ring(ctx context.Context, shape sim.Shape, seed uint64) (r ringResult, err error) {
	s, err := newSite(ctx, shape, seed)
	if err != nil {
		return r, err
	}
	ranks := s.shuffled(s.nics)
	flows, began := s.connect(ranks, slices.Concat(ranks[1:], ranks[:1])), s.Now()
	r.ecmp = slowest(flows)
	err = s.run(ctx, allowance)
	r.weft, r.settled, r.movedPct = slowest(flows), s.settled(began), 100*float64(s.Accounts().Moved)/float64(len(flows))
	return r, err
}

func slowest(flows []*sim.Flow) float64 {
	return slices.Min(column(flows, func(flow *sim.Flow) float64 { return float64(flow.Rate() / lineRate) }))
}
