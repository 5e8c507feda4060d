package daemon

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/store"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestOnlyUrgentWritesOutrunTheStore(t *testing.T) {
	for kind, fault := range map[models.PlanKind]lab.Fault{models.PlanDown: {Down: true}, models.PlanDrain: {Loss: 0.2}} {
		inVirtualTime(t, func(r *rig) {
			backend := &disk{}
			c := r.start(r.config, backend)
			c.converged()
			time.Sleep(3 * time.Second)
			link, err := r.Find("leaf1", "spine1")
			r.must(err)

			steeredFirst := make(chan bool)
			backend.before.Store(new(func(items []store.Item) error { //nolint:unparam // this disk is only slow
				if slices.ContainsFunc(items, func(item store.Item) bool {
					return strings.HasPrefix(item.Key, "plan/") && bytes.Contains(item.Value, fmt.Appendf(nil, `"kind":%q`, kind))
				}) {
					backend.before.Store(nil)
					time.Sleep(100 * time.Millisecond)
					used, whole := r.carries(link)
					steeredFirst <- !used && whole
				}
				return nil
			}))
			r.must(r.Inject(link, fault))
			select {
			case first := <-steeredFirst:
				if first != fault.Down {
					r.Errorf("%s: steered before the plan was stored: %v", kind, first)
				}
			case <-time.After(time.Minute):
				r.Fatalf("%s: no plan was stored", kind)
			}
			r.until("it has steered", func() bool {
				used, whole := r.carries(link)
				return !used && whole
			})
		})
	}
}

func TestAFailingStoreStopsNothingAndHidesNothing(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		backend := &disk{}
		c := r.start(r.config, backend)
		c.converged()
		link, err := r.Find("leaf1", "spine1")
		r.must(err)

		backend.before.Store(new(func([]store.Item) error { return syscall.ENOSPC }))
		for range 2 { // a retry is no more stored than the first
			_, err = c.drainOnce()
			r.wantText(fmt.Sprint(err), "may not be stored", "no space left")
		}
		r.wantText(strings.Join(c.converged().GetProblems(), "\n"), "the store cannot be written")
		if used, whole := r.carries(link); used || !whole {
			r.Error("the drain was not carried out")
		}

		backend.before.Store(nil)
		r.until("the problem has gone", func() bool { return len(c.converged().GetProblems()) == 0 })
		r.must(c.stop(ErrCrash))
		c = r.start(r.config, backend)
		c.converged()
		if again, err := c.drainOnce(); err != nil || !again.GetRepeated() {
			r.Errorf("after a crash the retry gave %v, %v", again, err)
		}
		r.wantText(c.news(), "the store cannot be written", "has caught up")
	})
}

func TestOnlyACleanStopFlushes(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		backend := &disk{}
		for _, cause := range []error{ErrCrash, nil} {
			c := r.start(r.config, backend)
			c.converged()
			backend.before.Store(new(func([]store.Item) error { return syscall.ENOSPC }))
			if _, err := c.api.Freeze(r.Context(), &weftv1.FreezeRequest{Reason: "test"}); err == nil {
				r.Fatal("an order that was not stored was acknowledged")
			}
			backend.before.Store(nil)
			r.must(c.stop(cause))
			_, contents, err := store.Open(r.Context(), backend)
			if r.must(err); contents.Memory.Steering.Freeze.On() != (cause == nil) {
				r.Errorf("stopped by %v, it stored %+v", cause, contents.Memory.Steering.Freeze)
			}
		}
	})
}

func TestOrderThatComesAtTheStartWaitsForTheFabric(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		c := r.start(r.config, &disk{})
		r.until("it listens", func() bool { _, err := c.api.Status(r.Context()); return err == nil })
		if drain, err := c.drainOnce(); err != nil || len(drain.GetPlan().GetLinks()) != 4 {
			r.Errorf("got %v and %v", drain, err)
		}
	})
}
