package sim

import (
	"cmp"
	"slices"

	"github.com/weft-sdn/weft/models"
)

// fill gives flows their max-min fair rates, in the room that fluid leaves. All rise together,
// and each stops at its limit or when one of its links is full.
func fill(links []*Link, flows []*Flow) {
	var open []*Link
	for _, link := range links {
		if link.spare, link.unsettled = max(0, link.Speed()-link.arriving), len(link.flows); link.unsettled > 0 {
			open = append(open, link)
		}
	}
	for _, flow := range flows {
		flow.settled = false
	}
	slices.SortStableFunc(flows, func(a, b *Flow) int { return cmp.Compare(a.limit, b.limit) })
	for len(open) > 0 {
		level := Greedy
		for _, link := range open {
			level = min(level, link.level())
		}
		limited := false
		for ; len(flows) > 0 && flows[0].limit < level; flows = flows[1:] {
			limited = limited || !flows[0].settled
			flows[0].settle(flows[0].limit)
		}
		// What limited flows leave raises the level, so no link is known to be full yet.
		for i := 0; i < len(open) && !limited; i++ {
			const rounding = 1e-12
			if link := open[i]; link.unsettled > 0 && link.level() <= level*(1+rounding) {
				for _, flow := range link.flows {
					flow.settle(level)
				}
			}
		}
		open = slices.DeleteFunc(open, func(link *Link) bool { return link.unsettled == 0 })
	}
}

func (c *carriage) level() models.BitRate { return max(0, c.spare) / models.BitRate(c.unsettled) }

func (flow *Flow) settle(rate models.BitRate) {
	if flow.settled {
		return
	}
	flow.rate, flow.settled = rate, true
	for _, h := range flow.path {
		h.spare, h.unsettled = h.spare-rate, h.unsettled-1
	}
}
