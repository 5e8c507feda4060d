package northbound_test

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestTheLongestWorkloadBecomesAnOrder(t *testing.T) {
	const address = "fd00:1111:2222:3333:4444:5555:6666:7777/128"
	var got []models.Order
	_, api := only(t, taking(&got, nil))
	tuple := &weftv1.Transfer{Line: 1 << 20, Match: &weftv1.Match{Source: address, Destination: address, Protocol: 17, SourcePort: 65535, DestinationPort: 4791}}
	workload := slices.Repeat([]*weftv1.Transfer{tuple}, models.MaxWorkload)
	workload[0] = &weftv1.Transfer{From: &weftv1.Port{Node: "gpu1"}, To: &weftv1.Port{Node: "gpu2", Port: "rail0"}}
	if _, err := api.Survey(t.Context(), &weftv1.SurveyRequest{Workload: workload}); err != nil {
		t.Fatal(err)
	}
	prefix := netip.MustParsePrefix(address)
	want := []models.Transfer{
		{From: models.Port{Node: "gpu1"}, To: models.Port{Node: "gpu2", Name: "rail0"}},
		{Match: models.Match{Src: prefix, Dst: prefix, Protocol: 17, SrcPort: 65535, DstPort: 4791}},
	}
	if order := got[0]; order.Verb != models.VerbSurvey || len(order.Workload) != models.MaxWorkload || !slices.Equal(order.Workload[:2], want) {
		t.Errorf("the core was told to %s %d lines, from %v", order.Verb, len(order.Workload), order.Workload[:2])
	}
	_, err := api.Flows(t.Context(), &weftv1.ListFlowsRequest{Workload: append(workload, tuple)})
	if refusal, _ := errors.AsType[*models.Refusal](err); refusal == nil || refusal.Ground != models.GroundLimit {
		t.Errorf("one line more: %v", err)
	}
}

func TestMalformedQuestionsAboutLoadAreRefused(t *testing.T) {
	var got []models.Order
	_, api := only(t, taking(&got, nil))
	ctx, host := t.Context(), &weftv1.Port{Node: "gpu1"}
	refused := func(err error, want string) {
		t.Helper()
		if refusal, _ := errors.AsType[*models.Refusal](err); refusal == nil || refusal.Ground != models.GroundInvalid || !strings.Contains(refusal.Text, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for want, line := range map[string]*weftv1.Transfer{
		"line 2 of the workload: it is empty": {},
		"line 7 of the workload: to.node":     {Line: 7, From: host, To: &weftv1.Port{Port: "rail0"}},
		"from.port":                           {From: &weftv1.Port{Node: "gpu1", Port: "a b"}},
		"both a name and an address":          {From: host, Match: &weftv1.Match{Source: "10.0.0.1"}},
		"match.source_port":                   {Match: &weftv1.Match{SourcePort: 65536}},
		"different address families":          {Match: &weftv1.Match{Source: "10.0.0.1", Destination: "fd00::1"}},
	} {
		workload := []*weftv1.Transfer{{From: host}, line}
		refused(failure(api.Flows(ctx, &weftv1.ListFlowsRequest{Workload: workload})), want)
		refused(failure(api.Balance(ctx, &weftv1.GetBalanceRequest{Workload: workload})), want)
		refused(failure(api.Survey(ctx, &weftv1.SurveyRequest{Workload: workload})), want)
	}
	refused(failure(api.Survey(ctx, nil)), "the workload is empty")
	refused(failure(api.Flows(ctx, &weftv1.ListFlowsRequest{Through: &weftv1.Port{}})), "through.node")
	refused(failure(api.Forecast(ctx, nil)), "no change to foresee")
	refused(failure(api.Forecast(ctx, &weftv1.ForecastRequest{Drain: someTargets, Fail: &weftv1.Targets{}})), "the targets are empty")
	if len(got) > 0 {
		t.Errorf("the core was given %v", got)
	}
}
