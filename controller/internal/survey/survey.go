// Package survey puts counts of loss along paths to the estimator, for
// measurements that Weft did not make.
package survey

import (
	"cmp"
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
	"github.com/weft-sdn/weft/models"
)

const (
	// A fault loses at least this many times the background.
	contrast = 3
	// falseAlarm bounds the chance of any suspect in a healthy network.
	falseAlarm = 0.01
	// tie is the log odds within which two links are not told apart.
	tie = 1.0

	maxSuspects = 256
	rounds      = 4
)

// A table is measurements with their links numbered.
type table struct {
	measurements []models.Measurement
	links        []models.Link
	paths        [][]int
	sent, lost   []uint64 // by link
}

func tabulate(measurements []models.Measurement) *table {
	t := &table{measurements: measurements, paths: make([][]int, len(measurements))}
	numbers := map[[2]string]int{}
	for i, m := range measurements {
		for hop := 1; hop < len(m.Path); hop++ {
			ends := [2]string{m.Path[hop-1], m.Path[hop]}
			link, known := numbers[ends]
			if !known {
				link, numbers[ends] = len(t.links), len(t.links)
				t.links = append(t.links, models.Link{From: models.Port{Node: ends[0]}, To: models.Port{Node: ends[1]}})
				t.sent, t.lost = append(t.sent, 0), append(t.lost, 0)
			}
			if !slices.Contains(t.paths[i], link) {
				t.paths[i] = append(t.paths[i], link)
				t.sent[link] += m.Sent
				t.lost[link] += min(m.Lost, m.Sent)
			}
		}
	}
	return t
}

// background is the loss of a link on the paths that cross none of the findings.
func (t *table) background(findings []estimate.Finding) float64 {
	blamed := make([]bool, len(t.links))
	for _, f := range findings {
		blamed[f.Cause] = true
	}
	lost, crossings := 0.5, 1.0
	for i, path := range t.paths {
		if !slices.ContainsFunc(path, func(link int) bool { return blamed[link] }) {
			lost += float64(t.measurements[i].Lost)
			crossings += float64(t.measurements[i].Sent) * float64(len(path))
		}
	}
	return min(lost/crossings, 0.1)
}

func (t *table) explain(background float64) []estimate.Finding {
	var rows []estimate.Row
	causes := make([]estimate.Cause, len(t.links))
	for link := range causes {
		causes[link] = estimate.Cause{Least: contrast * background, Cost: math.Log(float64(len(t.links)) / falseAlarm)}
	}
	for i, m := range t.measurements {
		if m.Lost == 0 {
			continue
		}
		for _, link := range t.paths[i] {
			causes[link].Marks = append(causes[link].Marks, estimate.Mark{Row: len(rows), Doubt: 1, Passed: float64(t.sent[link] - t.lost[link])})
		}
		rows = append(rows, estimate.Row{Lost: float64(m.Lost), Chance: -math.Expm1(float64(len(t.paths[i])) * math.Log1p(-background))})
	}
	return estimate.Explain(rows, causes, maxSuspects)
}

// Of returns what the measurements say.
func Of(measurements []models.Measurement) models.Survey {
	t := tabulate(measurements)
	var findings []estimate.Finding
	var background float64
	for range rounds {
		background = t.background(findings)
		findings = t.explain(background)
	}
	survey := models.Survey{Background: models.Share(background), Links: len(t.links)}
	for _, f := range findings {
		group := []estimate.Rival{{Cause: f.Cause, Fit: f.Fit}}
		for _, rival := range f.Rivals {
			if rival.Behind < tie {
				group = append(group, rival)
			}
		}
		for _, member := range group {
			low, high := estimate.Interval(member.Lost, member.Lost/member.Rate)
			suspect := models.Suspect{
				Link: t.links[member.Cause], Loss: models.Share(member.Rate), Interval: models.Interval{Low: models.Share(low), High: models.Share(high)},
				Confidence: 1 / models.Share(len(group)), Sent: t.sent[member.Cause], Lost: t.lost[member.Cause],
			}
			for _, other := range group {
				if other.Cause != member.Cause {
					suspect.Tied = append(suspect.Tied, t.links[other.Cause])
				}
			}
			survey.Suspects = append(survey.Suspects, suspect)
		}
	}
	slices.SortStableFunc(survey.Suspects, func(a, b models.Suspect) int { return cmp.Compare(b.Loss, a.Loss) })
	return survey
}
