package telemetry

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/openconfig/gnmi/proto/gnmi"
	"github.com/openconfig/ygot/ygot"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/oc"
	"github.com/weft-sdn/weft/models"
)

const (
	portPath      = "/interfaces/interface[name=Ethernet1/1]/state"
	ethernetPath  = "/interfaces/interface[name=Ethernet1/1]/openconfig-if-ethernet:ethernet/state"
	neighbourPath = "/lldp/interfaces/interface[name=Ethernet1/1]/neighbors/neighbor[id=1]"
	qosPath       = "/qos/interfaces/interface[interface-id=Ethernet1/1]"
)

var synced = &gnmi.SubscribeResponse{Response: &gnmi.SubscribeResponse_SyncResponse{SyncResponse: true}}

func path(text string) *gnmi.Path {
	p, _ := ygot.StringToStructuredPath(text)
	return p
}

func text(s string) *gnmi.TypedValue {
	return &gnmi.TypedValue{Value: &gnmi.TypedValue_StringVal{StringVal: s}}
}

func number(n uint64) *gnmi.TypedValue {
	return &gnmi.TypedValue{Value: &gnmi.TypedValue_UintVal{UintVal: n}}
}

func notify(n *gnmi.Notification) *gnmi.SubscribeResponse {
	return &gnmi.SubscribeResponse{Response: &gnmi.SubscribeResponse_Update{Update: n}}
}

func update(prefix, leaf string, value *gnmi.TypedValue) *gnmi.SubscribeResponse {
	return notify(&gnmi.Notification{Prefix: path(prefix), Update: []*gnmi.Update{{Path: path(leaf), Val: value}}})
}

func TestInventoryFollowsTheStream(t *testing.T) {
	s := newState("leaf1")
	for _, early := range []*gnmi.SubscribeResponse{
		update(portPath, "id", number(7)),
		update("", "/openconfig-interfaces:interfaces/interface[name=Ethernet1/1]/state/oper-status", text("UP")),
		update(neighbourPath, "state/port-id", text("02:00:00:00:00:01")),
	} {
		if events := s.apply(early); len(events) != 0 {
			t.Fatalf("before the sync: %v", events)
		}
	}
	port := models.PortState{Name: "Ethernet1/1", Number: 7, Numbered: true, Neighbours: []models.Neighbour{{PortID: "02:00:00:00:00:01"}}}
	for _, step := range []struct {
		response *gnmi.SubscribeResponse
		change   func() // nil if the response should be ignored
	}{
		{synced, func() {}},
		{update(portPath, "oper-status", text("LOWER_LAYER_DOWN")), func() { port.Down = true }},
		{update(portPath, "oper-status", text("SIDEWAYS")), nil},
		{update(portPath, "oper-status", nil), nil},
		{update(portPath, "id", text("seven")), nil},
		{update(portPath, "oper-status", text("UNKNOWN")), func() { port.Down = false }},
		{update(ethernetPath, portSpeed, text("SPEED_400GB")), func() { port.Speed = 400e9 }},
		{update(ethernetPath, negotiatedSpeed, text("openconfig-if-ethernet:SPEED_2500MB")), func() { port.Speed = 2.5e9 }},
		{update(ethernetPath, negotiatedSpeed, text("oc-eth:SPEED_UNKNOWN")), func() { port.Speed = 400e9 }},
		{update(ethernetPath, portSpeed, text("SPEED_OF_LIGHT")), func() { port.Speed = 0 }},
		{notify(&gnmi.Notification{Delete: []*gnmi.Path{{}}}), nil},
		{notify(&gnmi.Notification{Delete: []*gnmi.Path{path(neighbourPath)}}), func() { port.Neighbours = nil }},
	} {
		events := s.apply(step.response)
		if step.change != nil {
			step.change()
		}
		if diff := cmp.Diff([]models.PortState{port}, s.inventory().Ports); diff != "" || (len(events) > 0) != (step.change != nil) {
			t.Errorf("after %v: %d events (-want +got):\n%s", step.response, len(events), diff)
		}
	}
}

func TestCountersKeepEveryDigit(t *testing.T) {
	const large = 1<<63 - 1
	for _, value := range []*gnmi.TypedValue{number(large), text(fmt.Sprint(uint64(large))), {Value: &gnmi.TypedValue_IntVal{IntVal: large}}} {
		s := newState("leaf1")
		s.apply(synced)
		got := s.apply(update(portPath, "counters/in-fcs-errors", value))
		want := []models.Event{models.PortCounters{Port: models.Port{Node: "leaf1", Name: "Ethernet1/1"}, Totals: models.Counters{InFCSErrors: large}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%v (-want +got):\n%s", value, diff)
		}
	}
}

// The counters bypass ygot, so nothing else ties them to the YANG module.
func TestEveryModelledCounterIsRead(t *testing.T) {
	slots := map[*uint64]bool{}
	var counters models.Counters
	for leaf := range oc.SchemaTree["Interface_Counters"].Dir {
		slot := counterSlot(&counters, leaf)
		if slot == nil || slots[slot] {
			t.Errorf("%s has no slot of its own", leaf)
		}
		slots[slot] = true
	}
}

func TestQueuesAndPrioritiesAreSummedIntoThePortsTotals(t *testing.T) {
	s := newState("leaf1")
	drops := func(queue int, total uint64) *gnmi.SubscribeResponse {
		return update(qosPath, fmt.Sprintf("output/queues/queue[name=%d]/state/dropped-pkts", queue), number(total))
	}
	if early := append(s.apply(update(portPath, "counters/in-pkts", number(1))), s.apply(drops(0, 10))...); len(early) != 0 {
		t.Fatalf("before the sync: %v", early)
	}
	want := models.PortCounters{Port: models.Port{Node: "leaf1", Name: "Ethernet1/1"}}
	for _, step := range []struct {
		response *gnmi.SubscribeResponse
		change   func() // nil if no event is due
	}{
		{synced, func() { want.Totals = models.Counters{InPackets: 1, QueueDrops: 10} }},
		{drops(3, 5), func() { want.Totals.QueueDrops = 15 }},
		{drops(3, 5), nil},
		{drops(0, 2), func() { want.Totals.QueueDrops = 7 }},
		{update("/qos/interfaces/interface[name=Ethernet1/1]", "output/queues/queue[name=3]/state/ecn-marked-pkts", text("4")), func() { want.Totals.ECNMarks = 4 }},
		{update(qosPath, "switch-priority[priority=3]/state/counters/in-pause-pkts", number(6)), func() { want.Totals.InPauses = 6 }},
		{update(qosPath, "switch-priority[priority=4]/state/counters/in-pause-pkts", number(6)), func() { want.Totals.InPauses = 12 }},
		{update(qosPath, "switch-priority[priority=3]/state/counters/out-pause-pkts", number(8)), func() { want.Totals.OutPauses = 8 }},
		{update(qosPath, "input/queues/queue[name=3]/state/dropped-pkts", number(9)), nil},
		{update(qosPath, "output/queues/queue[name=3]/state/name", text("3")), nil},
		{notify(&gnmi.Notification{Delete: []*gnmi.Path{path(qosPath)}}), nil},
		{update(portPath, "counters/in-pkts", number(2)), func() { want.Totals.InPackets = 2 }},
	} {
		events := s.apply(step.response)
		if step.change != nil {
			step.change()
		}
		if (len(events) > 0) != (step.change != nil) || len(events) > 0 && events[len(events)-1] != want {
			t.Errorf("after %v: got %+v, want %+v", step.response, events, want)
		}
	}
	for queue := range 3 * maxParts {
		s.apply(drops(queue, 1))
	}
	if got := len(s.counters["Ethernet1/1"].parts); got != maxParts {
		t.Errorf("kept %d", got)
	}
}

func TestNeighboursAreBounded(t *testing.T) {
	s := newState("leaf1")
	s.apply(update(portPath, "id", number(1)))
	for i := range 3 * maxNeighbours {
		s.apply(update("/lldp/interfaces/interface[name=Ethernet1/1]/neighbors", fmt.Sprintf("neighbor[id=%d]/state/port-id", i), text("x")))
	}
	if got := len(s.inventory().Ports[0].Neighbours); got != maxNeighbours {
		t.Errorf("kept %d", got)
	}
}

func FuzzApply(f *testing.F) {
	blob := &gnmi.TypedValue{Value: &gnmi.TypedValue_JsonIetfVal{JsonIetfVal: []byte(`{"state": {"id": "1", "port-id": "a"}}`)}}
	for _, seed := range []*gnmi.SubscribeResponse{
		update(portPath, "id", number(7)), update(portPath, "counters/in-pkts", number(7)), update(neighbourPath, "", blob),
		update(qosPath, "output/queues/queue[name=0]/state/dropped-pkts", number(7)),
		notify(&gnmi.Notification{Delete: []*gnmi.Path{path(neighbourPath)}}),
	} {
		data, _ := proto.Marshal(seed)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, response := newState("leaf1"), &gnmi.SubscribeResponse{}
		s.apply(update(neighbourPath, "state/port-id", text("a")))
		s.apply(synced)
		if proto.Unmarshal(data, response) != nil {
			return
		}
		s.apply(response)
		for _, port := range s.inventory().Ports {
			if port.Name == "" {
				t.Error("a port has no name")
			}
		}
	})
}
