// Package emulator is a fabric inside one process: switches that forward real
// frames as Weft's P4 program does on BMv2, behind real P4Runtime servers, and
// hosts on which the real agent runs. It shares no code with the controller's
// side of P4Runtime.
//
// A frame crosses the whole fabric in its sender's goroutine, so a busy machine
// delays packets but does not lose them.
package emulator

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

const (
	// A port sends a packet in this time, and queues as many as BMv2 does.
	packetTime = 20 * time.Microsecond
	queueLimit = 64
)

// Config says what to emulate.
type Config struct {
	Fabric   *blueprint.Fabric
	Observer blueprint.Observer
	Network  socket.Network
	Seed     uint64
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
}

// A port is one end of a cable.
type port struct {
	name    models.Port
	peer    *port
	receive func(frame []byte)

	mu       sync.Mutex
	rand     *rand.Rand
	loss     models.Share
	down     bool
	counters models.Counters
	// drained is when the queue will be empty.
	drained time.Time
}

// Start builds the fabric, with empty switches and no agents.
func Start(ctx context.Context, config Config) (*Fabric, error) {
	f := &Fabric{config: config, ports: map[models.Port]*port{}, switches: map[string]*device{}, hosts: map[string]*host{}}
	ctx, f.stop = context.WithCancel(ctx)
	for i, link := range config.Fabric.Links() {
		f.ports[link.From] = &port{name: link.From, rand: rand.New(rand.NewPCG(config.Seed, uint64(i)))}
	}
	for _, link := range config.Fabric.Links() {
		f.ports[link.From].peer = f.ports[link.To]
	}
	for _, h := range config.Fabric.Hosts {
		f.hosts[h.Name] = newHost(h, f.ports, config.Observer)
	}
	for _, sw := range config.Fabric.Switches {
		listener, err := socket.OrSystem(config.Network).Listen(ctx, "127.0.0.1:0")
		if err != nil {
			_ = f.Close()
			return nil, fmt.Errorf("%s: %w", sw.Name, err)
		}
		d := newDevice(sw, f.ports, config.Observer, config.Seed)
		d.address = listener.Addr().String()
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

// Send puts a frame on a port's cable.
func (f *Fabric) Send(from models.Port, frame []byte) { f.ports[from].transmit(frame) }

// Counters returns a port's totals.
func (f *Fabric) Counters(name models.Port) models.Counters {
	p := f.ports[name]
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counters
}

// SetLoss makes a link lose a share of its frames, which no counter shows.
func (f *Fabric) SetLoss(link models.Link, loss models.Share) error {
	p := f.ports[link.From]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.loss = loss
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
	f.switches[name].reboot()
	return nil
}

// RunAgent runs the real agent on a host until ctx ends.
func (f *Fabric) RunAgent(ctx context.Context, name, controller string) error {
	return hostprobe.Agent{
		Name: name, Controller: controller, Transport: f.hosts[name], Network: f.config.Network, SyncedClock: true, Log: f.config.Log,
	}.Run(ctx)
}

// enqueue returns the number of packets ahead, and whether there is room.
func (p *port) enqueue() (depth uint32, room bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	wait := max(0, p.drained.Sub(now))
	if wait >= queueLimit*packetTime {
		return 0, false
	}
	p.drained = now.Add(wait + packetTime)
	return uint32(wait / packetTime), true
}

// transmit leaves the frame as it is; whoever changes one copies it first.
func (p *port) transmit(frame []byte) {
	p.mu.Lock()
	crosses := !p.down && (p.loss == 0 || p.rand.Float64() >= float64(p.loss))
	if crosses {
		p.counters.OutPackets++
		p.counters.OutOctets += uint64(len(frame))
	}
	p.mu.Unlock()
	if !crosses {
		return
	}
	p.peer.mu.Lock()
	p.peer.counters.InPackets++
	p.peer.counters.InOctets += uint64(len(frame))
	p.peer.mu.Unlock()
	p.peer.receive(frame)
}
