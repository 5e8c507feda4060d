package api

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/access"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/internal/wire"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// taskPatience is how long a stream may go without saying what to trace.
const taskPatience = 10 * time.Second

var errUnread = status.Errorf(codes.Aborted, "the trace was ended, since the caller took no response in %s", chunkPatience)

// Trace implements the RPC.
func (s *Service) Trace(stream weftv1.WeftService_TraceServer) error {
	if s.source.Trace == nil {
		return lacking("trace packets")
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	tasks, stop := make(chan *weftv1.TraceTask, 1), make(chan struct{})
	go func() {
		if err := listen(stream, tasks, stop); err != nil {
			end(err)
		}
	}()

	var task *weftv1.TraceTask
	select {
	case task = <-tasks:
	case <-ctx.Done():
		return traceFailure(context.Cause(ctx))
	case <-time.After(taskPatience):
		return invalid("no task came within " + taskPatience.String())
	}
	request, err := readTask(task)
	if err != nil {
		return invalid(err.Error())
	}
	request.Actor = access.Actor(ctx)

	var last models.Trace
	err = s.source.Trace(ctx, request, stop, func(news models.TraceNews) error {
		if last = news.Trace; last.Refusal != nil {
			return nil
		}
		return tell(ctx, stream, news)
	})
	switch {
	case last.Refusal != nil:
		return wire.Failure(last.Refusal)
	case ctx.Err() != nil:
		return traceFailure(context.Cause(ctx))
	case err != nil:
		return traceFailure(err)
	case last.State != models.TraceDone:
		return status.Error(codes.Internal, "the trace ended without a verdict")
	}
	return nil
}

// listen passes on a stream's task, and then its stop. It leaves a stream that breaks to
// the stream's context.
func listen(stream weftv1.WeftService_TraceServer, tasks chan<- *weftv1.TraceTask, stop chan<- struct{}) error {
	first, _ := stream.Recv()
	if first.GetTask() == nil {
		return invalid("the first request must hold a task")
	}
	tasks <- first.GetTask()
	for next, err := stream.Recv(); err == nil; next, err = stream.Recv() {
		if next.GetTask() != nil {
			return invalid("a stream takes one task; open another for the next")
		}
		if next.GetStop() {
			close(stop)
			break
		}
	}
	return nil
}

func tell(ctx context.Context, stream weftv1.WeftService_TraceServer, news models.TraceNews) error {
	responses := each(news.Periods, func(p models.TracePeriod) *weftv1.TraceResponse { return &weftv1.TraceResponse{Period: fromPeriod(p)} })
	for _, response := range append(responses, &weftv1.TraceResponse{Trace: fromTrace(news.Trace), Frames: each(news.Frames, fromFrame)}) {
		for _, piece := range split(response) {
			if err := sendInTime(ctx, errUnread, func() error { return stream.Send(piece) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func traceFailure(err error) error {
	_, refused := errors.AsType[*models.Refusal](err)
	if _, deposed := socket.LeaderIn(err); refused || deposed {
		return wire.Failure(err)
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	// A caller that has left reads none of this.
	return status.Error(codes.Aborted, wire.Brief("the trace ended without a verdict: "+err.Error()))
}
