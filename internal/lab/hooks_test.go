package lab

import (
	"testing"
	"testing/synctest"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models/pipeline"
)

func smallLab() Options {
	return Options{Spec: blueprint.Spec{Spines: 1, Leaves: 2, Hosts: 1}, NoAgents: true}
}

func dialLeaf(t *testing.T, l *Lab) p4.P4RuntimeClient {
	_, address := l.Addresses("leaf1")
	conn, err := socket.Peer{Network: l.options.Network, Address: address}.Client()
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return p4.NewP4RuntimeClient(conn)
}

func TestHooksSeeAndFailEachUpdate(t *testing.T) {
	inLab(t, smallLab(), func(t *testing.T, l *Lab) {
		program, err := pipeline.Config()
		must(t, err)
		gateway := program.GetP4Info().GetTables()[1]
		var updates []*p4.Update
		for i := range byte(3) {
			updates = append(updates, &p4.Update{Type: p4.Update_INSERT, Entity: &p4.Entity{Entity: &p4.Entity_TableEntry{TableEntry: &p4.TableEntry{
				TableId: gateway.GetPreamble().GetId(),
				Match:   []*p4.FieldMatch{{FieldId: 1, FieldMatchType: &p4.FieldMatch_Lpm{Lpm: &p4.FieldMatch_LPM{Value: []byte{i}, PrefixLen: 128}}}},
				Action:  &p4.TableAction{Type: &p4.TableAction_Action{Action: &p4.Action{ActionId: gateway.GetActionRefs()[0].GetId()}}},
			}}}})
		}
		held := func() int {
			entries, err := l.Tables("leaf1")
			must(t, err)
			return len(entries)
		}
		seen, applied := map[codes.Code]int{}, 0
		must(t, l.SetHooks(emulator.Hooks{
			Fail: func(w emulator.Write) bool {
				return w.Update.GetEntity().GetTableEntry().GetMatch()[0].GetLpm().GetValue()[0] == 1
			},
			Wrote: func(w emulator.Write) {
				if seen[status.Code(w.Refused)]++; w.Update != nil && w.Refused == nil {
					applied++
				}
				if held() != applied {
					t.Errorf("%d entries after %d updates", held(), applied)
				}
			},
		}))

		api := dialLeaf(t, l)
		_, err = api.SetForwardingPipelineConfig(t.Context(), &p4.SetForwardingPipelineConfigRequest{
			DeviceId: 1, Action: p4.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT, Config: program,
		})
		must(t, err)
		_, err = api.Write(t.Context(), &p4.WriteRequest{DeviceId: 1, Updates: updates})
		details := status.Convert(err).Details()
		if status.Code(err) != codes.Unknown || len(details) != len(updates) {
			t.Fatalf("a batch that fails in part gets %v, with %d details", err, len(details))
		}
		for i, detail := range details {
			if e, _ := detail.(*p4.Error); (e.GetCanonicalCode() != 0) != (i == 1) {
				t.Errorf("update %d gets %v", i, detail)
			}
		}
		_, _ = api.Write(t.Context(), &p4.WriteRequest{DeviceId: 1, ElectionId: &p4.Uint128{Low: 7}, Updates: updates})
		must(t, l.Edit("leaf1", updates[1]))
		if seen[codes.OK] != 3 || seen[codes.Unknown] != 1 || seen[codes.PermissionDenied] != 3 || held() != 3 {
			t.Errorf("the hooks saw %v, and the switch holds %d entries", seen, held())
		}
	})
}

func TestCutEndsConnectionsUntilMended(t *testing.T) {
	inLab(t, smallLab(), func(t *testing.T, l *Lab) {
		line := Line{"leaf1", P4Runtime}
		for _, cut := range []bool{false, true, false} {
			must(t, l.Cut(line, cut))
			_, err := dialLeaf(t, l).GetForwardingPipelineConfig(t.Context(), &p4.GetForwardingPipelineConfigRequest{})
			if synctest.Wait(); (status.Code(err) == codes.Unavailable) != cut || l.Connected(line) == cut {
				t.Errorf("cut %t: connected %t, and a call gets %v", cut, l.Connected(line), err)
			}
		}
		if l.Cut(Line{"host1", GNMI}, true) == nil {
			t.Error("a host has a gNMI line")
		}
	})
}
