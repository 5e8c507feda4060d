package workload

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

func TestFlowsAreDistinctSeededAndEvenlySpread(t *testing.T) {
	for _, spec := range []blueprint.Spec{{}, {Shape: "leaf-spine", Leaves: 3, Family: "ipv6"}, {Shape: "fat-tree", Hosts: 3}, {Leaves: 2, Hosts: 1}} {
		fabric, err := blueprint.Draw(spec)
		if err != nil {
			t.Fatal(err)
		}
		nics := len(slices.Concat(racksOf(fabric)...))
		for pattern, natural := range map[Pattern]int{Ring: nics, AllToAll: nics * (nics - 1), RackToRack: nics, SmallFlows: 1000} {
			for count, want := range map[int]int{0: natural, 3 * nics: 3 * nics, MaxFlows / nics * nics: MaxFlows / nics * nics} {
				flows, err := Draw(fabric, pattern, count, 1)
				again, _ := Draw(fabric, pattern, count, 1)
				other, _ := Draw(fabric, pattern, count, 2)
				if err != nil || len(flows) != want || !slices.Equal(flows, again) || slices.Equal(flows, other) {
					t.Fatalf("%+v, %d of %s: %d flows, %v", spec, count, pattern, len(flows), err)
				}
				wantSpread(t, pattern, flows, nics)
			}
		}
	}
}

func wantSpread(t *testing.T, pattern Pattern, flows []models.Flow, nics int) {
	t.Helper()
	seen, sent, received := map[models.Flow]bool{}, map[netip.Addr]int{}, map[netip.Addr]int{}
	for _, f := range flows {
		from, to := f.Src.Addr(), f.Dst.Addr()
		near := netip.PrefixFrom(from, from.BitLen()/2).Contains(to)
		if seen[f] || from == to || near && (pattern == RackToRack || pattern == SmallFlows) {
			t.Fatalf("%s: drew %v", pattern, f)
		}
		seen[f], sent[from], received[to] = true, sent[from]+1, received[to]+1
	}
	for nic := range sent {
		if pattern != SmallFlows && (sent[nic] != len(flows)/nics || received[nic] != len(flows)/nics) {
			t.Fatalf("%s: %s sends %d and receives %d of %d", pattern, nic, sent[nic], received[nic], len(flows))
		}
	}
}
