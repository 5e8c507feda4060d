package api

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// StopProbing implements the RPC.
func (s *Service) StopProbing(ctx context.Context, request *weftv1.StopProbingRequest) (*weftv1.StopProbingResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbStopProbing})
	return &weftv1.StopProbingResponse{Pause: fromPause(outcome.Pause), Repeated: outcome.Repeated}, err
}

// StartProbing implements the RPC.
func (s *Service) StartProbing(ctx context.Context, request *weftv1.StartProbingRequest) (*weftv1.StartProbingResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbStartProbing})
	return &weftv1.StartProbingResponse{Pause: fromPause(outcome.Pause), Repeated: outcome.Repeated}, err
}

// ListNics implements the RPC. Agents choose the length of their texts, so a page is
// bounded in bytes too.
func (s *Service) ListNics(_ context.Context, request *weftv1.ListNicsRequest) (*weftv1.ListNicsResponse, error) {
	var all []models.NICStatus
	var isSwitch bool
	host := request.GetHost()
	if err := s.readAbout([]string{host}, func(core *controller.Core) {
		if all = core.NICs(host); host != "" && len(all) == 0 {
			isSwitch = slices.ContainsFunc(core.Status().Switches, func(sw models.SwitchStatus) bool { return sw.Name == host })
		}
	}); err != nil {
		return nil, err
	}
	if isSwitch {
		return nil, status.Errorf(codes.NotFound, "%q is a switch, and only hosts have NICs; its ports are among the links", host)
	}
	var position uint64
	nics, next, err := pageByID(request, all, func(models.NICStatus) (uint64, bool) {
		position++
		return position, true
	}, fromNIC)
	return &weftv1.ListNicsResponse{Nics: nics, NextPageToken: next}, err
}

func fromPause(p models.Pause) *weftv1.Pause {
	if !p.On() {
		return nil
	}
	return &weftv1.Pause{Since: fromTime(p.Since), By: text(p.By), Reason: text(p.Reason)}
}

func fromNIC(n models.NICStatus) *weftv1.NicStatus {
	out := &weftv1.NicStatus{
		Host: text(n.Host), Name: text(n.Name), Transport: text(n.Transport), RdmaDevice: text(n.Device), Unusable: n.Unusable, Ailments: each(n.Ailments, text),
	}
	if c := n.Counters; n.Device != "" {
		out.Counters = &weftv1.RdmaCounters{Retransmits: c.Retransmits, SequenceErrors: c.SequenceErrors, CongestionNotices: c.CongestionNotices}
	}
	if n.SendTime > 0 {
		out.SendTime = durationpb.New(n.SendTime)
	}
	return out
}
