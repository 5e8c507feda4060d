package roce

import (
	"errors"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

const (
	// maxWays bounds the address handles of one endpoint.
	maxWays = 4096

	// handleLife is how long a handle's next hop is trusted. The handle serves on
	// while its successor is made.
	handleLife = 30 * time.Second

	// idleLife is how long a way that nothing uses is kept.
	idleLife = 2 * handleLife

	// lookupWait is ample if the kernel knows the next hop. After a wait in vain
	// there is none for waitPause, so that silent peers take a tenth of the time at most.
	lookupWait = 2 * time.Millisecond
	waitPause  = 10 * lookupWait
)

// ways is the cache of address handles.
type ways struct {
	resolver *resolver
	known    map[verbs.Route]*way
	// retired handles wait for free, as the NIC may still be reading one.
	retired            []handle
	nextWait, nextTrim time.Time
}

type way struct {
	// One of handle and err is set, once the first lookup has ended.
	handle        handle
	err           error
	expires, used time.Time
	next          *lookup
}

// get returns a route's handle, or why there is none, or transport.ErrNotYet.
func (ws *ways) get(route verbs.Route) (handle, error) {
	now := time.Now()
	w := ws.known[route]
	if w == nil {
		ws.makeRoom()
		w = &way{next: ws.resolver.start(route)}
		ws.known[route] = w
		if !now.Before(ws.nextWait) && !w.next.wait(lookupWait) {
			ws.nextWait = time.Now().Add(waitPause)
		}
	}
	w.used = now
	if w.next != nil && w.next.ended() {
		ws.retire(w.handle)
		w.handle, w.err, w.expires = w.next.handle, w.next.err, now.Add(handleLife)
		if w.next = nil; w.err != nil {
			w.expires = now.Add(failureMemory)
		}
	}
	if w.next == nil && !now.Before(w.expires) {
		w.next = ws.resolver.start(route)
	}
	if w.handle == nil && w.err == nil {
		return nil, transport.ErrNotYet
	}
	return w.handle, w.err
}

func (ws *ways) makeRoom() {
	if len(ws.known) < maxWays {
		return
	}
	var oldest verbs.Route
	var used time.Time
	for route, w := range ws.known {
		if oldest.To == (netip.Addr{}) || w.used.Before(used) {
			oldest, used = route, w.used
		}
	}
	ws.forget(oldest)
}

func (ws *ways) forget(route verbs.Route) {
	w := ws.known[route]
	delete(ws.known, route)
	ws.retire(w.handle)
	if w.next != nil {
		ws.retire(w.next.abandon())
	}
}

func (ws *ways) forgetAll() {
	for route := range ws.known {
		ws.forget(route)
	}
	ws.resolver.forget()
}

// trim forgets the ways of lanes that have ended.
func (ws *ways) trim(now time.Time) {
	if now.Before(ws.nextTrim) {
		return
	}
	ws.nextTrim = now.Add(handleLife)
	for route, w := range ws.known {
		if now.Sub(w.used) > idleLife {
			ws.forget(route)
		}
	}
}

func (ws *ways) retire(h handle) {
	if h != nil {
		ws.retired = append(ws.retired, h)
	}
}

// free closes the retired handles. No send may be unfinished.
func (ws *ways) free() (err error) {
	for _, h := range ws.retired {
		err = errors.Join(err, h.Close())
	}
	ws.retired = nil
	return err
}

// close waits for the lookups that the kernel has begun, a second at most.
func (ws *ways) close() error {
	ws.forgetAll()
	ws.resolver.running.Wait()
	return ws.free()
}
