package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/access"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// The hub listens in the router's namespace, where every port is free.
const (
	hubName = "hub"
	hubPort = 9601
)

// A site is the router, the hub, and two hosts with their agents.
type site struct {
	hub    *hostprobe.Hub
	filter filter
	agents [hostCount]process
	// fail ends the run.
	fail func(error)
	// undo is run backwards.
	undo []func()

	mu       sync.Mutex
	attached int
	score    *score
}

func (s *site) close() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
}

func (s *site) build(ctx context.Context, options Options, lossy models.Flow) error {
	router, err := newRouter()
	if err != nil {
		return err
	}
	s.undo = append(s.undo, router.close)
	if s.filter, err = newFilter(router, lossy, s.score.doom); err != nil {
		return err
	}
	certs := access.Folder(options.Dir)
	if err := s.serve(ctx, router, certs); err != nil {
		return fmt.Errorf("starting the hub: %w", err)
	}
	for h := range hostCount {
		n, err := newHost(h, router)
		if err != nil {
			return err
		}
		s.undo = append(s.undo, n.close)
		command := exec.CommandContext(ctx, options.Program, "--name", h.String(), "--interfaces", "nic*", "--transport", "udp",
			"--controller", netip.AddrPortFrom(h.gateway(0), hubPort).String(),
			"--ca", certs.CA(), "--server-name", hubName, "--cert", certs.Cert(h.holder()), "--key", certs.Key(h.holder()))
		command.Env = []string{} // no credential, proxy or tuning of the user's
		if s.agents[h], err = start(n, command, s.fail); err != nil {
			return err
		}
		s.undo = append(s.undo, s.agents[h].kill)
	}
	return nil
}

func (h host) holder() access.Holder { return access.Holder{Role: access.Agent, Name: h.String()} }

// serve starts the hub as a controller would for other machines: on TCP, with TLS and
// certificates for the agents.
func (s *site) serve(ctx context.Context, router namespace, certs access.Folder) error {
	self := access.Holder{Role: access.Controller, Name: hubName}
	if _, _, err := certs.Certify(access.Request{Holders: []access.Holder{self, measured.holder(), peer.holder()}, Until: time.Now().Add(time.Hour)}); err != nil {
		return err
	}
	cfg := config.Defaults()
	cfg.Access.Cert.Path, cfg.Access.Key.Path, cfg.Access.CA.Path = certs.Cert(self), certs.Key(self), certs.CA()
	gate, err := access.NewGate(cfg, false)
	if err != nil {
		return err
	}
	var listener net.Listener
	if err := router.do(func() (err error) {
		listener, err = socket.OrSystem(nil).Listen(ctx, netip.AddrPortFrom(netip.IPv4Unspecified(), hubPort).String())
		return err
	}); err != nil {
		return err
	}

	events := make(chan models.Event)
	s.hub = hostprobe.NewHub(cfg.Probes, events)
	var running sync.WaitGroup
	running.Go(func() {
		defer close(events)
		if err := s.hub.Serve(ctx, listener, gate.Agents()...); err != nil {
			s.fail(fmt.Errorf("the hub: %w", err))
		}
	})
	running.Go(func() {
		for event := range events {
			s.hear(event)
		}
	})
	s.undo = append(s.undo, func() {
		s.fail(nil)
		running.Wait()
	})
	return nil
}

func (s *site) hear(event models.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event := event.(type) {
	case models.Registration:
		if s.attached++; len(event.Host.NICs) != nicCount {
			s.fail(fmt.Errorf("the agent of %s found %d NICs of %d", event.Host.Name, len(event.Host.NICs), nicCount))
		}
	case models.Departure:
		s.fail(fmt.Errorf("the agent of %s left the hub: %s", event.Host, event.Cause))
	case models.Report:
		for _, tally := range event.Tallies {
			s.score.add(tally)
		}
		if event.Unsent+event.Bypassed+event.Refused > 0 {
			s.fail(fmt.Errorf("the agent of %s does less than it was asked: %d probes unsent, %d that bypassed the router, and %d lanes refused",
				event.Host, event.Unsent, event.Bypassed, event.Refused))
		}
	}
}
