package mesh

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

const (
	// strays is how many losses prove nothing, however few the probes.
	strays = 2

	// proof is the log of the likelihood ratio that settles a question: about 1,000 to 1.
	proof = 7.0
)

// A bundle is some lanes, taken together.
type bundle []*Lane

func (b bundle) where(keep func(*Lane) bool) bundle {
	return slices.DeleteFunc(slices.Clone(b), func(l *Lane) bool { return !keep(l) })
}

func (b bundle) avoiding(nics ...string) bundle {
	return b.where(func(l *Lane) bool { return !slices.Contains(nics, l.From) && !slices.Contains(nics, l.To) })
}

func (b bundle) sum(of func(*Lane) int) (n int) {
	for _, l := range b {
		n += of(l)
	}
	return n
}

func (b bundle) lost() int   { return b.sum(func(l *Lane) int { return l.Lost }) }
func (b bundle) probes() int { return b.sum((*Lane).probes) }
func (b bundle) voided() int { return b.sum(func(l *Lane) int { return l.Voided }) }
func (b bundle) lossy() int  { return b.sum(func(l *Lane) int { return min(l.Lost, 1) }) }

func (l *Lane) probes() int { return l.Arrived + l.Lost }

// loss gives each lane the same weight, though suspects have had more probes.
func (b bundle) loss() float64 {
	var sum, lanes float64
	for _, l := range b {
		if l.probes() > 0 {
			sum, lanes = sum+float64(l.Lost)/float64(l.probes()), lanes+1
		}
	}
	return sum / max(lanes, 1)
}

// over reports whether it seems to lose more than a share.
func (b bundle) over(share float64) bool { return b.lost() > strays && b.loss() > share }

func (b bundle) surelyOver(share float64) bool { return b.over(share) && b.against(share) > proof }

func (b bundle) surelyUnder(share float64) bool { return b.loss() < share && b.against(share) < -proof }

// against weighs the evidence that its loss is not the share: positive for more, and
// negative for less.
func (b bundle) against(share float64) float64 {
	lost, probes := b.lost(), b.probes()
	if probes == 0 {
		return 0
	}
	seen := float64(lost) / float64(probes)
	return math.Copysign(likelihood(lost, probes, seen)-likelihood(lost, probes, share), seen-share)
}

// likelihood is the log of a binomial's, without the factor that does not depend on the share.
func likelihood(lost, probes int, share float64) (log float64) {
	if lost > 0 {
		log += float64(lost) * math.Log(share)
	}
	if probes > lost {
		log += float64(probes-lost) * math.Log1p(-share)
	}
	return log
}

// evenness weighs the evidence that nearly all the lanes lose, against that at most two
// in three do.
func (b bundle) evenness() float64 {
	return b.fit(1, 0.95) - b.fit(2.0/3, 1.0/2, 1.0/3, 1.0/4, 1.0/8, 1.0/16, 1.0/64)
}

// fit returns the best log-likelihood of the story that one of these parts of the lanes
// is bad, and that the rest lose a twentieth of the mean.
func (b bundle) fit(parts ...float64) float64 {
	const clean, ceiling = 1.0 / 20, 0.999
	// Most lanes have the same counts as many others.
	type counts struct{ lost, probes int }
	var kinds []counts
	alike := map[counts]float64{}
	for _, l := range b {
		c := counts{l.Lost, l.probes()}
		if alike[c]++; alike[c] == 1 {
			kinds = append(kinds, c)
		}
	}
	best, loss := math.Inf(-1), b.loss()
	for _, part := range parts {
		for _, scale := range []float64{0.5, 0.7, 0.85, 1, 1.2, 1.4, 2} {
			share, sum := min(scale*loss/part, ceiling), 0.0
			for _, c := range kinds {
				bad := math.Log(part) + likelihood(c.lost, c.probes, share)
				good := math.Log1p(-part) + likelihood(c.lost, c.probes, loss*clean)
				sum += alike[c] * (max(bad, good) + math.Log1p(math.Exp(-math.Abs(bad-good))))
			}
			best = max(best, sum)
		}
	}
	return best
}

// A side is the lanes out of one NIC, or those into it.
type side struct {
	bundle
	nic string
	out bool
}

func sides(nics []string, lanes bundle) (all []side) {
	for _, nic := range nics {
		all = append(all,
			side{lanes.where(func(l *Lane) bool { return l.From == nic }), nic, true},
			side{lanes.where(func(l *Lane) bool { return l.To == nic }), nic, false})
	}
	return all
}

func (s side) String() string {
	if s.out {
		return "from " + s.nic
	}
	return "to " + s.nic
}

func (s side) account() string {
	return fmt.Sprintf("%s of the probes %s were lost, on %d of %d lanes", Percent(s.loss()), s, s.lossy(), len(s.bundle))
}

// Percent writes a share to two figures, and never rounds to none or to all.
func Percent(share float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*share, 'g', 2, 64), 64)
	if share < 1 {
		rounded = min(rounded, 99)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}
