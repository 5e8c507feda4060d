package locate

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-sdn/weft/models"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestTrialIsASkewedFatTree(t *testing.T) {
	trial := newTrial(seeded(1), Paths, 0, Ranges()[0])
	var lost, crossings float64
	for _, m := range trial.measurements {
		lost, crossings = lost+float64(m.Lost), crossings+float64(m.Sent)*float64(len(m.Path)-1)
	}
	busiest := len(slices.MaxFunc(trial.across, func(a, b []int) int { return len(a) - len(b) }))
	// Three tiers of k^3/4 cables, in two directions.
	if len(trial.across) != 6*k*k*k/4 || busiest < Paths/25 || math.Abs(lost/crossings/(mostBackground/2)-1) > 0.15 {
		t.Errorf("%d links, %d paths on the busiest, background %g", len(trial.across), busiest, lost/crossings)
	}
	if again := newTrial(seeded(1), Paths, 0, Ranges()[0]); !slices.EqualFunc(again.measurements, trial.measurements, func(a, b models.Measurement) bool {
		return a.Lost == b.Lost && slices.Equal(a.Path, b.Path)
	}) {
		t.Error("the same seed gave another trial")
	}
}

func TestEachBaselineCanNameClearFaults(t *testing.T) {
	trial := newTrial(seeded(2), Paths/2, 3, Range{Low: 0.02, High: 0.05})
	for _, b := range baselines() {
		tallies := b.run(trial)
		if best := b.best(func(setting int) float64 { return tallies[setting].f1() }); tallies[best].f1() != 1 || b.atEdge(best) {
			t.Errorf("%s at its best, %s: %+v", b.name, b.describe(best), tallies[best])
		}
	}
}

func TestFiguresTakeTheWorstRangeAndTheBestSetting(t *testing.T) {
	right := func(n int) tally { return tally{faults: 10, blamed: 10, right: n} }
	var f Figures
	f.compare([]baseline{{name: "rival", axes: []axis{{name: "x", values: []float64{1, 2, 3}}}}}, []sheet{
		{weft: right(6), baselines: [][]tally{{right(8), right(5), right(0)}}},
		{weft: right(9), baselines: [][]tally{{right(1), right(9), right(0)}}},
		{weft: right(9), baselines: [][]tally{{right(1), right(6), right(0)}}},
	})
	data, err := json.Marshal(f)
	if err != nil {
		t.Fatal(err)
	}
	var got map[string]json.RawMessage
	if err := json.Unmarshal(data, &got); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"f1_vs_best_tuned": "0.75", "mean_f1_vs_best_one_setting": "1.2", "f1_rival_tuned_low": "0.8",
		"f1_rival_one_setting_low": "0.5", "setting_rival_one": `"x=2"`, "settings_at_grid_edge": "1",
	} {
		if string(got[key]) != want {
			t.Errorf("%s is %s, want %s", key, got[key], want)
		}
	}
}
