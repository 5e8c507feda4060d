package access

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// burstSeconds is how much of a rate may be saved up.
const burstSeconds = 10

// limits are those of one listener.
type limits struct {
	messageBytes int
	// connections bounds the listener, and fromMachine each other machine's share of that.
	connections, fromMachine int
	// open and calls bound each caller, and messages each stream.
	open            int
	calls, messages rate.Limit
	// byConnection counts callers that have no name apart, since a lab has many agents on one machine.
	byConnection bool
}

var (
	apiLimits = limits{messageBytes: 4 << 20, connections: 1024, fromMachine: 128, open: 64, calls: 200, messages: 100}
	// An agent sends at most 225 messages a second, and asks a standby 4 times a second.
	agentLimits = limits{messageBytes: 4 << 20, connections: 32768, fromMachine: 128, open: 8, calls: 20, messages: 1000, byConnection: true}
)

// usage is what callers have taken of a listener's limits.
type usage struct {
	limits

	mu        sync.Mutex
	connected int
	machines  map[string]int
	callers   map[string]*allowance
	swept     time.Time
}

type allowance struct {
	open int
	pace *rate.Limiter
}

func newUsage(l limits) *usage {
	return &usage{limits: l, machines: map[string]int{}, callers: map[string]*allowance{}}
}

// connect counts a connection from a machine, which is empty for this one. One past a limit is
// surplus, and is kept only to be told so. At twice the limit it is not even kept.
func (u *usage) connect(machine string) (leave func(), keep bool, surplus error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.connected++
	if machine != "" {
		u.machines[machine]++
	}
	switch {
	case u.machines[machine] > u.fromMachine:
		surplus = status.Errorf(codes.ResourceExhausted, "one machine may have at most %d connections here; close some", u.fromMachine)
	case u.connected > u.connections:
		surplus = status.Errorf(codes.ResourceExhausted, "this listener has its limit of %d connections; try again later", u.connections)
	}
	return sync.OnceFunc(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.connected--
		if u.machines[machine]--; u.machines[machine] <= 0 {
			delete(u.machines, machine)
		}
	}), u.connected <= 2*u.connections && u.machines[machine] <= 2*u.fromMachine, surplus
}

// enter counts a call, or refuses it.
func (u *usage) enter(caller string, now time.Time) (leave func(), err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now.Sub(u.swept) > burstSeconds*time.Second {
		u.swept = now
		maps.DeleteFunc(u.callers, func(_ string, a *allowance) bool {
			return a.open == 0 && a.pace.TokensAt(now) >= float64(a.pace.Burst())
		})
	}
	a := u.callers[caller]
	if a == nil {
		a = &allowance{pace: rate.NewLimiter(u.calls, burstSeconds*int(u.calls))}
		u.callers[caller] = a
	}
	switch {
	case a.open >= u.open:
		return nil, status.Errorf(codes.ResourceExhausted, "%s has %d calls and streams open, which is the limit; end some", caller, u.open)
	case !a.pace.AllowN(now, 1):
		return nil, status.Errorf(codes.ResourceExhausted, "%s has made more than %.0f calls a second, which is the limit; slow down", caller, u.calls)
	}
	a.open++
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		a.open--
	}, nil
}
