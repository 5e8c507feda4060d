package store

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weft-sdn/weft/models"
)

// pinned returns the nth of some pins, which come in the order of their flows.
func pinned(n, spine int) models.PinnedFlow {
	up := models.Link{From: models.Port{Node: "leaf1", Name: fmt.Sprint("eth", spine)}, To: models.Port{Node: fmt.Sprint("spine", spine), Name: "eth1"}}
	flow := models.Flow{Src: netip.AddrPortFrom(netip.MustParseAddr("fd00:1::2"), uint16(n)), Dst: netip.MustParseAddrPort("[fd00:2::2]:4791"), Protocol: 17}
	return models.PinnedFlow{Flow: flow, Path: []models.Link{up, {From: models.Port{Node: up.To.Node, Name: "eth2"}, To: models.Port{Node: "leaf2", Name: up.From.Name}}}}
}

func TestTheStoreHoldsTheLastPlacement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		backend, want := &flaky{}, Contents{}
		j, _, _ := Open(t.Context(), backend)
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			var step Step
			if rapid.Bool().Draw(t, "changes") {
				p := models.Placement{Plan: rapid.Uint64Range(0, 1).Draw(t, "plan")}
				for n := range 3 {
					if spine := rapid.IntRange(0, 2).Draw(t, "spine"); spine > 0 {
						p.Pins = append(p.Pins, pinned(n, spine))
					}
					if weight := rapid.Uint16Range(0, 2).Draw(t, "weight"); weight > 0 {
						p.Splits = append(p.Splits, models.Split{Switch: fmt.Sprint("leaf", n/2), Leaves: []string{fmt.Sprint(n)}, Ports: []string{"eth1"}, Weights: []uint16{weight}})
					}
				}
				shuffled := p
				shuffled.Pins = rapid.Permutation(p.Pins).Draw(t, "order")
				want.Memory.Placement, step.Save.Placement = &p, &shuffled
			}
			_, _ = j.Record(step)
			if backend.before = rapid.Bool().Draw(t, "fails"); j.Flush(t.Context()) != nil {
				continue
			}
			restarted, got, err := Open(t.Context(), backend)
			if d := diff(want, got); err != nil || d != "" {
				t.Fatalf("%v\n%s", err, d)
			}
			if rapid.Bool().Draw(t, "restart") {
				j = restarted
			}
		}
	})
}

func TestAFewPinsOfManyCostAFewSmallWrites(t *testing.T) {
	var p models.Placement
	for n := range 20_000 {
		p.Pins = append(p.Pins, pinned(n, 1))
	}
	backend := &Volatile{}
	write(t, backend, Contents{Memory: models.Memory{Placement: &p}})
	j, _, err := Open(t.Context(), backend)
	must(t, err)
	for round := range 2 {
		// The journal must not take a change in place for no change.
		p.Pins[7].Path[0].To.Name = fmt.Sprint("moved", round)
		p.Pins = append(slices.Delete(p.Pins, 100, 101), pinned(30_000+round, 2))
		_, err = j.Record(Step{Save: models.Memory{Placement: &p}})
		size := 0
		for _, value := range j.pending {
			size += len(value)
		}
		if len(j.pending) != 3 || size > 100<<10 {
			t.Errorf("it writes %d records of %d bytes", len(j.pending), size)
		}
		must(t, errors.Join(err, j.Flush(t.Context())))
	}
}
