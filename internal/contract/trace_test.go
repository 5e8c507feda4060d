package contract

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// What the scenes' config holds. Hosts 1 and 2 are on leaf1, and 3 and 4 on leaf2.
const (
	deniedPort, policedPort = 1001, 1002
	deniedVNI               = 30
	// narrowMTU is that of leaf2's port to host4.
	narrowMTU = 1200
)

func TestTracesNameEveryCause(t *testing.T) {
	onScenes(t, []scenario{
		{"delivered", delivered}, {"denied", denied}, {"no route", noRoute}, {"TTL expired", ttlExpired}, {"loop", loops},
		{"policed", policed}, {"past a port's MTU", pastPortMTU}, {"past a wire's MTU", pastWireMTU}, {"lost on the wire", lostOnWire},
		{"never entered", neverEntered}, {"counted", counted}, {"injected", injectedPackets}, {"queue drop", queueDrop},
	})
}

type scenario struct {
	name string
	play func(*scene)
}

// A scene is a whole product, which steers round no fault by itself.
type scene struct {
	*testing.T
	bed       *testbed.Testbed
	dataplane string
}

// onScenes plays scenarios in turn on one fabric of each data plane. The emulated one runs
// in virtual time, which has no subtests.
func onScenes(t *testing.T, scenarios []scenario) {
	t.Helper()
	t.Run(lab.Emulated, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := setScene(t, lab.Options{Dataplane: lab.Emulated, Network: &socket.Memory{}})
			for _, c := range scenarios {
				t.Log("scenario:", c.name)
				c.play(s)
				must(t, s.bed.Clear())
			}
		})
	})
	onBMv2Scene(t, scenarios)
}

func onBMv2Scene(t *testing.T, scenarios []scenario) {
	t.Helper()
	t.Run(lab.BMv2, func(t *testing.T) {
		needBMv2(t)
		bed := setScene(t, lab.Options{Dataplane: lab.BMv2, Agent: buildAgent(t, lab.BMv2)}).bed
		for _, c := range scenarios {
			t.Run(c.name, func(t *testing.T) { c.play(&scene{t, bed, lab.BMv2}) })
			must(t, bed.Clear())
		}
	})
}

func setScene(t *testing.T, options lab.Options) *scene {
	t.Helper()
	options.Dir, options.Seed, options.Spec = t.TempDir(), 1, blueprint.Spec{Shape: "leaf-spine", Family: "dual", Spines: 2, Leaves: 2, Hosts: 2}
	bed, err := testbed.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, bed.Close()) })

	bed.Config.Policy.Mode, bed.Config.Trace.Period = models.ModeApprove, 300*time.Millisecond
	from := func(port uint16) models.Filter { return models.Filter{Match: models.Match{SrcPort: port}} }
	tenant := models.Filter{VNI: label(deniedVNI), Inner: models.Match{Protocol: models.ProtocolTCP}}
	for i, sw := range bed.Config.Switches {
		switch sw.Name {
		case "leaf2":
			sw.MTUs = map[string]uint16{"eth4": narrowMTU}
			sw.ACL = []models.ACLRule{
				{Name: "backups", Filter: from(policedPort), Action: models.ACLPolice, BytesPerSecond: 20_000, Burst: 10_000},
				{Name: "evicted", Filter: tenant, Action: models.ACLDeny},
			}
		case "spine1", "spine2":
			sw.ACL = []models.ACLRule{{Name: "other", Filter: from(1), Action: models.ACLDeny}, {Name: "quarantine", Filter: from(deniedPort), Action: models.ACLDeny}}
		}
		bed.Config.Switches[i] = sw
	}
	bed.Serve(t.Context(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	must(t, bed.Await(t.Context(), patience, "all hosts reach each other", func(ctx context.Context) (bool, error) {
		if status, err := bed.API.Status(ctx); !status.GetConverged() || status.GetLanes() == 0 || status.GetLocatedLanes() < status.GetLanes() {
			return false, err
		}
		count, err := bed.Check(ctx, 100)
		return count.Delivered == count.Sent, err
	}))
	return &scene{t, bed, options.Dataplane}
}

func (s *scene) must(err error) {
	s.Helper()
	must(s.T, err)
}

// aim starts a stream at host1, and returns the links that it would take with no rule in its way.
func (s *scene) aim(stream lab.Stream, to string) (lab.Stream, []models.Link) {
	s.Helper()
	stream.DSCP, stream.Packets = 26, cmp.Or(stream.Packets, 30)
	stream, err := s.bed.Aim(stream, "host1", to)
	s.must(err)
	journeys, err := s.bed.Trace(s.Context(), []models.Flow{stream.Flow})
	s.must(err)
	var path []models.Link
	for node := "host1"; ; {
		i := slices.IndexFunc(journeys[0].Links, func(l models.Link) bool { return l.From.Node == node })
		if i < 0 {
			return stream, path
		}
		path, node = append(path, journeys[0].Links[i]), journeys[0].Links[i].To.Node
	}
}

func fromPort(port uint16) models.Flow {
	return models.Flow{Src: netip.AddrPortFrom(netip.Addr{}, port)}
}

func taskFor(mode models.TraceMode, f models.Filter, packets int) *weftv1.TraceTask {
	match := func(m models.Match) *weftv1.Match {
		out := &weftv1.Match{Protocol: uint32(m.Protocol), SourcePort: uint32(m.SrcPort), DestinationPort: uint32(m.DstPort)}
		if m.Src.IsValid() {
			out.Source, out.Destination = m.Src.String(), m.Dst.String()
		}
		return out
	}
	filter := &weftv1.Filter{Outer: match(f.Match)}
	if f.VNI.Set {
		filter.Vni, filter.Inner = &f.VNI.Number, match(f.Inner)
	}
	if f.QueuePair.Set {
		filter.QueuePair = &f.QueuePair.Number
	}
	return &weftv1.TraceTask{Mode: string(mode), Filter: filter, Packets: uint32(packets), Duration: durationpb.New(patience)}
}

// begin returns once a trace takes packets. finish stops it, if it has not ended by itself.
func (s *scene) begin(task *weftv1.TraceTask) (finish func() *weftv1.Trace) {
	s.Helper()
	return s.beginCapture(task, func(*weftv1.TraceFrame) { s.Error("a copy came that was not asked for") })
}

func (s *scene) beginCapture(task *weftv1.TraceTask, captured func(*weftv1.TraceFrame)) (finish func() *weftv1.Trace) {
	s.Helper()
	var trace *weftv1.Trace
	running, stop, ended := make(chan struct{}, 1), make(chan struct{}), make(chan error, 1)
	go func() {
		var err error
		trace, err = s.bed.API.Trace(s.Context(), task, stop, func(news *weftv1.TraceResponse) error {
			for _, copied := range news.GetFrames() {
				captured(copied)
			}
			if state := news.GetTrace().GetState(); state != "" && state != string(models.TraceStarting) && len(running) == 0 {
				running <- struct{}{}
			}
			return nil
		})
		ended <- err
	}()
	select {
	case <-running:
	case err := <-ended:
		s.must(err)
		ended <- nil
	}
	return func() *weftv1.Trace {
		s.Helper()
		close(stop)
		s.must(receive(s.T, ended))
		return trace
	}
}

func (s *scene) follow(mode models.TraceMode, stream lab.Stream) (*weftv1.Trace, lab.StreamCount) {
	s.Helper()
	budget := stream.Packets
	if mode == models.TraceCount {
		budget = 0
	}
	finish := s.begin(taskFor(mode, stream.Filter(), budget))
	count, err := s.bed.Stream(s.Context(), stream)
	s.must(err)
	if count.Changed != 0 {
		s.Errorf("tracing changed %d packets", count.Changed)
	}
	return finish(), count
}

func linkOf(from, to *weftv1.Port) models.Link {
	return models.Link{From: models.Port{Node: from.GetNode(), Name: from.GetPort()}, To: models.Port{Node: to.GetNode(), Name: to.GetPort()}}
}

// wantVerdict passes over the fields that are zero in what is wanted, but for the Rule.
func (s *scene) wantVerdict(trace *weftv1.Trace, want models.Finding) {
	s.Helper()
	v := trace.GetVerdict()
	got := models.Finding{Cause: models.Cause(v.GetCause()), Switch: v.GetSwitch(), Link: linkOf(v.GetLink().GetFrom(), v.GetLink().GetTo()), Rule: v.GetRule(), Packets: v.GetPackets()}
	want.Switch, want.Link, want.Packets = cmp.Or(want.Switch, got.Switch), cmp.Or(want.Link, got.Link), cmp.Or(want.Packets, got.Packets)
	if got != want {
		s.Errorf("the verdict is %+v, want %+v\nfindings: %v\nlinks: %v\nnotes: %q", got, want, trace.GetFindings(), trace.GetLinks(), trace.GetNotes())
	}
}

// wantLoss holds a trace to what the lab counted: all that was lost has one cause.
func (s *scene) wantLoss(trace *weftv1.Trace, count lab.StreamCount, want models.Finding) {
	s.Helper()
	if want.Packets = uint64(count.Sent - count.Delivered); want.Packets == 0 {
		s.Errorf("no packet was lost to %s", want.Cause)
	}
	s.wantVerdict(trace, want)
	s.wantTotals(trace, count)
}

func (s *scene) wantTotals(trace *weftv1.Trace, count lab.StreamCount) {
	s.Helper()
	if trace.GetEntered() != uint64(count.Sent) || trace.GetDelivered() != uint64(count.Delivered) {
		s.Errorf("%d packets entered and %d were delivered, but the lab counts %+v", trace.GetEntered(), trace.GetDelivered(), count)
	}
}

// wantPath takes the links out of each switch.
func (s *scene) wantPath(trace *weftv1.Trace, links []models.Link) {
	s.Helper()
	var got, want []string
	for _, path := range trace.GetPaths() {
		for _, hop := range path.GetHops() {
			got = append(got, hop.GetSwitch()+":"+hop.GetOutPort())
		}
	}
	for _, link := range links {
		want = append(want, link.From.String())
	}
	if !slices.Equal(got, want) {
		s.Errorf("the path is %s, want %s", strings.Join(got, " "), strings.Join(want, " "))
	}
}

func delivered(s *scene) {
	for to, stream := range map[string]lab.Stream{"host3": {Sizes: []int{64, 1500}}, "fd00:2::101": {}, "host2": {}} {
		stream, path := s.aim(stream, to)
		trace, count := s.follow(models.TraceSample, stream)
		s.wantVerdict(trace, models.Finding{Cause: models.CauseDelivered, Link: path[len(path)-1], Packets: uint64(stream.Packets)})
		s.wantTotals(trace, count)
		s.wantPath(trace, path[1:])
	}

	// Two queue pairs share a 5-tuple, and the trace is of one.
	traced, _ := s.aim(lab.Stream{QueuePair: label(0x1a), Packets: 10}, "host3")
	other := traced
	other.QueuePair = label(0x1b)
	finish := s.begin(taskFor(models.TraceSample, traced.Filter(), 100))
	for _, stream := range []lab.Stream{other, traced} {
		if count, err := s.bed.Stream(s.Context(), stream); err != nil || count != (lab.StreamCount{Sent: 10, Delivered: 10}) {
			s.Errorf("RoCE to %v: %+v, %v", stream.QueuePair, count, err)
		}
	}
	s.wantVerdict(finish(), models.Finding{Cause: models.CauseDelivered, Packets: 10})
}

func denied(s *scene) {
	stream, path := s.aim(lab.Stream{Flow: fromPort(deniedPort)}, "fd00:2::101")
	trace, count := s.follow(models.TraceSample, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CauseDenied, Switch: path[1].To.Node, Rule: "quarantine"})
}

func noRoute(s *scene) {
	for to, at := range map[string]string{"10.99.0.1": "leaf1", "10.2.0.200": "leaf2"} {
		stream, _ := s.aim(lab.Stream{}, to)
		trace, count := s.follow(models.TraceSample, stream)
		s.wantLoss(trace, count, models.Finding{Cause: models.CauseNoRoute, Switch: at})
	}
}

func ttlExpired(s *scene) {
	stream, path := s.aim(lab.Stream{TTL: 2}, "host3")
	trace, count := s.follow(models.TraceSample, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CauseTTLExpired, Switch: path[1].To.Node})
}

// The loop is for an address that no probe goes to, since looping probes fill a BMv2 switch.
func loops(s *scene) {
	stream, path := s.aim(lab.Stream{Packets: 5, Rate: 20}, "10.2.0.200")
	s.must(s.bed.Inject(path[2], lab.Fault{Loop: true, Prefix: stream.Filter().Dst}))
	trace, count := s.follow(models.TraceSample, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CauseLoop, Switch: path[2].From.Node})
}

func policed(s *scene) {
	stream, _ := s.aim(lab.Stream{Flow: fromPort(policedPort), Sizes: []int{1000}}, "host3")
	trace, count := s.follow(models.TraceSample, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CausePoliced, Switch: "leaf2", Rule: "backups"})
}

func pastPortMTU(s *scene) {
	stream, path := s.aim(lab.Stream{Sizes: []int{narrowMTU, narrowMTU + 1}}, "host4")
	trace, count := s.follow(models.TraceSample, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CauseMTU, Switch: "leaf2", Link: path[3]})
}

func pastWireMTU(s *scene) {
	stream, path := s.aim(lab.Stream{Sizes: []int{200, 1500, 1400}}, "host3")
	s.must(s.bed.Inject(path[1], lab.Fault{MTU: 1400}))
	trace, count := s.follow(models.TraceSample, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CauseMTU, Link: path[1]})
}

func lostOnWire(s *scene) {
	for hop, loss := range map[int]models.Share{1: 1, 2: 0.4} {
		stream, path := s.aim(lab.Stream{}, "host3")
		s.must(s.bed.Inject(path[hop], lab.Fault{Loss: loss}))
		trace, count := s.follow(models.TraceSample, stream)
		s.wantLoss(trace, count, models.Finding{Cause: models.CauseWire, Link: path[hop]})
		s.must(s.bed.Clear())
	}
}

func neverEntered(s *scene) {
	stream, path := s.aim(lab.Stream{}, "host3")
	s.must(s.bed.Inject(path[0], lab.Fault{Prefix: stream.Filter().Dst}))
	trace, _ := s.follow(models.TraceSample, stream)
	s.wantVerdict(trace, models.Finding{Cause: models.CauseNeverEntered, Link: path[0]})
	s.wantTotals(trace, lab.StreamCount{})
}

// The lab's congestion is outside a BMv2 switch. To fill the switch's own queue, the port is
// slowed until the switch waits for it.
func queueDrop(s *scene) {
	stream, path := s.aim(lab.Stream{Sizes: []int{1500}}, "host3")
	full := path[2]
	if s.dataplane == lab.Emulated {
		s.must(s.bed.Inject(full, lab.Fault{Congest: 0.4}))
		trace, count := s.follow(models.TraceSample, stream)
		s.wantLoss(trace, count, models.Finding{Cause: models.CauseQueue, Link: full})
		return
	}
	s.configure(full.From.Node, fmt.Sprintf("tc qdisc add dev %s root tbf rate 3mbit burst 3000 limit 10000000", full.From.Name))
	defer s.configure(full.From.Node, "tc qdisc del root dev "+full.From.Name)
	stream.Rate, stream.Packets = 600, 1500
	finish := s.begin(taskFor(models.TraceSample, stream.Filter(), stream.Packets))
	_, err := s.bed.Stream(s.Context(), stream)
	s.must(err)
	s.must(s.bed.Await(s.Context(), patience, "the queue is empty", func(ctx context.Context) (bool, error) {
		journeys, err := s.bed.Trace(ctx, []models.Flow{stream.Flow})
		return err == nil && journeys[0].Delivered, err
	}))
	s.wantVerdict(finish(), models.Finding{Cause: models.CauseQueue, Link: full})
}

func counted(s *scene) {
	stream, path := s.aim(lab.Stream{Rate: 300, Packets: 600}, "host3")
	lossy := path[2]
	s.must(s.bed.Inject(lossy, lab.Fault{Loss: 0.03}))
	trace, count := s.follow(models.TraceCount, stream)
	s.wantLoss(trace, count, models.Finding{Cause: models.CauseWire, Link: lossy})

	var entered, lost uint64
	for _, period := range trace.GetPeriods() {
		entered += period.GetEntered()
		for _, link := range period.GetLinks() {
			if linkOf(link.GetFrom(), link.GetTo()) == lossy {
				lost += link.GetSent() - link.GetReceived()
			} else if link.GetQueued() != link.GetReceived() {
				s.Errorf("period %d has loss on a sound link: %v", period.GetNumber(), link)
			}
		}
	}
	if len(trace.GetPeriods()) < 3 || entered != uint64(count.Sent) || lost != uint64(count.Sent-count.Delivered) || trace.GetCopies() != 0 {
		s.Errorf("in %d periods %d packets entered and %d were lost, with %d copies; the lab counts %+v", len(trace.GetPeriods()), entered, lost, trace.GetCopies(), count)
	}
}

func injectedPackets(s *scene) {
	inject := func(stream lab.Stream) *weftv1.Trace {
		trace, err := s.bed.API.Trace(s.Context(), taskFor(models.TraceInject, stream.Filter(), 3), nil, nil)
		s.must(err)
		return trace
	}
	stream, path := s.aim(lab.Stream{Flow: fromPort(2000)}, "host3")
	reached := make(chan struct{}, 1<<10)
	s.bed.Tap(func(at models.Port, data []byte) {
		if packet, err := frame.Decode(data); err == nil && packet.Flow == stream.Flow && at == path[3].To {
			reached <- struct{}{}
		}
	})
	defer s.bed.Tap(func(models.Port, []byte) {})
	trace := inject(stream)
	s.wantVerdict(trace, models.Finding{Cause: models.CauseDelivered, Link: path[3], Packets: 3})
	s.wantPath(trace, path[1:])
	if len(reached) != 0 {
		s.Errorf("%d injected packets reached the host", len(reached))
	}

	s.must(s.bed.Inject(path[2], lab.Fault{Prefix: stream.Filter().Dst}))
	s.wantVerdict(inject(stream), models.Finding{Cause: models.CauseWire, Link: path[2], Packets: 3})
	s.must(s.bed.Clear())

	stream, _ = s.aim(lab.Stream{VNI: label(deniedVNI), Inner: models.Flow{Protocol: models.ProtocolTCP}}, "host3")
	s.wantVerdict(inject(stream), models.Finding{Cause: models.CauseDenied, Switch: "leaf2", Rule: "evicted", Packets: 3})
}
