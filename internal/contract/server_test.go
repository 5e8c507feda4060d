package contract

import (
	"bytes"
	"slices"
	"testing"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
)

func TestP4RuntimeServer(t *testing.T) {
	onRigs(t, map[string]func(*rig){
		"the highest election id wins, and a backup is promoted": arbitration,
		"an election id in use ends the new stream":              reusedElectionID,
		"a wrong device id arbitrates and fails later":           wrongDeviceID,
		"a push sets the cookie and wipes the tables":            pushWipes,
		"bad entries are refused one by one":                     refusals,
		"reads return shortest-form bytes":                       shortestForm,
	})
}

func arbitration(r *rig) {
	r.takeOver()
	lower := r.bid(deviceID, &p4.Uint128{Low: 5})
	r.wantStanding(lower, codes.AlreadyExists)
	r.wantCode(r.push(deviceID, lower), codes.PermissionDenied)

	higher := r.bid(deviceID, &p4.Uint128{High: 1})
	r.wantStanding(higher, codes.OK)
	r.wantStanding(r.primary, codes.AlreadyExists)
	_, err := r.api.Write(r.Context(), &p4.WriteRequest{DeviceId: deviceID, ElectionId: r.primary.election})
	r.wantCode(err, codes.PermissionDenied)

	higher.leave()
	r.wantStanding(r.primary, codes.OK)
}

func reusedElectionID(r *rig) {
	r.takeOver()
	r.wantCode(receive(r.T, r.bid(deviceID, r.primary.election).ended), codes.InvalidArgument)
}

func wrongDeviceID(r *rig) {
	const wrong = 42
	c := r.bid(wrong, &p4.Uint128{Low: 1})
	r.wantStanding(c, codes.OK)
	r.wantCode(r.push(wrong, c), codes.Unknown)
}

func pushWipes(r *rig) {
	request := &p4.GetForwardingPipelineConfigRequest{DeviceId: deviceID, ResponseType: p4.GetForwardingPipelineConfigRequest_COOKIE_ONLY}
	_, err := r.api.GetForwardingPipelineConfig(r.Context(), request)
	r.wantCode(err, codes.FailedPrecondition)

	r.takeOver()
	running, err := r.api.GetForwardingPipelineConfig(r.Context(), request)
	r.must(err)
	if got := running.GetConfig(); got.GetCookie().GetCookie() != r.config.GetCookie().GetCookie() || got.GetP4Info() != nil {
		r.Errorf("COOKIE_ONLY returned %v", got.GetCookie())
	}
	r.insert("route_v4 dst=10.0.0.0/8 -> no_route")
	r.must(r.push(deviceID, r.primary))
	if left := r.read(r.entry("route_v4")); len(left) != 0 {
		r.Errorf("a push left %v", left)
	}
}

func refusals(r *rig) {
	r.takeOver()
	r.insert("route_v4 dst=10.0.0.0/8 -> no_route", "settings is_ethernet=1 -> configure gateway_mac=1 salt=1 probe_port=1 mirror_mask=1 period_mask=4 survey_window=0")
	const insert, modify, remove = p4.Update_INSERT, p4.Update_MODIFY, p4.Update_DELETE
	for _, c := range []struct {
		what   string
		kind   p4.Update_Type
		entity *p4.Entity
		want   codes.Code
	}{
		{"a second insert", insert, r.entry("route_v4 dst=10.0.0.0/8 -> no_route"), codes.AlreadyExists},
		{"modifying what is absent", modify, r.entry("route_v4 dst=11.0.0.0/8 -> no_route"), codes.NotFound},
		{"deleting what is absent", remove, r.entry("route_v4 dst=11.0.0.0/8"), codes.NotFound},
		{"a /0 match", insert, r.entry("route_v4 dst=0.0.0.0/0 -> no_route"), codes.InvalidArgument},
		{"a default route, with the field left out", insert, r.entry("route_v4 -> no_route"), codes.OK},
		{"bits past the prefix", insert, r.entry("route_v4 dst=12.0.0.1/8 -> no_route"), codes.InvalidArgument},
		{"a priority without a ternary field", insert, r.entry("route_v4 dst=13.0.0.0/8 @1 -> no_route"), codes.InvalidArgument},
		{"a ternary field without a priority", insert, r.entry("mirror dscp=1&1 -> watch"), codes.InvalidArgument},
		{"a zero mask", insert, r.entry("mirror dscp=0&0 @1 -> watch"), codes.InvalidArgument},
		{"bits outside the mask", insert, r.entry("mirror dscp=3&1 @1 -> watch"), codes.InvalidArgument},
		{"a missing exact field", insert, r.entry("divert group=1 @1 -> divert_share detour=1 share=1"), codes.InvalidArgument},
		{"a value too wide", insert, r.entry("route_v4 dst=14.0.0.0/8 -> to_host port=512 mac=1"), codes.InvalidArgument},
		{"a missing parameter", insert, r.entry("route_v4 dst=14.0.0.0/8 -> to_host port=1"), codes.InvalidArgument},
		{"another table's action", insert, r.entry("route_v4 dst=14.0.0.0/8 -> to_port port=1"), codes.InvalidArgument},
		{"a plain action in a selector's table", insert, r.entry("selector group=1 -> to_port port=1"), codes.InvalidArgument},
		{"weight 0", insert, r.entry("selector group=1 -> members 1*1 2*0"), codes.InvalidArgument},
		{"an empty group", insert, r.entry("selector group=1 -> members"), codes.Unimplemented},
		{"weights past the group size", insert, r.entry("selector group=1 -> members 1*200 2*57"), codes.ResourceExhausted},
		{"weights up to the group size", insert, r.entry("selector group=1 -> members 1*200 2*56"), codes.OK},
		{"a full table", insert, r.entry("settings is_ethernet=0 -> configure gateway_mac=1 salt=1 probe_port=1 mirror_mask=1 period_mask=4 survey_window=0"), codes.Unknown},
		{"inserting a meter", insert, r.meterOf("copies", 0, 10, 10), codes.InvalidArgument},
		{"a session that truncates", insert, session(128), codes.Unknown},
	} {
		if got := r.write(c.kind, c.entity)[0]; got != c.want {
			r.Errorf("%s: got %v, want %v", c.what, got, c.want)
		}
	}

	got := r.write(insert, r.entry("route_v4 dst=20.0.0.0/8 -> no_route"), r.entry("route_v4 dst=10.0.0.0/8 -> no_route"), r.entry("route_v6 -> no_route"))
	if want := []codes.Code{codes.OK, codes.AlreadyExists, codes.OK}; !slices.Equal(got, want) || len(r.read(r.entry("route_v6"))) != 1 {
		r.Errorf("a batch with one bad update: got %v, want %v and the others made", got, want)
	}
}

func shortestForm(r *rig) {
	r.takeOver()
	r.insert("route_v4 dst=0.0.1.0/24 -> to_leaf destination=0 group=7")
	entry := r.read(r.entry("route_v4"))[0].GetTableEntry()
	params := entry.GetAction().GetAction().GetParams()
	got := [][]byte{entry.GetMatch()[0].GetLpm().GetValue(), params[0].GetValue(), params[1].GetValue()}
	if want := [][]byte{{1, 0}, {0}, {7}}; !slices.EqualFunc(got, want, bytes.Equal) {
		r.Errorf("read back %x, want %x", got, want)
	}
}
