package balance

import (
	"math"
	"testing"

	"github.com/weft-sdn/weft/internal/bench/sim"
)

func TestOptimum(t *testing.T) {
	threeLeaves := sim.Shape{Pods: 1, Rails: 3, HostsPerPod: 2, Spines: 2}
	twoPods := sim.Shape{Pods: 2, Rails: 2, HostsPerPod: 2, Spines: 2, Cores: 2}
	// The demand between any two leaves is one link's speed.
	for name, c := range map[string]struct {
		shape  sim.Shape
		damage func(*sim.Fabric)
		want   float64
	}{
		"two units over two links":   {threeLeaves, func(*sim.Fabric) {}, 1},
		"two units over one and 1/4": {threeLeaves, func(f *sim.Fabric) { f.SetSpeed(f.Leaves[0].Out[0], lineRate/4) }, 1.6},
		"two units over one link":    {threeLeaves, func(f *sim.Fabric) { f.Plug(f.Leaves[0].Out[0], false) }, 2},
		"parallel cables add up":     {sim.Shape{Pods: 1, Rails: 3, HostsPerPod: 4, Spines: 2}, func(f *sim.Fabric) { f.Plug(f.Leaves[0].Out[0], false) }, 2.0 / 3},
		"the narrows lie at the two ends of a pair": {threeLeaves, func(f *sim.Fabric) {
			// The first two leaves have a quarter by either spine, and the third needs none of it.
			f.SetSpeed(f.Leaves[0].Out[0], lineRate/4)
			f.SetSpeed(f.Leaves[1].Out[1], lineRate/4)
		}, 2},
		"three units over two links": {twoPods, func(*sim.Fabric) {}, 1.5},
		"four units over the two links to the cores that are left": {twoPods, func(f *sim.Fabric) {
			spine := f.Leaves[0].Out[0].To
			f.Plug(spine.Out[2], false)
			f.Plug(spine.Out[3], false)
		}, 2},
	} {
		f := sim.New(sim.Config{Shape: c.shape, Speed: lineRate})
		c.damage(f)
		if got, err := optimum(f, lineRate); err != nil || math.Abs(got-c.want) > tolerance {
			t.Errorf("%s: got %g and %v, want %g", name, got, err, c.want)
		}
	}
}

func TestOnlyShortestPathsConnect(t *testing.T) {
	f := sim.New(sim.Config{Shape: sim.Shape{Pods: 1, Rails: 3, HostsPerPod: 2, Spines: 2}})
	for i, want := range []bool{true, false} {
		f.Plug(f.Leaves[i].Out[i], false)
		if got := connected(f, func(link *sim.Link) bool { return !link.IsDown() }); got != want {
			t.Errorf("with %d cables gone, connected is %t", i+1, got)
		}
	}
}
