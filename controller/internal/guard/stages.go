package guard

import (
	"maps"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
)

// A Stage is a state of the whole fabric. Starting from the stage before, any
// subset of the switches can move to it without a loop or a breach of the floor.
type Stage struct {
	Table steer.Table
	// Avoid is what the table avoids, or is on its way to avoiding.
	Avoid steer.Avoid
	// Urgent stages only take dead links out of use, and need not wait for the
	// writes before them.
	Urgent bool
}

// Stages returns the way from one stage to the table that avoids the given
// links. Capacity is given back before any more is drained.
//
// With no table to start from, as after a restart, there is one stage: the
// switches then hold the goal already, or nothing that is worth preserving.
func Stages(routes *steer.Routes, from Stage, avoid steer.Avoid) []Stage {
	if from.Table == nil {
		return []Stage{{Table: routes.Weigh(avoid), Avoid: avoid}}
	}
	kept := maps.Clone(avoid)
	maps.DeleteFunc(kept, func(link fabric.LinkID, condition steer.Condition) bool {
		return condition == steer.Drained && from.Avoid[link] == steer.Healthy
	})
	roomiest := routes.Weigh(kept)
	stages := transition(routes, from.Table, Stage{Table: roomiest, Avoid: kept, Urgent: true})
	if len(kept) < len(avoid) {
		stages = append(stages, transition(routes, roomiest, Stage{Table: routes.Weigh(avoid), Avoid: avoid})...)
	}
	if len(stages) == 0 {
		return []Stage{{Table: roomiest, Avoid: avoid}}
	}
	return stages
}

// A cell is one switch's next hops towards one leaf.
type cell struct {
	node fabric.NodeID
	leaf fabric.LeafID
}

// transition first takes next hops away, which can make no loop. It then makes
// every other change from each leaf outwards, so that a switch only ever starts
// to use neighbours whose whole way to the leaf is final.
func transition(routes *steer.Routes, from steer.Table, goal Stage) []Stage {
	const narrowing = 0
	rings := map[int][]cell{}
	for node := range fabric.NodeID(len(goal.Table)) {
		if from.Row(node).Equal(goal.Table[node]) {
			continue
		}
		for leaf := range routes.Leaves() {
			old, next := from.Row(node).At(leaf), goal.Table[node].At(leaf)
			if old.Equal(next) {
				continue
			}
			ring := routes.Distance(node, leaf)
			if narrows(old, next) {
				ring = narrowing
			}
			rings[ring] = append(rings[ring], cell{node, leaf})
		}
	}

	var stages []Stage
	for _, ring := range slices.Sorted(maps.Keys(rings)) {
		table := make(steer.Table, len(goal.Table))
		copy(table, from)
		copied := map[fabric.NodeID]bool{}
		for _, c := range rings[ring] {
			if !copied[c.node] {
				table[c.node], copied[c.node] = make(steer.Row, routes.Leaves()), true
				copy(table[c.node], from.Row(c.node))
			}
			table[c.node][c.leaf] = goal.Table[c.node].At(c.leaf)
		}
		stages = append(stages, Stage{Table: table, Avoid: goal.Avoid, Urgent: goal.Urgent && ring == narrowing})
		from = table
	}
	return stages
}

func narrows(old, next *steer.Hops) bool {
	if old == nil || !old.SameLinks(next) {
		return false
	}
	for i := range next.Links {
		if next.Weight(i) > old.Weight(i) {
			return false
		}
	}
	return true
}

// AllowsPins reports whether a flow to a leaf may be pinned along the links. On
// shortest paths it can make no loop, whichever of its pins are in place.
func AllowsPins(routes *steer.Routes, links []fabric.LinkID, leaf fabric.LeafID) bool {
	return !slices.ContainsFunc(links, func(link fabric.LinkID) bool { return !routes.Leads(link, leaf) })
}
