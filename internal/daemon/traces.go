package daemon

import (
	"context"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// The most that may wait for a client that reads a trace slowly.
const (
	maxUnreadFrames  = 100_000
	maxUnreadPeriods = 100
)

const unread = "the trace was given up, since its results were not being read"

// clearingPatience outlasts a trace's wait for a switch.
const clearingPatience = 3 * time.Second

// A mailbox holds a trace's news, so that the loop never waits for a client. The tenure's mu guards it.
type mailbox struct {
	news models.TraceNews
	// overrun is set once something had to be thrown away.
	overrun bool
	ring    chan struct{}
}

func (m *mailbox) post(news models.TraceNews) {
	if m.overrun = m.overrun || len(m.news.Frames) > maxUnreadFrames || len(m.news.Periods) > maxUnreadPeriods; m.overrun {
		return
	}
	m.news = models.TraceNews{Trace: news.Trace, Periods: append(m.news.Periods, news.Periods...), Frames: append(m.news.Frames, news.Frames...)}
	select {
	case m.ring <- struct{}{}:
	default:
	}
}

// deliver is called with mu held.
func (t *tenure) deliver(all []models.TraceNews) {
	for _, news := range all {
		if box := t.mailboxes[news.Trace.ID]; box != nil {
			if box.post(news); box.overrun {
				t.core.StopTrace(news.Trace.ID, unread)
			}
		}
	}
}

// trace is the Trace of a northbound.Source. However it ends, the trace does too.
func (t *tenure) trace(ctx context.Context, request models.TraceRequest, stop <-chan struct{}, tell func(models.TraceNews) error) error {
	t.awaitDiscovery(ctx)
	box := &mailbox{ring: make(chan struct{}, 1)}
	id, err := t.startTrace(request, box)
	if err != nil {
		return err
	}
	locked := func(do func()) {
		t.mu.Lock()
		defer t.mu.Unlock()
		do()
	}
	defer locked(func() {
		delete(t.mailboxes, id)
		t.core.StopTrace(id, "its client has gone")
	})
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.life.Done():
			return socket.NotLeader("")
		case <-stop:
			stop = nil
			locked(func() { t.core.StopTrace(id, "") })
		case <-box.ring:
			var taken mailbox
			locked(func() { taken, box.news.Periods, box.news.Frames = *box, nil, nil })
			if taken.overrun {
				return &models.Refusal{Ground: models.GroundLimit, Text: unread}
			}
			if err := tell(taken.news); err != nil || taken.news.Trace.State.Final() {
				return err
			}
		}
	}
}

func (t *tenure) startTrace(request models.TraceRequest, box *mailbox) (uint64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.leading() {
		return 0, socket.NotLeader("")
	}
	id, effects, err := t.core.StartTrace(time.Now(), request)
	if err == nil {
		t.mailboxes[id] = box
	}
	t.carryOut(effects, true)
	return id, err
}

// clearTraces has the traces take their rules back before a reload, if Weft will no longer
// be writing to every switch.
func (t *tenure) clearTraces(old, next setup) {
	leaving := false
	for name := range old.dials {
		dial, stays := next.dials[name]
		leaving = leaving || !stays || dial.readOnly
	}
	for began := time.Now(); leaving && time.Since(began) < clearingPatience && t.life.Err() == nil; time.Sleep(controller.Tick) {
		busy := false
		t.read(func(core *controller.Core) {
			for id := range t.mailboxes {
				core.StopTrace(id, "the config is being reloaded")
			}
			busy = core.Tracing()
		})
		if !busy {
			return
		}
	}
}
