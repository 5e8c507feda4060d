package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// The most collisions or incasts in an answer, and the most flows of one collision.
const maxTroubles, maxColliding = 100, 32

// GetBalance implements the RPC.
func (s *Service) GetBalance(_ context.Context, request *weftv1.GetBalanceRequest) (*weftv1.GetBalanceResponse, error) {
	var workload []models.Transfer
	if err := readWorkload(&workload, request.GetWorkload()); err != nil {
		return nil, err
	}
	balance, err := ask(s, (*controller.Core).Balance, workload)
	return fromBalance(balance, request.GetLimit()), err
}

// Forecast implements the RPC.
func (s *Service) Forecast(_ context.Context, request *weftv1.ForecastRequest) (*weftv1.ForecastResponse, error) {
	scenario := models.Scenario{Rebalance: request.GetRebalance()}
	read := func(into *[]models.Port, targets *weftv1.Targets) error {
		if targets == nil {
			return nil
		}
		return readTargets(into, targets)
	}
	if err := cmp.Or(read(&scenario.Drain, request.GetDrain()), read(&scenario.Fail, request.GetFail())); err != nil {
		return nil, err
	} else if len(scenario.Drain)+len(scenario.Fail) == 0 && !scenario.Rebalance {
		return nil, invalid("there is no change to foresee; set drain, fail or rebalance")
	}
	forecast, err := ask(s, (*controller.Core).Forecast, scenario)
	return fromForecast(forecast, request.GetLimit()), err
}

func fromBalance(b models.Balance, limit uint32) *weftv1.GetBalanceResponse {
	out := &weftv1.GetBalanceResponse{
		Overall: fromImbalance(b.Overall), Tiers: each(b.Tiers, fromImbalance), Flows: uint32(b.Flows), Unlocated: uint32(b.Unlocated),
		PinnedFlows: uint32(b.Pinned), WeightedSwitches: uint32(b.Weighted), WeightError: float64(b.WeightError), Doing: text(b.Doing), Notes: each(b.Notes, text),
	}
	links := slices.SortedStableFunc(slices.Values(b.Links), func(x, y models.LinkLoad) int {
		return cmp.Or(cmp.Compare(float64(y.Flows)-y.IdealFlows, float64(x.Flows)-x.IdealFlows), cmp.Compare(y.Rate-y.IdealRate, x.Rate-x.IdealRate))
	})
	out.Links, out.OmittedLinks = head(links, limit, func(l models.LinkLoad) *weftv1.LinkLoad {
		return &weftv1.LinkLoad{
			Link: fromLink(l.Link), FromTier: uint32(l.From), ToTier: uint32(l.To), Speed: float64(l.Speed), Rate: float64(l.Rate), IdealRate: float64(l.IdealRate),
			Flows: uint32(l.Flows), IdealFlows: l.IdealFlows, Avoided: l.Avoided,
		}
	})
	out.Collisions, out.OmittedCollisions = head(b.Collisions, maxTroubles, func(c models.Collision) *weftv1.Collision {
		flows, omitted := head(c.Flows, maxColliding, fromFlow)
		return &weftv1.Collision{Link: fromLink(c.Link), Speed: float64(c.Speed), Demand: float64(c.Demand), Flows: flows, OmittedFlows: omitted}
	})
	out.Incasts, out.OmittedIncasts = head(b.Incasts, maxTroubles, func(i models.Incast) *weftv1.Incast {
		return &weftv1.Incast{Nic: fromPort(i.NIC), Senders: uint32(i.Senders), Flows: uint32(i.Flows), Speed: float64(i.Speed), Offered: float64(i.Offered)}
	})
	return out
}

func fromImbalance(i models.Imbalance) *weftv1.Imbalance {
	return &weftv1.Imbalance{FromTier: uint32(i.From), ToTier: uint32(i.To), Links: uint32(i.Links), FlowsPerLink: i.FlowsPerLink, ByFlows: i.ByFlows, ByBytes: i.ByBytes}
}

func fromForecast(f models.Forecast, limit uint32) *weftv1.ForecastResponse {
	out := &weftv1.ForecastResponse{
		PeakBefore: float64(f.PeakBefore), PeakAfter: float64(f.PeakAfter), Displaced: uint32(f.Displaced), Placed: uint32(f.Placed),
		Stranded: float64(f.Stranded), Narrowest: fromBottleneck(f.Narrowest), Risk: text(f.Risk), Notes: each(f.Notes, text),
	}
	out.Links, out.OmittedLinks = head(f.Links, limit, func(l models.LinkForecast) *weftv1.LinkForecast {
		return &weftv1.LinkForecast{Link: fromLink(l.Link), Speed: float64(l.Speed), Before: float64(l.Before), After: float64(l.After)}
	})
	return out
}
