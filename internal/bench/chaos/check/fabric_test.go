package check_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/bench/chaos/check"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
)

// A fabric is tables that a test writes by hand.
type fabric struct {
	*testing.T
	*check.Checker
	drawn *blueprint.Fabric
	info  *p4config.P4Info
	held  map[string][]*p4.TableEntry
}

func emptyFabric(t *testing.T, spec blueprint.Spec) *fabric {
	drawn, err := blueprint.Draw(spec)
	if err != nil {
		t.Fatal(err)
	}
	program, err := pipeline.Config()
	if err != nil {
		t.Fatal(err)
	}
	return &fabric{T: t, drawn: drawn, info: program.GetP4Info(), held: map[string][]*p4.TableEntry{}}
}

func (f *fabric) start() {
	var err error
	if f.Checker, err = check.New(f.drawn, 0.5, func(name string) []*p4.TableEntry { return f.held[name] }); err != nil {
		f.Fatal(err)
	}
}

// newFabric routes three leaves over four spines. Each leaf has a detour to spine4.
func newFabric(t *testing.T) *fabric {
	f := emptyFabric(t, blueprint.Spec{Shape: "leaf-spine", Spines: 4, Leaves: 3, Hosts: 1})
	for _, sw := range f.drawn.Switches {
		held := []*p4.TableEntry{f.settings()}
		for leaf := uint64(1); leaf <= 3; leaf++ {
			switch {
			case strings.HasPrefix(sw.Name, "spine"):
				held = append(held, f.group("weft_selector", leaf, leaf), f.route(leaf, leaf))
			case sw.Name == fmt.Sprint("leaf", leaf):
				held = append(held, f.host(leaf), f.group("weft_selector", 1, 1, 2, 3, 4), f.group("weft_detour", 1, 4))
			default:
				held = append(held, f.route(leaf, 1))
			}
		}
		f.held[sw.Name] = held
	}
	f.start()
	return f
}

type values map[string][]byte

func bytesOf(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func address(leaf uint64) []byte { return []byte{10, byte(leaf), 0, 101} }

func (f *fabric) action(name string, params values) *p4.TableAction {
	info := f.info.GetActions()[slices.IndexFunc(f.info.GetActions(), func(a *p4config.Action) bool { return a.GetPreamble().GetName() == name })]
	action := &p4.Action{ActionId: info.GetPreamble().GetId()}
	for _, param := range info.GetParams() {
		action.Params = append(action.Params, &p4.Action_Param{ParamId: param.GetId(), Value: params[param.GetName()]})
	}
	return &p4.TableAction{Type: &p4.TableAction_Action{Action: action}}
}

// entry matches the whole of each field that it is given.
func (f *fabric) entry(table string, priority int32, key values, action *p4.TableAction) *p4.TableEntry {
	info := f.info.GetTables()[slices.IndexFunc(f.info.GetTables(), func(t *p4config.Table) bool { return t.GetPreamble().GetName() == table })]
	e := &p4.TableEntry{TableId: info.GetPreamble().GetId(), Priority: priority, Action: action}
	for _, field := range info.GetMatchFields() {
		match, value := &p4.FieldMatch{FieldId: field.GetId()}, key[field.GetName()]
		switch {
		case value == nil:
			continue
		case field.GetMatchType() == p4config.MatchField_LPM:
			match.FieldMatchType = &p4.FieldMatch_Lpm{Lpm: &p4.FieldMatch_LPM{Value: value, PrefixLen: field.GetBitwidth()}}
		case field.GetMatchType() == p4config.MatchField_TERNARY:
			match.FieldMatchType = &p4.FieldMatch_Ternary_{Ternary: &p4.FieldMatch_Ternary{Value: value, Mask: bytesOf(1<<field.GetBitwidth() - 1)}}
		default:
			match.FieldMatchType = &p4.FieldMatch_Exact_{Exact: &p4.FieldMatch_Exact{Value: value}}
		}
		e.Match = append(e.Match, match)
	}
	return e
}

func (f *fabric) settings() *p4.TableEntry {
	return f.entry("weft_settings", 0, values{"is_ethernet": {1}}, f.action("weft_configure", values{}))
}

func (f *fabric) host(leaf uint64) *p4.TableEntry {
	return f.entry("weft_route_v4", 0, values{"dst": address(leaf)}, f.action("weft_to_host", values{"port": {5}, "mac": {1}}))
}

func (f *fabric) route(leaf, group uint64) *p4.TableEntry {
	return f.entry("weft_route_v4", 0, values{"dst": address(leaf)}, f.action("weft_to_leaf", values{"destination": bytesOf(leaf), "group": bytesOf(group)}))
}

func (f *fabric) group(table string, id uint64, ports ...uint64) *p4.TableEntry {
	set := &p4.ActionProfileActionSet{}
	for _, port := range ports {
		member := f.action("weft_to_port", values{"port": bytesOf(port)}).GetAction()
		set.ActionProfileActions = append(set.ActionProfileActions, &p4.ActionProfileAction{Action: member, Weight: 1})
	}
	return f.entry(table, 0, values{"group": bytesOf(id), "detour": bytesOf(id)}, &p4.TableAction{Type: &p4.TableAction_ActionProfileActionSet{ActionProfileActionSet: set}})
}

// divert is towards one leaf, or towards all for leaf 0.
func (f *fabric) divert(port, leaf, share uint64) *p4.TableEntry {
	key, priority := values{"group": {1}, "port": bytesOf(port)}, int32(1)
	if leaf != 0 {
		key["destination"], priority = bytesOf(leaf), 2
	}
	return f.entry("weft_divert", priority, key, f.action("weft_divert_share", values{"detour": {1}, "share": bytesOf(share)}))
}

// pin is of a flow to leaf2.
func (f *fabric) pin(table string, port uint64) *p4.TableEntry {
	to := netip.AddrFrom4([4]byte(address(2))).As16()
	key := values{"src": {1}, "dst": to[:], "protocol": {17}, "src_port": {1}, "dst_port": {2}}
	return f.entry(table, 0, key, f.action("weft_to_port", values{"port": bytesOf(port)}))
}

// uplink is from leaf1.
func (f *fabric) uplink(spine int) models.Link { return f.drawn.Cables[spine-1] }

func update(kind p4.Update_Type, e *p4.TableEntry) *p4.Update {
	return &p4.Update{Type: kind, Entity: &p4.Entity{Entity: &p4.Entity_TableEntry{TableEntry: e}}}
}

func (f *fabric) apply(name string, kind p4.Update_Type, e *p4.TableEntry) {
	f.Helper()
	others := slices.DeleteFunc(slices.Clone(f.held[name]), func(old *p4.TableEntry) bool {
		return old.GetTableId() == e.GetTableId() && slices.EqualFunc(old.GetMatch(), e.GetMatch(), func(a, b *p4.FieldMatch) bool { return proto.Equal(a, b) })
	})
	if absent := len(others) == len(f.held[name]); absent != (kind == p4.Update_INSERT) {
		f.Fatalf("%s would refuse %s", name, f.Describe(update(kind, e)))
	}
	if f.held[name] = others; kind != p4.Update_DELETE {
		f.held[name] = append(others, e)
	}
}

// want is a part of some violation, or empty if there is to be none.
func (f *fabric) want(v check.Verdict, want string) {
	f.Helper()
	if got := strings.Join(v.Violations, "\n"); !strings.Contains(got, want) || want == "" && len(v.Violations)+len(v.Excused) > 0 {
		f.Errorf("want %q, got %+v", want, v)
	}
}

func (f *fabric) write(name string, kind p4.Update_Type, e *p4.TableEntry, want string) check.Verdict {
	f.Helper()
	f.apply(name, kind, e)
	v := f.Wrote(name, update(kind, e), true)
	f.want(v, want)
	return v
}

func (f *fabric) drain(leaf string, port uint64, want string) {
	f.Helper()
	f.write(leaf, p4.Update_INSERT, f.divert(port, 0, 256), want)
}

// excused drains a port of leaf1, which must be excused, and takes that back.
func (f *fabric) excused(port uint64) {
	const leaf = "leaf1"
	f.Helper()
	e := f.divert(port, 0, 256)
	f.apply(leaf, p4.Update_INSERT, e)
	if v := f.Wrote(leaf, update(p4.Update_INSERT, e), true); len(v.Violations) > 0 || len(v.Excused) == 0 {
		f.Errorf("want an excuse, got %+v", v)
	}
	f.write(leaf, p4.Update_DELETE, e, "")
}

// pass is with everything in sight.
func (f *fabric) pass(d time.Duration) {
	all := map[string]bool{}
	for _, sw := range f.drawn.Switches {
		all[sw.Name] = true
	}
	f.Pass(d, check.Sight{GNMI: all, P4Runtime: all, Probes: true})
}
