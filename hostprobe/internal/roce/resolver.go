package roce

import (
	"net/netip"
	"sync"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
)

// maxLookups bounds the threads of one endpoint that wait in the kernel.
const maxLookups = 8

// A resolver makes address handles off the caller's goroutine. The lookups for one
// peer take turns and share a failure, so a silent peer holds one thread, once.
type resolver struct {
	resolve func(verbs.Route) (handle, error)
	threads chan struct{}
	running sync.WaitGroup

	mu sync.Mutex
	// last has the newest unfinished lookup for each peer.
	last map[netip.Addr]*lookup
}

type lookup struct {
	// done is closed once handle and err may be read. Both are nil if it was abandoned.
	done   chan struct{}
	handle handle
	err    error

	mu        sync.Mutex
	abandoned bool
}

func newResolver(resolve func(verbs.Route) (handle, error)) *resolver {
	return &resolver{resolve: resolve, threads: make(chan struct{}, maxLookups), last: map[netip.Addr]*lookup{}}
}

func (r *resolver) start(route verbs.Route) *lookup {
	l := &lookup{done: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.last[route.To]
	r.last[route.To] = l
	r.running.Go(func() {
		l.keep(r.run(route, l, before))
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.last[route.To] == l {
			delete(r.last, route.To)
		}
		close(l.done)
	})
	return l
}

func (r *resolver) run(route verbs.Route, l, before *lookup) (made handle, err error) {
	if before != nil {
		if <-before.done; before.err != nil {
			return nil, before.err
		}
	}
	r.threads <- struct{}{}
	defer func() { <-r.threads }()
	if l.wanted() {
		made, err = r.resolve(route)
	}
	return made, err
}

// forget lets later lookups start afresh, whatever becomes of the earlier ones.
func (r *resolver) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.last)
}

func (l *lookup) wanted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.abandoned
}

func (l *lookup) keep(made handle, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.abandoned {
		l.handle, l.err = made, err
	} else if made != nil {
		_ = made.Close() // at worst it goes with the device
	}
}

// abandon returns the handle if it has been made. Otherwise the lookup closes it.
func (l *lookup) abandon() handle {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandoned = true
	return l.handle
}

func (l *lookup) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *lookup) wait(limit time.Duration) bool {
	select {
	case <-l.done:
		return true
	case <-time.After(limit):
		return false
	}
}
