package daemon

import (
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestAReloadCannotCutOffASwitchInService(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		c := r.start(r.config, &disk{})
		c.converged()
		without := func(names ...string) func(*config.Config) {
			return func(cfg *config.Config) {
				cfg.Switches = slices.DeleteFunc(slices.Clone(r.config.Switches), func(sw config.Switch) bool { return slices.Contains(names, sw.Name) })
			}
		}
		for text, names := range map[string][]string{"cut off 2 NICs": {"leaf2"}, "33.3% of its capacity": {"spine1", "spine2"}} {
			c.edit(without(names...))
			if _, err := c.api.Reload(r.Context()); err == nil {
				r.Fatalf("%v were removed", names)
			} else {
				r.wantText(err.Error(), text, "weft drain --force")
			}
		}
		_, err := c.api.Drain(r.Context(), &weftv1.DrainRequest{Reason: "retired", Force: true, Targets: &weftv1.Targets{Nodes: []string{"leaf2"}}})
		r.must(err)
		r.wantText(c.reload(without("leaf2")), "leaf2 removed")
	})
}

func TestAnEmptyStoreUndoesNoDrainUnasked(t *testing.T) {
	inVirtualTime(t, func(r *rig) {
		c := r.start(r.config, &disk{})
		c.converged()
		_, err := c.drainOnce()
		r.must(err)
		c.converged()
		link, err := r.Find("leaf1", "spine1")
		r.must(err)
		empty := &disk{}
		for range 2 {
			r.must(c.stop(nil))
			c = r.start(r.config, empty)
			time.Sleep(10 * time.Second)
			status, err := c.api.Status(r.Context())
			r.must(err)
			r.wantText(status.GetFreeze().GetReason(), "the store is empty", "leaf1, leaf2")
			if used, whole := r.carries(link); used || !whole {
				r.Fatalf("the drained link is used: %v; all arrives: %v", used, whole)
			}
		}
		_, err = c.api.Unfreeze(r.Context(), &weftv1.UnfreezeRequest{})
		r.must(err)
		r.until("the link is back", func() bool { used, _ := r.carries(link); return used })
	})
}
