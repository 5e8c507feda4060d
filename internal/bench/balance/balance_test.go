package balance

import (
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/bench/sim"
)

var (
	tinyTwoTiers   = sim.Shape{Pods: 1, Rails: 5, HostsPerPod: 8, Spines: 4}
	tinyThreeTiers = sim.Shape{Pods: 3, Rails: 2, HostsPerPod: 4, Spines: 2, Cores: 4}
)

func TestFlowsBetweenRacksAreEvenedOut(t *testing.T) {
	r, err := racks(t.Context(), 1, 2*time.Minute)
	if err != nil || r.perLink != flowsPerNIC || r.ecmp < 30 || r.weft > 2 || r.movedPct > 45 || r.settled > 10 || r.steadyMoves > 0 {
		t.Errorf("got %+v and %v", r, err)
	}
}

func TestWeightsComeNearTheOptimum(t *testing.T) {
	for _, shape := range []sim.Shape{tinyTwoTiers, tinyThreeTiers} {
		if r, err := weights(t.Context(), shape, 1, 20); err != nil || r.ecmp < 1.3 || r.weft > 1.05 || r.entries == 0 {
			t.Errorf("%+v: got %+v and %v", shape, r, err)
		}
	}
}

func TestARingRunsAtLineRate(t *testing.T) {
	for _, shape := range []sim.Shape{tinyTwoTiers, tinyThreeTiers} {
		if r, err := ring(t.Context(), shape, 1); err != nil || r.ecmp > 0.5 || r.weft < 0.97 {
			t.Errorf("%+v: got %+v and %v", shape, r, err)
		}
	}
}

func TestACrowdIsFoundAndPlaced(t *testing.T) {
	if r, err := crowd(t.Context(), tinyThreeTiers, 1, 230); err != nil || r.forecast.PeakAfter > 1.1 {
		t.Errorf("placed %d for a peak of %g, and got %v", r.forecast.Placed, r.forecast.PeakAfter, err)
	}
}
