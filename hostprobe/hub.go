package hostprobe

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/weft-sdn/weft/hostprobe/internal/agentpb"
	"github.com/weft-sdn/weft/hostprobe/internal/prober"
	"github.com/weft-sdn/weft/hostprobe/internal/wire"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// maxBacklog is how many messages may wait for an agent. Beyond half of it
// notices are dropped, since each supersedes the last; at the limit the agent is
// cut off, and starts afresh when it attaches again.
const maxBacklog = 1024

// A Hub is the controller's end of the agents' streams.
type Hub struct {
	settings models.ProbeSettings
	events   chan<- models.Event

	mu     sync.Mutex
	agents map[string]*attachment
}

type attachment struct {
	outbox chan *agentpb.AttachResponse
	cut    context.CancelCauseFunc
	// receivers names the far host of each lane that this one sends elsewhere.
	receivers map[models.LaneID]string
}

// NewHub returns a hub that gives agents the settings, and sends a Registration,
// Reports and a Departure for each of them, in that order.
func NewHub(settings models.ProbeSettings, events chan<- models.Event) *Hub {
	return &Hub{settings: settings, events: events, agents: map[string]*attachment{}}
}

// Serve accepts agents until ctx ends.
func (h *Hub) Serve(ctx context.Context, listener net.Listener, options ...grpc.ServerOption) error {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2}),
	}, options...)...)
	agentpb.RegisterAgentServiceServer(server, &agentService{hub: h, stopping: ctx.Done()})
	return socket.Serve(ctx, server, listener)
}

// Send hands a plan to its host's agent, if that is attached. It never blocks.
func (h *Hub) Send(plan models.ProbePlan) {
	order := &agentpb.AttachResponse{Message: &agentpb.AttachResponse_Plan{Plan: wire.FromPlan(plan)}}
	h.mu.Lock()
	defer h.mu.Unlock()
	agent := h.agents[plan.Host]
	if agent == nil {
		return
	}
	for _, id := range plan.Remove {
		delete(agent.receivers, id)
	}
	for _, lane := range plan.Set {
		if lane.To.Node != plan.Host {
			agent.receivers[lane.ID] = lane.To.Node
		}
	}
	select {
	case agent.outbox <- order:
	default:
		agent.cut(status.Errorf(codes.ResourceExhausted, "the agent fell %d messages behind", maxBacklog))
	}
}

// relay passes a sender's notices on to the hosts that receive those lanes.
func (h *Hub) relay(sender *attachment, notices []prober.Notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	byReceiver := map[*attachment][]prober.Notice{}
	for _, notice := range notices {
		if receiver := h.agents[sender.receivers[notice.Lane]]; receiver != nil {
			byReceiver[receiver] = append(byReceiver[receiver], notice)
		}
	}
	for receiver, notices := range byReceiver {
		if len(receiver.outbox) < maxBacklog/2 {
			receiver.outbox <- &agentpb.AttachResponse{Message: &agentpb.AttachResponse_Notices{Notices: wire.FromNotices(notices)}}
		}
	}
}

// claim gives a host's name to the first agent that asks, so that two machines
// with one name do not throw each other off in turn.
func (h *Hub) claim(host string, agent *attachment) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.agents[host] != nil {
		return false
	}
	h.agents[host] = agent
	return true
}

func (h *Hub) release(host string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.agents, host)
}

type agentService struct {
	agentpb.UnimplementedAgentServiceServer
	hub      *Hub
	stopping <-chan struct{}
}

func (s *agentService) Attach(stream agentpb.AgentService_AttachServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	registration, err := wire.Registration(first.GetHello())
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the controller refused the registration: %v", err)
	}
	host := registration.Host.Name

	ctx, cut := context.WithCancelCause(stream.Context())
	defer cut(nil)
	agent := &attachment{outbox: make(chan *agentpb.AttachResponse, maxBacklog), cut: cut, receivers: map[models.LaneID]string{}}
	agent.outbox <- &agentpb.AttachResponse{Message: &agentpb.AttachResponse_Settings{Settings: wire.FromSettings(s.hub.settings)}}
	if !s.hub.claim(host, agent) {
		return status.Errorf(codes.AlreadyExists, "another agent is attached as %s; give each host a name of its own with --name", host)
	}
	defer s.hub.release(host)

	// Send and Recv return only when this handler does, so both run beside it.
	requests := make(chan *agentpb.AttachRequest)
	go func() { cut(read(ctx, stream, requests)) }()
	go func() { cut(write(ctx, stream, agent.outbox)) }()
	s.follow(ctx, agent, registration, requests)
	return context.Cause(ctx)
}

// follow turns an agent's messages into events until its stream ends. The host
// is announced with its first report: only then is it sure to be listening, and
// a probe sent any sooner would be lost through no fault of the fabric.
func (s *agentService) follow(ctx context.Context, agent *attachment, registration models.Registration, requests <-chan *agentpb.AttachRequest) {
	host, announced := registration.Host.Name, false
	for {
		select {
		case request := <-requests:
			if request.GetReport() == nil {
				s.hub.relay(agent, wire.Notices(request.GetNotices()))
				continue
			}
			if !announced {
				s.emit(registration)
				announced = true
			}
			s.emit(wire.Report(host, request.GetReport()))
		case <-ctx.Done():
			cause := "the connection closed"
			if status.Code(context.Cause(ctx)) == codes.ResourceExhausted {
				cause = socket.Cause(context.Cause(ctx))
			}
			if announced {
				s.emit(models.Departure{Host: host, Cause: cause})
			}
			return
		}
	}
}

func (s *agentService) emit(event models.Event) {
	select {
	case s.hub.events <- event:
	case <-s.stopping:
	}
}

func read(ctx context.Context, stream agentpb.AgentService_AttachServer, requests chan<- *agentpb.AttachRequest) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case requests <- request:
		case <-ctx.Done():
			return nil
		}
	}
}

func write(ctx context.Context, stream agentpb.AgentService_AttachServer, outbox <-chan *agentpb.AttachResponse) error {
	for {
		select {
		case order := <-outbox:
			if err := stream.Send(order); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}
