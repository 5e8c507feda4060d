package failover

import (
	"sync"

	"github.com/weft-sdn/weft/internal/lab/emulator"
)

// A witness sits in the switches, and counts the writes of deposed leaders. It takes a
// term for deposed as soon as another controller dials a switch, which is before that
// can have arbitrated anywhere.
type witness struct {
	mu sync.Mutex
	// victim leads in term, and is about to be lost.
	victim *replica
	term   uint64
	// deposed is the highest term that is.
	deposed           uint64
	accepted, refused int
}

func (w *witness) expect(victim *replica, term uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.victim, w.term = victim, term
}

func (w *witness) dialled(by *replica) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if by != w.victim {
		w.deposed = w.term
	}
}

func (w *witness) wrote(write emulator.Write) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case write.Election.GetHigh() > w.deposed:
	case write.Refused == nil:
		w.accepted++
	default:
		w.refused++
	}
}

func (w *witness) counts() (accepted, refused int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.accepted, w.refused
}
