package guard

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// LongestHoldDown bounds the growth of a hold-down. A place that stays well for as long after its
// return starts afresh.
const LongestHoldDown = time.Hour

// HoldDown returns how long a place must stay clean after so many relapses.
func HoldDown(policy models.Policy, relapses int) time.Duration {
	if relapses == 0 {
		return 0
	}
	hold := policy.HoldDown
	for i := 1; i < relapses && hold < LongestHoldDown; i++ {
		hold *= 2
	}
	return min(hold, max(LongestHoldDown, policy.HoldDown))
}

// A Request is a change that the controller wants to make by itself.
type Request struct {
	// Returns is set if it gives links back.
	Returns bool
	// Ports is set if they were out only because they were down.
	Ports bool
	// Drains counts the other incidents that have links drained.
	Drains int
}

// A Pace remembers when the controller has lately made changes by itself.
type Pace []time.Time

// Add records a change.
func (p *Pace) Add(at time.Time) {
	*p = append(slices.DeleteFunc(*p, func(t time.Time) bool { return at.Sub(t) >= time.Minute }), at)
}

// Wait says what a request has to wait for, or nothing if it may go ahead. If time
// alone will end the wait, until says when.
func Wait(policy models.Policy, frozen bool, pace Pace, r Request, now time.Time) (what string, until time.Time) {
	// Returns may use half of the rate, so that they cannot hold up a drain.
	allowed := policy.MaxChanges
	if r.Returns {
		allowed = (allowed + 1) / 2
	}
	switch {
	case frozen:
		return "waits for the end of the freeze, or for approval", time.Time{}
	case r.Ports:
		return "", time.Time{}
	case policy.Mode == models.ModeApprove:
		return "waits for approval", time.Time{}
	case !r.Returns && policy.MaxDrains > 0 && r.Drains >= policy.MaxDrains:
		return fmt.Sprintf("waits for approval, since guard.max_drains allows %s at a time", names.Count(policy.MaxDrains, "drain", "drains")), time.Time{}
	case allowed > 0 && len(pace) >= allowed && now.Sub(pace[len(pace)-allowed]) < time.Minute:
		return fmt.Sprintf("waits its turn, since guard.max_changes_per_minute is %d", policy.MaxChanges), pace[len(pace)-allowed].Add(time.Minute)
	default:
		return "", time.Time{}
	}
}
