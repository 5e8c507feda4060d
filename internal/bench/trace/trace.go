// Package trace measures weft trace. What became of each packet is what the lab saw on
// its wires, and the controller is asked only through its API.
package trace

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// MaxFaults keeps a switch's policers within their limit.
const MaxFaults = 500

// Options say how to run.
type Options struct {
	// Lab gives the folder, the seed and the network.
	Lab lab.Options
	// Faults are traced once with all copies and once without, Packets are counted, and
	// Copies go through the core. Zero leaves that part out.
	Faults, Packets, Copies int
	// Progress gets a line for each verdict that is not right.
	Progress io.Writer
}

// Figures are the outcome.
type Figures struct {
	// A verdict is right if it has the cause, the place and the rule.
	Accuracy      float64 `json:"cause_accuracy"`
	LossyAccuracy float64 `json:"cause_accuracy_lossy"`
	// Wrong counts the verdicts of both series that were neither right nor "unknown".
	Wrong  int `json:"wrong_verdicts"`
	Faults int `json:"faults"`
	// Changed counts the packets that a host got with other bytes than were sent.
	Changed int `json:"changed_packets"`
	// These run from the request to the final result, for flows that enter the fabric.
	Verdict    float64 `json:"verdict_s"`
	VerdictP90 float64 `json:"verdict_p90_s"`
	VerdictMax float64 `json:"verdict_max_s"`

	// CountError adds up, over all links and periods, how far the packets sent and
	// received are from the truth.
	CountError    uint64 `json:"count_error"`
	Counted       uint64 `json:"count_packets"`
	CountedLosses uint64 `json:"count_losses"`
	ColourChanges int    `json:"colour_changes"`

	CopyRate float64 `json:"copies_per_s"`
	Copies   int     `json:"copies"`
	// These are what is in use while the first of those traces and the last are at their fullest.
	FirstHeap float64 `json:"heap_first_mb"`
	LastHeap  float64 `json:"heap_last_mb"`
}

// Run takes the measurements, one after the other.
func Run(ctx context.Context, options Options) (f Figures, err error) {
	if options.Faults < 0 || options.Faults > MaxFaults || options.Packets < 0 || options.Copies < 0 {
		return f, fmt.Errorf("--faults must be from 0 to %d, and --packets and --copies cannot be negative", MaxFaults)
	}
	if options.Faults > 0 {
		err = f.measureCauses(ctx, options)
	}
	if options.Packets > 0 && err == nil {
		err = f.measureCounts(ctx, options)
	}
	if options.Copies > 0 && err == nil {
		err = f.measureCopies(ctx, options)
	}
	return f, err
}

func (f *Figures) measureCauses(ctx context.Context, options Options) error {
	var whole, lossy score
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return whole.play(ctx, options, "whole", emulator.CopyFault{}) })
	group.Go(func() error {
		return lossy.play(ctx, options, "lossy", emulator.CopyFault{Loss: 0.1, Duplicate: 0.1, Reorder: 0.3})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	f.Faults, f.Wrong, f.Changed = options.Faults, whole.wrong+lossy.wrong, whole.changed+lossy.changed
	f.Accuracy, f.LossyAccuracy = round(float64(whole.right)/float64(f.Faults)), round(float64(lossy.right)/float64(f.Faults))
	if slices.Sort(whole.times); len(whole.times) > 0 {
		at := func(percent int) float64 { return round(whole.times[(len(whole.times)-1)*percent/100].Seconds()) }
		f.Verdict, f.VerdictP90, f.VerdictMax = at(50), at(90), at(100)
	}
	return nil
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }

// start returns a three-tier lab whose controller, once served, steers around nothing.
func start(ctx context.Context, options lab.Options, name string) (*testbed.Testbed, error) {
	options.Dir, options.Dataplane, options.Spec = options.Dir+"/"+name, lab.Emulated, blueprint.Spec{Shape: "fat-tree", Family: "dual"}
	bed, err := testbed.Start(ctx, options)
	if err == nil {
		bed.Config.Policy.Mode, bed.Config.Rate, bed.Config.Burst = models.ModeApprove, 20, 300
	}
	return bed, err
}

func serve(ctx context.Context, bed *testbed.Testbed) error {
	bed.Serve(ctx, slog.New(slog.DiscardHandler))
	return bed.AwaitSteady(ctx, time.Minute)
}

func filterOf(f models.Filter) *weftv1.Filter {
	match := func(m models.Match) *weftv1.Match {
		text := func(p netip.Prefix) string {
			if !p.IsValid() {
				return ""
			}
			return p.String()
		}
		return &weftv1.Match{
			Source: text(m.Src), Destination: text(m.Dst), Protocol: uint32(m.Protocol), SourcePort: uint32(m.SrcPort), DestinationPort: uint32(m.DstPort),
		}
	}
	filter := &weftv1.Filter{Outer: match(f.Match), Inner: match(f.Inner)}
	if f.VNI.Set {
		filter.Vni = &f.VNI.Number
	}
	if f.QueuePair.Set {
		filter.QueuePair = &f.QueuePair.Number
	}
	return filter
}

func linkOf(from, to *weftv1.Port) models.Link {
	return models.Link{From: models.Port{Node: from.GetNode(), Name: from.GetPort()}, To: models.Port{Node: to.GetNode(), Name: to.GetPort()}}
}
