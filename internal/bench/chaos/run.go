package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing/synctest"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/bench/chaos/check"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
)

const (
	// tick is how often a run looks at its agenda and at the controller's connections.
	tick = 50 * time.Millisecond

	// slowestBatch bounds the time that a switch takes to turn to a batch.
	slowestBatch = 20 * time.Millisecond

	// In one run of this many the controller crashes while it first programs the
	// switches. It shares no factor with the number of shapes.
	stumbleEvery = 5

	probeRate = 20
	burstRate = 500
)

// shapes are taken in turn.
func shapes() []blueprint.Spec {
	return []blueprint.Spec{
		{Shape: "rail", Spines: 4, Leaves: 3, Hosts: 2},
		{Shape: "leaf-spine", Spines: 3, Leaves: 3, Hosts: 1},
		{Shape: "rail", Spines: 2, Leaves: 3, Hosts: 2, Cables: 2, Family: "dual"},
		{Shape: "fat-tree", Spines: 4, Leaves: 4, Hosts: 1, Family: "ipv6"},
	}
}

// A run is one fabric, and what is done to it. One goroutine tells the story. It acts
// only when all others are at rest, and every batch takes some time, so the checker
// hears of each act before the next write.
type run struct {
	*testbed.Testbed
	job     job
	ctx     context.Context
	network socket.Network
	checker *check.Checker
	began   time.Time
	// plot draws the story, and nothing that depends on the controller.
	plot *rand.Rand

	faults map[models.Link]lab.Fault
	// cut holds when each line is to be mended.
	cut  map[lab.Line]time.Time
	life life

	// mu guards what the switches' and the store's goroutines share with the story's.
	mu     sync.Mutex
	result Result
	// chance draws for the switches.
	chance  *rand.Rand
	failing map[string]spell
	doom    doom
	// restarting is set while a write to forwarding counts against a restart.
	restarting bool
}

// errUnconverged ends a run early. Any other error is a failure of the benchmark.
var errUnconverged = errors.New("unconverged")

func play(ctx context.Context, j job) (Result, error) {
	// A run's own beginning shows what a fresh controller writes to a fresh fabric,
	// unless it is one of those in which that is cut short.
	var fresh []string
	begin := func(r *run) error {
		r.start()
		err := r.await("the controller is steady", r.steady)
		if fresh == nil {
			fresh = r.checker.Tables()
		}
		return err
	}
	stumbles := j.Number%stumbleEvery == 0
	if stumbles {
		if result, err := onFabric(ctx, j, begin); err != nil || len(result.Findings) > 0 {
			return result, err
		}
	}
	return onFabric(ctx, j, func(r *run) error {
		if stumbles {
			r.foredoom(atUpdate, 1+r.plot.IntN(len(fresh)))
		}
		converge := func(r *run) error { return r.converge(fresh) }
		for _, act := range []func(*run) error{begin, (*run).storm, (*run).relent, converge, (*run).restart, (*run).hobble, (*run).restart} {
			if err := act(r); err != nil {
				return err
			}
		}
		return nil
	})
}

func onFabric(ctx context.Context, j job, story func(*run) error) (Result, error) {
	r := &run{
		job: j, ctx: ctx, network: &socket.Memory{}, began: time.Now(), result: Result{Counts: Counts{runs: 1}},
		plot: rand.New(rand.NewPCG(j.Seed, uint64(j.Number))), chance: rand.New(rand.NewPCG(j.Seed, ^uint64(j.Number))),
		faults: map[models.Link]lab.Fault{}, cut: map[lab.Line]time.Time{}, failing: map[string]spell{},
	}
	spec := shapes()[j.Number%len(shapes())]
	var err error
	if r.Testbed, err = testbed.Start(ctx, lab.Options{Dir: j.Dir, Spec: spec, Seed: r.plot.Uint64(), Network: r.network}); err != nil {
		return Result{}, err
	}
	r.Config.Rate, r.Config.Burst, r.Config.LinkBurst = probeRate, burstRate, burstRate
	r.tell("seed %d, run %d: %+v", j.Seed, j.Number, spec)
	if r.checker, err = check.New(r.Fabric, r.Config.CapacityFloor, r.tables); err == nil {
		err = r.SetHooks(emulator.Hooks{Delay: r.delay, Fail: r.fails, Wrote: r.wrote})
	}
	if err == nil {
		err = story(r)
	}
	if errors.Is(err, errUnconverged) {
		r.find(unconverged, 1, "%v", err)
		err = nil
	}
	err = errors.Join(err, r.kill())
	time.Sleep(slowestBatch)
	return r.result, errors.Join(err, r.Close())
}

func (r *run) tables(name string) []*p4.TableEntry {
	entries, _ := r.Tables(name) // which fails only for what is no emulated switch
	return entries
}

func (r *run) stamp(format string, args ...any) string {
	return fmt.Sprintf("%8.3f ", time.Since(r.began).Seconds()) + fmt.Sprintf(format, args...)
}

// tell adds a line to the story.
func (r *run) tell(format string, args ...any) {
	if r.job.Story {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.result.Story = append(r.result.Story, r.stamp(format, args...))
	}
}

func (r *run) count(name string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Counts[name] += n
}

// find adds to a count that must be zero, and says why.
func (r *run) find(name string, n int, format string, args ...any) {
	r.count(name, n)
	r.tell("FOUND "+format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Findings = append(r.result.Findings, r.stamp(format, args...))
}

// pass lets time go by, and does what falls due.
func (r *run) pass(d time.Duration) error {
	for ; d > 0; d -= tick {
		time.Sleep(min(d, tick))
		synctest.Wait()
		r.checker.Pass(min(d, tick), r.sight())
		for line, until := range r.cut {
			if time.Now().After(until) {
				r.tell("%s's %s line is mended", line.Node, line.Protocol)
				delete(r.cut, line)
				if err := r.Cut(line, false); err != nil {
					return err
				}
			}
		}
		if err := r.revive(); err != nil {
			return err
		}
	}
	return r.ctx.Err()
}

// sight is what the lab sees of the controller, and owes nothing to what that says.
func (r *run) sight() check.Sight {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := check.Sight{GNMI: map[string]bool{}, P4Runtime: map[string]bool{}, Probes: true}
	for _, sw := range r.Fabric.Switches {
		s.GNMI[sw.Name] = r.Connected(lab.Line{Node: sw.Name, Protocol: lab.GNMI})
		s.P4Runtime[sw.Name] = r.Connected(lab.Line{Node: sw.Name, Protocol: lab.P4Runtime})
		s.Probes = s.Probes && s.GNMI[sw.Name] && s.P4Runtime[sw.Name] && time.Now().After(r.failing[sw.Name].until)
	}
	for _, host := range r.Fabric.Hosts {
		s.Probes = s.Probes && r.Connected(lab.Line{Node: host.Name, Protocol: lab.Agent})
	}
	return s
}
