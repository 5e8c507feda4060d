// Package telemetry is the gNMI client of one switch. It subscribes to port
// state, counters and LLDP, and turns the updates into events.
package telemetry

import (
	"context"
	"time"

	"github.com/openconfig/gnmi/proto/gnmi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound/internal/report"
)

const (
	sampleInterval = time.Second

	// patience is how long a stream may be silent. Counters come every second, so
	// they show that it is alive without the keep-alives that get a client thrown off.
	patience = 15 * time.Second
)

// A Client subscribes to one switch.
type Client struct {
	Switch string
	Peer   socket.Peer
	Events chan<- models.Event
}

// Session runs one subscription to its end, and reports why it ended.
func (c *Client) Session(ctx context.Context) {
	reporter := report.Reporter{Switch: c.Switch, Protocol: models.GNMI, Address: c.Peer.Address, Events: c.Events}
	reporter.Ended(ctx, c.run(ctx, reporter))
}

func (c *Client) run(ctx context.Context, reporter report.Reporter) error {
	conn, err := c.Peer.Client()
	if err != nil {
		return err
	}
	defer conn.Close()

	streamCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(status.Errorf(codes.DeadlineExceeded, "silent for %s", patience)) })
	defer silence.Stop()

	err = c.subscribe(streamCtx, gnmi.NewGNMIClient(conn), func(events []models.Event) {
		silence.Stop()
		for _, event := range events {
			reporter.Send(ctx, event)
		}
		silence.Reset(patience)
	})
	if streamCtx.Err() != nil {
		return context.Cause(streamCtx)
	}
	return err
}

func (c *Client) subscribe(ctx context.Context, api gnmi.GNMIClient, heard func([]models.Event)) error {
	stream, err := api.Subscribe(ctx)
	if err != nil {
		return err
	}
	_ = stream.Send(request()) // if the stream has ended, Recv says why

	// Each stream starts from nothing, so what the switch does not send again is gone.
	state := newState(c.Switch)
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		heard(state.apply(response))
	}
}

func request() *gnmi.SubscribeRequest {
	path := func(names ...string) *gnmi.Path {
		p := &gnmi.Path{}
		for _, name := range names {
			p.Elem = append(p.Elem, &gnmi.PathElem{Name: name})
		}
		return p
	}
	onChange := func(names ...string) *gnmi.Subscription {
		return &gnmi.Subscription{Path: path(names...), Mode: gnmi.SubscriptionMode_ON_CHANGE}
	}
	return &gnmi.SubscribeRequest{Request: &gnmi.SubscribeRequest_Subscribe{Subscribe: &gnmi.SubscriptionList{
		Mode: gnmi.SubscriptionList_STREAM, Encoding: gnmi.Encoding_PROTO,
		Subscription: []*gnmi.Subscription{
			onChange("interfaces", "interface", "state", "id"),
			onChange("interfaces", "interface", "state", "oper-status"),
			onChange("lldp", "state"),
			onChange("lldp", "interfaces", "interface", "neighbors"),
			{Path: path("interfaces", "interface", "state", "counters"), Mode: gnmi.SubscriptionMode_SAMPLE, SampleInterval: uint64(sampleInterval)},
		},
	}}}
}
