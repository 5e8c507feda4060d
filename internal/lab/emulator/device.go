package emulator

import (
	"context"
	"encoding/binary"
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
	copySession    = 77
	copyFrameBytes = 192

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

	mu      sync.Mutex
	rand    *rand.Rand
	program *program
	// sessions and their hidden replicas are no part of the program: see push.
	sessions map[uint32]*p4.CloneSessionEntry
	hidden   map[uint32][]*p4.Replica
	streams  map[uint64][]*stream // by the device id that they asked for
}

func newDevice(sw blueprint.Switch, ports map[models.Port]*port, observer blueprint.Observer, seed uint64) *device {
	d := &device{name: sw.Name, id: sw.DeviceID, booted: time.Now(), toCPU: make(chan *p4.PacketIn, cpuQueue), rand: rand.New(rand.NewPCG(seed, sw.DeviceID<<32))}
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
	now := time.Now()
	if since := d.sendingSince.Load(); since != 0 && len(d.toCPU) == cpuQueue && now.Sub(time.Unix(0, since)) > stallTime {
		return
	}
	d.mu.Lock()
	running := d.program
	var v verdict
	if running != nil && running.isWeft {
		v = running.ingress(frame, in, now)
	}
	copies := d.copiesPerClone()
	d.mu.Unlock()

	fields := map[string]uint64(nil)
	if v.watched {
		fields = map[string]uint64{
			"stage": stageIngress, "drop_reason": v.drop, "ingress_port": in, "rule": v.rule, "task": v.task,
			"timestamp": uint64(now.Sub(d.booted).Microseconds()), "length": uint64(len(frame)),
		}
	}
	if v.out == nil {
		d.punt(running, fields, frame, copies)
		return
	}

	// BMv2 takes a packet for a port that it lacks through egress all the same.
	var out *port
	var at place
	if v.port >= 1 && v.port <= uint64(len(d.ports)) {
		out = d.ports[v.port-1]
		var room bool
		if at, room = out.enqueue(v.out, v.port == in); !room {
			return
		}
	}
	if v.watched {
		fields["stage"], fields["egress_port"], fields["queue_depth"] = stageEgress, v.port, uint64(at.depth)
		d.punt(running, fields, v.out, copies)
	}
	if out != nil {
		out.dequeue(v.out, at)
	}
}

// copiesPerClone counts the replicas of the copy session that reach the CPU.
func (d *device) copiesPerClone() (copies int) {
	session := d.sessions[copySession]
	if session == nil || len(d.streams[d.id]) == 0 {
		return 0
	}
	for _, replicas := range [][]*p4.Replica{session.GetReplicas(), d.hidden[copySession]} {
		for _, replica := range replicas {
			if replica.GetEgressPort() == blueprint.CPUPort { //nolint:staticcheck // Weft uses the older field
				copies++
			}
		}
	}
	return copies
}

// punt sends copies of a watched frame; fields is nil for any other.
func (d *device) punt(running *program, fields map[string]uint64, frame []byte, copies int) {
	if fields == nil {
		return
	}
	packet := &p4.PacketIn{Payload: frame[:min(len(frame), copyFrameBytes)]}
	for _, field := range running.packetIn {
		value := shortest(binary.BigEndian.AppendUint64(nil, fields[field.GetName()]))
		packet.Metadata = append(packet.Metadata, &p4.PacketMetadata{MetadataId: field.GetId(), Value: value})
	}
	for range copies {
		select {
		case d.toCPU <- packet:
		default:
		}
	}
}
