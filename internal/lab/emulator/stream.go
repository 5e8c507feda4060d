package emulator

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
)

// A stream is one controller's StreamChannel. As on BMv2, any device id can be
// arbitrated for, and a backup is promoted as soon as the primary leaves.
type stream struct {
	deviceID uint64
	election *p4.Uint128
	// notify is signalled when the stream should be told where it stands.
	notify chan struct{}
	end    context.CancelFunc
}

func compareElection(a, b *p4.Uint128) int {
	return cmp.Or(cmp.Compare(a.GetHigh(), b.GetHigh()), cmp.Compare(a.GetLow(), b.GetLow()))
}

func (s *stream) signal() {
	select {
	case s.notify <- struct{}{}:
	default:
	}
}

// StreamChannel implements the RPC.
func (d *device) StreamChannel(channel p4.P4Runtime_StreamChannelServer) error {
	ctx, end := context.WithCancel(channel.Context())
	defer end()
	s := &stream{notify: make(chan struct{}, 1), end: end}
	defer d.leave(s)

	failed := make(chan error, 1)
	go func() { failed <- d.listen(ctx, channel, s) }()
	var copies <-chan *p4.PacketIn // nil unless primary
	for {
		var response p4.StreamMessageResponse
		select {
		case <-ctx.Done():
			return status.Error(codes.Unavailable, "the switch is going down")
		case err := <-failed:
			return err
		case <-s.notify:
			update, primary := d.standing(s)
			if response.Update, copies = (&p4.StreamMessageResponse_Arbitration{Arbitration: update}), nil; primary && update.GetDeviceId() == d.id {
				copies = d.toCPU
			}
		case packet := <-copies:
			response.Update = &p4.StreamMessageResponse_Packet{Packet: packet}
			d.sendingSince.Store(time.Now().UnixNano())
		}
		err := channel.Send(&response)
		if response.GetPacket() != nil {
			d.sendingSince.Store(0)
		}
		if err != nil {
			return err
		}
	}
}

func (d *device) listen(ctx context.Context, channel p4.P4Runtime_StreamChannelServer, s *stream) error {
	for {
		request, err := channel.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if bid := request.GetArbitration(); bid != nil {
			err = d.bid(ctx, s, bid)
		} else if packet := request.GetPacket(); packet != nil && d.leads(s) {
			d.forward(packet.GetPayload(), blueprint.CPUPort)
		}
		if err != nil {
			return err
		}
	}
}

func (d *device) bid(ctx context.Context, s *stream, bid *p4.MasterArbitrationUpdate) error {
	d.turnstile.Lock()
	defer d.turnstile.Unlock()
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.election != nil && s.deviceID != bid.GetDeviceId() {
		return status.Error(codes.FailedPrecondition, "Invalid device id")
	}
	rivals := d.streams[bid.GetDeviceId()]
	if slices.ContainsFunc(rivals, func(r *stream) bool { return r != s && compareElection(r.election, bid.GetElectionId()) == 0 }) {
		return status.Error(codes.InvalidArgument, "Election id already exists")
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.deviceID, s.election = bid.GetDeviceId(), cmp.Or(bid.GetElectionId(), &p4.Uint128{})
	d.rerank(s.deviceID, append(without(rivals, s), s))
	s.signal()
	return nil
}

func (d *device) leave(s *stream) {
	s.end()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.rerank(s.deviceID, without(d.streams[s.deviceID], s))
}

func without(streams []*stream, s *stream) []*stream {
	return slices.DeleteFunc(slices.Clone(streams), func(other *stream) bool { return other == s })
}

// rerank puts the primary first, and tells everyone if that is a new one.
func (d *device) rerank(deviceID uint64, streams []*stream) {
	slices.SortFunc(streams, func(a, b *stream) int { return compareElection(b.election, a.election) })
	if old := d.streams[deviceID]; len(old) > 0 && len(streams) > 0 && old[0] != streams[0] {
		for _, s := range streams {
			s.signal()
		}
	}
	d.streams[deviceID] = streams
}

func (d *device) standing(s *stream) (update *p4.MasterArbitrationUpdate, primary bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	update = &p4.MasterArbitrationUpdate{DeviceId: s.deviceID, Status: status.New(codes.AlreadyExists, "Is backup").Proto()}
	if streams := d.streams[s.deviceID]; len(streams) > 0 {
		update.ElectionId, primary = streams[0].election, streams[0] == s
	}
	if primary {
		update.Status.Code, update.Status.Message = int32(codes.OK), "Is primary"
	}
	return update, primary
}

func (d *device) leads(s *stream) bool {
	update, primary := d.standing(s)
	return primary && update.GetDeviceId() == d.id
}

// checkPrimary is called with the lock held.
func (d *device) checkPrimary(deviceID uint64, election *p4.Uint128) error {
	streams := d.streams[deviceID]
	if len(streams) == 0 && election == nil || len(streams) > 0 && compareElection(streams[0].election, election) == 0 {
		return nil
	}
	return status.Error(codes.PermissionDenied, "Not primary")
}
