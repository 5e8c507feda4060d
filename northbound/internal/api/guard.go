package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

var planStates = []models.PlanState{
	models.PlanPending, models.PlanObserved, models.PlanApplied, models.PlanRejected, models.PlanStale, models.PlanRolledBack, models.PlanUndone,
}

// ListPlans implements the RPC.
func (s *Service) ListPlans(_ context.Context, request *weftv1.ListPlansRequest) (*weftv1.ListPlansResponse, error) {
	states := map[models.PlanState]bool{}
	for _, state := range request.GetStates() {
		if !slices.Contains(planStates, models.PlanState(state)) {
			return nil, status.Errorf(codes.InvalidArgument, "%.40q is not a plan's state; the states are %v", state, planStates)
		}
		states[models.PlanState(state)] = true
	}
	plans, next, err := pageByID(request, view(s, (*controller.Core).Plans), func(p models.Plan) (uint64, bool) {
		return p.ID, (len(states) == 0 || states[p.State]) && matches(request.GetIncident(), p.Incident) && matches(request.GetHold(), p.Hold)
	}, fromPlan)
	return &weftv1.ListPlansResponse{Plans: plans, NextPageToken: next}, err
}

// GetPlan implements the RPC.
func (s *Service) GetPlan(_ context.Context, request *weftv1.GetPlanRequest) (*weftv1.GetPlanResponse, error) {
	for _, plan := range view(s, (*controller.Core).Plans) {
		if plan.ID == request.GetId() {
			return &weftv1.GetPlanResponse{Plan: fromPlan(plan)}, nil
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no plan %d", request.GetId())
}

// ListHolds implements the RPC.
func (s *Service) ListHolds(_ context.Context, request *weftv1.ListHoldsRequest) (*weftv1.ListHoldsResponse, error) {
	var all []models.Hold
	if err := s.readAbout([]string{request.GetNode()}, func(core *controller.Core) { all = core.Holds() }); err != nil {
		return nil, err
	}
	holds, next, err := pageByID(request, all, func(h models.Hold) (uint64, bool) {
		return h.ID, (h.State != models.HoldEnded || request.GetIncludeEnded()) && matches(request.GetOwner(), h.Owner) && touches(request.GetNode(), h.Places)
	}, fromHold)
	return &weftv1.ListHoldsResponse{Holds: holds, NextPageToken: next}, err
}

// GetHold implements the RPC.
func (s *Service) GetHold(_ context.Context, request *weftv1.GetHoldRequest) (*weftv1.GetHoldResponse, error) {
	for _, hold := range view(s, (*controller.Core).Holds) {
		if hold.ID == request.GetId() {
			return &weftv1.GetHoldResponse{Hold: fromHold(hold)}, nil
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no hold %d", request.GetId())
}

// ListWindows implements the RPC.
func (s *Service) ListWindows(_ context.Context, request *weftv1.ListWindowsRequest) (*weftv1.ListWindowsResponse, error) {
	var all []models.Window
	if err := s.readAbout([]string{request.GetNode()}, func(core *controller.Core) { all = core.Windows() }); err != nil {
		return nil, err
	}
	now := time.Now()
	windows, next, err := pageByID(request, all, func(w models.Window) (uint64, bool) {
		return w.ID, (w.Until.After(now) || request.GetIncludeEnded()) && matches(request.GetOwner(), w.Owner) && touches(request.GetNode(), w.Places)
	}, fromWindow)
	return &weftv1.ListWindowsResponse{Windows: windows, NextPageToken: next}, err
}

// matches is true of every value if the filter is not set.
func matches[T comparable](filter, value T) bool {
	var unset T
	return filter == unset || filter == value
}

func touches(filter string, places []models.Place) bool {
	return filter == "" || slices.ContainsFunc(places, func(p models.Place) bool {
		return p.Node == filter || p.Link.From.Node == filter || p.Link.To.Node == filter
	})
}

func fromPlan(p models.Plan) *weftv1.Plan {
	out := &weftv1.Plan{
		Id: p.ID, Kind: string(p.Kind), State: string(p.State), Incident: p.Incident, Hold: p.Hold, Reason: text(p.Reason),
		Links: each(p.Links, fromLink), Loss: float64(p.Loss), OmittedChanges: uint32(p.Omitted), Switches: uint32(p.Switches),
		Created: fromTime(p.Created), Decided: fromTime(p.Decided), DecidedBy: text(p.By), Note: text(p.Note), Narrowest: fromBottleneck(p.Narrowest),
	}
	for _, c := range p.Changes {
		out.Changes = append(out.Changes, &weftv1.Change{
			From: fromPort(c.Link.From), To: fromPort(c.Link.To), Before: uint32(c.Before), After: uint32(c.After), Towards: c.Towards, OmittedTowards: uint32(c.More),
		})
	}
	for _, m := range p.Moves {
		out.Moves = append(out.Moves, &weftv1.Move{Flow: fromFlow(m.Flow), Path: each(m.Path, fromLink)})
	}
	if p.Kind == models.PlanPins {
		out.OmittedChanges, out.OmittedMoves = 0, uint32(p.Omitted)
	}
	return out
}

func fromBottleneck(b models.Bottleneck) *weftv1.Bottleneck {
	if b == (models.Bottleneck{}) {
		return nil
	}
	return &weftv1.Bottleneck{From: b.From, To: b.To, Left: float64(b.Left)}
}

func fromHold(h models.Hold) *weftv1.Hold {
	return &weftv1.Hold{
		Id: h.ID, State: string(h.State), Places: each(h.Places, fromPlace), Owner: text(h.Owner), Reason: text(h.Reason), Forced: h.Forced,
		Created: fromTime(h.Created), Due: fromTime(h.Due), Overdue: h.Overdue, Released: fromTime(h.Released), Note: text(h.Note),
	}
}

func fromWindow(w models.Window) *weftv1.Window {
	state := "open"
	if now := time.Now(); !w.Until.After(now) {
		state = "ended"
	} else if w.From.After(now) {
		state = "scheduled"
	}
	return &weftv1.Window{
		Id: w.ID, State: state, Places: each(w.Places, fromPlace), Owner: text(w.Owner), Reason: text(w.Reason), From: fromTime(w.From), Until: fromTime(w.Until),
	}
}

func fromFreeze(f models.Freeze) *weftv1.Freeze {
	if !f.On() {
		return nil
	}
	return &weftv1.Freeze{Since: fromTime(f.Since), By: text(f.By), Reason: text(f.Reason), Silent: f.Silent}
}
