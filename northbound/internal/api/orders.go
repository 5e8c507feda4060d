package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/access"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/internal/wire"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

type orderRequest interface {
	GetRequestId() string
	GetReason() string
}

// do completes an order with what all of them have, and has it carried out.
func (s *Service) do(ctx context.Context, request orderRequest, order models.Order) (models.Outcome, error) {
	if s.source.Do == nil {
		return models.Outcome{}, lacking("take orders")
	}
	order.Actor, order.RequestID, order.Reason = access.Actor(ctx), request.GetRequestId(), request.GetReason()
	outcome, err := s.source.Do(ctx, order)
	return outcome, wire.Failure(err)
}

func invalid(text string) error {
	return wire.Failure(&models.Refusal{Ground: models.GroundInvalid, Text: text})
}

// ApprovePlan implements the RPC.
func (s *Service) ApprovePlan(ctx context.Context, request *weftv1.ApprovePlanRequest) (*weftv1.ApprovePlanResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbApprove, ID: request.GetId()})
	return &weftv1.ApprovePlanResponse{Plan: ifAny(outcome.Plan, fromPlan), Repeated: outcome.Repeated}, err
}

// RejectPlan implements the RPC.
func (s *Service) RejectPlan(ctx context.Context, request *weftv1.RejectPlanRequest) (*weftv1.RejectPlanResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbReject, ID: request.GetId()})
	return &weftv1.RejectPlanResponse{Plan: ifAny(outcome.Plan, fromPlan), Repeated: outcome.Repeated}, err
}

// RollBackPlan implements the RPC.
func (s *Service) RollBackPlan(ctx context.Context, request *weftv1.RollBackPlanRequest) (*weftv1.RollBackPlanResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbRollBack, ID: request.GetId()})
	return &weftv1.RollBackPlanResponse{Plan: ifAny(outcome.Plan, fromPlan), Repeated: outcome.Repeated}, err
}

// Drain implements the RPC.
func (s *Service) Drain(ctx context.Context, request *weftv1.DrainRequest) (*weftv1.DrainResponse, error) {
	order := models.Order{Verb: models.VerbDrain, Owner: request.GetOwner(), Force: request.GetForce(), DryRun: request.GetDryRun()}
	if err := cmp.Or(readTargets(&order.Targets, request.GetTargets()), readEnd(&order, request.GetUntil(), request.GetDuration())); err != nil {
		return nil, err
	}
	outcome, err := s.do(ctx, request, order)
	response := &weftv1.DrainResponse{
		Plan: ifAny(outcome.Plan, fromPlan), CutOff: each(outcome.CutOff, fromPort), Risk: text(outcome.Risk), Repeated: outcome.Repeated,
	}
	if len(outcome.Holds) > 0 {
		response.Hold = fromHold(outcome.Holds[0])
	}
	return response, err
}

// Undrain implements the RPC.
func (s *Service) Undrain(ctx context.Context, request *weftv1.UndrainRequest) (*weftv1.UndrainResponse, error) {
	order := models.Order{Verb: models.VerbUndrain, ID: request.GetId(), Owner: request.GetOwner(), DryRun: request.GetDryRun(), Force: request.GetForce()}
	if err := readTargets(&order.Targets, request.GetTargets()); order.ID == 0 && err != nil {
		return nil, err
	} else if order.ID != 0 && len(request.GetTargets().GetCables())+len(request.GetTargets().GetNodes()) > 0 {
		return nil, invalid("give either a hold's id or its targets, not both")
	}
	outcome, err := s.do(ctx, request, order)
	return &weftv1.UndrainResponse{Holds: each(outcome.Holds, fromHold), Plan: ifAny(outcome.Plan, fromPlan), Repeated: outcome.Repeated}, err
}

// Freeze implements the RPC.
func (s *Service) Freeze(ctx context.Context, request *weftv1.FreezeRequest) (*weftv1.FreezeResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbFreeze})
	return &weftv1.FreezeResponse{Freeze: fromFreeze(outcome.Freeze), Repeated: outcome.Repeated}, err
}

// Unfreeze implements the RPC.
func (s *Service) Unfreeze(ctx context.Context, request *weftv1.UnfreezeRequest) (*weftv1.UnfreezeResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbUnfreeze})
	return &weftv1.UnfreezeResponse{Freeze: fromFreeze(outcome.Freeze), Repeated: outcome.Repeated}, err
}

// AcknowledgeIncident implements the RPC.
func (s *Service) AcknowledgeIncident(ctx context.Context, request *weftv1.AcknowledgeIncidentRequest) (*weftv1.AcknowledgeIncidentResponse, error) {
	id, key := request.GetId(), request.GetKey()
	if (id == 0) == (key == "") {
		return nil, invalid("give either an incident's id or its key")
	}
	if key != "" {
		for _, incident := range slices.Backward(view(s, (*controller.Core).Incidents)) {
			if incident.Key == key && (id == 0 || incident.Open()) {
				id = incident.ID
			}
		}
		if id == 0 {
			return nil, wire.Failure(&models.Refusal{Ground: models.GroundNotFound, Text: "no incident has the key " + key})
		}
	}
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbAcknowledge, ID: id, Ticket: request.GetTicket()})
	return &weftv1.AcknowledgeIncidentResponse{Incident: ifAny(outcome.Incident, fromIncident), Repeated: outcome.Repeated}, err
}

// OpenWindow implements the RPC.
func (s *Service) OpenWindow(ctx context.Context, request *weftv1.OpenWindowRequest) (*weftv1.OpenWindowResponse, error) {
	order := models.Order{Verb: models.VerbOpenWindow, Owner: request.GetOwner()}
	if err := cmp.Or(
		readTargets(&order.Targets, request.GetTargets()), readTime(&order.From, "from", request.GetFrom()), readEnd(&order, request.GetUntil(), request.GetDuration()),
	); err != nil {
		return nil, err
	}
	outcome, err := s.do(ctx, request, order)
	return &weftv1.OpenWindowResponse{Window: ifAny(outcome.Window, fromWindow), Repeated: outcome.Repeated}, err
}

// CloseWindow implements the RPC.
func (s *Service) CloseWindow(ctx context.Context, request *weftv1.CloseWindowRequest) (*weftv1.CloseWindowResponse, error) {
	outcome, err := s.do(ctx, request, models.Order{Verb: models.VerbCloseWindow, ID: request.GetId()})
	return &weftv1.CloseWindowResponse{Window: ifAny(outcome.Window, fromWindow), Repeated: outcome.Repeated}, err
}

// readTargets refuses a cable without a port, which the core would take for the
// whole switch.
func readTargets(into *[]models.Port, targets *weftv1.Targets) error {
	for _, end := range targets.GetCables() {
		if end.GetNode() == "" || end.GetPort() == "" {
			return invalid("a cable needs both a node and a port; name a whole switch under nodes")
		}
		*into = append(*into, models.Port{Node: end.GetNode(), Name: end.GetPort()})
	}
	for _, node := range targets.GetNodes() {
		if node == "" {
			return invalid("a node's name is empty, which selects nothing")
		}
		*into = append(*into, models.Port{Node: node})
	}
	if len(*into) == 0 {
		return invalid("the targets are empty, which selects nothing; name a cable or a switch")
	}
	return nil
}

func readEnd(order *models.Order, until *timestamppb.Timestamp, duration *durationpb.Duration) error {
	switch order.For = duration.AsDuration(); {
	case duration == nil:
		return readTime(&order.Until, "until", until)
	case until != nil:
		return invalid("give either until or duration, not both")
	case !duration.IsValid() || order.For <= 0:
		return invalid("duration: it must be more than zero")
	}
	return nil
}

func readTime(into *time.Time, field string, t *timestamppb.Timestamp) error {
	if t == nil {
		return nil
	}
	if !t.IsValid() {
		return invalid(field + ": it is not a time between the years 1 and 9999")
	}
	*into = t.AsTime()
	return nil
}
