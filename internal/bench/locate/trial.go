package locate

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/weft-sdn/weft/models"
)

const (
	// A fat tree of k-port switches has k pods of k/2 leaves, with k/2 hosts on each.
	k, half = 10, k / 2
	leaves  = k * half

	// One leaf in twenty is busy, and has half of all the ends of paths.
	busyLeaves, busyShare = leaves / 20, 0.5

	packets   = 1000
	maxFaults = 8

	// Each healthy link loses a share drawn evenly from zero to this.
	mostBackground = 1e-4
)

// A trial is a network's faults and the counts that all methods are given.
type trial struct {
	measurements []models.Measurement
	// paths holds the links of each measurement, and across the measurements of each link.
	paths, across [][]int
	numbers       map[[2]string]int
	faulty        []bool
	faults        int
}

// newTrial draws the faults' rates log-uniformly from a range, and their links
// evenly from those that some path crosses.
func newTrial(r *rand.Rand, paths, faults int, rates Range) *trial {
	t := &trial{numbers: map[[2]string]int{}, faults: faults}
	tree := newTree(r)
	for range paths {
		t.add(tree.path(r))
	}
	loss := make([]float64, len(t.across))
	for l := range loss {
		loss[l] = r.Float64() * mostBackground
	}
	t.faulty = make([]bool, len(loss))
	for _, l := range r.Perm(len(loss))[:faults] {
		t.faulty[l], loss[l] = true, float64(rates.Low)*math.Pow(float64(rates.High/rates.Low), r.Float64())
	}
	for i, path := range t.paths {
		survives := 1.0
		for _, l := range path {
			survives *= 1 - loss[l]
		}
		t.measurements[i].Lost = uint64(distuv.Binomial{N: packets, P: 1 - survives, Src: r}.Rand())
	}
	return t
}

func (t *trial) add(nodes []string) {
	path := make([]int, len(nodes)-1)
	for hop := range path {
		ends := [2]string{nodes[hop], nodes[hop+1]}
		if _, known := t.numbers[ends]; !known {
			t.numbers[ends], t.across = len(t.across), append(t.across, nil)
		}
		l := t.numbers[ends]
		path[hop], t.across[l] = l, append(t.across[l], len(t.paths))
	}
	t.paths, t.measurements = append(t.paths, path), append(t.measurements, models.Measurement{Path: nodes, Sent: packets})
}

// A tree is a fat tree with its traffic.
type tree struct {
	hosts, leaves, spines, cores []string
	// order lists the leaves, the busy ones first.
	order []int
}

func newTree(r *rand.Rand) tree {
	named := func(role string, n int) []string {
		names := make([]string, n)
		for i := range names {
			names[i] = fmt.Sprint(role, i+1)
		}
		return names
	}
	return tree{
		hosts: named("host", leaves*half), leaves: named("leaf", leaves), spines: named("spine", k*half), cores: named("core", half*half),
		order: r.Perm(leaves),
	}
}

func (t tree) host(r *rand.Rand) int {
	among := t.order[busyLeaves:]
	if r.Float64() < busyShare {
		among = t.order[:busyLeaves]
	}
	return among[r.IntN(len(among))]*half + r.IntN(half)
}

// path returns one of the shortest paths between two hosts.
func (t tree) path(r *rand.Rand) []string {
	from, to := t.host(r), t.host(r)
	for from == to {
		to = t.host(r)
	}
	first, last, plane := from/half, to/half, r.IntN(half)
	up, down := first/half*half+plane, last/half*half+plane
	switch {
	case first == last:
		return []string{t.hosts[from], t.leaves[first], t.hosts[to]}
	case up == down:
		return []string{t.hosts[from], t.leaves[first], t.spines[up], t.leaves[last], t.hosts[to]}
	}
	core := t.cores[plane*half+r.IntN(half)]
	return []string{t.hosts[from], t.leaves[first], t.spines[up], core, t.spines[down], t.leaves[last], t.hosts[to]}
}
