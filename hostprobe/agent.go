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
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/hostprobe/internal/agentpb"
	"github.com/weft-sdn/weft/hostprobe/internal/prober"
	"github.com/weft-sdn/weft/hostprobe/internal/udp"
	"github.com/weft-sdn/weft/hostprobe/internal/wire"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

const (
	// greetTimeout is how long either end waits for the other's first message.
	greetTimeout = 10 * time.Second

	// A hub sends something every beatInterval. After a silence, its agents look for
	// another leader: gRPC's pings are too far apart to show a dead machine in time.
	beatInterval = 500 * time.Millisecond
	silence      = 1500 * time.Millisecond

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
	// Others are the addresses of the controllers that may lead in its place.
	Others []string
	// DialOptions secure the connections to all of them, and to a leader that one of
	// them names. Without any, those are in plaintext.
	DialOptions []grpc.DialOption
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
	for _, address := range a.controllers() {
		if err := socket.Check(address); err != nil {
			return fmt.Errorf("controller: %w", err)
		}
	}
	if _, err := a.introduce(); err != nil {
		return err
	}

	var lastCause string
	leaders := &seeker{Agent: a}
	socket.Redial(ctx, longestRetry, func(ctx context.Context) {
		for current := leaders.seek(ctx, func() bool { return true }); current != nil; {
			next, err := a.attach(ctx, current, leaders, func() { lastCause = "" })
			if cause := socket.Cause(err); ctx.Err() == nil && cause != lastCause {
				a.Log.Warn("not probing; will keep trying", "controller", current.address, "cause", cause)
				lastCause = cause
			}
			current = next
		}
	})
	return nil
}

func (a Agent) controllers() []string { return append([]string{a.Controller}, a.Others...) }

// introduce describes the host, and checks that a hub would accept that.
func (a Agent) introduce() (models.Registration, error) {
	nics, err := a.Transport.NICs()
	if err != nil {
		return models.Registration{}, err
	}
	self := models.Registration{Host: models.Host{Name: a.Name, NICs: nics}, Transport: a.Transport.Name()}
	return wire.Registration(wire.FromRegistration(self))
}

// attach lasts for one line, and always returns why it ended. It may have found the next.
func (a Agent) attach(ctx context.Context, l *line, leaders *seeker, attached func()) (next *line, err error) {
	defer l.close()
	lanes, err := prober.Open(prober.Config{
		Host: l.self.Host, Settings: l.settings, Synced: a.SyncedClock, Transport: a.Transport,
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	})
	if err != nil {
		return nil, err
	}
	defer lanes.Close()
	attached()
	a.Log.Info("attached", "controller", l.address, "host", a.Name, "nics", len(l.self.Host.NICs), "transport", l.self.Transport)

	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, l.close)()
	var heard atomic.Pointer[time.Time]
	heard.Store(new(time.Now()))
	orders := make(chan *agentpb.AttachResponse)
	group.Go(func() error {
		for {
			order, err := l.stream.Recv()
			if err != nil {
				return err
			}
			heard.Store(new(time.Now()))
			select {
			case orders <- order:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error { return work(ctx, lanes, orders, l.stream) })
	group.Go(func() error { return a.watchNICs(ctx, l.self) })
	// A silent controller is left only for another that answers. One that was merely
	// held up then loses none of its agents.
	group.Go(func() error {
		silent := func() bool { return time.Since(*heard.Load()) >= silence }
		for ; ctx.Err() == nil; sleep(ctx, max(silence-time.Since(*heard.Load()), firstRetry)) {
			if !silent() {
				continue
			}
			if next = leaders.seek(ctx, silent); next != nil {
				return fmt.Errorf("it fell silent, and %s answers", next.address)
			}
		}
		return nil
	})
	err = group.Wait()
	return next, err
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
