package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// This file gives the counted losses of sampled packets their reasons, from the copies.

// explainDrops splits each switch's drops by the reasons that it gave.
func (k *task) explainDrops(a *account) {
	reasons := k.reasons(a)
	var findings []finding
	for _, f := range a.findings {
		if f.cause != dropped && f.cause != unseen {
			findings = append(findings, f)
			continue
		}
		given := reasons[f.node]
		delete(reasons, f.node)
		for i := range given {
			r := &given[i]
			// More passed through it than there were.
			if r.cause == models.CauseTTLExpired && f.of > a.entered {
				r.cause = models.CauseLoop
			}
			r.of, f.packets = min(f.of, a.entered), less(f.packets, r.packets)
		}
		if len(given) == 1 && f.cause == dropped {
			given[0].packets, f.packets = given[0].packets+f.packets, 0
		}
		findings = append(append(findings, given...), f)
	}
	// These are of switches whose counts were lost.
	for _, node := range slices.Sorted(maps.Keys(reasons)) {
		findings = append(findings, reasons[node]...)
	}
	a.findings = nil
	for _, f := range findings {
		f.of = max(f.of, f.packets)
		a.lose(f)
	}
}

func (k *task) reasons(a *account) map[fabric.NodeID][]finding {
	looping := map[models.Flow]bool{}
	for i := range k.packets.all {
		if p := &k.packets.all[i]; p.looped() {
			looping[p.flow] = true
		}
	}
	k.packets.looping = looping
	reasons := map[fabric.NodeID][]finding{}
	for i := range k.packets.all {
		p := &k.packets.all[i]
		s := p.last()
		f := finding{cause: causeOf(s.drop), node: s.node, link: fabric.NoLink, packets: 1, reported: 1}
		if k.delivers(s) && k.blind[s.node] != "" { // which only its copies can say
			f.cause, f.link, a.delivered = models.CauseDelivered, s.out, a.delivered+1
		} else if s.drop == models.NotDropped {
			continue
		}
		switch f.cause {
		case models.CauseDenied, models.CausePoliced:
			f.aclRule = s.aclRule
		case models.CauseMTU:
			f.link, f.aside = s.out, fmt.Sprintf("the first had %d bytes", ipLength(p))
		case models.CauseTTLExpired:
			if f.link = s.out; looping[p.flow] {
				f.cause = models.CauseLoop
			}
		default:
		}
		given := account{findings: reasons[s.node]}
		given.lose(f)
		reasons[s.node] = given.findings
	}
	return reasons
}

func ipLength(p *packet) int {
	const ethernetBytes = 14
	return int(p.length) - ethernetBytes
}

// crossings returns the packets that were last seen entering a link, and those seen beyond it.
func (k *task) crossings(link fabric.LinkID) (last, beyond []*packet) {
	far := k.graph.Reverse(link)
	for i := range k.packets.all {
		p := &k.packets.all[i]
		if s := p.last(); s.out == link && s.drop == models.NotDropped {
			last = append(last, p)
		} else if slices.ContainsFunc(p.sightings, func(s sighting) bool { return s.in == far || s.out == link && s.drop == models.NotDropped }) {
			beyond = append(beyond, p)
		}
	}
	return last, beyond
}

// firstLoss returns a time by which one of a link's lost packets must have been lost. Of
// those last seen there, all but that many may only have lost their copies.
func (k *task) firstLoss(f finding, otherwise time.Time) time.Time {
	last, _ := k.crossings(f.link)
	if len(last) == 0 {
		return otherwise
	}
	return last[less(uint64(len(last)), f.packets)].first
}

// explainSizes finds a link that silently loses the large packets.
func (k *task) explainSizes(f *finding) {
	// So many to one against chance having taken just the largest.
	const odds, mostOf = 10000, 0.5
	last, beyond := k.crossings(f.link)
	if len(last) == 0 {
		return
	}
	var passed int
	for _, p := range beyond {
		passed = max(passed, ipLength(p))
	}
	larger := slices.DeleteFunc(last, func(p *packet) bool { return ipLength(p) <= passed })
	if copied := float64(k.Copies) / float64(k.Copies+k.LostCopies); len(larger) == 0 || float64(len(larger)) < mostOf*copied*float64(f.packets) {
		return
	}
	least := ipLength(slices.MinFunc(larger, func(p, q *packet) int { return cmp.Compare(p.length, q.length) }))
	const commonMTU = 1280 // the least that IPv6 allows
	if known := k.config.Fabric.Incident(f.link); len(beyond) > 0 && lnChoose(len(larger), len(beyond)) > math.Log(odds) {
		f.cause, f.aside = models.CauseMTU, fmt.Sprintf("the link passed packets of %d bytes, and none of %d or more", passed, least)
	} else if known != nil && known.Kind == models.KindMTU && least > commonMTU {
		f.cause, f.aside = models.CauseMTU, fmt.Sprintf("they had %d bytes or more, and the link loses only large probes", least)
	}
}

// lnChoose is the logarithm of the number of ways to mix a things with b.
func lnChoose(a, b int) float64 {
	lnFactorial := func(n int) float64 {
		ln, _ := math.Lgamma(float64(n + 1))
		return ln
	}
	return lnFactorial(a+b) - lnFactorial(a) - lnFactorial(b)
}
