package api

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestLoadsReachTheAPIWhole(t *testing.T) {
	link := models.Link{From: models.Port{Node: "a", Name: "1"}, To: models.Port{Node: "b", Name: "2"}}
	flow := models.Flow{Src: netip.MustParseAddrPort("10.0.0.1:1"), Dst: netip.MustParseAddrPort("10.0.0.2:2"), Protocol: 17}
	spell := strings.NewReplacer("LINK", `{from {node: "a" port: "1"} to {node: "b" port: "2"}}`, "FLOW", `{source: "10.0.0.1:1" destination: "10.0.0.2:2" protocol: 17}`)
	for text, got := range map[string]proto.Message{
		`flows {flow FLOW from {node: "a" port: "1"} to {node: "b" port: "2"} rate: 1 demand: 2 path LINK pinned: true seen {seconds: 3}}
		total: 2 unmatched_lines: [1, 9] surveying: true notes: "\ufffd"`: fromFlowList(models.FlowList{
			Flows:     []models.LargeFlow{{Flow: flow, From: link.From, To: link.To, Rate: 1, Demand: 2, Path: []models.Link{link}, Pinned: true, Seen: time.Unix(3, 0)}, {}},
			Unmatched: []int{0, 1}, Surveying: true, Notes: []string{"\xff"},
		}, &weftv1.ListFlowsRequest{Limit: 1, Workload: []*weftv1.Transfer{{}, {Line: 9}}}),

		`overall {links: 1} tiers {from_tier: 1 to_tier: 2 links: 3 flows_per_link: 4 by_flows: 5 by_bytes: 6} flows: 7 unlocated: 8
		links {link LINK from_tier: 1 to_tier: 2 speed: 3 rate: 4 ideal_rate: 5 flows: 7 ideal_flows: 6 avoided: true} links {rate: 9} omitted_links: 2
		collisions {link LINK speed: 1 demand: 2 flows FLOW} incasts {nic {node: "b" port: "2"} senders: 1 flows: 2 speed: 3 offered: 4}
		pinned_flows: 9 weighted_switches: 10 weight_error: 0.5 doing: "d" notes: "n"`: fromBalance(models.Balance{
			Overall: models.Imbalance{Links: 1}, Tiers: []models.Imbalance{{From: 1, To: 2, Links: 3, FlowsPerLink: 4, ByFlows: 5, ByBytes: 6}}, Flows: 7, Unlocated: 8,
			Links: []models.LinkLoad{
				{Flows: 20, IdealFlows: 21}, {Rate: 20, IdealRate: 19}, {Rate: 9}, {Link: link, From: 1, To: 2, Speed: 3, Rate: 4, IdealRate: 5, Flows: 7, IdealFlows: 6, Avoided: true},
			},
			Collisions: []models.Collision{{Link: link, Speed: 1, Demand: 2, Flows: []models.Flow{flow}}},
			Incasts:    []models.Incast{{NIC: link.To, Senders: 1, Flows: 2, Speed: 3, Offered: 4}},
			Pinned:     9, Weighted: 10, WeightError: 0.5, Doing: "d", Notes: []string{"n"},
		}, 2),

		`links {link LINK speed: 1 before: 2 after: 3} omitted_links: 1 peak_before: 4 peak_after: 5 displaced: 6 placed: 7 stranded: 8
		narrowest {from: "a" to: "b" left: 0.5} risk: "r" notes: "n"`: fromForecast(models.Forecast{
			Links: []models.LinkForecast{{Link: link, Speed: 1, Before: 2, After: 3}, {}}, PeakBefore: 4, PeakAfter: 5, Displaced: 6, Placed: 7, Stranded: 8,
			Narrowest: models.Bottleneck{From: "a", To: "b", Left: 0.5}, Risk: "r", Notes: []string{"n"},
		}, 1),

		`kind: "pins" moves {flow FLOW path LINK} omitted_moves: 3`: fromPlan(models.Plan{
			Kind: models.PlanPins, Moves: []models.PinnedFlow{{Flow: flow, Path: []models.Link{link}}}, Omitted: 3,
		}),
	} {
		want := got.ProtoReflect().New().Interface()
		if err := prototext.Unmarshal([]byte(spell.Replace(text)), want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestALargeFabricsBalanceIsBounded(t *testing.T) {
	end := models.Port{Node: strings.Repeat("n", 253), Name: strings.Repeat("p", 253)}
	balance := models.Balance{Links: make([]models.LinkLoad, 50_000), Collisions: make([]models.Collision, 300), Incasts: make([]models.Incast, 400)}
	for i := range balance.Links {
		balance.Links[i].Link = models.Link{From: end, To: end}
	}
	balance.Collisions[0].Flows = make([]models.Flow, 40)
	got := fromBalance(balance, 0)
	if got.GetOmittedLinks() != 49_000 || got.GetOmittedCollisions() != 200 || got.GetOmittedIncasts() != 300 || got.GetCollisions()[0].GetOmittedFlows() != 8 || proto.Size(got) > 4<<20 {
		t.Errorf("by default it has %d links, %d collisions and %d bytes", len(got.GetLinks()), len(got.GetCollisions()), proto.Size(got))
	}
	if got = fromBalance(balance, 1<<31); len(got.GetLinks())+int(got.GetOmittedLinks()) != 50_000 || proto.Size(got) > 33<<20 {
		t.Errorf("with no limit it has %d links and %d bytes", len(got.GetLinks()), proto.Size(got))
	}
}
