package balance

import (
	"cmp"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/models"
)

// Forecast predicts the loads of the present traffic on another network.
func (b *Balancer) Forecast(other Network, rebalance bool) models.Forecast {
	rates, flows := b.offered(b.now.Add(-rateWindow)), b.present()
	now, then := b.net, newNetwork(other)
	small := b.traffic(rates, true)
	modelled, _ := now.spread(small, now.installed(b.overlay))
	// Where no large flow is in the way, the counters say how wrong the model is.
	before, unexplained := slices.Clone(modelled), make([]float64, len(rates))
	for _, link := range now.trunks {
		unexplained[link] = rates[link] - modelled[link]
	}
	f := models.Forecast{Notes: b.notes()}
	var kept []load
	var guessed bool
	// Nobody knows how a switch will hash a flow that has lost its path, so it is spread like small ones.
	hashed := small.clone()
	for _, l := range flows {
		for _, link := range l.path {
			before[link], unexplained[link] = before[link]+l.demand, 0
		}
		switch {
		case !l.crosses():
		case l.located && then.carries(l.path, l.to):
			kept = append(kept, l)
		case l.located && rebalance && then.reaches(l):
			kept, f.Displaced = append(kept, l), f.Displaced+1
		default:
			hashed.add(l.from, l.to, l.demand)
			if f.Displaced += min(1, len(l.path)); l.located && then.reaches(l) {
				guessed = true
			}
		}
	}
	for _, link := range now.trunks {
		if before[link] += unexplained[link]; !then.Routes.Carries(then.Table, link) || then.dead(link) {
			unexplained[link] = 0
		}
	}

	after, stranded := then.spread(hashed, then.installed(b.overlay))
	if rebalance {
		after, f.Placed = b.rebalanced(then, kept, hashed, after, unexplained)
	} else {
		for _, l := range kept {
			for _, link := range l.path {
				after[link] += l.demand
			}
		}
		after = plus(after, unexplained)
	}
	f.Stranded, f.Links = models.BitRate(stranded), b.linkForecasts(before, after)
	if now.known {
		f.PeakBefore, f.PeakAfter = models.Share(now.peak(before)), models.Share(then.peak(after))
	}
	if sum(modelled) > leastGain*sum(before) {
		f.Notes = append(f.Notes, "Small flows are known by what each leaf sends and receives. If they keep to certain pairs of leaves, single links will differ.")
	}
	if guessed {
		f.Notes = append(f.Notes, "Displaced flows are shown spread over all their ways. Each will take one, which may be worse.")
	}
	return f
}

// reaches reports whether a flow has a live way left. If it has, the table has no other.
func (n *network) reaches(l load) bool {
	for node := n.Graph.Leaves[l.from]; node != n.Graph.Leaves[l.to]; {
		hops := n.hops(node, l.to)
		if hops == nil {
			return false
		}
		link := hops.Links[slices.IndexFunc(hops.Links, hops.Uses)]
		if n.dead(link) {
			return false
		}
		node = n.Graph.To(link)
	}
	return true
}

// rebalanced places the large flows, and then weights the rest around them.
func (b *Balancer) rebalanced(n *network, flows []load, small matrix, background, unexplained []float64) (loads []float64, placed int) {
	const anyBudget = 1000
	p := newPlacer(n, flows, small, background, b.pinCounts(), cmp.Or(b.settings.Pins, anyBudget))
	for _, m := range p.place() {
		if slices.ContainsFunc(m.path, func(link fabric.LinkID) bool {
			hops := n.hops(n.Graph.From(link), m.to)
			return slices.ContainsFunc(hops.Links, func(other fabric.LinkID) bool { return other != link && hops.Uses(other) })
		}) {
			placed++
		}
	}
	loads = plus(p.carried, unexplained)
	// Weights can take off a link no more than the small flows put on it.
	if n.peak(background) <= leastGain*n.peak(loads) {
		return loads, placed
	}
	rest := prospect{network: n, small: small, fixed: make([]float64, len(loads))}
	for link := range loads {
		rest.fixed[link] = loads[link] - background[link]
	}
	if best, peak := rest.best(); peak <= (1-leastGain)*n.peak(loads) {
		loads = rest.loadsUnder(best.overlay)
	}
	return loads, placed
}

func plus(loads, more []float64) []float64 {
	total := slices.Clone(loads)
	for link, amount := range more[:min(len(more), len(total))] {
		total[link] = max(0, total[link]+amount)
	}
	return total
}

func (b *Balancer) linkForecasts(before, after []float64) []models.LinkForecast {
	n, g := b.net, b.graph
	links := slices.SortedFunc(slices.Values(n.trunks), func(k, l fabric.LinkID) int {
		if order := cmp.Compare(after[l]/n.speed[l], after[k]/n.speed[k]); order != 0 {
			return order
		}
		return guard.CompareLinks(g.Name(k), g.Name(l))
	})
	forecasts := make([]models.LinkForecast, len(links))
	for i, link := range links {
		forecasts[i] = models.LinkForecast{Link: g.Name(link), Speed: g.Speed(link), Before: models.BitRate(before[link]), After: models.BitRate(after[link])}
	}
	return forecasts
}
