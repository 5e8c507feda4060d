package p4rt

import (
	"context"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/southbound/internal/report"
	"github.com/weft-sdn/weft/southbound/internal/tables"
)

// observeInterval is how often an observer looks. With no stream, nothing else would
// tell it that the switch has gone or has lost its tables.
const observeInterval = 2 * time.Second

// observe only reads, which P4Runtime allows without arbitration. It reports the session
// again whenever the switch starts or ceases to route.
func (s *session) observe(ctx context.Context, running *p4.ForwardingPipelineConfig) error {
	if isOwn(running) {
		var err error
		if s.schema, err = tables.NewSchema(running.GetP4Info()); err != nil {
			return &report.Failure{State: models.SessionForeignPipeline, Cause: err.Error()}
		}
	}
	for first, routed := true, false; ; first = false {
		routing, err := s.routes(ctx)
		if err != nil {
			return err
		}
		if first || routing != routed {
			s.reporter().Up(ctx, routing)
		}
		routed = routing

		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(observeInterval):
		}
		now, err := s.runningPipeline(ctx, p4.GetForwardingPipelineConfigRequest_COOKIE_ONLY)
		if err != nil {
			return err
		}
		if now.GetCookie().GetCookie() != running.GetCookie().GetCookie() {
			return errLookAgain
		}
	}
}

func (s *session) routes(ctx context.Context) (bool, error) {
	if s.schema == nil {
		return false, nil
	}
	entities, err := s.read(ctx, s.schema.ForwardsQuery())
	return s.schema.Read(entities).Forwards(), err
}
