package trace

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/daemon"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
)

// stepCopies are given to the core at a time: half of the daemon's queue.
const stepCopies = 8192

// A replay drives a core from a recording, and answers for the switches.
type replay struct {
	*sim.Fabric
	recording
	// played is how often each slot's counters have had it.
	played  [models.MaxTraces]uint64
	slot    models.TraceSlot
	trace   models.Trace
	answers []models.Event
}

func (f *Figures) measureCopies(ctx context.Context, options Options) error {
	own, err := pipeline.Config()
	if err != nil {
		return err
	}
	r := &replay{Fabric: sim.New(sim.Config{Shape: sim.Shape{Pods: 1, Rails: 8, HostsPerPod: 4, Spines: 4}, Controller: daemon.CoreConfig(config.Defaults())})}
	for r.Now() < 6*time.Second {
		r.Step()
	}
	if err := r.record(own.GetP4Info(), rand.New(rand.NewPCG(options.Lab.Seed, 7))); err != nil {
		return err
	}
	r.Tap = r.answer

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var took time.Duration
	for f.Copies < options.Copies && ctx.Err() == nil {
		// Weighing the heap takes a collection, which is not timed.
		weigh := func() {}
		if f.Copies == 0 || f.Copies+len(r.messages) >= options.Copies {
			weigh = func() {
				began := time.Now()
				if f.LastHeap = heap(); f.Copies == 0 {
					f.FirstHeap = f.LastHeap
				}
				took -= time.Since(began)
			}
		}
		began := time.Now()
		if err := r.play(weigh); err != nil {
			return err
		}
		took, f.Copies = took+time.Since(began), f.Copies+len(r.messages)
	}
	f.CopyRate = float64(int(float64(f.Copies) / took.Seconds()))
	return ctx.Err()
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return round(float64(stats.HeapAlloc) / 1e6)
}

// play runs one trace, and checks that each packet has been given its path.
func (r *replay) play(atFullest func()) error {
	_, effects, err := r.Core.StartTrace(r.Clock(), models.TraceRequest{Packets: models.MaxTracePackets})
	if err != nil {
		return err
	}
	for r.answer(&effects); r.trace.State == models.TraceStarting; {
		r.Step()
	}
	for batch := range slices.Chunk(r.messages, stepCopies) {
		for _, m := range batch {
			var raw emptypb.Empty // as southbound receives it
			if err := proto.Unmarshal(m.data, &raw); err != nil {
				return err
			}
			copied, err := m.decoder.Decode(raw.ProtoReflect().GetUnknown())
			if err != nil {
				return err
			}
			r.Say(copied)
		}
		r.Step()
	}
	atFullest()
	for r.played[r.slot]++; !r.trace.State.Final(); {
		r.Step()
	}
	var whole int
	for _, path := range r.trace.Paths {
		if len(path.Hops) == 3 && path.Hops[2].Out != "" {
			whole += path.Packets
		}
	}
	if t := r.trace; whole != r.packets || t.Delivered != models.MaxTracePackets || t.Verdict.Cause != models.CauseDelivered {
		return fmt.Errorf("a trace of recorded copies rebuilt %d paths of %d, and ended as %s with the verdict %q", whole, r.packets, t.State, t.Verdict.Text)
	}
	return nil
}

func (r *replay) answer(effects *controller.Effects) {
	for _, news := range effects.Traces {
		r.trace = news.Trace
	}
	for _, tracing := range effects.Tracings {
		answer := models.Traced{Switch: tracing.Switch, Revision: tracing.Revision, Read: tracing.Read}
		for slot := range models.TraceSlot(models.MaxTraces) {
			if !tracing.Read.Has(slot) {
				continue
			}
			r.slot = slot
			for _, c := range r.counts[tracing.Switch] {
				n := r.played[slot]
				answer.Counts = append(answer.Counts, models.TraceTally{Slot: slot, Port: c.Port, Received: n * c.Received, Queued: n * c.Queued, Sent: n * c.Sent})
			}
		}
		r.answers = append(r.answers, answer)
	}
}

// Step gives the core the answers that are due.
func (r *replay) Step() {
	r.Say(r.answers...)
	r.answers = r.answers[:0]
	r.Fabric.Step()
}
