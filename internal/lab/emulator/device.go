package emulator

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

const (
	// cpuQueue is BMv2's egress queue and the output buffer behind it.
	cpuQueue = queueLimit + 128

	// stallTime is how long the controller may leave a full queue unread before
	// forwarding stops too. BMv2 has one thread for both; the grace is for a
	// reader that the Go scheduler has merely kept waiting.
	stallTime = 200 * time.Millisecond
)

// A device is one emulated switch.
type device struct {
	p4.UnimplementedP4RuntimeServer
	name      string
	turnstile *turnstile
	id        uint64
	address   string
	ports     []*port // by number less one
	booted    time.Time
	toCPU     chan *p4.PacketIn
	// sendingSince is when the PacketIn now being sent was handed to gRPC, or 0.
	sendingSince atomic.Int64

	mu          sync.Mutex
	rand, draws *rand.Rand
	program     *program
	spoiler     spoiler
	// sessions and their hidden replicas are no part of the program: see push.
	sessions map[uint32]*p4.CloneSessionEntry
	hidden   map[uint32][]*p4.Replica
	streams  map[uint64][]*stream // by the device id that they asked for
}

func newDevice(sw blueprint.Switch, ports map[models.Port]*port, observer blueprint.Observer, seed uint64) *device {
	d := &device{name: sw.Name, id: sw.DeviceID, booted: time.Now(), toCPU: make(chan *p4.PacketIn, cpuQueue), rand: rand.New(rand.NewPCG(seed, sw.DeviceID<<32))}
	d.spoiler.rand = rand.New(rand.NewPCG(seed, sw.DeviceID<<32|1))
	d.draws = rand.New(rand.NewPCG(seed, sw.DeviceID<<32|2))
	d.reboot()
	for i, name := range sw.Ports {
		p := ports[models.Port{Node: sw.Name, Name: name}]
		p.receive = func(frame []byte) {
			observe(observer, p.name, frame)
			d.forward(frame, uint64(i+1))
		}
		d.ports = append(d.ports, p)
	}
	return d
}

func (d *device) reboot() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, streams := range d.streams {
		for _, s := range streams {
			s.end()
		}
	}
	d.program, d.streams = nil, map[uint64][]*stream{}
	d.sessions, d.hidden = map[uint32]*p4.CloneSessionEntry{}, map[uint32][]*p4.Replica{}
}

func (d *device) serve(ctx context.Context, listener net.Listener) error {
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	p4.RegisterP4RuntimeServer(server, d)
	return socket.Serve(ctx, server, listener)
}

// forward is ingress, the queue, and the egress of mirror.p4.
func (d *device) forward(frame []byte, in uint64) {
	if since := d.sendingSince.Load(); since != 0 && len(d.toCPU) == cpuQueue && time.Since(time.Unix(0, since)) > stallTime {
		return
	}
	m := &metadata{in: in}
	var forwarded []byte
	d.mu.Lock()
	running := d.program
	if running != nil && running.isWeft {
		m.now = time.Now() // under the lock, so that no meter sees time go back
		forwarded = running.ingress(frame, m)
	}
	d.mu.Unlock()
	if forwarded == nil {
		if m.watched {
			d.punt(running, m, stageIngress, 0, frame)
		}
		return
	}

	// BMv2 takes a packet for a port that it lacks through egress all the same.
	var out *port
	var at place
	if m.port >= 1 && m.port <= uint64(len(d.ports)) {
		out = d.ports[m.port-1]
		var room bool
		if at, room = out.enqueue(forwarded, m.port == in); !room {
			return
		}
	}
	if m.counted != 0 {
		d.mu.Lock()
		running.count("weft_sent", m, m.port)
		d.mu.Unlock()
	}
	if m.watched {
		d.punt(running, m, stageEgress, at.depth, forwarded)
	}
	if withheld := m.injected && m.rule == ruleHost; out != nil && !withheld {
		out.dequeue(forwarded, at)
	}
}
