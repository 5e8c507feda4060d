package cli

import (
	"context"
	"encoding/json"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

var shorthand = strings.NewReplacer(
	"NIC", `{from {node: "gpu1" port: "rail0"} to {node: "leaf1" port: "eth1"}}`,
	"UP", `{from {node: "leaf1" port: "eth3"} to {node: "spine1" port: "eth1"}}`,
	"DOWN", `{from {node: "spine1" port: "eth2"} to {node: "leaf\x1b2" port: "eth3"}}`,
	"FLOW", `{source: "10.1.0.2:1" destination: "10.2.0.2:4791" protocol: 17}`,
)

func madeUp[M proto.Message](t *testing.T, message M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(shorthand.Replace(text)), message); err != nil {
		t.Fatal(err)
	}
	return message
}

// A fakeLoads gives its lists of flows in turn, and keeps the requests.
type fakeLoads struct {
	weftv1.UnimplementedWeftServiceServer
	lists    []*weftv1.ListFlowsResponse
	balance  *weftv1.GetBalanceResponse
	forecast *weftv1.ForecastResponse
	refusal  error
	requests []proto.Message
}

func (f *fakeLoads) ListFlows(_ context.Context, request *weftv1.ListFlowsRequest) (*weftv1.ListFlowsResponse, error) {
	list := f.lists[0]
	f.requests, f.lists = append(f.requests, request), f.lists[min(1, len(f.lists)-1):]
	return list, nil
}

func (f *fakeLoads) Survey(_ context.Context, request *weftv1.SurveyRequest) (*weftv1.SurveyResponse, error) {
	f.requests = append(f.requests, &weftv1.SurveyRequest{Workload: request.GetWorkload()})
	return &weftv1.SurveyResponse{}, f.refusal
}

func (f *fakeLoads) GetBalance(_ context.Context, request *weftv1.GetBalanceRequest) (*weftv1.GetBalanceResponse, error) {
	f.requests = append(f.requests, request)
	return f.balance, nil
}

func (f *fakeLoads) Forecast(_ context.Context, request *weftv1.ForecastRequest) (*weftv1.ForecastResponse, error) {
	f.requests = append(f.requests, request)
	return f.forecast, nil
}

func (f *fakeLoads) run(t *testing.T, stdin, args string) (stdout, stderr string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	weftv1.RegisterWeftServiceServer(server, f)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	defer serving.Wait()
	defer server.Stop()

	var out, errs strings.Builder
	c := Weft()
	c.SetArgs(append(strings.Fields(args), "--api", listener.Addr().String()))
	c.SetIn(strings.NewReader(stdin))
	c.SetOut(&out)
	c.SetErr(&errs)
	f.requests = nil
	if err := c.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	return out.String(), errs.String()
}

func (f *fakeLoads) wasAsked(t *testing.T, n int, want proto.Message, text string) {
	t.Helper()
	if len(f.requests) <= n || !proto.Equal(f.requests[n], madeUp(t, want, text)) {
		t.Errorf("request %d of %v is not %v", n, f.requests, want)
	}
}

// reads compares texts, whatever the width of their columns.
func reads(t *testing.T, got, want string) {
	t.Helper()
	gaps := regexp.MustCompile(`  +`)
	if gaps.ReplaceAllString(got, "  ") != gaps.ReplaceAllString(strings.TrimPrefix(want, "\n"), "  ") {
		t.Errorf("got\n%swant%s", got, want)
	}
}

func TestFlowsShowRatesAndPaths(t *testing.T) {
	f := &fakeLoads{lists: []*weftv1.ListFlowsResponse{madeUp(t, &weftv1.ListFlowsResponse{}, `
		flows {flow FLOW rate: 12.5e9 path: [NIC, UP, DOWN] located: true pinned: true seen {seconds: 1}}
		flows {flow FLOW rate: 1e6 path NIC seen {seconds: 1}} flows {flow FLOW} total: 5 notes: "a note"`), {}}}
	out, _ := f.run(t, "", "flows --link leaf1:eth3 --limit 3")
	f.wasAsked(t, 0, &weftv1.ListFlowsRequest{}, `through {node: "leaf1" port: "eth3"} limit: 3`)
	reads(t, out, `
FLOW                             RATE       PINNED  PATH
udp 10.1.0.2:1 -> 10.2.0.2:4791  12.5 Gb/s  yes     gpu1:rail0 > leaf1:eth3 > spine1:eth2 > leaf\x1b2:eth3
udp 10.1.0.2:1 -> 10.2.0.2:4791  1 Mb/s     no      gpu1:rail0 > leaf1:eth1 > (not seen)
udp 10.1.0.2:1 -> 10.2.0.2:4791  idle       no      (not seen)

5 large flows on the cable at leaf1:eth3.
The list leaves out 2; see --limit.

Notes:
  a note
`)
	out, _ = f.run(t, "", "flows --link spine1")
	reads(t, out, "No large flows through spine1.\n")
}

func TestIdleTuplesAreSurveyedOnce(t *testing.T) {
	const file = "# a job\n10.0.0.1:1 10.0.0.2:2\n10.0.0.1:3 10.0.0.2:4\ngpu1 gpu2:rail0\n\n10.0.0.0/24:1 10.0.0.2:2\n"
	before := &weftv1.ListFlowsResponse{UnmatchedLines: []uint32{3, 4, 6}}
	f := &fakeLoads{lists: []*weftv1.ListFlowsResponse{before, {Surveying: true}, {Total: 2, UnmatchedLines: []uint32{4}}}}
	out, remarks := f.run(t, file, "flows --workload - --json")
	f.wasAsked(t, 1, &weftv1.SurveyRequest{}, `workload {line: 3 match {source: "10.0.0.1/32" destination: "10.0.0.2/32" source_port: 3 destination_port: 4}}`)
	if !json.Valid([]byte(out)) || !strings.Contains(out, `"total": 2`) || len(f.requests) != 4 {
		t.Errorf("after %d requests it printed %s", len(f.requests), out)
	}
	reads(t, remarks, "Surveying the paths of 1 idle 5-tuple.\nNo flow matches line 4 of the workload.\n")

	observing, _ := status.New(codes.FailedPrecondition, "not for you").WithDetails(&errdetails.ErrorInfo{Domain: socket.Domain, Reason: "wrong-state"})
	for _, refusal := range []error{status.Error(codes.PermissionDenied, "not for you"), observing.Err()} {
		f = &fakeLoads{lists: []*weftv1.ListFlowsResponse{before}, balance: &weftv1.GetBalanceResponse{Doing: "observing"}, refusal: refusal}
		out, remarks = f.run(t, file, "balance --workload -")
		reads(t, remarks, "The survey of 1 idle 5-tuple was refused: not for you\nNo flow matches 3 lines of the workload: 3-4, 6.\n")
		if asked, _ := f.requests[2].(*weftv1.GetBalanceRequest); len(asked.GetWorkload()) != 4 || !strings.Contains(out, "observing") {
			t.Errorf("it asked %v, and printed %s", f.requests, out)
		}
	}
}

func TestBalanceReadsWithoutColour(t *testing.T) {
	f := &fakeLoads{balance: madeUp(t, &weftv1.GetBalanceResponse{}, `
		overall {links: 4 flows_per_link: 2.5 by_flows: 38.04 by_bytes: 7} tiers {from_tier: 1 to_tier: 2 links: 2 by_bytes: 1} flows: 6 unlocated: 1
		links {link UP speed: 1e9 rate: 1e9 ideal_rate: 5e8 flows: 4 ideal_flows: 3} links {link DOWN rate: 25e7 ideal_rate: 5e8 flows: 1 ideal_flows: 2.5}
		links {link UP speed: 1e9 avoided: true} omitted_links: 1
		collisions {link DOWN speed: 1e9 demand: 4e9 flows FLOW omitted_flows: 3} omitted_collisions: 2
		incasts {nic {node: "gpu1" port: "rail0"} senders: 2 flows: 3 speed: 1e9 offered: 2e9}
		pinned_flows: 1 weighted_switches: 2 weight_error: 0.04 doing: "Plan 7 waits."`)}
	out, _ := f.run(t, "", "balance --links all")
	f.wasAsked(t, 0, &weftv1.GetBalanceRequest{}, "limit: 4294967295")
	reads(t, out, `
IMBALANCE    LINKS  FLOWS/LINK  BY FLOWS  BY BYTES
tier 1 -> 2  2      0           -         1.0%
overall      4      2.5         38.0%     7.0%
This counts 6 flows, and leaves out 1 with no known path.

LINK                           FLOWS, WITH | AT THE IDEAL  FLOWS  IDEAL  RATE      IDEAL     SPEED
leaf1:eth3 -> spine1:eth1      ##################|######   4      3      1 Gb/s    500 Mb/s  1 Gb/s
spine1:eth2 -> leaf\x1b2:eth3  ######.........|            1      2.5    250 Mb/s  500 Mb/s  unknown
leaf1:eth3 -> spine1:eth1      |                           0      0      0 b/s     0 b/s     1 Gb/s (down or drained)
The list leaves out 1; see --links.

Colliding flows:
  spine1:eth2 -> leaf\x1b2:eth3 has 1 Gb/s, and its flows want 4 Gb/s:
    udp 10.1.0.2:1 -> 10.2.0.2:4791
    and 3 more
  and 2 more

Incast, which no routing can help:
  gpu1:rail0 can receive 1 Gb/s, and is offered 2 Gb/s by 2 senders in 3 flows

In force  1 pinned flow, and weights on 2 switches, with an error of at most 4%
Doing     Plan 7 waits.
`)
	f.balance.Flows = 0
	if out, _ = f.run(t, "", "balance"); !strings.Contains(out, "RATE, WITH |") || !strings.Contains(out, " ######......| ") {
		t.Errorf("with no flows, the bars are not of rates:\n%s", out)
	}
}

func TestPlanPredicts(t *testing.T) {
	f := &fakeLoads{forecast: madeUp(t, &weftv1.ForecastResponse{}, `
		links {link UP speed: 1e9 before: 6e8 after: 12e8} links {link DOWN before: 1 after: 2} omitted_links: 3 peak_before: 0.6 peak_after: 1.2
		displaced: 1 placed: 2 stranded: 3e6 narrowest {from: "leaf1" to: "leaf2" left: 0.25} risk: "it is below the floor of 50%"`)}
	for args, want := range map[string]string{
		"drain spine1 leaf1:eth2":           `drain {nodes: "spine1" cables {node: "leaf1" port: "eth2"}} limit: 10`,
		"fail spine1 --rebalance --links 2": `fail {nodes: "spine1"} rebalance: true limit: 2`,
		"rebalance":                         `rebalance: true limit: 10`,
	} {
		out, _ := f.run(t, "", "plan "+args)
		f.wasAsked(t, 0, &weftv1.ForecastRequest{}, want)
		reads(t, out, `
A prediction: nothing has changed.

LINK                           SPEED    NOW             AFTERWARDS
leaf1:eth3 -> spine1:eth1      1 Gb/s   600 Mb/s (60%)  1.2 Gb/s (120%)
spine1:eth2 -> leaf\x1b2:eth3  unknown  1 b/s           2 b/s
The list leaves out 3; see --links.

Peak       60% of a link's speed now, and 120% afterwards, which is more than it can carry
Displaced  1 large flow loses its path
Placed     2 large flows are pinned to other paths
Stranded   3 Mb/s has no way left
Narrowest  leaf1 has 25% of its capacity towards leaf2
Risk       a drain needs --force: it is below the floor of 50%
`)
	}
}

func TestPinsAndUnevenWeightsAreShown(t *testing.T) {
	var out strings.Builder
	p := &page{out: &out}
	pins := madeUp(t, &weftv1.Plan{}, `id: 1 kind: "pins" state: "applied" moves {flow FLOW path: [UP, DOWN]} moves {flow FLOW} omitted_moves: 3`)
	p.plans([]*weftv1.Plan{pins, {Id: 2, Kind: "weights", State: "pending", Switches: 1}})
	p.diff(pins)
	p.weights(madeUp(t, &weftv1.ListWeightsResponse{}, `
		weights {switch: "a" destination: "b" next_hops: [{to {node: "s1"} weight: 2}, {to {node: "s2"} weight: 1}, {to {node: "s3"}}]}
		weights {switch: "a" destination: "c" next_hops: [{to {node: "s1"} weight: 1}, {to {node: "s2"}}]}`).GetWeights())
	reads(t, out.String(), `
ID  KIND     STATE    LINKS       LEFT  CREATED  REASON  NOTE
1   pins     applied  (5 flows)   -     -        -       -
2   weights  pending  (1 switch)  -     -        -       -
FLOW                             PINNED TO
udp 10.1.0.2:1 -> 10.2.0.2:4791  leaf1:eth3 > spine1:eth2 > leaf\x1b2:eth3
udp 10.1.0.2:1 -> 10.2.0.2:4791  nothing: the switches choose
and 3 more

Pins change for 5 flows.
SWITCH  TOWARDS  NEXT HOP=WEIGHT
a       b        s1=2 (66.7%)  s2=1 (33.3%)  s3=0
a       c        s1=1  s2=0
`)
}
