// Package locate measures how well Weft names lossy links from counts along paths,
// beside 007, NetBouncer and Flock.
package locate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
)

// Paths is the number measured in each trial.
const Paths = 20_000

// A Range bounds the loss of faulty links.
type Range struct {
	Name      string
	Low, High models.Share
}

// Ranges returns those of the benchmark.
func Ranges() []Range {
	return []Range{{"low", 0.0002, 0.002}, {"mid", 0.002, 0.02}, {"wide", 0.0003, 1}}
}

// Options say how to run the benchmark.
type Options struct {
	Seed uint64
	// Trials is the number in each range. They have 0 to 8 faults in turn.
	Trials int
}

// A sheet holds the tallies of one range.
type sheet struct {
	weft tally
	// baselines are by baseline and setting.
	baselines [][]tally
}

// Run gives the same trials to all methods. All but the time follows from the options.
func Run(ctx context.Context, options Options) (Figures, error) {
	if options.Trials <= maxFaults {
		return Figures{}, fmt.Errorf("--trials must be at least %d, one for each number of faults, not %d", maxFaults+1, options.Trials)
	}
	figures := Figures{Options: options, Time: slowest(options.Seed)}
	methods, sheets := baselines(), make([]sheet, len(Ranges()))
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for r, rates := range Ranges() {
		for _, b := range methods {
			sheets[r].baselines = append(sheets[r].baselines, make([]tally, b.settings()))
		}
		for i := 0; i < options.Trials && ctx.Err() == nil; i++ {
			group.Go(func() error {
				t := newTrial(rand.New(rand.NewPCG(options.Seed, uint64(r)<<32|uint64(i))), Paths, i%(maxFaults+1), rates)
				one := sheet{weft: t.score(controller.Locate(t.measurements))}
				for _, b := range methods {
					one.baselines = append(one.baselines, b.run(t))
				}
				mu.Lock()
				defer mu.Unlock()
				sheets[r].add(one)
				if t.faults == 0 {
					figures.FaultFreeTrials++
				}
				return nil
			})
		}
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return Figures{}, err
	}
	figures.compare(methods, sheets)
	return figures, nil
}

func (s *sheet) add(other sheet) {
	s.weft.add(other.weft)
	for b, tallies := range other.baselines {
		for setting, t := range tallies {
			s.baselines[b][setting].add(t)
		}
	}
}

// score counts every suspect as blamed, tied or not.
func (t *trial) score(survey models.Survey) tally {
	sum := tally{faults: t.faults}
	for _, s := range survey.Suspects {
		sum.blame(t.faulty[t.numbers[[2]string{s.Link.From.Node, s.Link.To.Node}]])
	}
	return sum
}

// slowest times Weft alone on trials with the most faults, and returns the median
// of the slowest range.
func slowest(seed uint64) (slowest time.Duration) {
	const runs = 9
	r := rand.New(rand.NewPCG(seed, math.MaxUint64))
	for _, rates := range Ranges() {
		times := make([]time.Duration, runs)
		for i := range times {
			t := newTrial(r, Paths, maxFaults, rates)
			began := time.Now()
			controller.Locate(t.measurements)
			times[i] = time.Since(began)
		}
		slices.Sort(times)
		slowest = max(slowest, times[runs/2])
	}
	return slowest
}
