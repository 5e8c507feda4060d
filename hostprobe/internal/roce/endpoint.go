package roce

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

type endpoint struct {
	name     string
	traits   transport.Traits
	watch    watch
	receiver receiver
	sender   sender
	ways     ways
}

func open(host host, nic string, local netip.Addr, lanes Lanes) (*endpoint, error) {
	port, err := host.Locate()
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s (%s)", nic, port)
	room := roomFor(port.MTU, host.Lockable())
	device, err := host.Open(port, room)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	key := newKey()
	queue, err := device.NewReceiver(key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Join(err, device.Close()))
	}

	habits := habitsOf(port.Driver)
	hopLimit := habits.hopLimit(host)
	e := &endpoint{
		name:     name,
		traits:   transport.Traits{HopLimit: hopLimit, Queue: transport.Queue{Number: queue.Number(), Key: key, MaxPayload: port.MTU}},
		watch:    watch{host: host, device: device, habits: habits, local: local, hopLimit: hopLimit, port: port},
		receiver: receiver{device: device, queue: queue, local: local, buffers: room.buffers},
		sender:   sender{host: host, device: device, buffer: device.Buffer(room.buffers), patience: habits.patience, limit: maxSendQueues, byKey: map[uint16]sendQueue{}},
		ways:     ways{known: map[verbs.Route]*way{}, resolver: newResolver(func(route verbs.Route) (handle, error) { return resolve(host, device, local, route) })},
	}
	if lanes == Labels || lanes != QueuePairs && habits.labels {
		e.sender.limit = 1
	}
	// The device reports no change from before it was opened.
	e.watch.look(time.Now())
	if err := errors.Join(e.watch.fatal, e.receiver.fill()); err != nil {
		return nil, errors.Join(e.named(err), e.Close())
	}
	return e, nil
}

// newKey returns a Q_Key that a stranger cannot guess. Those with the high bit are root's.
func newKey() uint32 {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	return max(1, binary.BigEndian.Uint32(random[:])>>1)
}

// resolve checks the GID after the handle is made. By then the kernel keeps that
// index from other addresses, for as long as the handle lasts.
func resolve(host host, d device, local netip.Addr, route verbs.Route) (handle, error) {
	// Such a datagram completes well and vanishes, which would be blamed on the network.
	// Linux routes IPv6 so between the NICs of one host, unless told otherwise.
	if route.To != local && host.LoopsBack(route.To) {
		return nil, fmt.Errorf("the kernel routes from %s to %s over the loopback; weft-agent doctor gives the rules that stop it", local, route.To)
	}
	made, err := d.NewHandle(route)
	if err != nil {
		return nil, fmt.Errorf("no next hop to %s (%w); check the route and that its gateway answers", route.To, err)
	}
	source, err := d.GID(route.GID)
	if err == nil && source != local {
		err = fmt.Errorf("GID %d is no longer that of %s", route.GID, local)
	}
	if err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

func (e *endpoint) named(err error) error {
	if err == nil || errors.Is(err, transport.ErrNotYet) {
		return err
	}
	return fmt.Errorf("%s: %w", e.name, err)
}

func (e *endpoint) Traits() transport.Traits { return e.traits }

func (e *endpoint) Send(d transport.Datagram) (time.Time, error) {
	left, err := e.send(d)
	return left, e.named(err)
}

func (e *endpoint) send(d transport.Datagram) (time.Time, error) {
	if len(d.Payload) > minMTU {
		e.watch.checkMTU()
	}
	e.heed()
	if err := e.watch.obstacle(); err != nil {
		return time.Time{}, err
	}
	if err := e.refuse(d); err != nil {
		return time.Time{}, err
	}
	if !e.sender.idle() {
		return time.Time{}, transport.ErrHeld
	}
	queue, err := e.sender.queue(d.SourcePort)
	if err != nil {
		return time.Time{}, err
	}
	route := verbs.Route{
		Port: e.watch.port.Number, GID: e.watch.port.GID, To: d.To.Addr().Unmap().WithZone(""),
		FlowLabel: label(d.SourcePort), TrafficClass: d.DSCP << 2, HopLimit: transport.HopLimit,
	}
	via, err := e.ways.get(route)
	if err != nil {
		e.watch.suspect = e.watch.suspect || !errors.Is(err, transport.ErrNotYet)
		return time.Time{}, err
	}
	left, err := e.sender.send(queue, d.Payload, via, d.Queue)
	if err != nil && !errors.Is(err, transport.ErrHeld) {
		e.watch.suspect = true
		e.ways.forget(route)
	}
	return left, err
}

// refuse catches what a NIC would drop in silence, or send where no probe belongs.
func (e *endpoint) refuse(d transport.Datagram) error {
	// Queue pairs 0 and 1 manage the subnet, and the last number means multicast.
	const firstQueue, lastQueue, maxDSCP = 2, 1<<24 - 2, 63
	to, mtu := d.To.Addr().Unmap(), min(e.watch.port.MTU, e.traits.Queue.MaxPayload)
	switch {
	case !to.IsGlobalUnicast() && !to.IsLinkLocalUnicast() || to.Is4() != e.watch.local.Is4():
		return fmt.Errorf("%s cannot send to %s, which is no unicast address of its family", e.watch.local, to)
	case d.Queue.Number < firstQueue || d.Queue.Number > lastQueue:
		return fmt.Errorf("%d is not the number of a queue pair that %s can have", d.Queue.Number, to)
	case d.DSCP > maxDSCP:
		return fmt.Errorf("DSCP %d is past %d", d.DSCP, maxDSCP)
	case len(d.Payload) > mtu:
		return fmt.Errorf("%d bytes are past its RDMA MTU of %d; raise the NIC's MTU or send less", len(d.Payload), mtu)
	case d.Queue.MaxPayload > 0 && len(d.Payload) > d.Queue.MaxPayload:
		return fmt.Errorf("%d bytes are past the RDMA MTU of %s, %d; raise that NIC's MTU or send less", len(d.Payload), to, d.Queue.MaxPayload)
	}
	return nil
}

// heed drops the address handles if the port has changed.
func (e *endpoint) heed() {
	if e.watch.update(time.Now()) {
		e.ways.forgetAll()
	}
}

func (e *endpoint) Poll(deliver func(transport.Arrival)) (bool, error) {
	doubt, err := e.receiver.poll(deliver)
	// Second, to hear of whatever kept a datagram from the queue that was just read.
	e.heed()
	if err := errors.Join(e.watch.fatal, err); err != nil {
		return true, e.named(err)
	}
	e.ways.trim(time.Now())
	if e.sender.idle() {
		err = e.ways.free()
	}
	return e.watch.takeDoubt() || doubt, e.named(err)
}

func (e *endpoint) Close() error {
	return e.named(errors.Join(e.sender.close(), e.receiver.queue.Close(), e.ways.close(), e.watch.device.Close()))
}
