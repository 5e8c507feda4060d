package locate

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Figures are the outcome. Slices of numbers are by range.
type Figures struct {
	Options
	Weft      []Score
	Baselines []Tuning
	// VsBestTuned is Weft's F1 over that of the best baseline tuned for the range,
	// and VsOneSetting over that of the best held to one setting.
	VsBestTuned, VsOneSetting []float64
	// MeanVsOneSetting compares the means of F1 over the ranges.
	// MeanVsQuietSetting allows only the settings that, like Weft, name nothing where
	// there is no fault.
	MeanVsOneSetting, MeanVsQuietSetting float64
	// AtEdge counts the chosen settings that lie at the edge of their grid.
	AtEdge                             int
	FaultFreeTrials, FaultFreeSuspects int
	// Time is what Weft takes for one trial.
	Time time.Duration
}

// A Score is over all the links blamed in a range's trials.
type Score struct{ F1, Precision, Recall float64 }

// A Tuning is how a baseline does with the best settings of its grid.
type Tuning struct {
	Name string
	// Tuned has a setting for each range.
	Tuned    []float64
	Settings []string
	// Held has the one setting with the best mean over the ranges.
	Held    []float64
	Setting string
	// FaultFreeSuspects are with that one setting.
	FaultFreeSuspects int
}

func (f *Figures) compare(methods []baseline, sheets []sheet) {
	bestTuned, bestHeld := make([]float64, len(sheets)), make([]float64, len(sheets))
	var bestSum, quietSum, weftSum float64
	for m, b := range methods {
		sum := func(setting int) (sum float64) {
			for _, s := range sheets {
				sum += s.baselines[m][setting].f1()
			}
			return sum
		}
		for setting := range b.settings() {
			if !slices.ContainsFunc(sheets, func(s sheet) bool { return s.baselines[m][setting].groundless > 0 }) {
				quietSum = max(quietSum, sum(setting))
			}
		}
		held := b.best(sum)
		tuning, chosen := Tuning{Name: b.name, Setting: b.describe(held)}, []int{held}
		for r, s := range sheets {
			f1 := func(setting int) float64 { return s.baselines[m][setting].f1() }
			tuned := b.best(f1)
			tuning.FaultFreeSuspects += s.baselines[m][held].groundless
			tuning.Tuned, tuning.Held = append(tuning.Tuned, f1(tuned)), append(tuning.Held, f1(held))
			tuning.Settings, chosen = append(tuning.Settings, b.describe(tuned)), append(chosen, tuned)
			bestTuned[r], bestHeld[r] = max(bestTuned[r], f1(tuned)), max(bestHeld[r], f1(held))
		}
		for _, setting := range chosen {
			if b.atEdge(setting) {
				f.AtEdge++
			}
		}
		f.Baselines, bestSum = append(f.Baselines, tuning), max(bestSum, sum(held))
	}
	for r, s := range sheets {
		w := s.weft
		f.Weft = append(f.Weft, Score{F1: w.f1(), Precision: float64(w.right) / float64(max(1, w.blamed)), Recall: float64(w.right) / float64(w.faults)})
		f.VsBestTuned, f.VsOneSetting = append(f.VsBestTuned, w.f1()/bestTuned[r]), append(f.VsOneSetting, w.f1()/bestHeld[r])
		weftSum += w.f1()
		f.FaultFreeSuspects += w.groundless
	}
	f.MeanVsOneSetting, f.MeanVsQuietSetting = weftSum/bestSum, weftSum/quietSum
}

// MarshalJSON writes one flat object.
func (f Figures) MarshalJSON() ([]byte, error) {
	var fields []string
	number := func(value float64, key ...string) {
		fields = append(fields, fmt.Sprintf("%q:%v", strings.Join(key, "_"), math.Round(value*1e4)/1e4))
	}
	text := func(value string, key ...string) {
		fields = append(fields, fmt.Sprintf("%q:%q", strings.Join(key, "_"), value))
	}
	number(slices.Min(f.VsBestTuned), "f1_vs_best_tuned")
	number(f.MeanVsOneSetting, "mean_f1_vs_best_one_setting")
	number(f.MeanVsQuietSetting, "mean_f1_vs_best_quiet_setting")
	number(float64(f.FaultFreeSuspects), "fault_free_suspects")
	number(float64(f.FaultFreeTrials), "fault_free_trials")
	number(f.Time.Seconds(), "locate_20000_paths_s")
	number(float64(f.AtEdge), "settings_at_grid_edge")
	number(float64(f.Trials), "trials_per_range")
	fields = append(fields, fmt.Sprintf(`"seed":%d`, f.Seed))
	for r, rates := range Ranges() {
		number(f.VsBestTuned[r], "f1_vs_best_tuned", rates.Name)
		number(f.VsOneSetting[r], "f1_vs_best_one_setting", rates.Name)
		number(f.Weft[r].F1, "f1_weft", rates.Name)
		number(f.Weft[r].Precision, "precision_weft", rates.Name)
		number(f.Weft[r].Recall, "recall_weft", rates.Name)
		for _, b := range f.Baselines {
			number(b.Tuned[r], "f1", b.Name, "tuned", rates.Name)
			number(b.Held[r], "f1", b.Name, "one_setting", rates.Name)
			text(b.Settings[r], "setting", b.Name, rates.Name)
		}
	}
	for _, b := range f.Baselines {
		text(b.Setting, "setting", b.Name, "one")
		number(float64(b.FaultFreeSuspects), "fault_free_suspects", b.Name, "one_setting")
	}
	return json.Marshal(json.RawMessage("{" + strings.Join(fields, ",") + "}"))
}
