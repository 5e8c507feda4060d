package sim

import (
	"slices"

	"github.com/weft-sdn/weft/models"
)

// A fluid is the countless small flows that are bound for one leaf. It does not back off: a
// link that is offered too much counts its speed, and the links after it are offered no less.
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

// pour splits the fluid by the installed weights.
func (f *Fabric) pour() {
	f.accounts.Stranded = 0
	for _, fl := range f.fluids {
		clear(fl.through)
		waiting := map[*Node]models.BitRate{}
		var wave []*Node
		arrive := func(sw *Node, rate models.BitRate) {
			if waiting[sw] == 0 && rate > 0 {
				wave = append(wave, sw)
			}
			waiting[sw], fl.through[sw.index] = waiting[sw]+rate, fl.through[sw.index]+rate
		}
		for _, from := range f.Leaves {
			arrive(from, fl.demand[from.leaf])
			for _, nic := range from.NICs {
				nic.fluid += fl.demand[from.leaf] / models.BitRate(len(from.NICs))
			}
		}
		for ; len(wave) > 0; wave = wave[1:] {
			sw := wave[0]
			rate := waiting[sw]
			switch waiting[sw] = 0; {
			case sw == fl.to:
				for _, nic := range sw.NICs {
					nic.Reverse.fluid += rate / models.BitRate(len(sw.NICs))
				}
			case sw.next == nil || sw.next[fl.to.leaf].equal == nil:
				f.accounts.Stranded += rate
			default:
				next := &sw.next[fl.to.leaf]
				for i, link := range next.equal {
					if part := rate * models.BitRate(next.part(i)); link.down {
						f.accounts.Stranded += part
					} else {
						link.fluid += part
						arrive(link.To, part)
					}
				}
			}
		}
	}
}

// on returns how much of the fluid a link between switches delivers.
func (fl *fluid) on(link *Link) models.BitRate {
	if from := link.From; !link.down && from.next != nil && fl.through[from.index] > 0 {
		next := &from.next[fl.to.leaf]
		if i := slices.Index(next.equal, link); i >= 0 {
			return fl.through[from.index] * models.BitRate(next.part(i))
		}
	}
	return 0
}
