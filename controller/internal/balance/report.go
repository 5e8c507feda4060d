package balance

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

// Ready reports whether there is a network to speak of.
func (b *Balancer) Ready() bool { return b.net != nil }

// Flows lists a workload's flows, or the large ones. If through is given, they must cross one of its links.
func (b *Balancer) Flows(workload []models.Transfer, through []fabric.LinkID) (models.FlowList, *models.Refusal) {
	loads, unmatched, refusal := b.selected(workload)
	g, list := b.graph, models.FlowList{Unmatched: unmatched, Surveying: len(b.surveys.waiting) > 0, Notes: b.notes()}
	for _, l := range loads {
		links := slices.Concat([]fabric.LinkID{l.entry}, l.path)
		if l.located {
			links = append(links, l.exit)
		}
		links = slices.DeleteFunc(links, func(link fabric.LinkID) bool { return link == fabric.NoLink })
		if through != nil && !slices.ContainsFunc(links, func(link fabric.LinkID) bool { return slices.Contains(through, link) }) {
			continue
		}
		list.Flows = append(list.Flows, models.LargeFlow{
			Flow: l.Flow, From: g.PortName(l.entry), To: g.Name(l.exit).To, Rate: models.BitRate(l.rate), Demand: b.net.bits(l.demand),
			Path: b.nameLinks(links), Located: l.located, Pinned: l.pin != nil, Seen: l.seen,
		})
	}
	slices.SortStableFunc(list.Flows, func(f, g models.LargeFlow) int { return cmp.Compare(g.Rate, f.Rate) })
	return list, refusal
}

// bits is for a number that rests on the links' speeds.
func (n *network) bits(rate float64) models.BitRate {
	if !n.known {
		return 0
	}
	return models.BitRate(rate)
}

func (b *Balancer) notes() (notes []string) {
	if b.settings.SampleRate == 0 {
		notes = append(notes, "balance.sample_rate is 0, so no flow is found by itself.")
	}
	if !b.net.known {
		notes = append(notes, "No switch reports its ports' speeds, so all links count as equal; give speed in the config.")
	}
	if len(b.flows.byKey) >= maxFlows {
		notes = append(notes, fmt.Sprintf("%d flows are being followed, which is the most, so some may be missed.", maxFlows))
	}
	return notes
}

// Balance measures the spread of a workload's flows, or of the large ones.
func (b *Balancer) Balance(workload []models.Transfer) (models.Balance, *models.Refusal) {
	loads, _, refusal := b.selected(workload)
	n := b.net
	report := models.Balance{Weighted: len(b.overlay), Doing: b.doing(), Notes: b.notes(), Collisions: b.collisions(loads), Incasts: b.incasts(loads)}
	if report.Weighted > 0 {
		report.WeightError = models.Share(b.fitError)
	}
	for _, f := range b.flows.large {
		report.Pinned += min(1, len(f.pin))
	}
	counts, pairs := make([]int, len(n.speed)), n.newMatrix()
	for _, l := range loads {
		if !l.located {
			report.Unlocated++
			continue
		}
		report.Flows++
		pairs.add(l.from, l.to, 1)
		for _, link := range l.path {
			counts[link]++
		}
	}
	rates := b.loads(b.now.Add(-rateWindow))
	idealFlows, _ := n.spread(pairs, n.byCapacity())
	idealRates, _ := n.spread(b.traffic(rates, false), n.byCapacity())
	tiers := map[[2]int][]models.LinkLoad{}
	for _, link := range n.trunks {
		l := models.LinkLoad{
			Link: b.graph.Name(link), From: n.Routes.Tier(b.graph.From(link)), To: n.Routes.Tier(b.graph.To(link)), Avoided: n.Avoid[link] != steer.Healthy,
			Speed: b.graph.Speed(link), Rate: models.BitRate(rates[link]), IdealRate: models.BitRate(idealRates[link]), Flows: counts[link], IdealFlows: idealFlows[link],
		}
		report.Links, tiers[[2]int{l.From, l.To}] = append(report.Links, l), append(tiers[[2]int{l.From, l.To}], l)
	}
	slices.SortFunc(report.Links, func(k, l models.LinkLoad) int {
		return cmp.Or(compareTiers([2]int{k.From, k.To}, [2]int{l.From, l.To}), guard.CompareLinks(k.Link, l.Link))
	})
	for _, tier := range slices.SortedFunc(maps.Keys(tiers), compareTiers) {
		imbalance := imbalanceOf(tiers[tier])
		imbalance.From, imbalance.To = tier[0], tier[1]
		report.Tiers = append(report.Tiers, imbalance)
	}
	report.Overall = imbalanceOf(report.Links)
	return report, refusal
}

// compareTiers puts them as a packet meets them: up, and then down.
func compareTiers(a, b [2]int) int {
	place := func(t [2]int) int {
		if t[1] < t[0] {
			return 2*steer.Unreachable - t[0]
		}
		return t[0]
	}
	return cmp.Or(place(a)-place(b), a[1]-b[1])
}

func imbalanceOf(links []models.LinkLoad) (imbalance models.Imbalance) {
	var flows, loaded float64
	for _, l := range links {
		if l.IdealFlows > 0 {
			imbalance.Links, flows = imbalance.Links+1, flows+float64(l.Flows)
			imbalance.ByFlows += math.Abs(float64(l.Flows)-l.IdealFlows) / l.IdealFlows
		}
		if l.IdealRate > 0 {
			loaded++
			imbalance.ByBytes += math.Abs(float64(l.Rate-l.IdealRate)) / float64(l.IdealRate)
		}
	}
	counted := max(1, float64(imbalance.Links))
	imbalance.FlowsPerLink, imbalance.ByFlows, imbalance.ByBytes = flows/counted, 100*imbalance.ByFlows/counted, 100*imbalance.ByBytes/max(1, loaded)
	imbalance.Links = cmp.Or(imbalance.Links, int(loaded))
	return imbalance
}

func (b *Balancer) collisions(loads []load) (all []models.Collision) {
	riders, demands := map[fabric.LinkID][]models.Flow{}, map[fabric.LinkID]float64{}
	for _, l := range loads {
		for _, link := range l.path {
			riders[link], demands[link] = append(riders[link], l.Flow), demands[link]+l.demand
		}
	}
	over := func(link fabric.LinkID) float64 { return demands[link] / b.net.speed[link] }
	for _, link := range slices.SortedFunc(maps.Keys(riders), func(k, l fabric.LinkID) int { return cmp.Or(cmp.Compare(over(l), over(k)), cmp.Compare(k, l)) }) {
		if len(riders[link]) > 1 && over(link) > tolerance {
			all = append(all, models.Collision{Link: b.graph.Name(link), Speed: b.net.bits(b.net.speed[link]), Demand: b.net.bits(demands[link]), Flows: riders[link]})
		}
	}
	return all
}

// incasts finds the NICs to which greedy flows could bring more than they take, if each
// sender shared its speed among its flows.
func (b *Balancer) incasts(loads []load) (all []models.Incast) {
	const margin = 1.1
	sharing, arriving := map[fabric.LinkID]float64{}, map[fabric.LinkID][]load{}
	for _, l := range loads {
		if sharing[l.entry]++; b.hasLink(l.exit) {
			arriving[l.exit] = append(arriving[l.exit], l)
		}
	}
	for _, exit := range slices.Sorted(maps.Keys(arriving)) {
		var offered float64
		senders := map[fabric.LinkID]bool{}
		for _, l := range arriving[exit] {
			if senders[l.entry] = true; b.isGreedy(l.flow) {
				offered += b.speedAt(l.entry) / sharing[l.entry]
			} else {
				offered += l.rate
			}
		}
		if speed := b.net.speed[exit]; len(senders) > 1 && offered > margin*speed {
			all = append(all, models.Incast{NIC: b.graph.Name(exit).To, Senders: len(senders), Flows: len(arriving[exit]), Speed: b.net.bits(speed), Offered: b.net.bits(offered)})
		}
	}
	slices.SortStableFunc(all, func(i, j models.Incast) int { return cmp.Compare(j.Offered-j.Speed, i.Offered-i.Speed) })
	return all
}

func (b *Balancer) doing() string {
	resting := func(cure string, r rest) string {
		return fmt.Sprintf("The last change of %s was undone or refused, so none is tried for another %s.", cure, r.until.Sub(b.now).Round(time.Second))
	}
	switch {
	case !b.net.known:
		return "Nothing is moved while no link's speed is known."
	case b.settings.Pins == 0 && !b.settings.Weights:
		return "Nothing is moved, since balance.pins is 0 and balance.weights is false."
	case b.trial != nil:
		return fmt.Sprintf("Weft is checking that plan %d has helped.", b.trial.Plan.ID)
	case b.now.Before(b.placing.rest.until):
		return resting("pins", b.placing.rest)
	case b.now.Before(b.weighing.rest.until):
		return resting("weights", b.weighing.rest)
	case !b.placing.stirred.IsZero() && b.settings.Pins > 0 && len(b.flows.large) > 0:
		return "The large flows have just changed, and Weft waits for them to settle."
	case b.weighing.candidate != nil:
		return "Other weights would help, and Weft waits to see that the imbalance lasts."
	}
	return "Weft predicts no gain from moving anything."
}
