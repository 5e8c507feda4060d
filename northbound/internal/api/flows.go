package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/internal/wire"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// ask is view for a question that the core may refuse.
func ask[Q, A any](s *Service, of func(*controller.Core, Q) (A, error), question Q) (answer A, err error) {
	s.source.Read(func(core *controller.Core) { answer, err = of(core, question) })
	return answer, wire.Failure(err)
}

// ListFlows implements the RPC.
func (s *Service) ListFlows(_ context.Context, request *weftv1.ListFlowsRequest) (*weftv1.ListFlowsResponse, error) {
	var query models.FlowQuery
	if err := readPort(&query.Through, "through", request.GetThrough()); err != nil {
		return nil, invalid(err.Error())
	}
	if err := readWorkload(&query.Workload, request.GetWorkload()); err != nil {
		return nil, err
	}
	list, err := ask(s, (*controller.Core).Flows, query)
	return fromFlowList(list, request), err
}

// Survey implements the RPC.
func (s *Service) Survey(ctx context.Context, request *weftv1.SurveyRequest) (*weftv1.SurveyResponse, error) {
	order := models.Order{Verb: models.VerbSurvey}
	if err := readWorkload(&order.Workload, request.GetWorkload()); err != nil {
		return nil, err
	} else if len(order.Workload) == 0 {
		return nil, invalid("the workload is empty, which selects nothing; give the 5-tuples to survey")
	}
	outcome, err := s.do(ctx, request, order)
	return &weftv1.SurveyResponse{Repeated: outcome.Repeated}, err
}

func lineOf(workload []*weftv1.Transfer, i int) uint32 {
	return cmp.Or(workload[i].GetLine(), uint32(i+1))
}

func readWorkload(into *[]models.Transfer, workload []*weftv1.Transfer) error {
	if len(workload) > models.MaxWorkload {
		return wire.Failure(&models.Refusal{
			Ground: models.GroundLimit, Text: fmt.Sprintf("the workload has %d lines, and the most is %d; name hosts or prefixes, or split it", len(workload), models.MaxWorkload),
		})
	}
	for i, line := range workload {
		transfer, err := readTransfer(line)
		if err != nil {
			return invalid(fmt.Sprintf("line %d of the workload: %v", lineOf(workload, i), err))
		}
		*into = append(*into, transfer)
	}
	return nil
}

func readTransfer(line *weftv1.Transfer) (t models.Transfer, err error) {
	switch err := cmp.Or(readPort(&t.From, "from", line.GetFrom()), readPort(&t.To, "to", line.GetTo()), readMatch(&t.Match, "match", line.GetMatch())); {
	case err != nil:
		return t, err
	case t == models.Transfer{}:
		return t, errors.New("it is empty, which selects nothing")
	case t.From.Node != "" && t.Match.Src.IsValid(), t.To.Node != "" && t.Match.Dst.IsValid():
		return t, errors.New("an end has both a name and an address; give one")
	}
	return t, models.Filter{Match: t.Match}.Check()
}

// readPort takes one that is absent for none, and one without a port for the whole node.
func readPort(into *models.Port, field string, p *weftv1.Port) error {
	if p == nil {
		return nil
	}
	if err := names.CheckNode(p.GetNode()); err != nil {
		return fmt.Errorf("%s.node: %w", field, err)
	}
	if err := names.CheckPort(p.GetPort()); err != nil && p.GetPort() != "" {
		return fmt.Errorf("%s.port: %w", field, err)
	}
	*into = models.Port{Node: p.GetNode(), Name: p.GetPort()}
	return nil
}

func fromFlowList(list models.FlowList, request *weftv1.ListFlowsRequest) *weftv1.ListFlowsResponse {
	out := &weftv1.ListFlowsResponse{
		Total: uint32(len(list.Flows)), Surveying: list.Surveying, Notes: each(list.Notes, text),
		UnmatchedLines: each(list.Unmatched, func(i int) uint32 { return lineOf(request.GetWorkload(), i) }),
	}
	out.Flows, _ = head(list.Flows, request.GetLimit(), func(f models.LargeFlow) *weftv1.LargeFlow {
		return &weftv1.LargeFlow{
			Flow: fromFlow(f.Flow), From: fromPort(f.From), To: fromPort(f.To), Rate: float64(f.Rate), Demand: float64(f.Demand),
			Path: each(f.Path, fromLink), Located: f.Located, Pinned: f.Pinned, Seen: fromTime(f.Seen),
		}
	})
	return out
}
