// Package hostprobe is both ends of the conversation with hosts: the Agent that
// probes the fabric from a host's NICs, and the Hub to which agents attach.
package hostprobe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/weft-sdn/weft/hostprobe/internal/agentpb"
	"github.com/weft-sdn/weft/hostprobe/internal/prober"
	"github.com/weft-sdn/weft/hostprobe/internal/udp"
	"github.com/weft-sdn/weft/hostprobe/internal/wire"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

const (
	// longestRetry is the most that an agent waits between attempts to attach.
	longestRetry = 2 * time.Second

	// rescanInterval is how often the agent looks for changes to its NICs.
	rescanInterval = 5 * time.Second

	// pingInterval is how long a quiet connection goes unquestioned, at either end.
	pingInterval = 15 * time.Second
)

// An Agent probes from one host, as its controller tells it. With no controller
// it sends nothing.
type Agent struct {
	// Name is the host's name in the fabric.
	Name string
	// Controller is the address of its hub: "host:port", or "unix:" and a path.
	Controller string
	// Interfaces names the fabric NICs, with the wildcards of a shell.
	Interfaces []string
	// SyncedClock says that this host's clock follows the other hosts' closely
	// enough, as with PTP, to measure one-way delay between them.
	SyncedClock bool
	// Log defaults to slog.Default().
	Log *slog.Logger

	// Transport and Network are for Weft's own lab, and nil on a real host.
	Transport transport.Transport
	Network   socket.Network
}

// Run probes until ctx ends, and then returns nil. It returns an error only if
// the agent is wrongly set up; a controller that is away is waited for.
func (a Agent) Run(ctx context.Context) error {
	a.Log = cmp.Or(a.Log, slog.Default())
	if a.Transport == nil {
		a.Transport = udp.Transport{Patterns: a.Interfaces}
	}
	if err := socket.Check(a.Controller); err != nil {
		return fmt.Errorf("controller: %w", err)
	}
	if _, err := a.introduce(); err != nil {
		return err
	}

	var lastCause string
	socket.Redial(ctx, longestRetry, func(ctx context.Context) {
		cause := socket.Cause(a.attach(ctx, func() { lastCause = "" }))
		if ctx.Err() == nil && cause != lastCause {
			a.Log.Warn("not probing; will keep trying", "controller", a.Controller, "cause", cause)
		}
		lastCause = cause
	})
	return nil
}

// introduce describes the host, and checks that a hub would accept that.
func (a Agent) introduce() (models.Registration, error) {
	nics, err := a.Transport.NICs()
	if err != nil {
		return models.Registration{}, err
	}
	self := models.Registration{Host: models.Host{Name: a.Name, NICs: nics}, Transport: a.Transport.Name()}
	return wire.Registration(wire.FromRegistration(self))
}

// attach lasts for one stream, and always returns why it ended.
func (a Agent) attach(ctx context.Context, attached func()) error {
	self, err := a.introduce()
	if err != nil {
		return err
	}
	conn, err := socket.Peer{Network: a.Network, Address: a.Controller}.Client(grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval}))
	if err != nil {
		return err
	}
	defer conn.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	stream, err := agentpb.NewAgentServiceClient(conn).Attach(ctx)
	if err != nil {
		return err
	}
	settings, err := greet(stream, self)
	if err != nil {
		return err
	}
	lanes, err := prober.Open(prober.Config{
		Host: self.Host, Settings: settings, Synced: a.SyncedClock, Transport: a.Transport,
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	})
	if err != nil {
		return err
	}
	defer lanes.Close()
	attached()
	a.Log.Info("attached", "controller", a.Controller, "host", a.Name, "nics", len(self.Host.NICs), "transport", self.Transport)

	orders := make(chan *agentpb.AttachResponse)
	group.Go(func() error {
		for {
			order, err := stream.Recv()
			if err != nil {
				return err
			}
			select {
			case orders <- order:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error { return work(ctx, lanes, orders, stream) })
	group.Go(func() error { return a.watchNICs(ctx, self) })
	return group.Wait()
}

func greet(stream agentpb.AgentService_AttachClient, self models.Registration) (models.ProbeSettings, error) {
	hello := &agentpb.AttachRequest_Hello{Hello: wire.FromRegistration(self)}
	if err := tell(stream, &agentpb.AttachRequest{Message: hello}); err != nil {
		return models.ProbeSettings{}, err
	}
	answer, err := stream.Recv()
	if err != nil {
		return models.ProbeSettings{}, err
	}
	return wire.Settings(answer.GetSettings())
}

// tell passes over io.EOF, which only means that Recv has the real error.
func tell(stream agentpb.AgentService_AttachClient, request *agentpb.AttachRequest) error {
	if err := stream.Send(request); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// work sends its reports in line. If the controller stops reading, probing
// stops with it and nothing piles up.
func work(ctx context.Context, lanes *prober.Prober, orders <-chan *agentpb.AttachResponse, stream agentpb.AgentService_AttachClient) error {
	ticker := time.NewTicker(prober.Interval)
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case order := <-orders:
			err = obey(lanes, order)
		case <-ticker.C:
			err = tick(lanes, stream)
		}
		if err != nil {
			return err
		}
	}
}

func obey(lanes *prober.Prober, order *agentpb.AttachResponse) error {
	if order.GetPlan() == nil {
		lanes.Hear(wire.Notices(order.GetNotices()), time.Now())
		return nil
	}
	plan, err := wire.Plan(order.GetPlan())
	if err != nil {
		return err
	}
	return lanes.Apply(plan, time.Now())
}

func tick(lanes *prober.Prober, stream agentpb.AgentService_AttachClient) error {
	report, notices, err := lanes.Tick()
	if err == nil && report != nil {
		err = tell(stream, &agentpb.AttachRequest{Message: &agentpb.AttachRequest_Report{Report: wire.FromReport(*report)}})
	}
	if err == nil && len(notices) > 0 {
		err = tell(stream, &agentpb.AttachRequest{Message: &agentpb.AttachRequest_Notices{Notices: wire.FromNotices(notices)}})
	}
	return err
}

// watchNICs ends the stream when the host no longer is what it registered as,
// so that it registers anew.
func (a Agent) watchNICs(ctx context.Context, registered models.Registration) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rescanInterval):
		}
		self, err := a.introduce()
		if err != nil {
			return err
		}
		if !reflect.DeepEqual(self, registered) {
			return errors.New("the host's NICs changed")
		}
	}
}
