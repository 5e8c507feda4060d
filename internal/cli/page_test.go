package cli

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestWhatSwitchesSayStaysText(t *testing.T) {
	const hostile = "a\x1b[2J\tb\nc\u202e"
	var out strings.Builder
	(&page{out: &out}).status(&weftv1.GetStatusResponse{Switches: []*weftv1.SwitchStatus{{Name: hostile, WriteFailure: hostile}}})
	if got := out.String(); strings.ContainsAny(got, "\x1b\t\u202e") || strings.Count(got, `a\x1b[2J\tb\nc\u202e`) != 3 {
		t.Errorf("printed %q", got)
	}
}

func TestWhatAgentsSayStaysText(t *testing.T) {
	var out strings.Builder
	(&page{out: &out}).nics(&weftv1.ListNicsResponse{Nics: []*weftv1.NicStatus{
		{
			Host: "gpu1", Name: "rail0", Transport: "verbs", RdmaDevice: "mlx5_0/1", SendTime: durationpb.New(12345),
			Counters: &weftv1.RdmaCounters{Retransmits: 1, SequenceErrors: 2, CongestionNotices: 3},
		},
		{Host: "gpu1", Name: "rail1", Transport: "udp", RdmaDevice: "a\tb", Unusable: true, Ailments: []string{"\x1b[2J%d\nProblems:"}},
	}})
	const want = `NIC         TRANSPORT  RDMA DEVICE      RETRANSMITS  SEQUENCE ERRORS  CONGESTION NOTICES  SEND TIME  AILMENTS
gpu1:rail0  verbs      mlx5_0/1         1            2                3                   12µs       -
gpu1:rail1  udp        a\tb (unusable)  -            -                -                   -          1

Ailments:
  gpu1:rail1: \x1b[2J%d\nProblems:
`
	if out.String() != want {
		t.Errorf("printed\n%s", &out)
	}
}

func TestAFallbackIsNamedAboveTheTables(t *testing.T) {
	var out strings.Builder
	(&page{out: &out}).status(&weftv1.GetStatusResponse{Agents: []*weftv1.AgentStatus{
		{Host: "gpu1", Connected: true, Transport: "verbs"}, {Host: "gpu2", Connected: true, Transport: "udp", Fallback: "no libibverbs"},
	}})
	top, tables, _ := strings.Cut(out.String(), "\n\n")
	if !strings.Contains(top, "FALLBACK TO UDP: RDMA NICs go untested on 1 host (gpu2)") || strings.Count(tables, "FALLBACK") != 1 {
		t.Errorf("printed\n%s", &out)
	}
}
