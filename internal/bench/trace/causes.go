package trace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	// A flow has been suffering for headStart when it is traced.
	headStart = 150 * time.Millisecond
	// A flow that never enters takes all the time that its trace is given.
	timeLimit = 1500 * time.Millisecond
	// cooling lets a port's counters finish telling of congestion that is over.
	cooling = 1500 * time.Millisecond
)

// A score is that of one series of faults.
type score struct {
	right, wrong, changed int
	times                 []time.Duration

	name     string
	bed      *testbed.Testbed
	dealer   *dealer
	progress io.Writer
}

func (s *score) play(ctx context.Context, options Options, name string, spoilt emulator.CopyFault) (err error) {
	if s.bed, err = start(ctx, options.Lab, name); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.bed.Close()) }()
	s.name, s.progress, s.dealer = name, options.Progress, newDealer(s.bed.Fabric, &s.bed.Config, options.Lab.Seed)
	faults := s.dealer.deal(options.Faults, &s.bed.Config)
	err = serve(ctx, s.bed)
	for _, sw := range s.bed.Fabric.Switches {
		err = errors.Join(err, s.bed.SpoilCopies(sw.Name, spoilt))
	}
	for i := 0; i < len(faults) && err == nil; i++ {
		err = s.try(ctx, faults[i])
	}
	return err
}

func (s *score) try(ctx context.Context, f fault) error {
	if flow := &f.stream.Flow; f.kind == unrouted {
		flow.Dst = netip.AddrPortFrom(s.dealer.nowhere(flow.Dst.Addr()), flow.Dst.Port())
	}
	path, err := s.pathOf(ctx, f.stream)
	if err != nil {
		return err
	}
	due, placed := s.dealer.aim(&f, path)
	if !placed {
		f.stream, _, _ = s.dealer.ends(f.stream.Flow.Src.Port())
		return s.try(ctx, f)
	}
	if due.harm != (lab.Fault{}) {
		if err := s.bed.Inject(due.link, due.harm); err != nil {
			return err
		}
	}
	verdict, took, err := s.trace(ctx, f.stream)
	if err != nil {
		return err
	}
	if s.mark(due, verdict); f.kind != shutOut {
		s.times = append(s.times, took)
	}
	if err := s.bed.Clear(); err != nil || f.kind != congested {
		return err
	}
	return lab.Sleep(ctx, cooling)
}

// pathOf sends one packet, and returns the links that it was put on.
func (s *score) pathOf(ctx context.Context, stream lab.Stream) ([]models.Link, error) {
	var mu sync.Mutex
	var path []models.Link
	stream.Packets = 1
	err := s.bed.TapWires(func(link models.Link, data []byte, _ bool) {
		if packet, err := frame.Decode(data); err == nil && packet.Flow == stream.Flow {
			mu.Lock()
			defer mu.Unlock()
			path = append(path, link)
		}
	})
	if err == nil {
		_, err = s.bed.Stream(ctx, stream)
	}
	mu.Lock()
	defer mu.Unlock()
	return path, errors.Join(err, s.bed.TapWires(nil), ctx.Err())
}

// trace has the stream's 100 packets a second traced, with the default budget.
func (s *score) trace(ctx context.Context, stream lab.Stream) (verdict *weftv1.Finding, took time.Duration, err error) {
	flowing, stop := context.WithCancel(ctx)
	var sender sync.WaitGroup
	var count lab.StreamCount
	var sendErr error
	sender.Go(func() { count, sendErr = s.bed.Stream(flowing, stream) })
	defer func() {
		stop()
		sender.Wait()
		s.changed, err = s.changed+count.Changed, errors.Join(err, sendErr)
	}()
	if err := lab.Sleep(ctx, headStart); err != nil {
		return nil, 0, err
	}
	began := time.Now()
	result, err := s.bed.API.Trace(ctx, &weftv1.TraceTask{Filter: filterOf(stream.Filter()), Duration: durationpb.New(timeLimit)}, nil, nil)
	return result.GetVerdict(), time.Since(began), err
}

func (s *score) mark(due truth, verdict *weftv1.Finding) {
	placed := linkOf(verdict.GetLink().GetFrom(), verdict.GetLink().GetTo()) == due.link
	if due.node != "" {
		placed = verdict.GetSwitch() == due.node
	}
	switch cause := models.Cause(verdict.GetCause()); {
	case cause == due.cause && placed && verdict.GetRule() == due.rule:
		s.right++
		return
	case cause != models.CauseUnknown:
		s.wrong++
	}
	fmt.Fprintf(s.progress, "%s: it was %+v, and Weft said: %s\n", s.name, due, verdict.GetText())
}
