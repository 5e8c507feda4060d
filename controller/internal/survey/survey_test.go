package survey

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weft-sdn/weft/models"
)

func row(path string, sent, lost uint64) models.Measurement {
	return models.Measurement{Path: strings.Fields(path), Sent: sent, Lost: lost}
}

func TestExamples(t *testing.T) {
	type rows = []models.Measurement
	for name, c := range map[string]struct {
		rows rows
		// want holds each suspect with the number of its ties.
		want map[string]int
	}{
		"nothing":               {nil, nil},
		"nothing sent":          {rows{row("a b", 0, 0)}, nil},
		"nothing lost":          {rows{row("a b c", 1e15, 0), row("a d c", 10, 0)}, nil},
		"one stray loss":        {rows{row("a b c", 1000, 1), row("a d c", 1000, 0)}, nil},
		"one packet, lost":      {rows{row("a b c", 1, 1), row("a d c", 1, 0)}, nil},
		"one link":              {rows{row("a b", 1000, 100)}, map[string]int{"a b": 0}},
		"one path":              {rows{row("a b c d", 1000, 100)}, map[string]int{"a b": 2, "b c": 2, "c d": 2}},
		"one path, little loss": {rows{row("a b c d", 1e9, 1e6)}, nil},
		"one dead path":         {rows{row("a b c", 1e15, 1e15)}, map[string]int{"a b": 1, "b c": 1}},
		"links in series":       {rows{row("x a b c", 1e4, 200), row("y a b c", 1e4, 190), row("x a d", 1e4, 0), row("y a d", 1e4, 1)}, map[string]int{"a b": 1, "b c": 1}},
		"on every path":         {rows{row("h a b", 1e4, 500), row("h a c", 1e4, 480), row("h a d", 1e4, 510), row("h a e", 1e4, 530)}, map[string]int{"h a": 0}},
		"one direction":         {rows{row("a b", 1000, 50), row("b a", 1000, 0)}, map[string]int{"a b": 0}},
		"repeated rows":         {slices.Repeat(rows{row("a b", 10, 1), row("a c", 10, 0), row("a d", 0, 0)}, 50), map[string]int{"a b": 0}},
		"sums that overflow":    {slices.Repeat(rows{row("a b", math.MaxUint64, math.MaxUint64/2), row("a c", math.MaxUint64, 0)}, 3), map[string]int{"a b": 0}},
		"a dead switch": {
			rows{row("a s c", 100, 100), row("a s d", 100, 100), row("b s c", 100, 100), row("b s d", 100, 100), row("a t c", 100, 0), row("b t d", 100, 0)},
			map[string]int{"a s": 2, "b s": 2, "s c": 2, "s d": 2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, got := Of(c.rows), map[string]int{}
			for _, suspect := range s.Suspects {
				got[written(suspect.Link)] = len(suspect.Tied)
				if len(suspect.Tied) > 0 && suspect.Confidence > 0.51 {
					t.Errorf("%s is tied, with the confidence %s", suspect.Link, suspect.Confidence)
				}
			}
			if !maps.Equal(got, c.want) {
				t.Errorf("got %v, want %v: %+v", got, c.want, s)
			}
		})
	}
}

func TestFaultsAreNamedAndNothingElse(t *testing.T) {
	networks := map[string]network{
		"4 paths":        {paths: twoWays(4), faults: map[string]float64{"a b": 0.05}},
		"50 paths":       {paths: twoWays(50), faults: map[string]float64{"a b": 0.02}},
		"two on a path":  {paths: leafSpine(4, 4), faults: map[string]float64{"l0 s1": 0.03, "s1 l2": 0.05}},
		"and black hole": {paths: withHosts(2, leafSpine(5, 3)), faults: map[string]float64{"l0 s1": 1, "s1 l2": 0.03, "l0h0 l0": 0.1}},
	}
	backgrounds := map[string]func(*rand.Rand) float64{"none": steady(0), "high": steady(1e-3), "uneven": uniform(1e-4)}
	for name, n := range networks {
		for background, healthy := range backgrounds {
			for _, sent := range []float64{2000, 1e6, 1e15} {
				n.healthy, n.sent = healthy, sent
				for seed := range uint64(3) {
					s := Of(n.measure(seed))
					wrong := func(s models.Suspect) bool { return math.Abs(float64(s.Loss)/n.faults[written(s.Link)]-1) > 0.3 }
					if !slices.Equal(blamed(s), slices.Sorted(maps.Keys(n.faults))) || slices.ContainsFunc(s.Suspects, wrong) {
						t.Errorf("%s, background %s, %g sent, seed %d: got %+v", name, background, sent, seed, s)
					}
				}
			}
		}
	}
}

func TestHealthyLinksThatDifferAreNotNamed(t *testing.T) {
	backgrounds := map[string]func(*rand.Rand) float64{
		"high": steady(1e-3), "very high": steady(1e-2), "uniform": uniform(1e-4), "high uniform": uniform(2e-3),
		"log-normal": logNormal(5e-5, 0.5), "wide log-normal": logNormal(5e-5, 1),
	}
	for name, healthy := range backgrounds {
		for _, sent := range []float64{1e6, 1e15} {
			for seed := range uint64(3) {
				if s := Of(network{paths: leafSpine(12, 6), sent: sent, healthy: healthy}.measure(seed)); len(s.Suspects) > 0 {
					t.Errorf("%s, %g sent, seed %d: got %+v", name, sent, seed, s)
				}
			}
		}
	}
}

func TestBackgroundLeavesFaultsOut(t *testing.T) {
	s := Of(network{paths: leafSpine(8, 4), sent: 1e5, healthy: steady(2e-4), faults: map[string]float64{"l0 s0": 1, "s1 l3": 0.1}}.measure(1))
	if math.Abs(float64(s.Background)/2e-4-1) > 0.05 || s.Paths != 8*7*4 || s.Links != 2*8*4 {
		t.Errorf("got %+v", s)
	}
}

func TestIntervalsHoldTheRate(t *testing.T) {
	const runs, rate = 100, 0.02
	var held int
	for seed := range uint64(runs) {
		s := Of(network{paths: leafSpine(4, 2), sent: 2000, healthy: uniform(1e-4), faults: map[string]float64{"l0 s0": rate}}.measure(seed))
		if len(s.Suspects) == 1 && s.Suspects[0].Interval.Low < rate && rate < s.Suspects[0].Interval.High {
			held++
		}
	}
	if held < 90 {
		t.Errorf("%d of %d intervals hold the rate", held, runs)
	}
}

func TestAnyCountsGiveASoundSurvey(t *testing.T) {
	measurement := rapid.Custom(func(t *rapid.T) models.Measurement {
		nodes := rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 5), func(n int) string { return fmt.Sprint(n) }), 0, 5)
		return models.Measurement{Path: nodes.Draw(t, "path"), Sent: rapid.Uint64().Draw(t, "sent"), Lost: rapid.Uint64().Draw(t, "lost")}
	})
	rapid.Check(t, func(t *rapid.T) {
		s := Of(rapid.SliceOfN(measurement, 0, 12).Draw(t, "measurements"))
		// NaN sorts first, so it fails these too.
		if !slices.IsSorted([]models.Share{0, s.Background, 1}) {
			t.Fatalf("background %v", s.Background)
		}
		for _, suspect := range s.Suspects {
			unlisted := func(l models.Link) bool { return l == suspect.Link || !slices.Contains(blamed(s), written(l)) }
			if !slices.IsSorted([]models.Share{0, suspect.Interval.Low, suspect.Loss, suspect.Interval.High, 1}) ||
				!slices.IsSorted([]models.Share{0, suspect.Confidence, 1}) || suspect.Lost == 0 || slices.ContainsFunc(suspect.Tied, unlisted) {
				t.Fatalf("%+v in %+v", suspect, s)
			}
		}
	})
}
