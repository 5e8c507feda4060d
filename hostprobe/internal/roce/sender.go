package roce

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

const (
	// maxSendQueues bounds the queue pairs of one endpoint. Later keys share them.
	maxSendQueues = 256

	// stuckTimeout is how long a send may stay unfinished before it is thrown away.
	stuckTimeout = 2 * time.Second

	// failureMemory is how long what failed is not tried again.
	failureMemory = time.Second
)

// A sender has one datagram in flight at most, so its queue pairs share a buffer.
type sender struct {
	host     host
	device   device
	buffer   []byte
	patience patience

	// queues has up to limit, and byKey the keys that got one of their own.
	limit  int
	queues []sendQueue
	byKey  map[uint16]sendQueue
	// refusal is why the device last gave no queue pair.
	refusal error
	refused time.Time

	// flying is the queue of the unfinished send, or nil. Its id is the last one.
	flying sendQueue
	id     uint64
	posted time.Time
	taken  [1]verbs.Completion
}

// queue returns the same for a key every time, for its number may decide the source port.
func (s *sender) queue(key uint16) (sendQueue, error) {
	if queue := s.byKey[key]; queue != nil {
		return queue, nil
	}
	if len(s.queues) == s.limit {
		return s.queues[int(key)%s.limit], nil
	}
	if s.refusal != nil && time.Since(s.refused) < failureMemory {
		return nil, s.refusal
	}
	queue, err := s.device.NewSender(newKey())
	if err != nil {
		s.refusal, s.refused = err, time.Now()
		return nil, err
	}
	s.queues, s.byKey[key] = append(s.queues, queue), queue
	return queue, nil
}

// send needs an idle sender.
func (s *sender) send(queue sendQueue, payload []byte, via handle, to transport.Queue) (left time.Time, err error) {
	s.id++
	if err := queue.Post(s.id, s.buffer[:copy(s.buffer, payload)], via, to); err != nil {
		return time.Time{}, errors.Join(err, queue.Restart())
	}
	s.flying, s.posted = queue, time.Now()
	p := s.patience
	for try := range p.polls + p.yields + p.naps {
		if try >= p.polls+p.yields {
			time.Sleep(p.nap)
		} else if try >= p.polls {
			s.host.Yield()
		}
		ticks, err := s.collect()
		if err != nil {
			return time.Time{}, err
		}
		if s.flying == nil {
			return readClocks(s.device).date(ticks), nil
		}
	}
	return time.Time{}, transport.ErrHeld
}

// collect ends the flight if its completion has come.
func (s *sender) collect() (ticks uint64, err error) {
	for {
		count, err := s.device.Sent(s.taken[:])
		if count == 0 {
			return 0, err
		}
		if done, queue := s.taken[0], s.flying; done.ID == s.id {
			s.flying = nil
			if done.Err != nil {
				return 0, errors.Join(fmt.Errorf("the NIC refused a send (%w); check the route to the peer", done.Err), queue.Restart())
			}
			return done.Ticks, nil
		}
	}
}

// idle reports whether no send is unfinished. The fate of one that was is of no
// interest, since it has been reported as not sent.
func (s *sender) idle() bool {
	if s.flying != nil {
		_, _ = s.collect()
	}
	if s.flying != nil && time.Since(s.posted) > stuckTimeout {
		if s.flying.Restart() == nil {
			s.flying = nil
		}
		s.posted = time.Now()
	}
	return s.flying == nil
}

func (s *sender) close() (err error) {
	for _, queue := range s.queues {
		err = errors.Join(err, queue.Close())
	}
	return err
}
