// Package guard stands between every wish to change forwarding and the
// switches. It says which drains the fabric can afford, and in what order the
// writes are safe.
package guard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

// A Drain is a wish to take traffic off a link that still delivers.
type Drain struct {
	Link fabric.LinkID
	Loss models.Share
}

// A Refusal names the pair of leaves that a drain would leave with least.
type Refusal struct {
	Pair steer.Pair
	Left models.Share
}

// Admit grants as many drains as keep every leaf at or above the floor towards
// every other, the lossiest first. Dead links are no capacity, and are avoided
// whatever that leaves. It returns all that is to be avoided, and the reason for
// each drain that is not part of it.
func Admit(routes *steer.Routes, floor models.Share, dead []fabric.LinkID, drains []Drain) (steer.Avoid, map[fabric.LinkID]Refusal) {
	avoid := steer.Avoid{}
	for _, link := range dead {
		avoid[link] = steer.Dead
	}
	drains = slices.DeleteFunc(slices.Clone(drains), func(d Drain) bool { return avoid[d.Link] == steer.Dead })
	if len(drains) == 0 {
		return avoid, nil
	}
	before := routes.Capacity(avoid)

	all := maps.Clone(avoid)
	for _, drain := range drains {
		all[drain.Link] = steer.Drained
	}
	if _, breached := breach(before, routes.Capacity(all), floor); !breached {
		return all, nil
	}

	refusals := map[fabric.LinkID]Refusal{}
	slices.SortStableFunc(drains, func(a, b Drain) int { return cmp.Compare(b.Loss, a.Loss) })
	for _, drain := range drains {
		if _, refused := refusals[drain.Link]; refused || avoid[drain.Link] != steer.Healthy {
			continue
		}
		avoid[drain.Link] = steer.Drained
		after := routes.Capacity(avoid)
		if refusal, breached := breach(before, after, floor); breached {
			delete(avoid, drain.Link)
			refusals[drain.Link] = refusal
		} else {
			before = after
		}
	}
	return avoid, refusals
}

// breach finds the worst pair that a change takes below the floor, further
// below it, or to nothing.
func breach(before, after map[steer.Pair]models.Share, floor models.Share) (worst Refusal, breached bool) {
	const rounding = 1e-9
	for pair, left := range after {
		had, reduced := before[pair]
		if reduced && left > had-rounding || left > 0 && left > floor-rounding {
			continue
		}
		order := cmp.Or(cmp.Compare(left, worst.Left), cmp.Compare(pair.From, worst.Pair.From), cmp.Compare(pair.To, worst.Pair.To))
		if !breached || order < 0 {
			worst, breached = Refusal{Pair: pair, Left: left}, true
		}
	}
	return worst, breached
}
