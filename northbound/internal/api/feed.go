package api

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weft-sdn/weft/northbound/weftv1"
)

const (
	keptEvents = 1 << 14
	keptBytes  = 32 << 20
	// batchEvents bounds what a stalled reader keeps alive.
	batchEvents = 16
)

// A feed keeps the latest events for all readers. Each has only a cursor, so none
// can hold up the writer or another.
type feed struct {
	mu sync.Mutex
	// events rise by seq, and are never changed once they are here.
	events []*weftv1.Event
	bytes  int
	// stored is the seq of the last event from before this run.
	stored uint64
	// grown is closed by the next event. It is nil while nobody waits.
	grown chan struct{}
}

func (f *feed) latest() uint64 {
	if len(f.events) == 0 {
		return 0
	}
	return f.events[len(f.events)-1].GetSeq()
}

// add numbers an event whose seq would not rise.
func (f *feed) add(event *weftv1.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	event.Seq = max(event.GetSeq(), f.latest()+1)
	f.events, f.bytes = append(f.events, event), f.bytes+proto.Size(event)
	for len(f.events) > keptEvents || f.bytes > keptBytes && len(f.events) > 1 {
		f.bytes -= proto.Size(f.events[0])
		f.events[0], f.events = nil, f.events[1:]
	}
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

// above returns the index of the first event after a cursor.
func (f *feed) above(cursor uint64) int {
	return sort.Search(len(f.events), func(i int) bool { return f.events[i].GetSeq() > cursor })
}

// start returns the cursor of a new reader, and a notice if the one that it brought
// is of another history.
func (f *feed) start(request *weftv1.WatchEventsRequest) (cursor, latest uint64, notice *weftv1.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	cursor, latest = request.GetAfter(), f.latest()
	if request.After == nil {
		return latest, latest, nil
	}
	seen, i := request.GetAfterTime(), f.above(cursor)-1
	reused := seen != nil && i >= 0 && f.events[i].GetSeq() == cursor && f.events[i].GetTime().AsTime().Sub(seen.AsTime()).Abs() >= time.Millisecond
	if cursor <= latest && !reused {
		return cursor, latest, nil
	}
	// The reader has had nothing of this run, nor anything later than its own event.
	cursor = f.stored
	if seen != nil {
		if i := slices.IndexFunc(f.events, func(e *weftv1.Event) bool { return e.GetTime().AsTime().After(seen.AsTime()) }); i >= 0 {
			cursor = min(cursor, f.events[i].GetSeq()-1)
		}
	}
	return cursor, latest, missed(cursor, &weftv1.Missed{Rewound: true}, fmt.Sprintf(
		"the store does not hold your event %d, so it has been restored or replaced; going on after its event %d", request.GetAfter(), cursor))
}

// next returns some of the events after a cursor, or a notice of those that are gone,
// or else a channel that is closed when there are more.
func (f *feed) next(cursor uint64) (events []*weftv1.Event, grown <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range f.events[f.above(cursor):] {
		if event.GetSeq() != cursor+1 || len(events) == batchEvents {
			break
		}
		events, cursor = append(events, event), cursor+1
	}
	if len(events) > 0 {
		return events, nil
	}
	if cursor < f.latest() {
		first, last := cursor+1, f.events[f.above(cursor)].GetSeq()-1
		return []*weftv1.Event{missed(last, &weftv1.Missed{First: first, Last: last}, fmt.Sprintf("missed events %d to %d, which are no longer kept", first, last))}, nil
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return nil, f.grown
}

func missed(cursor uint64, what *weftv1.Missed, text string) *weftv1.Event {
	return &weftv1.Event{Seq: cursor, Time: timestamppb.Now(), Kind: "missed", Text: text, Missed: what}
}
