package api

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	maxBehind   = 1024
	maxWatchers = 256
)

// A feed hands events to watchers. It closes the channel of one that has fallen
// too far behind, which is thus told instead of silently missing events.
type feed struct {
	mu       sync.Mutex
	watchers map[chan *weftv1.Event]bool
}

func (f *feed) join() (chan *weftv1.Event, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.watchers) >= maxWatchers {
		return nil, false
	}
	if f.watchers == nil {
		f.watchers = map[chan *weftv1.Event]bool{}
	}
	events := make(chan *weftv1.Event, maxBehind)
	f.watchers[events] = true
	return events, true
}

func (f *feed) leave(events chan *weftv1.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watchers, events)
}

// Publish never waits for a watcher.
func (s *Service) Publish(news models.News) {
	event := fromNews(news)
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	for events := range s.feed.watchers {
		select {
		case events <- event:
		default:
			close(events)
			delete(s.feed.watchers, events)
		}
	}
}

// WatchEvents implements the RPC.
func (s *Service) WatchEvents(_ *weftv1.WatchEventsRequest, stream weftv1.WeftService_WatchEventsServer) error {
	events, joined := s.feed.join()
	if !joined {
		return status.Errorf(codes.ResourceExhausted, "%d watchers are already attached, which is the most", maxWatchers)
	}
	defer s.feed.leave(events)
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	for {
		select {
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		case event, open := <-events:
			if !open {
				return status.Errorf(codes.ResourceExhausted, "this watcher fell %d events behind and has missed some; list the incidents and watch again", maxBehind)
			}
			if err := stream.Send(&weftv1.WatchEventsResponse{Event: event}); err != nil {
				return err
			}
		}
	}
}
