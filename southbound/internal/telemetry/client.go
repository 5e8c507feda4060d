// Package telemetry is the gNMI client of one switch. It subscribes to port
// state, counters and LLDP, and turns the updates into events.
package telemetry

import (
	"cmp"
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
	reporter := report.Reporter{Switch: c.Switch, Protocol: models.GNMI, Peer: c.Peer, Events: c.Events}
	reporter.Ended(ctx, c.run(ctx, reporter))
}

func (c *Client) run(ctx context.Context, reporter report.Reporter) error {
	conn, err := c.Peer.Client()
	if err != nil {
		return err
	}
	defer conn.Close()

	// A switch refuses a whole subscription for one path that it lacks, so Weft
	// asks for less until it is served.
	api := gnmi.NewGNMIClient(conn)
	for _, wish := range wishes() {
		state := newState(c.Switch)
		err := subscribe(ctx, api, request(wish), state, reporter)
		if ctx.Err() != nil || !mayBeRefusal(err, state.synced) {
			return err
		}
		if status.Code(err) == codes.DeadlineExceeded {
			break // silence takes too long to sit out for each
		}
	}
	return subscribe(ctx, api, request(extras{}), newState(c.Switch), reporter)
}

// extras are what a switch may lack: paths of counters, and leaves of speed.
type extras struct {
	counters [][]string
	speeds   []string
}

// wishes returns every choice of extras but none, the richest first.
func wishes() (all []extras) {
	for _, speeds := range [][]string{{portSpeed, negotiatedSpeed}, {portSpeed}, nil} {
		for _, counters := range [][][]string{{queuesPath(), pausesPath()}, {queuesPath()}, {pausesPath()}, nil} {
			all = append(all, extras{counters, speeds})
		}
	}
	return all[:len(all)-1]
}

// mayBeRefusal reports whether a stream could have ended over what it asked for.
// Switches agree on no code for that, and some just fall silent.
func mayBeRefusal(err error, synced bool) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound, codes.Unimplemented:
		return true
	case codes.Unavailable, codes.Unauthenticated:
		return false
	default:
		return !synced
	}
}

// subscribe takes a state that is new, so what the switch does not send again is gone.
func subscribe(ctx context.Context, api gnmi.GNMIClient, request *gnmi.SubscribeRequest, state *state, reporter report.Reporter) error {
	streamCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(status.Errorf(codes.DeadlineExceeded, "silent for %s", patience)) })
	defer silence.Stop()

	stream, err := api.Subscribe(streamCtx)
	if err != nil {
		// Nothing has been asked yet, so nothing has been refused.
		return status.Error(codes.Unavailable, status.Convert(cmp.Or(context.Cause(streamCtx), err)).Message())
	}
	_ = stream.Send(request) // if the stream has ended, Recv says why
	for {
		response, err := stream.Recv()
		if err != nil {
			return cmp.Or(context.Cause(streamCtx), err)
		}
		silence.Stop()
		for _, event := range state.apply(response) {
			reporter.Send(ctx, event)
		}
		silence.Reset(patience)
	}
}

// request asks for what every switch must have, and for some extras.
func request(wish extras) *gnmi.SubscribeRequest {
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
	list := &gnmi.SubscriptionList{
		Mode: gnmi.SubscriptionList_STREAM, Encoding: gnmi.Encoding_PROTO,
		Subscription: []*gnmi.Subscription{
			onChange("interfaces", "interface", "state", "id"),
			onChange("interfaces", "interface", "state", "oper-status"),
			onChange("lldp", "state"),
			onChange("lldp", "interfaces", "interface", "neighbors"),
		},
	}
	for _, leaf := range wish.speeds {
		list.Subscription = append(list.Subscription, onChange(speedPath(leaf)...))
	}
	for _, names := range append([][]string{{"interfaces", "interface", "state", "counters"}}, wish.counters...) {
		list.Subscription = append(list.Subscription,
			&gnmi.Subscription{Path: path(names...), Mode: gnmi.SubscriptionMode_SAMPLE, SampleInterval: uint64(sampleInterval)})
	}
	return &gnmi.SubscribeRequest{Request: &gnmi.SubscribeRequest_Subscribe{Subscribe: list}}
}
