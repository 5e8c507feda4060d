package roce

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/transport"
)

const (
	// quickLook is the least time between looks at a port that reports changes.
	quickLook = 50 * time.Millisecond

	// slowLook is that for a port that is in trouble or whose sends fail.
	slowLook = time.Second

	// rollCall is how often the device is asked whether it is leaving: well within
	// the time after which a probe is called lost.
	rollCall = 20 * time.Millisecond

	// maxEvents bounds the events taken in one go.
	maxEvents = 256
)

// A watch follows the state of an endpoint's port.
type watch struct {
	host     host
	device   device
	habits   habits
	local    netip.Addr
	hopLimit uint8

	port    nics.Port
	linkMTU int
	// looked is when port was read, checked when hopLimit was, and called the last roll call.
	looked, checked, called time.Time
	// stale: port is known to be out of date. suspect: it may be.
	stale, suspect bool
	// trouble is why the port cannot be used for now, and fatal why never again.
	trouble, fatal error
	doubt          bool
}

// update reports whether address handles made so far must go.
func (w *watch) update(now time.Time) (changed bool) {
	if now.Sub(w.called) >= rollCall {
		if w.called = now; w.device.Leaving() {
			w.fatal = errors.New("the RDMA device is being removed")
		}
	}
	if w.fatal == nil {
		changed = w.listen()
	}
	if w.fatal != nil {
		return changed
	}
	if since := now.Sub(w.looked); w.stale && since >= quickLook || (w.suspect || w.trouble != nil) && since >= slowLook {
		before := w.port
		w.look(now)
		changed = changed || w.port != before
	}
	if now.Sub(w.checked) >= slowLook {
		w.checked = now
		if limit := w.habits.hopLimit(w.host); limit != w.hopLimit && w.trouble == nil && w.fatal == nil {
			w.fatal = fmt.Errorf("the host's default TTL changed from %d to %d, so its queue pairs must be opened again", w.hopLimit, limit)
		}
	}
	return changed
}

func (w *watch) listen() (changed bool) {
	for range maxEvents {
		event, err := w.device.NextEvent()
		switch {
		case err != nil || event.Kind == verbs.DeviceFailed:
			w.fatal = errors.Join(errors.New("the RDMA device was removed or has failed; see the kernel's log"), err)
			return changed
		case event.Kind == verbs.CompletionsLost:
			w.fatal = errors.New("a completion queue broke; see the kernel's log")
			return changed
		case event.Kind == verbs.NoEvent:
			return changed
		case event.Kind == verbs.PortChanged && event.Port == w.port.Number:
			// Even if all is as before at the next look, it was not so in between.
			changed, w.stale, w.doubt = true, true, true
		}
	}
	w.stale, w.doubt = true, true
	return true
}

// checkMTU comes before a large send, since no event tells of a new MTU.
func (w *watch) checkMTU() { w.stale = w.stale || w.host.LinkMTU() != w.linkMTU }

func (w *watch) look(now time.Time) {
	w.looked, w.stale, w.suspect, w.trouble = now, false, false, nil
	w.linkMTU = w.host.LinkMTU()
	port, err := w.host.Locate()
	switch {
	case errors.Is(err, transport.ErrNoRDMA):
		w.fatal = errors.New("the NIC or its RDMA device was removed")
	case err != nil:
		w.trouble = err
	case port.Device != w.port.Device || port.Number != w.port.Number:
		w.fatal = fmt.Errorf("the NIC is now on %s, so its queue pairs must be opened again", port)
	case !port.Active:
		w.port, w.trouble = port, errors.New("the port is down; check its link")
	case port.GID < 0:
		w.port, w.trouble = port, fmt.Errorf("the port has no RoCE v2 GID for %s; check that the NIC has that address", w.local)
	default:
		w.port = port
	}
	w.doubt = w.doubt || w.trouble != nil
}

// obstacle says why nothing may be sent now, if so.
func (w *watch) obstacle() error {
	switch {
	case w.fatal != nil:
		return w.fatal
	case w.trouble != nil:
		return w.trouble
	case w.stale:
		return transport.ErrNotYet
	}
	return nil
}

// takeDoubt reports whether the port may have been deaf at any time since the last call.
func (w *watch) takeDoubt() bool {
	doubt := w.doubt
	w.doubt = w.stale || w.trouble != nil
	return doubt
}
