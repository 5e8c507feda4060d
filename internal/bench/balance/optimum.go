package balance

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"

	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

const (
	// Each switch adds up to this much demand of its own, so that the simplex meets no ties.
	jitter = 1e-7

	// tolerance is how far the solver's answer may be from the exact problem's.
	tolerance = 1e-4
)

// A bundle stands for all the links from one switch to another.
type bundle struct{ from, to *sim.Node }

// ways returns the bundles that lie on a shortest path of the whole cabling from a leaf to
// another, of which every link is usable. Those that are nearer to the end come first.
func ways(to *sim.Node, usable func(*sim.Link) bool) (bundles []bundle) {
	distance, reaches := map[*sim.Node]int{to: 0}, map[*sim.Node]bool{to: true}
	for wave := []*sim.Node{to}; len(wave) > 0; wave = wave[1:] {
		for _, link := range wave[0].In() {
			if _, seen := distance[link.From]; !seen && link.IsTrunk() {
				distance[link.From], wave = distance[link.To]+1, append(wave, link.From)
			}
			if b := (bundle{link.From, link.To}); distance[b.from] == distance[b.to]+1 && reaches[b.to] && usable(link) && !slices.Contains(bundles, b) {
				reaches[b.from], bundles = true, append(bundles, b)
			}
		}
	}
	return bundles
}

// connected reports whether every leaf has such a path to every other.
func connected(f *sim.Fabric, usable func(*sim.Link) bool) bool {
	for _, to := range f.Leaves {
		bundles := ways(to, usable)
		for _, from := range f.Leaves {
			if from != to && !slices.ContainsFunc(bundles, func(b bundle) bool { return b.from == from }) {
				return false
			}
		}
	}
	return true
}

// A program minimises the highest load. Its variables are what each bundle carries towards each
// leaf, then the room that each bundle has left, then that load. Its rows say that a switch passes on
// all that it has for a leaf, and then that a bundle's traffic and room make up its share.
type program struct {
	arcs []arc
	// supply is by the first rows, and capacity by the others.
	supply, capacity []float64
}

// An arc is a variable, by the rows that it is in. Next to the leaf, enters is -1.
type arc struct{ leaves, enters, bundle int }

// optimum returns the lowest that the highest load of a link between switches can be, over its
// speed, with the same demand between all leaves. The fabric must be connected.
func optimum(f *sim.Fabric, demand models.BitRate) (float64, error) {
	up := func(link *sim.Link) bool { return !link.IsDown() }
	var p program
	bundles := map[bundle]int{}
	for _, link := range f.Links {
		if b := (bundle{link.From, link.To}); link.IsTrunk() && up(link) {
			if _, known := bundles[b]; !known {
				bundles[b], p.capacity = len(p.capacity), append(p.capacity, 0)
			}
			p.capacity[bundles[b]] += float64(link.Speed() / demand)
		}
	}
	for _, to := range f.Leaves {
		rows := map[*sim.Node]int{to: -1}
		for _, b := range ways(to, up) {
			if _, known := rows[b.from]; !known {
				if rows[b.from], p.supply = len(p.supply), append(p.supply, 0); b.from.NICs != nil {
					p.supply[rows[b.from]] = 1
				}
			}
			p.arcs = append(p.arcs, arc{leaves: rows[b.from], enters: rows[b.to], bundle: bundles[b]})
		}
	}
	return p.solve()
}

func (p *program) solve() (float64, error) {
	first, room := len(p.supply), len(p.arcs)
	peak := room + len(p.capacity)
	a, b, cost := mat.NewDense(first+len(p.capacity), peak+1, nil), make([]float64, first+len(p.capacity)), make([]float64, peak+1)
	for i, arc := range p.arcs {
		a.Set(arc.leaves, i, 1)
		if a.Set(first+arc.bundle, i, 1); arc.enters >= 0 {
			a.Set(arc.enters, i, -1)
		}
	}
	for i, capacity := range p.capacity {
		a.Set(first+i, room+i, 1)
		a.Set(first+i, peak, -capacity)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i, supply := range p.supply {
		b[i] = supply + jitter*(1+random.Float64())/2
	}
	cost[peak] = 1

	best, x, err := lp.Simplex(cost, a, b, 1e-10, p.start(b[:first]))
	if err != nil {
		return 0, fmt.Errorf("solving the linear program: %w", err)
	}
	var got mat.VecDense
	got.MulVec(a, mat.NewVecDense(len(x), x))
	got.SubVec(&got, mat.NewVecDense(len(b), slices.Concat(p.supply, b[first:])))
	if off := max(got.Norm(math.Inf(1)), -slices.Min(x)); !(off <= tolerance) {
		return 0, fmt.Errorf("the solver's answer breaks a constraint by %g", off)
	}
	return best, nil
}

// start returns a feasible basis: each switch sends all that it has for a leaf by one bundle.
func (p *program) start(supply []float64) []int {
	supply = slices.Clone(supply)
	basis, load := make([]int, len(supply)), make([]float64, len(p.capacity))
	out := make([][]int, len(supply))
	for i, arc := range p.arcs {
		out[arc.leaves] = append(out[arc.leaves], i)
	}
	// Rows that are farther from a leaf come later.
	for row, arcs := range slices.Backward(out) {
		after := func(i int) float64 { return (load[p.arcs[i].bundle] + supply[row]) / p.capacity[p.arcs[i].bundle] }
		basis[row] = slices.MinFunc(arcs, func(i, j int) int { return cmp.Compare(after(i), after(j)) })
		arc := p.arcs[basis[row]]
		if load[arc.bundle] += supply[row]; arc.enters >= 0 {
			supply[arc.enters] += supply[row]
		}
	}
	floats.Div(load, p.capacity)
	// The fullest bundle has no room, and sets the highest load.
	fullest := floats.MaxIdx(load)
	for i := range len(load) + 1 {
		if i != fullest {
			basis = append(basis, len(p.arcs)+i)
		}
	}
	return basis
}
