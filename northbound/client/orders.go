package client

import (
	"context"
	"crypto/rand"
	"errors"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/northbound/internal/wire"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// ErrNotStored is in the error of an order that was carried out, and that a restart
// of the controller may forget.
var ErrNotStored = errors.New("the order was carried out, but may not have been stored")

// A typedError is a gRPC status that errors.Is and errors.As can see into.
type typedError struct {
	status *status.Status
	cause  error
}

func (e typedError) Error() string              { return e.status.Message() }
func (e typedError) Unwrap() error              { return e.cause }
func (e typedError) GRPCStatus() *status.Status { return e.status }

type orderRequest interface {
	proto.Message
	GetRequestId() string
}

// order sends a request under one request id, however often it has to.
func order[Q orderRequest, R any](ctx context.Context, c *Client, rpc method[Q, R], request Q) (R, error) {
	if request.GetRequestId() == "" {
		request = with(request, "request_id", rand.Text())
	}
	response, err := call(ctx, c, rpc, request)
	return response, typed(err)
}

func typed(err error) error {
	if refusal := wire.RefusalIn(err); refusal != nil {
		return typedError{status.Convert(err), refusal}
	} else if wire.Reason(err) == wire.NotStored {
		return typedError{status.Convert(err), ErrNotStored}
	}
	return err
}

// ApprovePlan applies a pending plan, unless events have made it stale.
func (c *Client) ApprovePlan(ctx context.Context, request *weftv1.ApprovePlanRequest) (*weftv1.ApprovePlanResponse, error) {
	return order(ctx, c, service.ApprovePlan, request)
}

// RejectPlan turns down a pending plan.
func (c *Client) RejectPlan(ctx context.Context, request *weftv1.RejectPlanRequest) (*weftv1.RejectPlanResponse, error) {
	return order(ctx, c, service.RejectPlan, request)
}

// RollBackPlan takes back a plan that was applied.
func (c *Client) RollBackPlan(ctx context.Context, request *weftv1.RollBackPlanRequest) (*weftv1.RollBackPlanResponse, error) {
	return order(ctx, c, service.RollBackPlan, request)
}

// Drain places a hold. WaitDrained says when the traffic has gone.
func (c *Client) Drain(ctx context.Context, request *weftv1.DrainRequest) (*weftv1.DrainResponse, error) {
	return order(ctx, c, service.Drain, request)
}

// Undrain releases holds. WaitEnded says when one has let go of its links.
func (c *Client) Undrain(ctx context.Context, request *weftv1.UndrainRequest) (*weftv1.UndrainResponse, error) {
	return order(ctx, c, service.Undrain, request)
}

// Freeze stops automatic change.
func (c *Client) Freeze(ctx context.Context, request *weftv1.FreezeRequest) (*weftv1.FreezeResponse, error) {
	return order(ctx, c, service.Freeze, request)
}

// Unfreeze ends a freeze.
func (c *Client) Unfreeze(ctx context.Context, request *weftv1.UnfreezeRequest) (*weftv1.UnfreezeResponse, error) {
	return order(ctx, c, service.Unfreeze, request)
}

// StopProbing ends all probing, until StartProbing.
func (c *Client) StopProbing(ctx context.Context, request *weftv1.StopProbingRequest) (*weftv1.StopProbingResponse, error) {
	return order(ctx, c, service.StopProbing, request)
}

// StartProbing has the agents probe again.
func (c *Client) StartProbing(ctx context.Context, request *weftv1.StartProbingRequest) (*weftv1.StartProbingResponse, error) {
	return order(ctx, c, service.StartProbing, request)
}

// AcknowledgeIncident says that somebody has taken an incident on.
func (c *Client) AcknowledgeIncident(ctx context.Context, request *weftv1.AcknowledgeIncidentRequest) (*weftv1.AcknowledgeIncidentResponse, error) {
	return order(ctx, c, service.AcknowledgeIncident, request)
}

// OpenWindow silences the events about some places for a time.
func (c *Client) OpenWindow(ctx context.Context, request *weftv1.OpenWindowRequest) (*weftv1.OpenWindowResponse, error) {
	return order(ctx, c, service.OpenWindow, request)
}

// CloseWindow ends a maintenance window early.
func (c *Client) CloseWindow(ctx context.Context, request *weftv1.CloseWindowRequest) (*weftv1.CloseWindowResponse, error) {
	return order(ctx, c, service.CloseWindow, request)
}

// Survey starts to find the paths of 5-tuples. Flows says when that is over.
func (c *Client) Survey(ctx context.Context, request *weftv1.SurveyRequest) (*weftv1.SurveyResponse, error) {
	return order(ctx, c, service.Survey, request)
}

// Reload has the leader read its config file again, and returns what changed.
func (c *Client) Reload(ctx context.Context) ([]string, error) {
	response, err := call(ctx, c, service.Reload, &weftv1.ReloadRequest{})
	return response.GetChanges(), err
}
