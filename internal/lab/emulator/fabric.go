// Package emulator is a fabric inside one process: switches that forward real
// frames as Weft's P4 program does on BMv2, behind real P4Runtime servers, and
// hosts on which the real agent runs. It shares no code with the controller's
// side of P4Runtime.
//
// A frame crosses the whole fabric in its sender's goroutine, so a busy machine
// delays packets but does not lose them. Only a port that is congested or has a speed
// hands it on to another.
package emulator

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// Config says what to emulate.
type Config struct {
	Fabric   *blueprint.Fabric
	Observer blueprint.Observer
	// Start calls these once for each switch and host, for what it will listen or dial on.
	SwitchNetwork, HostNetwork func(name string) socket.Network
	Seed                       uint64
	// RoCE names the hosts whose NICs have RDMA.
	RoCE []string
	// Capture, if set, is shown every frame that reaches a port.
	Capture func(at models.Port, frame []byte)
	// Log takes what the agents say.
	Log *slog.Logger
}

// A Fabric is a running emulation.
type Fabric struct {
	config   Config
	ports    map[models.Port]*port
	switches map[string]*device
	hosts    map[string]*host
	servers  errgroup.Group
	stop     context.CancelFunc
	done     <-chan struct{}

	turnstile turnstile
	tap       atomic.Pointer[WireTap]
}

// Start builds the fabric, with empty switches and no agents.
func Start(ctx context.Context, config Config) (*Fabric, error) {
	f := &Fabric{config: config, ports: map[models.Port]*port{}, switches: map[string]*device{}, hosts: map[string]*host{}}
	ctx, f.stop = context.WithCancel(ctx)
	f.done = ctx.Done()
	waiting := make(chan waitingFrame, maxWaiting)
	f.servers.Go(func() error {
		release(f.done, waiting)
		return nil
	})
	for i, link := range config.Fabric.Links() {
		f.ports[link.From] = &port{name: link.From, waiting: waiting, capture: config.Capture, tap: &f.tap, rand: rand.New(rand.NewPCG(config.Seed, uint64(i)))}
	}
	_ = f.Recable(config.Fabric.Cables) // which cannot fail
	for _, h := range config.Fabric.Hosts {
		f.hosts[h.Name] = newHost(h, f.ports, config.Observer)
		f.hosts[h.Name].network = config.HostNetwork(h.Name)
		f.hosts[h.Name].rdma = slices.Contains(config.RoCE, h.Name)
	}
	for _, sw := range config.Fabric.Switches {
		listener, err := config.SwitchNetwork(sw.Name).Listen(ctx, "127.0.0.1:0")
		if err != nil {
			_ = f.Close()
			return nil, fmt.Errorf("%s: %w", sw.Name, err)
		}
		d := newDevice(sw, f.ports, config.Observer, config.Seed)
		d.address, d.turnstile = listener.Addr().String(), &f.turnstile
		f.switches[sw.Name] = d
		f.servers.Go(func() error { return d.serve(ctx, listener) })
	}
	return f, nil
}

// Close stops the switches.
func (f *Fabric) Close() error {
	f.stop()
	return f.servers.Wait()
}

// P4Runtime returns a switch's address.
func (f *Fabric) P4Runtime(name string) string { return f.switches[name].address }

// Send puts a frame on a port's cable, unless it is past the MTU.
func (f *Fabric) Send(from models.Port, frame []byte) {
	if len(frame) <= ethernetBytes+blueprint.MTU {
		f.ports[from].send(frame)
	}
}

// Counters returns a port's totals.
func (f *Fabric) Counters(name models.Port) models.Counters {
	p := f.ports[name]
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counters
}

// Impair replaces what is wrong with a link.
func (f *Fabric) Impair(link models.Link, harm blueprint.Impairment) error {
	from, to := f.ports[link.From], f.ports[link.To]
	to.mu.Lock()
	to.corrupt = harm.Corrupt
	to.mu.Unlock()

	from.mu.Lock()
	defer from.mu.Unlock()
	from.impairment = nil
	if harm != (blueprint.Impairment{Corrupt: harm.Corrupt}) {
		from.impairment = &harm
	}
	return nil
}

// Recable lays cables in place of those on their ports.
func (f *Fabric) Recable(cables []models.Link) error {
	for _, cable := range cables {
		for _, link := range []models.Link{cable, cable.Reverse()} {
			p := f.ports[link.From]
			p.mu.Lock()
			p.peer = f.ports[link.To]
			p.mu.Unlock()
		}
	}
	return nil
}

// Freeze stops a host's agent where it is, or lets it go on.
func (f *Fabric) Freeze(host string, frozen bool) error {
	f.hosts[host].freezer.set(frozen)
	return nil
}

// SetPlugged pulls a cable, or puts it back.
func (f *Fabric) SetPlugged(cable models.Link, plugged bool) error {
	for _, p := range []*port{f.ports[cable.From], f.ports[cable.To]} {
		p.mu.Lock()
		p.down = !plugged
		p.mu.Unlock()
	}
	f.config.Observer.Carrier(cable.From, plugged)
	f.config.Observer.Carrier(cable.To, plugged)
	return nil
}

// Reboot takes a switch's pipeline, tables and streams. Its ports stay up.
func (f *Fabric) Reboot(_ context.Context, name string) error {
	f.turnstile.Lock()
	defer f.turnstile.Unlock()
	f.switches[name].reboot()
	return nil
}

// RunAgent runs the real agent on a host until ctx ends.
func (f *Fabric) RunAgent(ctx context.Context, name, controller string) error {
	h := f.hosts[name]
	pass := func() error { return h.freezer.pass(ctx) }
	return hostprobe.Agent{
		Name: name, Controller: controller, SyncedClock: true, Log: f.config.Log,
		Transport: freezingTransport{h, pass}, Network: freezingNetwork{h.network, pass},
	}.Run(ctx)
}
