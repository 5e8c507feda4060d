package northbound_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestWhatAnAgentSaysReachesTheAPI(t *testing.T) {
	host := models.Host{Name: "gpu1"}
	for i, name := range []string{"rail0", "rail1", "rail2"} {
		address := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 2)}), 16)
		host.NICs = append(host.NICs, models.NIC{Name: name, MAC: models.MAC{2, byte(i)}, Addresses: []netip.Prefix{address}})
	}
	core := twoLeaves()
	core.Step(time.Unix(5, 0), []models.Event{
		models.Registration{Host: host, Transport: "udp", RoCE: []string{"rail0"}, Fallback: "no GID \xff"},
		models.Report{Host: "gpu1", Remarked: 4, Refused: 5, Health: &models.Health{
			NICs: []models.NICHealth{
				{Name: "rail0", Device: "mlx5_0/1", Counters: models.RDMACounters{Retransmits: 1, SequenceErrors: 2, CongestionNotices: 3}, SendTime: time.Microsecond},
				{Name: "rail1", Device: "\xff", Unusable: true},
			},
			Ailments: []models.Ailment{{Kind: models.KindNICMTU, Text: "raise the MTU \xff"}},
		}},
	})
	_, api := only(t, northbound.Source{Read: reading(core)})

	want := []*weftv1.NicStatus{
		{
			Host: "gpu1", Name: "rail0", Transport: "verbs", RdmaDevice: "mlx5_0/1", SendTime: durationpb.New(time.Microsecond),
			Counters: &weftv1.RdmaCounters{Retransmits: 1, SequenceErrors: 2, CongestionNotices: 3},
		},
		{Host: "gpu1", Name: "rail1", Transport: "udp", RdmaDevice: "\uFFFD", Unusable: true, Counters: &weftv1.RdmaCounters{}},
		{Host: "gpu1", Name: "rail2", Transport: "udp"},
	}
	for _, nic := range want {
		nic.Ailments = []string{"raise the MTU \uFFFD"}
	}
	for _, request := range []*weftv1.ListNicsRequest{nil, {PageSize: 1}, {PageSize: 2, Host: "gpu1"}} {
		got, err := api.NICs(t.Context(), request)
		if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
			t.Errorf("%v: %v\n%s", request, err, diff)
		}
	}
	for _, notAHost := range []string{"gpu2", "a"} {
		if _, err := api.NICs(t.Context(), &weftv1.ListNicsRequest{Host: notAHost}); status.Code(err) != codes.NotFound {
			t.Errorf("the NICs of %s: %v", notAHost, err)
		}
	}

	state, err := api.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	agent := state.GetAgents()[0]
	listed := slices.ContainsFunc(state.GetProblems(), func(problem string) bool { return strings.Contains(problem, "no GID") })
	if agent.GetRemarkedProbes() != 4 || agent.GetRefusedLanes() != 5 || agent.GetFallback() != "no GID \uFFFD" || !listed {
		t.Errorf("%v", state)
	}
}
