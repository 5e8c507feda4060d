// Package survey puts counts of loss along paths to the estimator, for
// measurements that Weft did not make.
//
// The estimator proposes the links that best explain the loss above a background.
// The background is then measured on the paths that avoid them, and each is kept
// only if it stands out from what healthy links are seen to lose.
package survey

import (
	"cmp"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/estimate"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

const (
	// tie is the odds against the best account within which another is named too.
	tie = 5

	// maxRounds bounds the turns that the faults and the background take.
	maxRounds = 5
)

// Of returns what the measurements say. Those of the same path are added up, and
// those with no link or no packet are passed over.
func Of(measurements []models.Measurement) models.Survey {
	t := tabulate(measurements)
	survey := models.Survey{Paths: len(t.paths), Links: len(t.links)}
	if len(t.paths) == 0 {
		return survey
	}
	var q question
	var findings []estimate.Finding
	var beliefs []float64
	b := t.start()
	for range maxRounds {
		asked := b
		q = t.ask(asked, asked)
		findings = q.explain(maxFindings)
		if b, beliefs = t.acquit(findings, asked); t.agree(asked, b) {
			break
		}
	}
	survey.Background = models.Share(min(b.observed, 1))
	survey.Suspects = t.suspects(q, findings, beliefs)
	return survey
}

// agree reports whether two backgrounds put much the same question.
func (t *table) agree(a, b background) bool {
	near := func(x, y, ratio float64) bool { return x < y*ratio && y < x*ratio }
	return near(a.mean, b.mean, 1.1) && !slices.ContainsFunc(t.paths, func(p path) bool { return !near(a.weight(p), b.weight(p), 1.5) })
}

func (t *table) suspects(q question, findings []estimate.Finding, beliefs []float64) []models.Suspect {
	byLink, hidden := map[int]models.Suspect{}, t.hidden(findings)
	for i, f := range findings {
		if beliefs[i] == 0 {
			continue
		}
		accounts := t.accounts(q, findings, f, hidden)
		var total, best float64
		for _, a := range accounts {
			total, best = total+a.odds, max(best, a.odds)
		}
		accounts = slices.DeleteFunc(accounts, func(a account) bool { return a.odds*tie < best })
		for own, a := range accounts {
			for _, m := range a.members {
				s := t.suspect(m, beliefs[i]*a.odds/total)
				// A link can be a rival of several findings.
				before := byLink[m.link]
				if before.Confidence > s.Confidence {
					s = before
				}
				s.Tied = slices.Concat(before.Tied, t.namesIn(accounts[:own]), t.namesIn(accounts[own+1:]))
				byLink[m.link] = s
			}
		}
	}
	var suspects []models.Suspect
	for _, s := range byLink {
		slices.SortFunc(s.Tied, byName)
		s.Tied = slices.Compact(s.Tied)
		suspects = append(suspects, s)
	}
	slices.SortFunc(suspects, func(a, b models.Suspect) int { return cmp.Or(cmp.Compare(b.Loss, a.Loss), byName(a.Link, b.Link)) })
	return suspects
}

func (t *table) suspect(m member, confidence float64) models.Suspect {
	link := t.links[m.link]
	low, high := estimate.Interval(m.fit.Lost, m.fit.Lost/m.fit.Rate)
	return models.Suspect{
		Link: link.name, Loss: models.Share(m.fit.Rate), Interval: models.Interval{Low: models.Share(low), High: models.Share(high)},
		Confidence: models.Share(confidence), Sent: link.sent, Lost: link.lost,
	}
}

func (t *table) namesIn(accounts []account) (links []models.Link) {
	for _, a := range accounts {
		for _, m := range a.members {
			links = append(links, t.links[m.link].name)
		}
	}
	return links
}

func byName(a, b models.Link) int {
	return cmp.Or(names.Compare(a.From.Node, b.From.Node), names.Compare(a.To.Node, b.To.Node))
}
