package p4rt

import (
	"context"
	"fmt"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound/internal/report"
)

// mayAct is asked before every bid and every write. Being deposed is for good, since
// BMv2 forgets a higher term as soon as its stream ends, and would take this one back.
func (c *Client) mayAct() error {
	if term := c.deposedBy.Load(); term != 0 {
		return &report.Failure{State: models.SessionNotPrimary, Cause: fmt.Sprintf(
			"this controller's term %d has been deposed by term %d on P4Runtime device id %d, and writes no more; if that was not another Weft, stop it and restart this one",
			c.config.Term, term, c.config.DeviceID)}
	}
	if c.config.Leading != nil && !c.config.Leading() {
		return &report.Failure{State: models.SessionNotPrimary, Cause: "this controller cannot be sure that it still leads, and writes nothing until it is; check etcd"}
	}
	return nil
}

// arbitrate bids with the time in the lower half, because an id that a dying stream
// still holds would end the new one.
func (s *session) arbitrate(stream p4.P4Runtime_StreamChannelClient) error {
	if err := s.mayAct(); err != nil {
		return err
	}
	if !s.outbid {
		s.election = &p4.Uint128{High: s.config.Term, Low: max(uint64(time.Now().UnixNano()), s.election.GetLow()+1)}
	}
	s.outbid = false
	// If the stream has ended, Recv says why.
	_ = stream.Send(&p4.StreamMessageRequest{Update: &p4.StreamMessageRequest_Arbitration{
		Arbitration: &p4.MasterArbitrationUpdate{DeviceId: s.config.DeviceID, ElectionId: s.election},
	}})
	for {
		response, err := stream.Recv()
		if status.Code(err) == codes.NotFound {
			return s.wrongDevice(err)
		} else if err != nil {
			return err
		}
		if update := response.GetArbitration(); update != nil {
			return s.checkPrimary(update)
		}
	}
}

func (s *session) checkPrimary(update *p4.MasterArbitrationUpdate) error {
	code := codes.Code(update.GetStatus().GetCode())
	if code == codes.OK {
		return nil
	}
	if term := update.GetElectionId().GetHigh(); s.config.Term > 0 && term > s.config.Term {
		s.deposedBy.Store(term)
		return s.mayAct()
	}
	s.outbid = code == codes.AlreadyExists
	return &report.Failure{State: models.SessionNotPrimary, Cause: fmt.Sprintf(
		"another controller is primary on P4Runtime device id %d, with a higher election id; stop it, and Weft takes over", s.config.DeviceID)}
}

// awaitVerdict follows a write that was denied. If that is for a new primary, the
// stream is about to say whose term it is, and to end the session with that.
func awaitVerdict(ctx context.Context, err error) {
	if status.Code(err) == codes.PermissionDenied {
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}
