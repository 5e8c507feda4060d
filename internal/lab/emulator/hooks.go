package emulator

import (
	"sync"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
)

// A Write is one update of a batch, or the push of a pipeline.
type Write struct {
	Switch   string
	Election *p4.Uint128
	// Update is nil for a push, which empties the tables.
	Update *p4.Update
	// Refused is nil if it took effect. A writer that is not the primary gets
	// PermissionDenied.
	Refused error
}

// Hooks take part in the writes that switches get over P4Runtime. Any may be nil.
//
// Fail and Wrote are called for one update at a time in the whole fabric, in the
// order of their effect. They may read Tables, and must not wait, Edit or Reboot.
type Hooks struct {
	// Delay says how long a switch takes to turn to a batch.
	Delay func(name string) time.Duration
	// Fail picks updates that the switch will refuse. The rest of the batch goes on.
	Fail func(Write) bool
	// Wrote is told of each write, as soon as it has taken effect or been refused.
	Wrote func(Write)
}

// A turnstile lets one change of tables or of primary happen at a time in a fabric.
// It is taken before any device's lock.
type turnstile struct {
	sync.Mutex
	hooks Hooks
}

func (t *turnstile) delay(name string) time.Duration {
	t.Lock()
	defer t.Unlock()
	if t.hooks.Delay == nil {
		return 0
	}
	return t.hooks.Delay(name)
}

func (t *turnstile) fails(w Write) bool { return t.hooks.Fail != nil && t.hooks.Fail(w) }

func (t *turnstile) wrote(w Write) {
	if t.hooks.Wrote != nil {
		t.hooks.Wrote(w)
	}
}

// SetHooks replaces the hooks.
func (f *Fabric) SetHooks(hooks Hooks) {
	f.turnstile.Lock()
	defer f.turnstile.Unlock()
	f.turnstile.hooks = hooks
}

// Tables returns the entries of all a switch's tables, in no order. They are the
// switch's own, and must not be changed.
func (f *Fabric) Tables(name string) []*p4.TableEntry {
	d := f.switches[name]
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.program == nil {
		return nil
	}
	var entries []*p4.TableEntry
	for _, t := range d.program.tables {
		for _, e := range t.entries {
			entries = append(entries, e.stored)
		}
	}
	return entries
}

// Edit changes a switch behind its controller's back, as its own console would.
// The hooks are not told.
func (f *Fabric) Edit(name string, update *p4.Update) error {
	f.turnstile.Lock()
	defer f.turnstile.Unlock()
	return f.switches[name].update(update)
}
