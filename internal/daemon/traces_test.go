package daemon

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// withTracer has a controller that has converged, on a fabric with few probes.
func withTracer(t *testing.T, test func(*running)) {
	t.Helper()
	inVirtualTime(t, func(r *rig) {
		r.config.Rate = 20
		c := r.start(r.config, &disk{})
		c.converged()
		test(c)
	})
}

// flow sends from leaf1's NIC to leaf2's until the test ends, and checks that nothing arrives changed.
func (r *rig) flow(port uint16, stream lab.Stream) {
	stream.Flow = models.Flow{Src: netip.MustParseAddrPort("10.1.0.101:0"), Dst: netip.AddrPortFrom(netip.MustParseAddr("10.2.0.101"), port)}
	var sender sync.WaitGroup
	sender.Go(func() {
		if count, err := r.Stream(r.Context(), stream); err != nil || count.Changed > 0 || count.Delivered == 0 {
			r.Errorf("the flow to port %d: %+v, %v", port, count, err)
		}
	})
	r.Cleanup(sender.Wait)
}

func taskOf(mode models.TraceMode, port uint32, limit time.Duration) *weftv1.TraceTask {
	return &weftv1.TraceTask{Mode: string(mode), Duration: durationpb.New(limit), Filter: &weftv1.Filter{Outer: &weftv1.Match{DestinationPort: port}}}
}

// begin starts a trace, and returns the way to wait for its end.
func (c *running) begin(ctx context.Context, task *weftv1.TraceTask) func() (*weftv1.Trace, error) {
	var result *weftv1.Trace
	var err error
	var tracing sync.WaitGroup
	tracing.Go(func() { result, err = c.api.Trace(ctx, task, nil, nil) })
	time.Sleep(time.Millisecond)
	return func() (*weftv1.Trace, error) {
		tracing.Wait()
		return result, err
	}
}

func (c *running) wantRefusal(end func() (*weftv1.Trace, error), parts ...string) {
	c.Helper()
	result, err := end()
	refusal, refused := errors.AsType[*models.Refusal](err)
	if !refused {
		c.Fatalf("got %v, %v", result.GetVerdict(), err)
	}
	c.wantText(refusal.Text, parts...)
}

func isTaskTable(id uint32) bool {
	own, err := pipeline.Config()
	return err == nil && slices.ContainsFunc(own.GetP4Info().GetTables(), func(t *p4config.Table) bool {
		return t.GetPreamble().GetId() == id && strings.HasPrefix(t.GetPreamble().GetName(), "weft_task")
	})
}

func (r *rig) wantTraceRules(want int) {
	r.Helper()
	got, known := 0, map[uint32]bool{}
	for _, sw := range r.Fabric.Switches {
		entries, err := r.Tables(sw.Name)
		r.must(err)
		for _, entry := range entries {
			if _, asked := known[entry.GetTableId()]; !asked {
				known[entry.GetTableId()] = isTaskTable(entry.GetTableId())
			}
			if known[entry.GetTableId()] {
				got++
			}
		}
	}
	if got != want {
		r.Errorf("the switches hold %d rules of traces, want %d", got, want)
	}
}

func TestOverlappingTracesEachSeeAllTheirPackets(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{Rate: 50})
		c.flow(81, lab.Stream{Rate: 50})
		var ends []func() (*weftv1.Trace, error)
		for _, mode := range []models.TraceMode{models.TraceCount, models.TraceSample} {
			for _, port := range []uint32{0, 80} {
				task := taskOf(mode, port, 3*time.Second)
				if mode == models.TraceSample {
					task.Packets = 1000
				}
				ends = append(ends, c.begin(c.Context(), task))
			}
		}
		c.wantRefusal(c.begin(c.Context(), taskOf(models.TraceSample, 81, time.Second)), "room for 4 traces", "any -> any port 80")
		for i, end := range ends {
			result, err := end()
			if want := uint64(300 >> (i % 2)); err != nil || result.GetEntered() < want-2 || result.GetEntered() > want+20 || len(result.GetFindings()) != 1 ||
				result.GetDelivered() != result.GetEntered() || result.GetLostCopies() > 0 {
				c.Errorf("trace %d, of about %d packets: %d entered, %v, %v", i, want, result.GetEntered(), result.GetFindings(), err)
			}
			if i == 3 && slices.ContainsFunc(result.GetPackets(), func(p *weftv1.TracedPacket) bool { return !strings.Contains(p.GetFlow().String(), ":80") }) {
				c.Error("a trace has another's packets")
			}
		}
		c.wantTraceRules(0)
	})
}

func TestAFilterThatMatchesAllIsPacedAndSparesTheProbes(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{Rate: 5000})
		task := taskOf(models.TraceSample, 0, 2*time.Second)
		task.Packets = models.MaxTracePackets
		end := c.begin(c.Context(), task)
		link, err := c.Find("leaf2", "spine1")
		c.must(errors.Join(err, c.Inject(link, lab.Fault{Loss: 1})))
		result, err := end()
		if most := uint64(2.2 * float64(c.config.Trace.Rate)); err != nil || result.GetEntered() > most || result.GetEntered() < most/4 || len(result.GetPaths()) != 1 {
			c.Errorf("%d packets on %d paths, %v", result.GetEntered(), len(result.GetPaths()), err)
		}
		c.wantText(c.news(), "incident 1, "+link.String())
	})
}

func TestRulesGoHoweverATraceEnds(t *testing.T) {
	for name, interrupt := range map[string]func(*running, context.CancelFunc, func() (*weftv1.Trace, error)){
		"its client vanishes": func(_ *running, vanish context.CancelFunc, _ func() (*weftv1.Trace, error)) { vanish() },
		"the controller crashes": func(c *running, _ context.CancelFunc, _ func() (*weftv1.Trace, error)) {
			c.must(c.stop(ErrCrash))
			time.Sleep(time.Second)
			c.wantTraceRules(2)
			c.start(c.config, &disk{}).converged()
		},
		"its colour comes into use": func(c *running, _ context.CancelFunc, end func() (*weftv1.Trace, error)) {
			c.flow(81, lab.Stream{DSCP: 46})
			c.wantRefusal(end, "DSCP 46", "trace.period_bit")
			c.wantTraceRules(0)
		},
		"the ACL changes": func(c *running, _ context.CancelFunc, end func() (*weftv1.Trace, error)) {
			c.reload(func(cfg *config.Config) {
				cfg.Switches[0].ACL = []models.ACLRule{{Name: "all", Action: models.ACLPermit}}
			})
			c.wantRefusal(end, "reloaded")
		},
		"the mode becomes observe": func(c *running, _ context.CancelFunc, end func() (*weftv1.Trace, error)) {
			c.reload(func(cfg *config.Config) { cfg.Policy.Mode = models.ModeObserve })
			c.wantRefusal(end, "reloaded")
			c.wantRefusal(c.begin(c.Context(), taskOf(models.TraceSample, 0, time.Second)), "observe")
		},
		"a leaf is cut off for a while": func(c *running, _ context.CancelFunc, end func() (*weftv1.Trace, error)) {
			line := lab.Line{Node: "leaf1", Protocol: lab.P4Runtime}
			c.must(c.Cut(line, true))
			result, err := end()
			c.wantText(strings.Join(append(result.GetNotes(), cmp.Or(err, errors.New("")).Error()), "\n"), "may still be on leaf1")
			c.must(c.Cut(line, false))
			c.converged()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withTracer(t, func(c *running) {
				c.flow(80, lab.Stream{})
				ctx, vanish := context.WithCancel(c.Context())
				defer vanish()
				end := c.begin(ctx, taskOf(models.TraceCount, 0, time.Hour))
				time.Sleep(1500 * time.Millisecond)
				c.wantTraceRules(2)
				interrupt(c, vanish, end)
				time.Sleep(500 * time.Millisecond)
				c.wantTraceRules(0)
				_, _ = end()
			})
		})
	}
}

func TestARefusedTraceLeavesNothingBehind(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{})
		c.flow(81, lab.Stream{DSCP: 27})
		c.wantRefusal(c.begin(c.Context(), taskOf(models.TraceSample, 0, time.Second)), "10.2.0.101:81", "DSCP 27", "probes.mirror_bit")
		c.wantTraceRules(0)

		c.must(c.SetHooks(emulator.Hooks{Fail: func(w emulator.Write) bool {
			return w.Switch == "leaf2" && isTaskTable(w.Update.GetEntity().GetTableEntry().GetTableId())
		}}))
		c.wantRefusal(c.begin(c.Context(), taskOf(models.TraceSample, 80, time.Second)), "leaf2 refused")
		c.wantTraceRules(0)
		if status := c.converged(); len(status.GetProblems()) > 0 {
			c.Error(status.GetProblems())
		}

		c.must(c.SetHooks(emulator.Hooks{}))
		for range 2 * models.MaxTraces {
			if result, err := c.begin(c.Context(), taskOf(models.TraceSample, 80, time.Second))(); err != nil || result.GetDelivered() != 50 {
				c.Fatalf("%v, %v", result.GetVerdict(), err)
			}
		}
		c.wantText(c.trail(), "|trace|trace 3: sample any -> any port 80|")
	})
}

// way returns the link by which the flows go down to leaf2.
func (c *running) way() models.Link {
	c.Helper()
	result, err := c.begin(c.Context(), taskOf(models.TraceSample, 80, time.Second))()
	c.must(err)
	link, err := c.Find(result.GetPaths()[0].GetHops()[1].GetSwitch(), "leaf2")
	c.must(err)
	return link
}

func TestASwitchThatCannotBeReadIsNotBlamed(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{})
		link := c.way()
		end := c.begin(c.Context(), taskOf(models.TraceSample, 80, time.Second))
		time.Sleep(100 * time.Millisecond)
		c.must(c.Cut(lab.Line{Node: link.From.Node, Protocol: lab.P4Runtime}, true))
		if result, err := end(); err != nil || len(result.GetFindings()) != 1 || result.GetDelivered() != 50 || len(result.GetPaths()) != 1 {
			c.Errorf("%v, %v", result, err)
		}
		c.must(c.LoseNext(link, 10, toPort80))
		result, err := c.begin(c.Context(), taskOf(models.TraceSample, 80, time.Second))()
		if v := result.GetVerdict(); err != nil || v.GetCause() != string(models.CauseUnknown) || v.GetSwitch() != link.From.Node {
			c.Errorf("%v, %v", v, err)
		}
	})
}

func toPort80(data []byte) bool {
	packet, err := frame.Decode(data)
	return err == nil && packet.Flow.Dst.Port() == 80
}

func TestCountedLossThatNoProbeMeetsIsSteeredAround(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{Rate: 1000})
		link := c.way()
		end := c.begin(c.Context(), taskOf(models.TraceCount, 80, 10*time.Second))
		c.must(c.LoseNext(link, 30, toPort80))
		if time.Sleep(4 * time.Second); strings.Contains(c.news(), "incident") {
			c.Error("one burst made an incident")
		}
		for range 3 {
			c.must(c.LoseNext(link, 2, toPort80))
			time.Sleep(time.Second)
		}
		c.until("the link is drained", func() bool {
			used, _ := c.carries(link)
			return !used
		})
		result, err := end()
		if v := result.GetVerdict(); err != nil || v.GetCause() != string(models.CauseWire) || v.GetPackets() < 34 {
			c.Errorf("%v, %v", v, err)
		}
		c.wantText(c.news(), "incident 1, "+link.String()+": trace 2 counted")
		c.until("it has returned", func() bool { return strings.Contains(c.news(), "back in service") })
	})
}

func TestACountNamesALoop(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{})
		link := c.way()
		c.must(c.Inject(link, lab.Fault{Loop: true}))
		result, err := c.begin(c.Context(), taskOf(models.TraceCount, 80, time.Second))()
		if v := result.GetVerdict(); err != nil || v.GetCause() != string(models.CauseLoop) || v.GetLink().GetFrom().GetPort() != link.From.Name || v.GetSwitch() != link.From.Node {
			c.Errorf("%v, %v", v, err)
		}
	})
}

// What changes in the middle of a trace must not be taken to have held throughout.
func TestChangesDuringATrace(t *testing.T) {
	bounce := func(c *running, link models.Link) {
		c.must(c.Inject(link, lab.Fault{Down: true}))
		time.Sleep(700 * time.Millisecond)
		c.must(c.Clear())
	}
	for name, change := range map[string]func(c *running, way models.Link){
		"the host's link bounces": func(c *running, _ models.Link) {
			link, err := c.Find("leaf2", "host1")
			c.must(err)
			bounce(c, link)
		},
		"a trunk bounces": bounce,
		"the last leaf reboots after a loss": func(c *running, way models.Link) {
			c.must(c.LoseNext(way, 20, toPort80))
			time.Sleep(2 * time.Second)
			c.must(c.Reboot(c.Context(), "leaf2"))
		},
	} {
		for _, mode := range []models.TraceMode{models.TraceSample, models.TraceCount} {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				withTracer(t, func(c *running) {
					c.flow(80, lab.Stream{})
					way, task := c.way(), taskOf(mode, 80, 5*time.Second)
					if mode == models.TraceSample {
						task.Packets = 1000
					}
					end := c.begin(c.Context(), task)
					time.Sleep(1200 * time.Millisecond)
					change(c, way)
					result, err := end()
					c.must(err)
					var ended uint64
					for _, f := range result.GetFindings() {
						if ended += f.GetPackets(); f.GetCause() == string(models.CauseQueue) || f.GetCause() == string(models.CauseWire) && f.GetPackets() > 100 {
							c.Error(f.GetText())
						}
					}
					if ended != result.GetEntered() || result.GetDelivered() == ended && name != "a trunk bounces" {
						c.Errorf("%d entered, %d were delivered, and the findings have %d", result.GetEntered(), result.GetDelivered(), ended)
					}
				})
			})
		}
	}
}

func TestLossThatFollowsTheFlowDrainsOneLinkAtMost(t *testing.T) {
	withTracer(t, func(c *running) {
		c.flow(80, lab.Stream{})
		time.Sleep(time.Second)
		for _, spine := range []string{"spine1", "spine2", "spine3"} {
			link, err := c.Find(spine, "leaf2")
			c.must(errors.Join(err, c.LoseNext(link, 1e6, toPort80)))
		}
		result, err := c.begin(c.Context(), taskOf(models.TraceCount, 80, 20*time.Second))()
		c.must(err)
		c.wantText(strings.Join(result.GetNotes(), ""), "it may be leaf2")
		if strings.Contains(c.news(), "incident 2") {
			c.Error(c.news())
		}
	})
}
