// Package daemon joins the core to switches, agents, the store and the API.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/internal/store"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound"
	"github.com/weft-sdn/weft/southbound"
)

// The queues into the loop. Events wait for room; copies that find none are shed.
const (
	eventQueue = 1 << 12
	copyQueue  = 1 << 14
)

type daemon struct {
	log      *slog.Logger
	events   chan models.Event
	copies   chan models.Copy
	switches map[string]*southbound.Switch
	hub      *hostprobe.Hub
	api      *northbound.Server

	// mu is held for a step and the storing of its effects, so the API shows
	// nothing that a crash could take back.
	mu       sync.Mutex
	core     *controller.Core
	journal  *store.Journal
	storeErr error
	flushed  time.Time
}

// Run is the controller, until ctx ends. A nil network is the machine's own.
func Run(ctx context.Context, cfg config.Config, network socket.Network, log *slog.Logger) error {
	d := &daemon{log: log, events: make(chan models.Event, eventQueue), copies: make(chan models.Copy, copyQueue)}
	if err := d.addSwitches(cfg, network); err != nil {
		return err
	}
	d.hub = hostprobe.NewHub(cfg.Probes, d.events)
	d.api = northbound.NewServer(northbound.Source{Read: d.read, Problems: d.problems})

	backend, err := store.OpenBolt(cfg.Store)
	if err != nil {
		return fmt.Errorf("store %s: %w", cfg.Store, err)
	}
	defer backend.Close()
	var memory models.Memory
	if d.journal, memory, err = store.Open(ctx, backend); err != nil {
		return fmt.Errorf("store %s: %w", cfg.Store, err)
	}
	d.core = controller.New(CoreConfig(cfg), memory, time.Now())

	api, err := listen(ctx, network, "listen.api", cfg.API)
	if err != nil {
		return err
	}
	defer api.Close()
	agents, err := listen(ctx, network, "listen.agents", cfg.Agents)
	if err != nil {
		return err
	}
	defer agents.Close()
	log.Info("serving", "api", cfg.API, "agents", cfg.Agents, "switches", len(cfg.Switches), "store", cfg.Store)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.api.Serve(ctx, api) })
	group.Go(func() error { return d.hub.Serve(ctx, agents) })
	for _, sw := range d.switches {
		group.Go(func() error {
			sw.Run(ctx)
			return nil
		})
	}
	group.Go(func() error { return d.loop(ctx) })
	return group.Wait()
}

func listen(ctx context.Context, network socket.Network, key, address string) (net.Listener, error) {
	listener, err := socket.OrSystem(network).Listen(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return listener, nil
}

func (d *daemon) addSwitches(cfg config.Config, network socket.Network) error {
	common := southbound.Config{Probes: cfg.Probes, MirrorRate: cfg.MirrorRate, Events: d.events, Copies: d.copies, Network: network}
	d.switches = map[string]*southbound.Switch{}
	for _, sw := range cfg.Switches {
		secure, err := sw.TLS()
		if err != nil {
			return err
		}
		d.switches[sw.Name] = southbound.New(southbound.Target{
			Name: sw.Name, GNMI: sw.GNMI, P4Runtime: sw.P4Runtime, TLS: secure,
			DeviceID: sw.DeviceID, CPUPort: sw.CPUPort, ReplacePipeline: sw.ReplacePipeline,
		}, common)
	}
	return nil
}

// CoreConfig returns the part of a config that concerns the core.
func CoreConfig(cfg config.Config) controller.Config {
	core := controller.Config{
		Hosts: cfg.Hosts, Cables: cfg.Cables, Floor: cfg.CapacityFloor, Policy: cfg.Policy, Probes: cfg.Probes, Large: cfg.Large, PathsOnly: cfg.PathsOnly,
		Rate: cfg.Rate, Burst: cfg.Burst, BurstShare: cfg.BurstShare, LinkBurst: cfg.LinkBurst, MirrorRate: cfg.MirrorRate,
	}
	for _, sw := range cfg.Switches {
		core.Switches = append(core.Switches, controller.Switch{Name: sw.Name, Prefixes: sw.Prefixes})
	}
	return core
}

func (d *daemon) read(view func(*controller.Core)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	view(d.core)
}

func (d *daemon) problems() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.storeErr == nil {
		return nil
	}
	return []string{fmt.Sprintf("the store cannot be written (%v); Weft goes on and keeps trying, but a restart now would forget the latest changes", d.storeErr)}
}
