package steer

import (
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// Groups states a switch's row as groups of equal-cost ports, with their
// weights as defaults and exceptions. One bad link then costs a switch a few
// entries however many leaves lie behind it.
func (r *Routes) Groups(row Row) []models.Group {
	var groups []models.Group
	for _, leaves := range partition(r.routed(row), func(a, b fabric.LeafID) bool { return row[a].SameLinks(row[b]) }) {
		var group models.Group
		for _, link := range row[leaves[0]].Links {
			group.Ports = append(group.Ports, r.graph.Ports[link].Number)
		}
		for _, leaf := range leaves {
			for _, prefix := range r.graph.Nodes[r.graph.Leaves[leaf]].Prefixes {
				group.Routes = append(group.Routes, models.Route{Prefix: prefix, To: r.tags[leaf]})
			}
		}
		group.Weightings = r.weightings(row, leaves)
		groups = append(groups, group)
	}
	return groups
}

// routed lists the leaves that the row has next hops for, in an order that a
// restart does not change.
func (r *Routes) routed(row Row) []fabric.LeafID {
	var leaves []fabric.LeafID
	for leaf, hops := range row {
		if hops != nil {
			leaves = append(leaves, fabric.LeafID(leaf))
		}
	}
	slices.SortFunc(leaves, func(a, b fabric.LeafID) int { return int(r.tags[a].Leaf) - int(r.tags[b].Leaf) })
	return leaves
}

func (r *Routes) weightings(row Row, leaves []fabric.LeafID) []models.Weighting {
	var weightings []models.Weighting
	// narrow adds a weighting for a scope if most of its leaves differ from what
	// they would inherit, and returns what they get.
	narrow := func(match models.Destination, leaves []fabric.LeafID, inherited *Hops) *Hops {
		for _, alike := range partition(leaves, func(a, b fabric.LeafID) bool { return row[a].Equal(row[b]) }) {
			if hops := row[alike[0]]; 2*len(alike) > len(leaves) && !hops.Equal(inherited) {
				weighting := models.Weighting{Match: match}
				for i := range hops.Links {
					weighting.Weights = append(weighting.Weights, hops.Weight(i))
				}
				weightings = append(weightings, weighting)
				return hops
			}
		}
		return inherited
	}

	if !slices.ContainsFunc(leaves, func(leaf fabric.LeafID) bool { return row[leaf].Weights != nil }) {
		return nil
	}
	everywhere := narrow(models.Destination{}, leaves, &Hops{Links: row[leaves[0]].Links})
	for _, pod := range partition(leaves, func(a, b fabric.LeafID) bool { return r.tags[a].Pod == r.tags[b].Pod }) {
		inPod := narrow(models.Destination{Pod: r.tags[pod[0]].Pod}, pod, everywhere)
		for i, leaf := range pod {
			narrow(r.tags[leaf], pod[i:i+1], inPod)
		}
	}
	return weightings
}

// partition sorts leaves into classes, in order of first appearance.
func partition(leaves []fabric.LeafID, same func(a, b fabric.LeafID) bool) [][]fabric.LeafID {
	var classes [][]fabric.LeafID
	for _, leaf := range leaves {
		i := slices.IndexFunc(classes, func(class []fabric.LeafID) bool { return same(class[0], leaf) })
		if i < 0 {
			i, classes = len(classes), append(classes, nil)
		}
		classes[i] = append(classes[i], leaf)
	}
	return classes
}
