package balance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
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

func TestDropsShowWhatAFullLinkIsOffered(t *testing.T) {
	for _, shape := range []sim.Shape{tinyTwoTiers, tinyThreeTiers} {
		s, _, err := damaged(t.Context(), shape, 2, 20)
		err = errors.Join(err, s.run(t.Context(), 5*time.Second))
		offered := s.peak()
		if err = errors.Join(err, s.run(t.Context(), 15*time.Second)); err != nil || offered < 1.5 {
			t.Fatalf("%+v: the busiest link is offered %g, and got %v", shape, offered, err)
		}
		want := fmt.Sprintf("from %.0f%% to", 100*offered)
		if plans := s.Core.Plans(); !slices.ContainsFunc(plans, func(p models.Plan) bool { return strings.Contains(p.Reason, want) }) {
			t.Errorf("%+v: no plan says %q: %+v", shape, want, plans)
		}
	}
}
