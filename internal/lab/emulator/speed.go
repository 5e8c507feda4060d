package emulator

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

// maxLate bounds a port's frames that are due, and that a busy machine has yet to send.
const maxLate = 1 << 10

// A serialiser is the queue of a port that has been given a speed.
type serialiser struct {
	speed models.BitRate
	// dues say when each frame in the queue will have left.
	dues    []time.Time
	waiting chan waitingFrame
}

// take gives a frame its turn, unless the queue is full.
func (s *serialiser) take(bytes int, at place) (place, bool) {
	start := time.Now()
	gone, _ := slices.BinarySearchFunc(s.dues, start.Add(1), time.Time.Compare)
	if s.dues = s.dues[gone:]; len(s.dues) >= queueLimit {
		return place{}, false
	}
	if len(s.dues) > 0 {
		start = s.dues[len(s.dues)-1]
	}
	due := start.Add(time.Duration(float64(8*bytes) / float64(s.speed) * float64(time.Second)))
	at.depth, at.wait, at.line = min(at.depth+uint32(len(s.dues)), queueLimit-1), at.wait+time.Until(due), s.waiting
	s.dues = append(s.dues, due)
	return at, true
}

// SetSpeed has a port send no faster than a rate, from its next frame on.
func (f *Fabric) SetSpeed(name models.Port, speed models.BitRate) error {
	p := f.ports[name]
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.serialiser == nil {
		waiting := make(chan waitingFrame, queueLimit+maxLate)
		p.serialiser = &serialiser{waiting: waiting}
		f.servers.Go(func() error {
			release(f.done, waiting)
			return nil
		})
	}
	p.serialiser.speed = speed
	return nil
}
