package p4rt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/models/pipeline"
	"github.com/weft-sdn/weft/southbound/internal/report"
	"github.com/weft-sdn/weft/southbound/internal/tables"
)

// ownPipeline is shared by all sessions, and never changed.
var ownPipeline = sync.OnceValues(pipeline.Config)

var errPipelineChanged = errors.New("someone replaced its pipeline")

// runningPipeline returns an empty config for a switch that has none.
func (s *session) runningPipeline(ctx context.Context, detail p4.GetForwardingPipelineConfigRequest_ResponseType) (*p4.ForwardingPipelineConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := s.api.GetForwardingPipelineConfig(ctx, &p4.GetForwardingPipelineConfigRequest{DeviceId: s.config.DeviceID, ResponseType: detail})
	switch status.Code(err) {
	case codes.FailedPrecondition:
		return &p4.ForwardingPipelineConfig{}, nil
	case codes.NotFound:
		return nil, s.wrongDevice(err)
	default:
		return response.GetConfig(), err
	}
}

func isOwn(running *p4.ForwardingPipelineConfig) bool {
	own, err := ownPipeline()
	return err == nil && running.GetCookie().GetCookie() == own.GetCookie().GetCookie()
}

// inspectPipeline returns the running pipeline, or an error if that is someone
// else's and has to stay.
func (s *session) inspectPipeline(ctx context.Context) (*p4.ForwardingPipelineConfig, error) {
	running, err := s.runningPipeline(ctx, p4.GetForwardingPipelineConfigRequest_P4INFO_AND_COOKIE)
	if err != nil || running.GetP4Info() == nil && running.GetCookie() == nil || isOwn(running) || s.config.ReplacePipeline {
		return running, err
	}
	return nil, &report.Failure{State: models.SessionForeignPipeline, Cause: fmt.Sprintf(
		"P4Runtime device id %d runs another pipeline (cookie %#x), which Weft leaves alone; set replace_pipeline: true to wipe it",
		s.config.DeviceID, running.GetCookie().GetCookie())}
}

// ensurePipeline pushes Weft's pipeline unless the cookie shows it to be there,
// since a push wipes the tables. It returns the P4Info to use.
func (s *session) ensurePipeline(ctx context.Context) (*p4config.P4Info, error) {
	running, err := s.inspectPipeline(ctx)
	if err != nil || isOwn(running) {
		return running.GetP4Info(), err
	}
	own, err := ownPipeline()
	if err != nil {
		return nil, err
	}
	if running.GetP4Info() != nil {
		if err := s.deleteCloneSessions(ctx); err != nil {
			return nil, err
		}
	}

	if err := s.mayAct(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	_, err = s.api.SetForwardingPipelineConfig(ctx, &p4.SetForwardingPipelineConfigRequest{
		DeviceId: s.config.DeviceID, ElectionId: s.election, Config: own,
		Action: p4.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT,
	})
	switch code := status.Code(err); {
	case code == codes.NotFound || code == codes.Unknown && strings.Contains(socket.Cause(err), "assign device"):
		// BMv2 arbitrates for any device id, and objects only now.
		return nil, s.wrongDevice(err)
	case code == codes.Unknown || code == codes.InvalidArgument:
		return nil, &report.Failure{State: models.SessionRefused, Cause: fmt.Sprintf(
			"P4Runtime device id %d refused Weft's pipeline (%s); it is compiled for BMv2's simple_switch_grpc", s.config.DeviceID, socket.Cause(err))}
	}
	return own.GetP4Info(), err
}

// deleteCloneSessions comes before a push. BMv2 would hide their replicas
// without removing them, and later sessions would multiply every copy.
func (s *session) deleteCloneSessions(ctx context.Context) error {
	sessions, err := s.read(ctx, []*p4.Entity{tables.CloneSession(&p4.CloneSessionEntry{})})
	if err != nil || len(sessions) == 0 {
		return err
	}
	var updates []*p4.Update
	for _, entity := range sessions {
		updates = append(updates, &p4.Update{Type: p4.Update_DELETE, Entity: entity})
	}
	_, err = s.write(ctx, updates)
	return err
}

func (s *session) read(ctx context.Context, queries []*p4.Entity) ([]*p4.Entity, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := s.api.Read(ctx, &p4.ReadRequest{DeviceId: s.config.DeviceID, Entities: queries})
	if err != nil {
		return nil, err
	}
	var entities []*p4.Entity
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return entities, nil
		} else if err != nil {
			return nil, err
		}
		entities = append(entities, response.GetEntities()...)
	}
}
