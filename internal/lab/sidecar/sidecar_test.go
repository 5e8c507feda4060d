package sidecar

import (
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/openconfig/gnmi/proto/gnmi"
	"github.com/openconfig/ygot/ytypes"

	"github.com/weft-sdn/weft/internal/oc"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

func hello() []byte {
	frame, _ := advertisement("gpu1", models.MAC{2, 1}, Port{Name: "rail0", MAC: models.MAC{2, 2}})
	return frame
}

// The stream is replayed into ygot's tree, which checks each path and type.
func TestStreamFollowsTheSchemaAndTheNeighbour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{
			Name: "leaf1", Ports: []Port{{Name: "eth1", Number: 1}},
			Send: func(string, []byte) {}, Counters: func(string) models.Counters { return models.Counters{OutDiscards: 7, ECNMarks: 8, InPauses: 9} },
		})
		network := &socket.Memory{}
		listener, _ := network.Listen(t.Context(), "gnmi:1")
		go func() { _ = s.Run(t.Context()) }()
		go func() { _ = s.Serve(t.Context(), listener) }()
		conn, _ := socket.Peer{Network: network, Address: "gnmi:1"}.Client()
		defer conn.Close()
		stream, err := gnmi.NewGNMIClient(conn).Subscribe(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		_ = stream.Send(&gnmi.SubscribeRequest{Request: &gnmi.SubscribeRequest_Subscribe{Subscribe: &gnmi.SubscriptionList{Subscription: []*gnmi.Subscription{{}}}}})

		device, schema := &oc.Device{}, oc.SchemaTree["Device"]
		until := func(holds func() bool) {
			for !holds() {
				response, err := stream.Recv()
				for _, u := range response.GetUpdate().GetUpdate() {
					path := &gnmi.Path{Elem: append(response.GetUpdate().GetPrefix().GetElem(), u.GetPath().GetElem()...)}
					err = ytypes.SetNode(schema, device, path, u.GetVal(), &ytypes.InitMissingElements{})
				}
				for _, path := range response.GetUpdate().GetDelete() {
					_ = ytypes.DeleteNode(schema, device, path)
				}
				if err != nil || time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)) > time.Minute {
					t.Fatalf("%v, %v", response, err)
				}
			}
		}
		heard := func() bool {
			return device.GetLldp().GetInterface("eth1").GetNeighbor("1").GetPortId() == "02:02:00:00:00:00"
		}

		until(func() bool { return device.GetInterface("eth1").GetCounters().GetOutDiscards() == 7 })
		qos := device.GetQos().GetInterface("eth1")
		if qos.GetOutput().GetQueue("3").GetEcnMarkedPkts() != 8 || qos.GetSwitchPriority(3).GetCounters().GetInPausePkts() != 9 {
			t.Errorf("got %+v", qos)
		}
		s.Hear("eth1", hello())
		until(heard)
		until(func() bool { return !heard() }) // it expires
		s.Carrier("eth1", false)
		until(func() bool { return device.GetInterface("eth1").GetOperStatus() == oc.Interface_OperStatus_DOWN })
	})
}

func FuzzParseAdvertisement(f *testing.F) {
	f.Add(hello())
	f.Fuzz(func(t *testing.T, data []byte) {
		if n, _, ok := parseAdvertisement(data); ok && !utf8.ValidString(n.SystemName+n.ChassisID+n.PortID+n.PortDescription) {
			t.Errorf("gNMI cannot carry %+v", n)
		}
	})
}
