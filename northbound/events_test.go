package northbound_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/client"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// news returns the news from one seq to another, each at that second.
func news(first, last uint64) (all []models.News) {
	for seq := first; seq <= last; seq++ {
		all = append(all, models.News{Seq: seq, Time: time.Unix(int64(seq), 0), Kind: models.NewsTopology})
	}
	return all
}

func publish(server *northbound.Server, all []models.News) {
	for _, one := range all {
		server.Publish(one)
	}
}

type events = iter.Seq2[*weftv1.Event, error]

func watch(t *testing.T, api *client.Client, request *weftv1.WatchEventsRequest) events {
	t.Helper()
	stream, err := api.Events(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

// expect reads as many events as want has words.
func expect(t *testing.T, stream events, want string) {
	t.Helper()
	var got []string
	for event, err := range stream {
		switch missed := event.GetMissed(); {
		case err != nil:
			t.Fatalf("after %v: %v", got, err)
		case missed.GetRewound():
			got = append(got, fmt.Sprint("rewound:", event.GetSeq()))
		case missed != nil:
			got = append(got, fmt.Sprintf("missed:%d-%d", missed.GetFirst(), missed.GetLast()))
		default:
			got = append(got, fmt.Sprint(event.GetSeq()))
		}
		if len(got) == len(strings.Fields(want)) {
			break
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCursors(t *testing.T) {
	at := func(second int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(second, 0)) }
	for want, request := range map[string]*weftv1.WatchEventsRequest{
		"10":                    nil,
		"7 8 10":                {After: new(uint64(6)), AfterTime: at(6)},
		"9 10":                  {After: new(uint64(8)), IncludeSilenced: true},
		"5 6 7 8 10":            {After: new(uint64(4))},
		"missed:1-4 5 6 7 8 10": {After: new(uint64(0))},
		"missed:3-4 5 6 7 8 10": {After: new(uint64(2)), AfterTime: at(2)},
		"rewound:7 8 10":        {After: new(uint64(1<<64 - 1))},
		"rewound:5 6 7 8 10":    {After: new(uint64(8)), AfterTime: at(5)},
		"rewound:6 7 8 9 10":    {After: new(uint64(50)), AfterTime: at(6), IncludeSilenced: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, api := only(t, northbound.Source{Past: news(5, 7)})
			publish(server, news(8, 8))
			server.Publish(models.News{Seq: 9, Time: time.Unix(9, 0), Silenced: true})
			stream := watch(t, api, request)
			publish(server, append(news(10, 10), news(13, 13)...))
			expect(t, stream, want+" missed:11-12 13")
		})
	}
}

func TestSlowReaderHoldsNothingUpAndIsToldWhatItMissed(t *testing.T) {
	for name, load := range map[string]struct{ events, bytes, mostKept int }{"many": {40000, 1, 1 << 14}, "large": {400, 256 << 10, 128}} {
		synctest.Test(t, func(t *testing.T) {
			server, api := only(t, northbound.Source{})
			stream, text := watch(t, api, nil), strings.Repeat("x", load.bytes)
			for i := range load.events {
				server.Publish(models.News{Text: text})
				if i == load.events/4 {
					synctest.Wait() // until the stream is full
				}
			}
			next, notices, sinceNotice := uint64(1), 0, 0
			for event, err := range stream {
				first := event.GetSeq()
				if sinceNotice++; event.GetKind() == "missed" && event.GetMissed().GetLast() == event.GetSeq() {
					first, notices, sinceNotice = event.GetMissed().GetFirst(), notices+1, 0
				}
				if err != nil || first != next {
					t.Fatalf("%s: in place of event %d came %d, %v", name, next, first, err)
				}
				if next = event.GetSeq() + 1; next > uint64(load.events) {
					break
				}
			}
			if notices == 0 || sinceNotice > load.mostKept {
				t.Errorf("%s: %d notices, and %d events were kept", name, notices, sinceNotice)
			}
		})
	}
}

func TestWatchOutlivesItsController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		_, stop := r.run("a:1", northbound.Source{Past: news(1, 3)})
		stopStandby := r.standby("b:1", "a:1")
		stream := watch(t, r.client("b:1", "a:1"), nil)

		// A failover before the first event.
		stop()
		time.AfterFunc(3*time.Second, func() {
			stopStandby()
			_, stop = r.run("b:1", northbound.Source{Past: news(1, 5)})
		})
		expect(t, stream, "4 5")

		// A restore, after which the store gives seq 5 to another event.
		synctest.Wait()
		stop()
		server, stop := r.run("b:1", northbound.Source{Past: news(1, 2)})
		publish(server, []models.News{{Time: time.Now()}, {Time: time.Now()}, {Time: time.Now()}})
		expect(t, stream, "rewound:2 3 4 5")

		stop()
		began := time.Now()
		for _, err := range stream {
			if status.Code(err) != codes.Unavailable || time.Since(began) < time.Minute {
				t.Errorf("with no controller, the watch ended after %v with %v", time.Since(began), err)
			}
		}
	})
}

func TestWatchersAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.run("a:1", northbound.Source{})
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		var api *client.Client
		for i := range 257 {
			if i%32 == 0 {
				api = r.client("a:1")
			}
			if _, err := api.Watch(ctx); (status.Code(err) == codes.ResourceExhausted) != (i == 256) {
				t.Fatalf("watcher %d: %v", i+1, err)
			}
		}
		leave()
		synctest.Wait()
		watch(t, api, nil)
	})
}
