// Package bench measures Weft. Its times and paths are those that the lab sees;
// the controller is asked only which links it has blamed.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	// giveUp is when a fault counts as not steered.
	giveUp = 2 * time.Minute

	// surveySeconds of the lab's traffic make a survey, within these bounds.
	surveySeconds        = 2
	minSurvey, maxSurvey = 480, 2400
)

// LoopOptions say how to run the loop benchmark.
type LoopOptions struct {
	Lab lab.Options
	// Faults is the number of each kind.
	Faults int
	// Progress gets a line for each fault.
	Progress io.Writer
}

// LoopFigures are the outcome. A time runs from the injection of a fault until
// the lab's traffic has left the link; the plain names are medians.
type LoopFigures struct {
	LinkDown     float64 `json:"link_down_s"`
	LinkDownMax  float64 `json:"link_down_max_s"`
	BlackHole    float64 `json:"blackhole_s"`
	BlackHoleMax float64 `json:"blackhole_max_s"`
	Loss         float64 `json:"loss_1pct_s"`
	LossMax      float64 `json:"loss_1pct_max_s"`
	// Unsteered faults count as giveUp in the times.
	Unsteered int `json:"unsteered"`
	// WrongLink counts the incidents, over the whole run, on a link with no fault.
	WrongLink int `json:"wrong_link"`
	// NeedlessMoves is of the flows whose path did not cross the fault.
	NeedlessMoves float64 `json:"needless_moves_pct"`
	FaultsPerKind int     `json:"faults_per_kind"`
	// ProbeRate is the mean over the links between switches, with no fault.
	ProbeRate float64 `json:"probes_per_link_per_s"`
}

type loop struct {
	bed   *testbed.Testbed
	rand  *rand.Rand
	flows []models.Flow

	figures        LoopFigures
	healthy, moved int
	lastIncident   uint64
}

// Loop injects faults on random links between switches, one at a time, and
// measures how soon and how neatly each is steered around.
func Loop(ctx context.Context, options LoopOptions) (figures LoopFigures, err error) {
	if options.Faults < 1 {
		return figures, fmt.Errorf("--faults must be at least 1, not %d", options.Faults)
	}
	bed, err := testbed.Start(ctx, options.Lab)
	if err != nil {
		return figures, err
	}
	defer func() { err = errors.Join(err, bed.Close()) }()
	// The same few links fail again and again, and would soon be held down for minutes.
	bed.Config.Policy.HoldDown = 0
	bed.Serve(ctx, slog.New(slog.DiscardHandler))
	l := &loop{
		bed: bed, rand: rand.New(rand.NewPCG(options.Lab.Seed, 0)), figures: LoopFigures{FaultsPerKind: options.Faults},
		flows: bed.Flows(min(max(surveySeconds*int(bed.TrafficRate()), minSurvey), maxSurvey)),
	}
	if err := l.measureProbeRate(ctx); err != nil {
		return figures, err
	}

	f := &l.figures
	for _, kind := range []struct {
		name        string
		fault       lab.Fault
		median, max *float64
	}{
		{"link down", lab.Fault{Down: true}, &f.LinkDown, &f.LinkDownMax},
		{"black hole", lab.Fault{Loss: 1}, &f.BlackHole, &f.BlackHoleMax},
		{"1% loss", lab.Fault{Loss: 0.01}, &f.Loss, &f.LossMax},
	} {
		var times []time.Duration
		// Each cable has its turn, since one that is pulled again and again is held out
		// for flapping. Its two directions are side by side.
		trunks := bed.Fabric.Trunks()
		cables := l.rand.Perm(len(trunks) / 2)
		for i := range options.Faults {
			link := trunks[2*cables[i%len(cables)]+l.rand.IntN(2)]
			took, err := l.trial(ctx, link, kind.fault)
			if err != nil {
				return figures, fmt.Errorf("%s on %s: %w", kind.name, link, err)
			}
			times = append(times, took)
			fmt.Fprintf(options.Progress, "%s %d/%d, %s: %.3f s\n", kind.name, i+1, options.Faults, link, took.Seconds())
		}
		slices.Sort(times)
		*kind.median = round((times[(len(times)-1)/2] + times[len(times)/2]).Seconds() / 2)
		*kind.max = round(times[len(times)-1].Seconds())
	}
	f.NeedlessMoves = round(100 * float64(l.moved) / float64(max(1, l.healthy)))
	return l.figures, nil
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }

func (l *loop) measureProbeRate(ctx context.Context) error {
	const settling, span = time.Second, 3 * time.Second
	trunks := l.bed.Fabric.Trunks()
	sent := func() (total uint64) {
		for _, link := range trunks {
			total += l.bed.Counters(link.From).OutPackets
		}
		return total
	}
	if err := errors.Join(l.bed.AwaitSteady(ctx, giveUp), lab.Sleep(ctx, settling)); err != nil {
		return err
	}
	before, began := sent(), time.Now()
	err := lab.Sleep(ctx, span)
	l.figures.ProbeRate = math.Round(float64(sent()-before) / float64(len(trunks)) / time.Since(began).Seconds())
	return err
}

// trial takes one fault from injection to the link's return.
func (l *loop) trial(ctx context.Context, link models.Link, fault lab.Fault) (time.Duration, error) {
	faulty := func(other models.Link) bool { return other == link || fault.Down && other == link.Reverse() }
	before, err := l.survey(ctx)
	if err != nil {
		return 0, err
	}
	// The pause keeps the fault from falling in step with any of the loop's timers.
	if err := lab.Sleep(ctx, time.Duration(l.rand.Int64N(int64(200*time.Millisecond)))); err != nil {
		return 0, err
	}

	began := time.Now()
	if err := l.bed.Inject(link, fault); err != nil {
		return 0, err
	}
	left, after, err := l.awaitDeparture(ctx, before, faulty, began.Add(giveUp))
	if err != nil {
		return 0, err
	}
	if after == nil {
		l.figures.Unsteered++
	}
	for i, journey := range after {
		if !slices.ContainsFunc(before[i].Links, faulty) {
			l.healthy++
			if !samePath(before[i], journey) {
				l.moved++
			}
		}
	}

	if err := errors.Join(l.bed.Clear(), l.bed.AwaitSteady(ctx, 2*giveUp)); err != nil {
		return 0, err
	}
	return left.Sub(began), l.countWrong(ctx, faulty)
}

// survey finds the path of every flow. It sends again what does not arrive,
// which under a fault is what crosses it, or once in a while what met a full queue.
func (l *loop) survey(ctx context.Context) ([]lab.Journey, error) {
	journeys, err := l.bed.Trace(ctx, l.flows)
	if err != nil {
		return nil, err
	}
	var missing []int
	var flows []models.Flow
	for i, journey := range journeys {
		if !journey.Delivered {
			missing, flows = append(missing, i), append(flows, l.flows[i])
		}
	}
	again, err := l.bed.Trace(ctx, flows)
	for i, journey := range again {
		journeys[missing[i]] = journey
	}
	return journeys, err
}

func samePath(a, b lab.Journey) bool {
	return len(a.Links) == len(b.Links) && !slices.ContainsFunc(a.Links, func(link models.Link) bool { return !slices.Contains(b.Links, link) })
}

func (l *loop) countWrong(ctx context.Context, faulty func(models.Link) bool) error {
	incidents, err := l.bed.API.Incidents(ctx, &weftv1.ListIncidentsRequest{IncludeClosed: true})
	for _, incident := range incidents {
		if incident.GetId() > l.lastIncident && !faulty(testbed.LinkOf(incident)) {
			l.figures.WrongLink++
		}
		l.lastIncident = max(l.lastIncident, incident.GetId())
	}
	return err
}
