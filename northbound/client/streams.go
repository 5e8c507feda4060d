package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/northbound/internal/wire"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// resumePatience is how long a watch waits for a controller to come back.
const resumePatience = time.Minute

// Watch is Events from now on.
func (c *Client) Watch(ctx context.Context) (iter.Seq2[*weftv1.Event, error], error) {
	return c.Events(ctx, nil)
}

// Events returns once the controller is sending the events that the request selects.
// They come once each and in order, across restarts and failovers, or else one of the
// kind "missed" says which did not. The sequence ends with an error, when ctx does or
// after a minute without a controller; cancel ctx to release the watch.
func (c *Client) Events(ctx context.Context, request *weftv1.WatchEventsRequest) (iter.Seq2[*weftv1.Event, error], error) {
	w := &watch{group: c.group, position: &weftv1.WatchEventsRequest{}}
	proto.Merge(w.position, request)
	if err := w.open(ctx); err != nil {
		return nil, err
	}
	return func(yield func(*weftv1.Event, error) bool) {
		for {
			if event, err := w.next(ctx); !yield(event, err) || err != nil {
				return
			}
		}
	}, nil
}

// A watch is a stream of events, and the request that would resume it.
type watch struct {
	group    *group
	position *weftv1.WatchEventsRequest
	stream   weftv1.WeftService_WatchEventsClient
}

func (w *watch) open(ctx context.Context) error {
	return w.group.call(ctx, func(conn *grpc.ClientConn, option grpc.CallOption) error {
		stream, err := weftv1.NewWeftServiceClient(conn).WatchEvents(ctx, proto.CloneOf(w.position), option)
		if err != nil {
			return err
		}
		header, err := stream.Header()
		if header == nil && err == nil {
			_, err = stream.Recv() // a refusal comes without headers
		}
		if err != nil {
			return err
		}
		for _, value := range header.Get(wire.CursorHeader) {
			if latest, err := strconv.ParseUint(value, 10, 64); err == nil && w.position.After == nil {
				w.position.After = &latest
			}
		}
		w.stream = stream
		return nil
	})
}

func (w *watch) next(ctx context.Context) (*weftv1.Event, error) {
	for {
		response, err := w.stream.Recv()
		if event := response.GetEvent(); err == nil {
			w.position.After, w.position.AfterTime = new(event.GetSeq()), proto.CloneOf(event.GetTime())
			if event.GetMissed() != nil {
				w.position.AfterTime = nil // a notice's time is not that of the event whose seq it has
			}
			return event, nil
		}
		for deadline := time.Now().Add(resumePatience); passing(err) && time.Now().Before(deadline); {
			if err = sleep(ctx, pollPause); err == nil {
				err = w.open(ctx)
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

// Backup writes the whole store, as of one moment, and returns its size. After an
// error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, to io.Writer) (written int64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stream weftv1.WeftService_BackupClient
	var chunk *weftv1.BackupResponse
	err = c.group.call(ctx, func(conn *grpc.ClientConn, option grpc.CallOption) (err error) {
		if stream, err = weftv1.NewWeftServiceClient(conn).Backup(ctx, &weftv1.BackupRequest{}, option); err == nil {
			chunk, err = stream.Recv()
		}
		return err
	})
	for ; err == nil; chunk, err = stream.Recv() {
		n, err := to.Write(chunk.GetData())
		if written += int64(n); err != nil {
			return written, err
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return written, err
	case written == 0:
		return 0, status.Error(codes.Internal, "the controller sent an empty backup")
	}
	return written, nil
}
