package client

import (
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// The most that is kept of a count, which may go on for a day.
const (
	maxPeriods     = 1000
	maxPeriodBytes = 16 << 20
)

// Trace follows a flow's packets, and returns the finished trace. Closing stop ends it early
// with a verdict, and ending ctx without one. Tell gets each response, with its pieces
// joined, and its error ends the trace. Both stop and tell may be nil.
//
// A refusal's error holds a *models.Refusal. A trace that has begun is never begun again:
// if its controller goes, the error has the code Aborted.
func (c *Client) Trace(ctx context.Context, task *weftv1.TraceTask, stop <-chan struct{}, tell func(*weftv1.TraceResponse) error) (*weftv1.Trace, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, response, err := c.startTrace(ctx, task, stop)
	if err != nil {
		return nil, typed(err)
	}
	var kept periods
	for ; err == nil; response, err = joinPieces(stream, response) {
		if response.GetMore() {
			continue
		}
		if tell != nil {
			if err := tell(response); err != nil {
				return nil, err
			}
		}
		if period := response.GetPeriod(); period != nil {
			kept.add(period)
		}
		if trace := response.GetTrace(); trace.GetState() == string(models.TraceDone) {
			trace.Periods, trace.OmittedPeriods = kept.all, kept.omitted
			return trace, nil
		}
	}
	switch _, deposed := socket.LeaderIn(err); {
	case deposed:
		return nil, status.Error(codes.Aborted, "the trace has no verdict, since its controller has stopped or no longer leads; run it again")
	case errors.Is(err, io.EOF):
		return nil, status.Error(codes.Internal, "the controller ended the trace without a verdict")
	case status.Code(err) == codes.Unavailable:
		return nil, status.Errorf(codes.Aborted, "the trace has no verdict, since its controller has gone (%s); run it again", socket.Cause(err))
	}
	return nil, typed(err)
}

// startTrace returns once the leader has sent its first message.
func (c *Client) startTrace(ctx context.Context, task *weftv1.TraceTask, stop <-chan struct{}) (stream weftv1.WeftService_TraceClient, first *weftv1.TraceResponse, err error) {
	if task == nil {
		task = &weftv1.TraceTask{}
	}
	err = c.group.call(ctx, func(conn *grpc.ClientConn, option grpc.CallOption) error {
		attempt, err := weftv1.NewWeftServiceClient(conn).Trace(ctx, option)
		if err != nil {
			return err
		}
		// Recv says why a send failed.
		_ = attempt.Send(&weftv1.TraceRequest{Step: &weftv1.TraceRequest_Task{Task: task}})
		go func(over <-chan struct{}) {
			select {
			case <-stop:
				_ = attempt.Send(&weftv1.TraceRequest{Step: &weftv1.TraceRequest_Stop{Stop: true}})
			case <-over:
			}
		}(attempt.Context().Done())
		stream = attempt
		first, err = attempt.Recv()
		return err
	})
	return stream, first, err
}

// joinPieces returns the next message, merged into the last if that was only a piece.
func joinPieces(stream weftv1.WeftService_TraceClient, last *weftv1.TraceResponse) (*weftv1.TraceResponse, error) {
	next, err := stream.Recv()
	if err != nil || !last.GetMore() {
		return next, err
	}
	last.More = false
	proto.Merge(last, next)
	return last, nil
}

// periods holds on longest to those with losses, which are what a count looks for.
type periods struct {
	all     []*weftv1.TracePeriod
	bytes   int
	omitted uint32
}

func (p *periods) add(period *weftv1.TracePeriod) {
	p.all, p.bytes = append(p.all, period), p.bytes+proto.Size(period)
	for len(p.all) > maxPeriods || p.bytes > maxPeriodBytes {
		i := max(0, slices.IndexFunc(p.all, func(period *weftv1.TracePeriod) bool { return len(period.GetFindings()) == 0 }))
		p.bytes -= proto.Size(p.all[i])
		p.all, p.omitted = slices.Delete(p.all, i, i+1), p.omitted+1
	}
}
