//go:build verbs && cgo && linux

package roce

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/transport"
)

// Built says whether this program has libibverbs.
const Built = true

// sendCompletions has room for the one send in flight and for late ones of restarted queues.
const sendCompletions = 16

type verbsDevice struct {
	*verbs.Device
	port           int
	room           room
	clock          verbs.Clock
	domain         *verbs.ProtectionDomain
	memory         *verbs.MemoryRegion
	received, sent *verbs.CompletionQueue
	// parts are in the order of their making.
	parts []io.Closer
}

func (system) Open(port nics.Port, room room) (device, error) {
	opened, err := verbs.Open(port.Device)
	if err != nil {
		return nil, err
	}
	d := &verbsDevice{Device: opened, port: port.Number, room: room, clock: opened.Clock(), parts: []io.Closer{opened}}
	if err := d.furnish(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *verbsDevice) furnish() (err error) {
	if d.domain, err = d.NewProtectionDomain(); err != nil {
		return err
	}
	d.parts = append(d.parts, d.domain)
	if d.memory, err = d.domain.NewMemoryRegion((d.room.buffers + 1) * d.room.bufferBytes); err != nil {
		return err
	}
	d.parts = append(d.parts, d.memory)
	if d.received, err = d.NewCompletionQueue(d.room.buffers, d.clock != verbs.Clock{}); err != nil {
		return err
	}
	d.parts = append(d.parts, d.received)
	if d.sent, err = d.NewCompletionQueue(sendCompletions, d.received.Timestamps()); err != nil {
		return err
	}
	d.parts = append(d.parts, d.sent)
	if !d.sent.Timestamps() {
		d.clock = verbs.Clock{}
	}
	return nil
}

func (d *verbsDevice) Close() (err error) {
	for _, part := range slices.Backward(d.parts) {
		err = errors.Join(err, part.Close())
	}
	return err
}

func (d *verbsDevice) Buffer(number int) []byte {
	return d.memory.Bytes()[number*d.room.bufferBytes:][:d.room.bufferBytes:d.room.bufferBytes]
}

func (d *verbsDevice) Clock() verbs.Clock { return d.clock }

func (d *verbsDevice) GID(index int) (netip.Addr, error) { return d.Device.GID(d.port, index) }

func (d *verbsDevice) Received(into []verbs.Completion) (int, error) { return d.received.Poll(into) }

func (d *verbsDevice) Sent(into []verbs.Completion) (int, error) { return d.sent.Poll(into) }

func (d *verbsDevice) NewHandle(route verbs.Route) (handle, error) {
	made, err := d.domain.NewAddressHandle(route)
	if err != nil {
		return nil, err
	}
	return made, nil
}

func (d *verbsDevice) NewReceiver(key uint32) (receiveQueue, error) {
	pair, err := d.domain.NewDatagramQueuePair(verbs.DatagramOptions{Port: d.port, Key: key, Sends: 1, Receives: d.room.buffers, Completions: d.received})
	if err != nil {
		return nil, err
	}
	return verbsReceiver{pair, d}, nil
}

func (d *verbsDevice) NewSender(key uint32) (sendQueue, error) {
	pair, err := d.domain.NewDatagramQueuePair(verbs.DatagramOptions{Port: d.port, Key: key, Sends: 1, Receives: 1, Completions: d.sent})
	if err != nil {
		return nil, err
	}
	return verbsSender{pair, d.memory}, nil
}

type verbsReceiver struct {
	*verbs.DatagramQueuePair
	device *verbsDevice
}

func (r verbsReceiver) Post(buffer int) error {
	return r.PostReceive(uint64(buffer), r.device.memory, r.device.Buffer(buffer))
}

type verbsSender struct {
	*verbs.DatagramQueuePair
	memory *verbs.MemoryRegion
}

func (s verbsSender) Post(id uint64, payload []byte, via handle, to transport.Queue) error {
	address, ok := via.(*verbs.AddressHandle)
	if !ok {
		return fmt.Errorf("%T is no address handle of this device", via)
	}
	return s.PostSend(id, s.memory, payload, address, to.Number, to.Key)
}
