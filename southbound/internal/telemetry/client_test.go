package telemetry

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/openconfig/gnmi/proto/gnmi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// A picky switch answers a subscription that names an element which it lacks with
// a code, or with silence if that is OK.
type picky struct {
	gnmi.UnimplementedGNMIServer
	lacks string
	code  codes.Code
}

func (p picky) Subscribe(stream gnmi.GNMI_SubscribeServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	asks := func(name string) bool {
		return slices.ContainsFunc(request.GetSubscribe().GetSubscription(), func(s *gnmi.Subscription) bool {
			return slices.ContainsFunc(s.GetPath().GetElem(), func(elem *gnmi.PathElem) bool { return elem.GetName() == name })
		})
	}
	if !asks(p.lacks) {
		for name, response := range map[string]*gnmi.SubscribeResponse{
			"counters":        update(portPath, "counters/in-pkts", number(1)),
			portSpeed:         update(ethernetPath, portSpeed, text("SPEED_400GB")),
			"queues":          update(qosPath, "output/queues/queue[name=3]/state/dropped-pkts", number(2)),
			"switch-priority": update(qosPath, "switch-priority[priority=3]/state/counters/in-pause-pkts", number(3)),
		} {
			if asks(name) {
				_ = stream.Send(response)
			}
		}
		_ = stream.Send(synced)
	} else if p.code != codes.OK {
		return status.Error(p.code, "no such path")
	}
	<-stream.Context().Done()
	return nil
}

func TestSwitchIsReadAsFarAsItHasThePaths(t *testing.T) {
	for server, want := range map[picky]models.Counters{
		{lacks: "nothing"}: {InPackets: 1, QueueDrops: 2, InPauses: 3},
		{lacks: "switch-priority", code: codes.InvalidArgument}: {InPackets: 1, QueueDrops: 2},
		{lacks: "queues", code: codes.NotFound}:                 {InPackets: 1, InPauses: 3},
		{lacks: "qos", code: codes.Unknown}:                     {InPackets: 1},
		{lacks: "ethernet", code: codes.NotFound}:               {InPackets: 1, QueueDrops: 2, InPauses: 3},
		{lacks: negotiatedSpeed, code: codes.InvalidArgument}:   {InPackets: 1, QueueDrops: 2, InPauses: 3},
		{lacks: "ethernet"}:                                     {InPackets: 1},
		{lacks: "qos"}:                                          {InPackets: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			network, events, api := &socket.Memory{}, make(chan models.Event), grpc.NewServer()
			listener, _ := network.Listen(t.Context(), "gnmi:1")
			gnmi.RegisterGNMIServer(api, server)
			go func() { _ = socket.Serve(t.Context(), api, listener) }()
			go (&Client{Switch: "leaf1", Peer: socket.Peer{Network: network, Address: "gnmi:1"}, Events: events}).Session(t.Context())
			for {
				switch event := (<-events).(type) {
				case models.Session:
					if event.State != models.SessionUp {
						t.Fatalf("without %s: %+v", server.lacks, event)
					}
				case models.Inventory:
					// Silence is not sat out for each path.
					told := server.lacks != "ethernet" && (server.code != codes.OK || server.lacks == "nothing")
					if got := len(event.Ports) == 1 && event.Ports[0].Speed == 400e9; got != told {
						t.Errorf("without %s: the ports are %+v", server.lacks, event.Ports)
					}
				case models.PortCounters:
					if event.Totals != want {
						t.Errorf("without %s: got %+v, want %+v", server.lacks, event.Totals, want)
					}
					return
				}
			}
		})
	}
}
