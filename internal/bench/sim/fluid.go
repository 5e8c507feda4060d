package sim

import (
	"slices"

	"github.com/weft-sdn/weft/models"
)

// A fluid is the countless small flows that are bound for one leaf. It does not back off: a
// link that is offered too much drops the rest, and counts that.
type fluid struct {
	to *Node
	// demand is by the leaf that it comes from, and through by the index of a switch.
	demand, through []models.BitRate
}

// SetDemand replaces the fluid demand from one leaf to another. Their NICs share it equally.
func (f *Fabric) SetDemand(from, to *Node, rate models.BitRate) {
	i := slices.IndexFunc(f.fluids, func(fl *fluid) bool { return fl.to == to })
	if i < 0 {
		i, f.fluids = len(f.fluids), append(f.fluids, &fluid{to: to, demand: make([]models.BitRate, len(f.Leaves)), through: make([]models.BitRate, len(f.nodes))})
	}
	f.fluids[i].demand[from.leaf], f.stale, f.loaded = rate, true, true
}

// pour works out what the installed weights offer to each link, and then what is left of that
// after the links before it have dropped what they cannot carry.
func (f *Fabric) pour() {
	for _, link := range f.Links {
		link.passes = 1
	}
	f.accounts.Stranded = f.flood()
	for _, link := range f.Links {
		link.fluid = link.arriving
	}
	// Each round settles one more hop of every path.
	for range longestPath {
		changed := false
		for _, link := range f.Links {
			passes := min(1, link.Speed()/link.arriving)
			link.passes, changed = passes, changed || passes != link.passes
		}
		if !changed {
			return
		}
		f.flood()
	}
}

// flood finds what arrives at each link, and returns what has no way on.
func (f *Fabric) flood() (stranded models.BitRate) {
	for _, link := range f.Links {
		link.arriving = 0
	}
	for _, fl := range f.fluids {
		clear(fl.through)
		waiting := map[*Node]models.BitRate{}
		var wave []*Node
		send := func(link *Link, rate models.BitRate) {
			if link.down {
				stranded += rate
				return
			}
			link.arriving += rate
			if sw := link.To; !sw.IsHost() && rate > 0 {
				if waiting[sw] == 0 {
					wave = append(wave, sw)
				}
				waiting[sw], fl.through[sw.index] = waiting[sw]+rate*link.passes, fl.through[sw.index]+rate*link.passes
			}
		}
		for _, from := range f.Leaves {
			for _, nic := range from.NICs {
				send(nic, fl.demand[from.leaf]/models.BitRate(len(from.NICs)))
			}
		}
		for ; len(wave) > 0; wave = wave[1:] {
			sw := wave[0]
			rate := waiting[sw]
			switch waiting[sw] = 0; {
			case sw == fl.to:
				for _, nic := range sw.NICs {
					send(nic.Reverse, rate/models.BitRate(len(sw.NICs)))
				}
			case sw.next == nil || sw.next[fl.to.leaf].equal == nil:
				stranded += rate
			default:
				next := &sw.next[fl.to.leaf]
				for i, link := range next.equal {
					send(link, rate*models.BitRate(next.part(i)))
				}
			}
		}
	}
	return stranded
}

// on returns how much of the fluid a link between switches delivers.
func (fl *fluid) on(link *Link) models.BitRate {
	if from := link.From; !link.down && from.next != nil && fl.through[from.index] > 0 {
		next := &from.next[fl.to.leaf]
		if i := slices.Index(next.equal, link); i >= 0 {
			return fl.through[from.index] * models.BitRate(next.part(i)) * link.passes
		}
	}
	return 0
}
