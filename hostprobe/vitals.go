package hostprobe

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

const (
	examineInterval = 2 * time.Second

	// The agent is held up when a tick comes holdUp after the last. One long stop is a
	// stall, which the controller sees for itself, so none counts for more than longestHoldUp.
	holdUp        = 50 * time.Millisecond
	longestHoldUp = 2 * time.Second

	// A host is slow once it has held the agent up for slowFrom of the last strainWindow,
	// and until that is down to slowUntil.
	strainWindow = 20 * time.Second
	slowFrom     = 5 * time.Second
	slowUntil    = time.Second
)

// vitals follow the host's own health for the agent's life, with a controller or without.
// They keep totals and present faults and no log, so a controller that comes back misses
// no count, and its absence costs no memory.
type vitals struct {
	log *slog.Logger

	mu       sync.Mutex
	health   models.Health
	examined uint64
	holdUps  []heldUp
	slow     bool
}

type heldUp struct {
	until time.Time
	span  time.Duration
}

func (v *vitals) follow(ctx context.Context, t transport.Transport) {
	for ; ctx.Err() == nil; sleep(ctx, examineInterval) {
		nics, _ := t.NICs() // whose error the agent logs
		for _, a := range v.record(t.Examine(nics), time.Now()) {
			v.log.Warn("this host has a fault", "kind", a.Kind, "nic", a.NIC, "cause", a.Text)
		}
	}
}

// record returns the ailments that are new.
func (v *vitals) record(health models.Health, now time.Time) (fresh []models.Ailment) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.holdUps = slices.DeleteFunc(v.holdUps, func(h heldUp) bool { return now.Sub(h.until) > strainWindow })
	var strain time.Duration
	for _, h := range v.holdUps {
		strain += h.span
	}
	if v.slow = strain >= slowFrom || v.slow && strain > slowUntil; v.slow {
		health.Ailments = append(slices.Clone(health.Ailments), models.Ailment{Kind: models.KindSlowHost, Text: fmt.Sprintf(
			"the agent was held up %d times in %s, for at least %s in all", len(v.holdUps), strainWindow, strain.Round(100*time.Millisecond))})
	}
	for _, a := range health.Ailments {
		if !slices.ContainsFunc(v.health.Ailments, func(old models.Ailment) bool { return old.Kind == a.Kind && old.NIC == a.NIC }) {
			fresh = append(fresh, a)
		}
	}
	v.health = health
	v.examined++
	return fresh
}

func (v *vitals) ticked(gap time.Duration, now time.Time) {
	if gap >= holdUp {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.holdUps = append(v.holdUps, heldUp{until: now, span: min(gap, longestHoldUp)})
	}
}

// since returns the host's health if it has been examined since the caller last asked.
func (v *vitals) since(examined *uint64) *models.Health {
	v.mu.Lock()
	defer v.mu.Unlock()
	if *examined == v.examined {
		return nil
	}
	*examined = v.examined
	return &models.Health{NICs: slices.Clone(v.health.NICs), Ailments: v.health.Ailments}
}
