package roce

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

// flushTimeout is how long a broken queue pair may take to give its buffers back.
const flushTimeout = 5 * time.Second

// A receiver keeps the buffers of one queue pair posted.
type receiver struct {
	device  device
	queue   receiveQueue
	local   netip.Addr
	buffers int
	// posted counts the buffers that the device holds.
	posted int
	// broke is when a bad completion came, as an oversized datagram causes. It is
	// zero once the queue pair takes datagrams again.
	broke time.Time
	taken [32]verbs.Completion
}

func (r *receiver) post(buffer int) error {
	r.posted++
	return r.queue.Post(buffer)
}

func (r *receiver) fill() error {
	for buffer := range r.buffers {
		if err := r.post(buffer); err != nil {
			return err
		}
	}
	return nil
}

// poll goes on until it finds nothing after it has reposted, so if the device was
// ever out of buffers, one call sees as many completions as there are buffers.
// No more than that can be from before the call, so a flood cannot hold it.
func (r *receiver) poll(deliver func(transport.Arrival)) (doubt bool, err error) {
	seen := 0
	for seen < r.buffers {
		count, err := r.device.Received(r.taken[:])
		if err != nil {
			return true, err
		}
		if count == 0 {
			break
		}
		seen += count
		now := readClocks(r.device)
		for _, done := range r.taken[:count] {
			if err := r.take(done, now, deliver); err != nil {
				return true, err
			}
		}
	}
	if !r.broke.IsZero() {
		return true, r.mend()
	}
	return seen >= r.buffers, nil
}

func (r *receiver) take(done verbs.Completion, now moment, deliver func(transport.Arrival)) error {
	r.posted--
	if done.Err == nil {
		buffer := r.device.Buffer(int(done.ID))
		if arrival, ok := parse(buffer[:min(done.Bytes, len(buffer))], r.local); ok {
			arrival.At = now.date(done.Ticks)
			deliver(arrival)
		}
	}
	switch {
	case !r.broke.IsZero():
		return nil
	case done.Err != nil:
		r.broke = time.Now()
		return r.queue.Flush()
	}
	return r.post(int(done.ID))
}

// mend restarts the queue pair once every buffer is back: drivers differ in what
// a restart does with the rest.
func (r *receiver) mend() error {
	if r.posted > 0 {
		if time.Since(r.broke) > flushTimeout {
			return errors.New("its receive queue broke and kept its buffers; see the kernel's log")
		}
		return nil
	}
	if err := r.queue.Restart(); err != nil {
		return fmt.Errorf("restarting its receive queue: %w", err)
	}
	r.broke = time.Time{}
	return r.fill()
}
