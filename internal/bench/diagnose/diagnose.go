// Package diagnose measures how often and how soon the controller names faults, and
// how often it names what is no fault, on a simulated fabric.
package diagnose

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/daemon"
	"github.com/weft-sdn/weft/models"
)

const (
	// Each experiment is shared out among this many fabrics, however many cores there are.
	wards = 4

	// atOnce is the number of faults that a fabric has at a time.
	atOnce = 8

	// decades is the number of them from a loss of 1e-7 to one of 1.
	decades = 7
)

// Options say how much to measure.
type Options struct {
	Shape sim.Shape
	Seed  uint64
	// Faults are of all kinds. Timed ones lose 0.1%, one at a time. PerDecade are
	// silent, and as many again are counted.
	Faults, Timed, PerDecade int
	LinkDays                 float64
	// Progress is told of each experiment, and of each mistake in it.
	Progress io.Writer
}

// A Figure is a result and its name.
type Figure struct {
	Name  string
	Value float64
}

type experiment struct {
	name   string
	adjust func(*controller.Config)
	run    work
	score
}

// work does the part of an experiment that falls to the i'th ward.
type work func(ctx context.Context, w *ward, i int)

func part(total, i int) int { return (total + i) / wards }

// Run returns the figures, in the order in which to show them.
func Run(ctx context.Context, o Options) ([]Figure, error) {
	mixed := func(count int) work {
		return func(ctx context.Context, w *ward, i int) { w.treat(ctx, part(count, i), atOnce, w.anyFault) }
	}
	timed := func(count int) work {
		return func(ctx context.Context, w *ward, i int) {
			w.aftermath = time.Second
			w.treat(ctx, part(count, i), 1, func() *ailment { return w.silent(0.001) })
		}
	}
	ladder := func(ctx context.Context, w *ward, i int) {
		first := 0
		for before := range i {
			first += part(2*decades*o.PerDecade, before)
		}
		w.treat(ctx, part(2*decades*o.PerDecade, i), atOnce, func() *ailment { return w.rung(first + w.injected) })
	}
	pathsOnly := func(c *controller.Config) { c.PathsOnly = true }
	all := []*experiment{
		{name: "mixed faults", run: mixed(o.Faults)},
		{name: "0.1% loss", run: timed(o.Timed)},
		{name: "decades", run: ladder},
		{name: "healthy", run: func(ctx context.Context, w *ward, _ int) { w.idle(ctx, o.LinkDays/wards) }},
		{name: "mixed faults, no mirroring", run: mixed((o.Faults + 1) / 2), adjust: pathsOnly},
		{name: "0.1% loss, no mirroring", run: timed((o.Timed + 1) / 2), adjust: pathsOnly},
		{name: "0.1% loss, one burst for the fabric", run: timed((o.Timed + 1) / 2), adjust: func(c *controller.Config) { c.BurstShare = 0 }},
	}
	if err := conduct(ctx, o, all); err != nil {
		return nil, err
	}
	faults, slight, rungs, healthy, bareFaults, bareSlight, starved := all[0], all[1], all[2], all[3], all[4], all[5], all[6]

	figures := slices.Concat(faults.accuracy(""), []Figure{
		{"interval_coverage", faults.share(func(a *ailment) bool { return a.named() && a.loss > 0 }, (*ailment).withinInterval)},
		{"closed_too_soon", float64(faults.premature)},
		{"loss_0_1pct_s", slight.toSteering(0.5)}, {"loss_0_1pct_p90_s", slight.toSteering(0.9)},
		{"false_drains", float64(healthy.falseDrains)}, {"false_incidents", float64(healthy.wrong)},
	}, rungs.recallByDecade(), bareFaults.accuracy("_no_mirroring"), []Figure{
		{"loss_0_1pct_no_mirroring_s", bareSlight.toSteering(0.5)}, {"loss_0_1pct_fabric_burst_2000_s", starved.toSteering(0.5)},
		{"faults", float64(len(faults.done))}, {"timed_faults", float64(len(slight.done))}, {"healthy_link_days", healthy.linkDays},
		{"healthy_probes_per_s", float64(healthy.usage.Probes) / healthy.elapsed}, {"healthy_copies_per_s", float64(healthy.usage.Copies) / healthy.elapsed},
	})
	return append(figures, setting(o)...), nil
}

// simulation has the controller on the defaults of its config file, in auto mode.
func simulation(o Options, i int) sim.Config {
	defaults := config.Defaults()
	defaults.Policy.Mode = models.ModeAuto
	return sim.Config{
		Shape: o.Shape, Seed: o.Seed*wards + uint64(i), Controller: daemon.CoreConfig(defaults),
		Background: 1e-5, LostCopies: 0.05, Load: 1e6,
	}
}

// setting measures the fabric and the probes that the figures come from.
func setting(o Options) []Figure {
	c := simulation(o, 0)
	c.Background = 0 // so that there are no bursts
	w := newWard(c)
	const steps = 600
	var sum models.Rate
	for range steps {
		w.Step() // with none of the ward's noise
		rates, _ := w.Rates()
		for _, link := range w.trunks {
			sum += rates[link] / steps
		}
	}
	return []Figure{
		{"nics", float64(len(w.Links)-len(w.trunks)) / 2}, {"switches", float64(len(w.Switches))},
		{"probes_per_link_per_s", float64(sum) / float64(len(w.trunks))},
		{"burst_per_link", float64(c.Controller.LinkBurst)}, {"burst_per_fabric", float64(w.Core.Coverage().Burst.Limit)},
	}
}

func conduct(ctx context.Context, o Options, all []*experiment) error {
	// The heap is small and the events many, so the usual pace would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, e := range all {
		for i := range wards {
			group.Go(func() error {
				c := simulation(o, i)
				if e.adjust != nil {
					e.adjust(&c.Controller)
				}
				w := newWard(c)
				e.run(ctx, w, i)
				w.score.elapsed, w.score.usage = w.Now().Seconds(), w.Usage()

				mu.Lock()
				defer mu.Unlock()
				e.add(w.score)
				fmt.Fprintf(o.Progress, "%s, fabric %d of %d: %s\n", e.name, i+1, wards, w.Now().Round(time.Second))
				for _, mistake := range w.score.mistakes {
					fmt.Fprintf(o.Progress, "  %s\n", mistake)
				}
				return ctx.Err()
			})
		}
	}
	return group.Wait()
}

// rung draws the n'th fault of the ladder, which takes the decades in turn.
func (w *ward) rung(n int) *ailment {
	low := models.Share(math.Pow10(n%decades - decades))
	if n/decades%2 == 0 {
		return w.silent(w.between(low, 10*low))
	}
	return w.corrupt(w.between(low, 10*low))
}

// share returns the part of some faults of which a thing is true.
func (s *score) share(among, is func(*ailment) bool) float64 {
	var of, count float64
	for _, a := range s.done {
		if among(a) {
			if of++; is(a) {
				count++
			}
		}
	}
	return count / max(1, of)
}

func (a *ailment) withinInterval() bool {
	return a.incident.Interval.Low <= a.loss && a.loss <= a.incident.Interval.High
}

func (s *score) accuracy(suffix string) []Figure {
	return []Figure{
		{"precision" + suffix, float64(s.right) / float64(max(1, s.right+s.wrong))},
		{"recall" + suffix, s.share(func(*ailment) bool { return true }, (*ailment).named)},
		{"kind_accuracy" + suffix, s.share((*ailment).named, func(a *ailment) bool { return a.incident.Kind == a.kind })},
		{"verdict" + suffix + "_s", s.seconds(0.5, func(a *ailment) time.Duration { return a.found })},
	}
}

func (s *score) toSteering(quantile float64) float64 {
	return s.seconds(quantile, func(a *ailment) time.Duration { return a.steered })
}

// seconds returns a quantile of the time until something happened to a fault. If it
// never did, that counts as the deadline.
func (s *score) seconds(quantile float64, when func(*ailment) time.Duration) float64 {
	times := make([]time.Duration, len(s.done))
	for i, a := range s.done {
		if times[i] = when(a) - a.began; when(a) == 0 {
			times[i] = deadline
		}
	}
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[int(quantile*float64(len(times)))].Seconds()
}

func (s *score) recallByDecade() (figures []Figure) {
	for _, witness := range []struct {
		name string
		kind models.IncidentKind
	}{{"silent", models.KindLoss}, {"counted", models.KindCorruption}} {
		for exponent := -decades; exponent < 0; exponent++ {
			figures = append(figures, Figure{fmt.Sprintf("recall_%s_1e%d", witness.name, exponent), s.share(func(a *ailment) bool {
				return a.kind == witness.kind && int(math.Floor(math.Log10(float64(a.loss)))) == exponent
			}, (*ailment).named)})
		}
	}
	return figures
}
