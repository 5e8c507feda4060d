// Package collide measures what placing flows does for real TCP: on BMv2, it makes the
// kernel's connections hash onto one slow link, and times them before and after Weft acts.
package collide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	// Two cores carry this many flows at this speed, with their acknowledgements.
	flowCount                = 3
	speed     models.BitRate = 2e6

	// A goodput is taken over window, once TCP has had warmUp, or Weft settling.
	warmUp, settling, window = 3 * time.Second, 15 * time.Second, 10 * time.Second

	// A flow alone that has less than this share of its link is held back by the machine.
	leastAlone = 0.85

	patience = 2 * time.Minute
	reason   = "to measure colliding flows"

	serverPort = 5001
	// Source ports are tried from the first on. All fail to collide once in 10^35 runs.
	firstPort, triedPorts = 20000, 200
)

// Options say how to run the benchmark.
type Options struct {
	// Dir gets the lab's files. Agent is as in lab.Options.
	Dir, Agent string
	Seed       uint64
	// Progress, if set, gets a line for each step, and the controller's warnings.
	Progress io.Writer
}

// Figures are the outcome. Goodputs are in megabits a second, as read by the receivers.
type Figures struct {
	Flows int     `json:"flows"`
	Link  float64 `json:"link_mbps"`
	// Fair is the goodput of one such flow, alone in the fabric.
	Fair float64 `json:"fair_share_mbps"`
	// Before and After are those of the slowest flow.
	Before float64 `json:"slowest_before_mbps"`
	After  float64 `json:"slowest_after_mbps"`
	// Ratio is After over Fair.
	Ratio float64 `json:"after_vs_fair"`
}

// Run needs what a BMv2 lab does, and takes about a minute.
func Run(ctx context.Context, options Options) (figures Figures, err error) {
	progress := cmp.Or(options.Progress, io.Discard)
	bed, err := testbed.Start(ctx, lab.Options{
		Dir: options.Dir, Agent: options.Agent, Seed: options.Seed, Dataplane: lab.BMv2, Speed: speed,
		Spec: blueprint.Spec{Shape: "leaf-spine", Leaves: 2, Spines: flowCount, Hosts: flowCount},
	})
	if err != nil {
		return figures, err
	}
	defer func() { err = errors.Join(err, bed.Close()) }()
	bed.Serve(ctx, slog.New(slog.NewTextHandler(progress, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err := bed.AwaitSteady(ctx, patience); err != nil {
		return figures, err
	}
	if _, err := bed.API.Freeze(ctx, &weftv1.FreezeRequest{Reason: reason}); err != nil {
		return figures, fmt.Errorf("freezing the controller: %w", err)
	}
	flows, err := colliding(ctx, bed.Lab, fmt.Sprint("spine", 1+options.Seed%flowCount))
	if err != nil {
		return figures, err
	}

	running := newTransfers(ctx, bed.Lab)
	defer func() { err = errors.Join(err, running.close()) }()
	figures = Figures{Flows: flowCount, Link: float64(speed) / 1e6}
	for _, step := range []struct {
		name    string
		begin   func() error
		wait    time.Duration
		slowest *float64
	}{
		{"alone", func() error { return running.start(flows[:1]) }, warmUp, &figures.Fair},
		{"colliding", func() error { return running.start(flows[1:]) }, warmUp, &figures.Before},
		{"after Weft has acted", func() error {
			_, err := bed.API.Unfreeze(ctx, &weftv1.UnfreezeRequest{Reason: reason})
			return err
		}, settling, &figures.After},
	} {
		if err := step.begin(); err != nil {
			return figures, err
		}
		goodputs, err := running.measure(step.wait, window)
		if err != nil {
			return figures, err
		}
		fmt.Fprintf(progress, "%s: %v\n", step.name, goodputs)
		*step.slowest = math.Round(float64(slices.Min(goodputs))/1e3) / 1e3
		if figures.Fair < leastAlone*figures.Link {
			return figures, fmt.Errorf("one flow alone had only %s of a link of %s, so the switches are short of time; run this with two idle cores", goodputs[0], speed)
		}
	}
	figures.Ratio = math.Round(1e3*figures.After/figures.Fair) / 1e3
	return figures, nil
}

// colliding returns a flow from each host of the first leaf to its like on the second, all
// by way of one spine. It tries source ports, with a segment each, and watches the spine's cables.
func colliding(ctx context.Context, l *lab.Lab, spine string) ([]models.Flow, error) {
	var crossed atomic.Pointer[models.Flow]
	crossed.Store(new(models.Flow))
	l.Tap(func(at models.Port, data []byte) {
		if packet, err := frame.Decode(data); err == nil && at.Node == spine && packet.Flow.Dst.Port() == serverPort {
			crossed.Store(&packet.Flow)
		}
	})
	address := func(host, port int) netip.AddrPort {
		return netip.AddrPortFrom(l.Fabric.Hosts[host].NICs[0].Addresses[0].Addr(), uint16(port))
	}
	flows := make([]models.Flow, flowCount)
	for i := range flows {
		for port := firstPort; !flows[i].Src.IsValid(); port++ {
			flow := models.Flow{Src: address(i, port), Dst: address(flowCount+i, serverPort), Protocol: models.ProtocolTCP}
			_, err := l.Stream(ctx, lab.Stream{Flow: flow, Packets: 1})
			switch err = cmp.Or(err, ctx.Err()); {
			case err != nil:
				return nil, err
			case *crossed.Load() == flow:
				flows[i] = flow
			case port == firstPort+triedPorts:
				return nil, fmt.Errorf("none of %d flows from %s crossed %s; see the lab's logs", triedPorts, flow.Src.Addr(), spine)
			}
		}
	}
	return flows, nil
}
