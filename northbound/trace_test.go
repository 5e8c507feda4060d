package northbound_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/client"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

type teller = func(models.TraceNews) error

func inState(state models.TraceState) models.TraceNews {
	return models.TraceNews{Trace: models.Trace{State: state}}
}

// A patient source runs each trace until it is stopped, and counts those that run.
type patient struct{ begun, running atomic.Int32 }

func (p *patient) source() northbound.Source {
	return northbound.Source{Trace: func(ctx context.Context, request models.TraceRequest, stop <-chan struct{}, tell teller) error {
		p.begun.Add(1)
		p.running.Add(1)
		defer p.running.Add(-1)
		if err := tell(inState(models.TraceRunning)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-stop:
		case <-time.After(time.Hour):
		}
		return tell(models.TraceNews{Trace: models.Trace{State: models.TraceDone, Request: request, Verdict: models.Finding{Cause: models.CauseLoop, Text: "bad \xff"}}})
	}}
}

// telling returns a source that tells some news, and then returns an error.
func telling(err error, all ...models.TraceNews) northbound.Source {
	return northbound.Source{Trace: func(_ context.Context, _ models.TraceRequest, _ <-chan struct{}, tell teller) error {
		for _, news := range all {
			if err := tell(news); err != nil {
				return err
			}
		}
		return err
	}}
}

func (r *rig) traceStream(requests ...*weftv1.TraceRequest) weftv1.WeftService_TraceClient {
	r.Helper()
	conn, err := socket.Peer{Address: "a:1", Network: &r.network}.Client()
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = conn.Close() })
	stream, err := weftv1.NewWeftServiceClient(conn).Trace(r.Context(), grpc.MaxCallRecvMsgSize(2<<20))
	if err != nil {
		r.Fatal(err)
	}
	for _, request := range requests {
		_ = stream.Send(request)
	}
	return stream
}

func anyTask() *weftv1.TraceRequest {
	return &weftv1.TraceRequest{Step: &weftv1.TraceRequest_Task{Task: &weftv1.TraceTask{}}}
}

func readToEnd(stream weftv1.WeftService_TraceClient) (err error) {
	for err == nil {
		_, err = stream.Recv()
	}
	return err
}

func TestAStoppedTraceGivesItsVerdictThroughAStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, stop, began := &rig{T: t}, make(chan struct{}), time.Now()
		r.standby("a:1", "b:1")
		r.run("b:1", new(patient).source())
		task := &weftv1.TraceTask{
			Mode: "inject", Packets: 7, Duration: durationpb.New(time.Minute), Capture: true, Payload: true, Size: 65535, Ttl: 255,
			Filter: &weftv1.Filter{
				Outer: &weftv1.Match{Source: "10.1.0.0/24", Destination: "10.2.0.9/32", Protocol: 17, SourcePort: 1, DestinationPort: 4789},
				Inner: &weftv1.Match{Source: "fd00::/8", Protocol: 6, SourcePort: 2, DestinationPort: 65535}, Vni: new(uint32(0)),
			},
		}
		time.AfterFunc(time.Minute, func() { close(stop) })
		got, err := r.client("a:1").Trace(t.Context(), task, stop, nil)
		if err != nil || !proto.Equal(got.GetTask(), task) || got.GetActor() != "unknown" || got.GetVerdict().GetText() != "bad \uFFFD" || time.Since(began) != time.Minute {
			t.Errorf("got %v, %v after %s", got, err, time.Since(began))
		}
	})
}

func TestNoNumberOfATaskIsCutShort(t *testing.T) {
	var p patient
	_, api := only(t, p.source())
	for field, task := range map[string]*weftv1.TraceTask{
		"packets": {Packets: 1 << 31}, "size": {Size: 1<<16 + 100}, "ttl": {Ttl: 257}, "duration": {Duration: durationpb.New(-1)},
		"filter.vni":                    {Filter: &weftv1.Filter{Vni: new(uint32(1 << 24))}},
		"filter.queue_pair":             {Filter: &weftv1.Filter{QueuePair: new(uint32(1 << 24))}},
		"filter.outer.protocol":         {Filter: &weftv1.Filter{Outer: &weftv1.Match{Protocol: 262}}},
		"filter.outer.source":           {Filter: &weftv1.Filter{Outer: &weftv1.Match{Source: "host1"}}},
		"filter.outer.source_port":      {Filter: &weftv1.Filter{Outer: &weftv1.Match{SourcePort: 1 << 16}}},
		"filter.inner.destination":      {Filter: &weftv1.Filter{Inner: &weftv1.Match{Destination: "10.0.0.0/33"}}},
		"filter.inner.destination_port": {Filter: &weftv1.Filter{Inner: &weftv1.Match{DestinationPort: 1<<16 + 22}}},
	} {
		_, err := api.Trace(t.Context(), task, nil, func(*weftv1.TraceResponse) error { return errors.New("it began") })
		if refusal, ok := errors.AsType[*models.Refusal](err); !ok || refusal.Ground != models.GroundInvalid || !strings.HasPrefix(refusal.Text, field+": ") {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestATraceWithoutAVerdictFails(t *testing.T) {
	full := &models.Refusal{Ground: models.GroundLimit, Text: "the table is full"}
	running := inState(models.TraceRunning)
	for name, c := range map[string]struct {
		source northbound.Source
		code   codes.Code
	}{
		"refused at once": {telling(full), codes.ResourceExhausted},
		"refused later":   {telling(nil, running, models.TraceNews{Trace: models.Trace{State: models.TraceRefused, Refusal: full}}), codes.ResourceExhausted},
		"deposed":         {telling(socket.NotLeader(""), running), codes.Aborted},
		"failed":          {telling(context.Canceled, running), codes.Aborted},
		"unfinished":      {telling(nil, running), codes.Internal},
		"unable":          {northbound.Source{}, codes.Unimplemented},
	} {
		_, api := only(t, c.source)
		_, err := api.Trace(t.Context(), nil, nil, nil)
		if refusal, _ := errors.AsType[*models.Refusal](err); status.Code(err) != c.code || (refusal != nil && refusal.Text == full.Text) != strings.HasPrefix(name, "refused") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAStopOrTheEndOfTheStreamEndsATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.run("a:1", new(patient).source())
		stop := &weftv1.TraceRequest{Step: &weftv1.TraceRequest_Stop{Stop: true}}
		for want, requests := range map[string][]*weftv1.TraceRequest{
			"no task came": nil, "must hold a task": {stop}, "takes one task": {anyTask(), anyTask()}, "EOF": {anyTask(), {}, stop, stop},
		} {
			began := time.Now()
			if err := readToEnd(r.traceStream(requests...)); !strings.Contains(err.Error(), want) || time.Since(began) > 10*time.Second {
				t.Errorf("got %v after %s, want %s", err, time.Since(began), want)
			}
		}
		stream, began := r.traceStream(anyTask()), time.Now()
		if err := errors.Join(stream.CloseSend(), readToEnd(stream)); !errors.Is(err, io.EOF) || time.Since(began) != time.Hour {
			t.Errorf("got %v after %s", err, time.Since(began))
		}
	})
}

func TestAFailoverDoesNotStartATraceAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p patient
		r := &rig{T: t}
		_, end := r.run("a:1", p.source())
		time.AfterFunc(time.Second, func() {
			r.run("b:1", p.source())
			end()
		})
		_, err := r.client("a:1", "b:1").Trace(t.Context(), nil, nil, nil)
		if status.Code(err) != codes.Aborted || !strings.Contains(err.Error(), "run it again") || p.begun.Load() != 1 {
			t.Errorf("got %v after %d traces", err, p.begun.Load())
		}
	})
}

// A mortal connection stays open, and says nothing once it is dead.
type mortal struct {
	net.Conn
	dead *atomic.Bool
}

func (m mortal) Write(data []byte) (int, error) {
	if m.dead.Load() {
		return len(data), nil
	}
	return m.Conn.Write(data)
}

func (m mortal) Close() error {
	if m.dead.Load() {
		return nil
	}
	return m.Conn.Close()
}

func TestTheTraceOfADeadCallerEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p patient
		var dead atomic.Bool
		r := &rig{T: t}
		r.run("a:1", p.source())
		api, err := client.New("a:1", grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := r.network.Dial(ctx, address)
			return mortal{conn, &dead}, err
		}))
		if err != nil {
			t.Fatal(err)
		}
		defer api.Close()
		go func() { _, _ = api.Trace(t.Context(), nil, nil, nil) }()
		time.Sleep(time.Minute)
		before := p.running.Load()
		dead.Store(true)
		if time.Sleep(21 * time.Second); before != 1 || p.running.Load() != 0 {
			t.Errorf("%d ran, and %d still do", before, p.running.Load())
		}
	})
}

// largeNews has some 3 MiB in each of its lists.
func largeNews() models.TraceNews {
	news, period := inState(models.TraceDone), models.TracePeriod{Number: 1, Entered: 5}
	end := netip.MustParseAddrPort("[fd00::1]:1")
	for i := range models.MaxTracePackets {
		name := fmt.Sprintf("%0300d", i)
		period.Links = append(period.Links, models.LinkCount{Link: models.Link{From: models.Port{Node: name}}, Sent: uint64(i)})
		news.Trace.Paths = append(news.Trace.Paths, models.TracePath{Hops: []models.TraceHop{{Switch: name}}, Packets: i})
		news.Trace.Packets = append(news.Trace.Packets, models.TracedPacket{ID: uint32(i), Flow: models.Flow{Src: end, Dst: end}})
		news.Trace.Notes = append(news.Trace.Notes, name)
		news.Frames = append(news.Frames, models.TraceFrame{Packet: uint32(i), Data: []byte(name)})
	}
	news.Trace.Links, news.Periods = period.Links, []models.TracePeriod{period}
	return news
}

func TestALargeTraceComesWholeInSmallPieces(t *testing.T) {
	r := &rig{T: t}
	r.run("a:1", telling(nil, largeNews()))
	if err := readToEnd(r.traceStream(anyTask())); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	var frames []*weftv1.TraceFrame
	got, err := r.client("a:1").Trace(t.Context(), nil, nil, func(response *weftv1.TraceResponse) error {
		frames = append(frames, response.GetFrames()...)
		return nil
	})
	if err != nil || len(got.GetPeriods()) != 1 || got.GetPeriods()[0].GetEntered() != 5 || got.GetVerdict() == nil {
		t.Fatalf("got %d periods, %v", len(got.GetPeriods()), err)
	}
	links := got.GetPeriods()[0].GetLinks()
	for _, n := range []int{len(frames), len(links), len(got.GetLinks()), len(got.GetPaths()), len(got.GetPackets()), len(got.GetNotes())} {
		if n != models.MaxTracePackets {
			t.Fatalf("a list has %d items", n)
		}
	}
	for i := range uint32(models.MaxTracePackets) {
		if frames[i].GetPacket() != i || links[i].GetSent() != uint64(i) || got.GetPaths()[i].GetPackets() != i || got.GetPackets()[i].GetId() != i {
			t.Fatalf("item %d is out of place", i)
		}
	}
}

func TestATraceThatIsNotReadEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.run("a:1", telling(nil, largeNews(), largeNews()))
		stream := r.traceStream(anyTask())
		time.Sleep(31 * time.Second)
		if err := readToEnd(stream); status.Code(err) != codes.Aborted {
			t.Errorf("got %v", err)
		}
	})
}

func TestALongCountKeepsItsLosses(t *testing.T) {
	news := inState(models.TraceDone)
	for i := range 1500 {
		news.Periods = append(news.Periods, models.TracePeriod{Number: i + 1})
	}
	news.Periods[2].Findings = []models.Finding{{Cause: models.CauseWire}}
	_, api := only(t, telling(nil, news))
	got, err := api.Trace(t.Context(), nil, nil, nil)
	if kept := got.GetPeriods(); err != nil || len(kept) != 1000 || got.GetOmittedPeriods() != 500 || kept[0].GetNumber() != 3 || kept[1].GetNumber() != 502 {
		t.Errorf("kept %d and omitted %d, %v", len(kept), got.GetOmittedPeriods(), err)
	}
}
