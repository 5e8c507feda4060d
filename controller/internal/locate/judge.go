package locate

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// falseAlarmsPerDay is the budget for the whole fabric.
	falseAlarmsPerDay = 0.01

	// margin is the log odds, about 10,000 to 1, by which a link must beat the
	// best explanation without it.
	margin = 9.2

	// relativeMargin is the part of its score by which it must do so too. Two links
	// that have tied over hundreds of losses are not parted by the first few of
	// some other fault.
	relativeMargin = 0.15

	// persistence is how long losses must go on before a verdict. Anything
	// shorter is over before steering could help.
	persistence = 150 * time.Millisecond

	// A suspect stays one for this long after its last loss, and this many are
	// pursued at once.
	interest    = 5 * time.Second
	maxSuspects = 8
)

// Threshold returns the score that convicts in a fabric whose links together
// carry this many probes. Chance takes a score past t about once in e^t probes.
func Threshold(total models.Rate) float64 {
	return math.Log(max(1, float64(total)) * (24 * time.Hour).Seconds() / falseAlarmsPerDay)
}

// A Verdict convicts a link.
type Verdict struct {
	Link fabric.LinkID
	// Rival is the link that leads the next best explanation, or NoLink.
	Rival      fabric.LinkID
	Confidence models.Share
	// Evidence leaves its own Rival unset.
	Evidence models.Evidence
}

// A Judgement is what the losses so far allow.
type Judgement struct {
	Verdicts []Verdict
	// Suspects are the links on which more probes would help, likeliest first.
	Suspects []fabric.LinkID
}

// Judge convicts the links that it can, and forgets the losses that they explain.
func (l *Locator) Judge(now time.Time, threshold float64) Judgement {
	l.expire(now)
	var j Judgement
	for {
		verdict, found := l.convictOne(threshold)
		if !found {
			break
		}
		j.Verdicts = append(j.Verdicts, verdict)
		l.Explain(verdict.Link)
	}
	j.Suspects = l.suspects(now)
	return j
}

// A fit is how well one link explains losses.
type fit struct {
	link  fabric.LinkID
	score float64
	// start indexes the mark at which the fault most likely began.
	start int
}

// explained holds the losses that other links already account for.
type explained map[*loss]bool

// fit averages the likelihood ratio over the rates, and takes the best moment of
// onset, so that neither a long clean past nor an old stray loss dilutes a fault.
func (l *Locator) fit(link fabric.LinkID, skip explained) fit {
	w, best := l.watches[link], fit{link: link, score: math.Inf(-1)}
	var lost byRate
	for i, m := range slices.Backward(w.marks) {
		if skip[m.loss] {
			continue
		}
		var ratios byRate
		for r, rate := range rates {
			lost[r] += m.weights[r]
			ratios[r] = lost[r] + float64(w.passed-m.passed)*math.Log1p(-rate)
		}
		if score := logMeanExp(ratios); score > best.score {
			best.score, best.start = score, i
		}
	}
	return best
}

func logMeanExp(logs byRate) float64 {
	top, sum := slices.Max(logs[:]), 0.0
	for _, x := range logs {
		sum += math.Exp(x - top)
	}
	return top + math.Log(sum/float64(len(logs)))
}

// rank fits the links, best first.
func (l *Locator) rank(links []fabric.LinkID, skip explained) []fit {
	fits := make([]fit, len(links))
	for i, link := range links {
		fits[i] = l.fit(link, skip)
	}
	slices.SortFunc(fits, func(a, b fit) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.link, b.link)) })
	return fits
}

func (l *Locator) marks(f fit) []mark { return l.watches[f.link].marks[f.start:] }

func (l *Locator) account(f fit, skip explained) {
	for _, m := range l.marks(f) {
		skip[m.loss] = true
	}
}

// rivals lists the other links that can have caused any of a fit's losses.
func (l *Locator) rivals(f fit) []fabric.LinkID {
	links := map[fabric.LinkID]bool{}
	for _, m := range l.marks(f) {
		for _, link := range m.Links {
			if link != f.link && l.watches[link] != nil {
				links[link] = true
			}
		}
	}
	return slices.Collect(maps.Keys(links))
}

// explanation scores the story that starts with one link and goes on to blame
// whichever others are worth the threshold that each costs.
func (l *Locator) explanation(first fit, others []fabric.LinkID, spoken explained, threshold float64) float64 {
	total, skip := 0.0, maps.Clone(spoken)
	for next := first; ; {
		total += next.score - threshold
		l.account(next, skip)
		others = slices.DeleteFunc(slices.Clone(others), func(link fabric.LinkID) bool { return link == next.link })
		if len(others) == 0 {
			return total
		}
		if next = l.rank(others, skip)[0]; next.score <= threshold {
			return total
		}
	}
}

// convictOne tries the best link. If a rival holds that one up, one of the two is
// faulty all the same, so the next is tried only on the losses that are left.
func (l *Locator) convictOne(threshold float64) (Verdict, bool) {
	links := slices.Collect(maps.Keys(l.watches))
	for spoken := (explained{}); len(links) > 0; {
		f := l.rank(links, spoken)[0]
		if f.score < threshold {
			break
		}
		if verdict, convicted := l.try(f, spoken, threshold); convicted {
			return verdict, true
		}
		l.account(fit{link: f.link}, spoken)
	}
	return Verdict{}, false
}

func (l *Locator) try(f fit, spoken explained, threshold float64) (Verdict, bool) {
	own := slices.DeleteFunc(slices.Clone(l.marks(f)), func(m mark) bool { return spoken[m.loss] })
	if own[len(own)-1].Time.Sub(own[0].Time) < persistence {
		return Verdict{}, false
	}
	// Against chance, the odds are those of one real fault a day to the budget.
	verdict, lead := Verdict{Link: f.link, Rival: fabric.NoLink}, f.score-threshold-math.Log(falseAlarmsPerDay)
	if rivals := l.rivals(f); len(rivals) > 0 {
		rival := l.rank(rivals, spoken)[0]
		over := l.explanation(f, rivals, spoken, threshold) - l.explanation(rival, rivals, spoken, threshold)
		if over < max(margin, relativeMargin*f.score) {
			return Verdict{}, false
		}
		verdict.Rival, lead = rival.link, min(lead, over)
	}
	verdict.Confidence = models.Share(1 / (1 + math.Exp(-lead)))
	verdict.Evidence = l.evidence(f.link, own)
	return verdict, true
}

func (l *Locator) evidence(link fabric.LinkID, marks []mark) models.Evidence {
	first, now := marks[0].totals, l.watches[link].totals
	evidence := models.Evidence{Lost: uint64(len(marks)) + now.echoes - first.echoes, Mirrored: now.mirroredEchoes - first.mirroredEchoes}
	evidence.Sent = evidence.Lost + now.passed - first.passed
	lanes := map[models.LaneID]bool{}
	for _, m := range marks {
		lanes[m.Lane] = true
		if m.LastSeen == link {
			evidence.Mirrored++
		}
	}
	evidence.Lanes = len(lanes)
	return evidence
}

// suspects takes the best link with the rivals that it has not yet beaten, then
// does the same for the losses that this leaves unexplained.
func (l *Locator) suspects(now time.Time) []fabric.LinkID {
	var candidates, suspects []fabric.LinkID
	for link, w := range l.watches {
		if now.Sub(w.marks[len(w.marks)-1].Time) < interest {
			candidates = append(candidates, link)
		}
	}
	for skip := (explained{}); len(candidates) > 0 && len(suspects) < maxSuspects; {
		fits := l.rank(candidates, skip)
		best := fits[0]
		if best.score <= 0 {
			break
		}
		// Each loss of a link that is known to be lossy would start a burst.
		if best.score < margin && !slices.ContainsFunc(l.marks(best), func(m mark) bool { return m.Known == 0 }) {
			candidates = slices.DeleteFunc(candidates, func(link fabric.LinkID) bool { return link == best.link })
			continue
		}
		rivals := l.rivals(best)
		for _, f := range fits {
			if f.link == best.link || f.score > max(0, best.score-max(margin, relativeMargin*best.score)) && slices.Contains(rivals, f.link) {
				suspects = append(suspects, f.link)
			}
		}
		l.account(best, skip)
		candidates = slices.DeleteFunc(candidates, func(link fabric.LinkID) bool { return slices.Contains(suspects, link) })
	}
	return suspects[:min(len(suspects), maxSuspects)]
}
