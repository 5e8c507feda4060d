// Package balance measures how evenly the controller spreads traffic over a simulated
// fabric. Every load, path and rate that it scores is the simulator's.
package balance

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/daemon"
	"github.com/weft-sdn/weft/models"
)

const (
	lineRate models.BitRate = 400e9

	// warmUp is for discovery and the first routes, and allowance is Weft's time to balance.
	warmUp    = 20 * time.Second
	allowance = time.Minute
)

// Options say how much to measure.
type Options struct {
	Seed uint64
	// Seeds is the number of fabrics behind each mean. The first SteadySeeds of
	// FlowTracer's shape go on for another hour.
	Seeds, SteadySeeds int
	// Progress is told of each experiment.
	Progress io.Writer
}

// A Figure is a result and its name.
type Figure struct {
	Name  string
	Value float64
}

// Run returns the figures, in the order in which to show them.
func Run(ctx context.Context, o Options) ([]Figure, error) {
	var all []Figure
	for _, experiment := range []struct {
		name string
		run  func(context.Context, Options) ([]Figure, error)
	}{
		{"flows between racks", racksFigures}, {"weights", weightsFigures}, {"ring all-reduce", ringFigures}, {"10,000 flows", crowdFigures},
	} {
		began := time.Now()
		figures, err := experiment.run(ctx, o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", experiment.name, err)
		}
		fmt.Fprintf(o.Progress, "%s: done in %s\n", experiment.name, time.Since(began).Round(time.Second))
		all = append(all, figures...)
	}
	return append(all, Figure{"seeds", float64(o.Seeds)}), nil
}

// each runs so many trials on all cores. Their seeds do not depend on the order.
func each[T any](ctx context.Context, seed uint64, count int, trial func(ctx context.Context, i int, seed uint64) (T, error)) ([]T, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	results, seeds := make([]T, count), rand.New(rand.NewPCG(seed, 0))
	for i := range results {
		seed := seeds.Uint64()
		group.Go(func() (err error) {
			results[i], err = trial(ctx, i, seed)
			return err
		})
	}
	return results, group.Wait()
}

func column[T any](results []T, value func(T) float64) []float64 {
	values := make([]float64, len(results))
	for i, result := range results {
		values[i] = value(result)
	}
	return values
}

// A site is a fabric whose routes are in place.
type site struct {
	*sim.Fabric
	rand         *rand.Rand
	trunks, nics []*sim.Link
}

// newSite has the defaults of weft.yaml in auto mode, unless adjust changes them.
func newSite(ctx context.Context, shape sim.Shape, seed uint64, adjust ...func(*controller.Config)) (*site, error) {
	core := daemon.CoreConfig(config.Defaults())
	core.Policy.Mode = models.ModeAuto
	for _, change := range adjust {
		change(&core)
	}
	s := &site{Fabric: sim.New(sim.Config{Shape: shape, Seed: seed, Controller: core, Speed: lineRate}), rand: rand.New(rand.NewPCG(seed, 2))}
	s.trunks = slices.DeleteFunc(slices.Clone(s.Links), func(link *sim.Link) bool { return !link.IsTrunk() })
	for _, leaf := range s.Leaves {
		s.nics = append(s.nics, leaf.NICs...)
	}
	return s, s.run(ctx, warmUp)
}

func (s *site) run(ctx context.Context, span time.Duration) error {
	for end := s.Now() + span; s.Now() < end && ctx.Err() == nil; {
		s.Step()
	}
	return ctx.Err()
}

// connect starts a greedy flow from each NIC of one list to the same place in the other. No
// two have the same source port.
func (s *site) connect(from, to []*sim.Link) []*sim.Flow {
	const firstPort, ports = 49152, 16384
	flows, order := make([]*sim.Flow, len(from)), s.rand.Perm(ports)
	for i := range flows {
		flows[i] = s.Start(from[i], to[i], uint16(firstPort+order[i]), sim.Greedy)
	}
	return flows
}

func (s *site) shuffled(links []*sim.Link) []*sim.Link {
	links = slices.Clone(links)
	s.rand.Shuffle(len(links), func(i, j int) { links[i], links[j] = links[j], links[i] })
	return links
}

// settled returns the seconds from a time to the last move of any flow.
func (s *site) settled(since time.Duration) float64 {
	return max(0, s.Accounts().LastMove-since).Seconds()
}
