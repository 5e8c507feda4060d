package roce

import (
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

type fakeHandle struct {
	verbs.Route
	nic     *fakeNIC
	gateway string
	inUse   bool
}

func (f *fakeNIC) NewHandle(route verbs.Route) (handle, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lookups++
	if f.silent[route.To] {
		f.busy++
		f.mostBusy = max(f.mostBusy, f.busy)
		f.mu.Unlock()
		time.Sleep(time.Second)
		f.mu.Lock()
		if f.busy--; f.silent[route.To] {
			return nil, errFake
		}
	}
	f.handles++
	return &fakeHandle{Route: route, nic: f, gateway: f.gateway}, nil
}

func (f *fakeNIC) silence(peer netip.Addr, silent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.silent[peer] = silent
}

func (h *fakeHandle) Close() error {
	h.nic.mu.Lock()
	defer h.nic.mu.Unlock()
	if h.nic.handles--; h.inUse {
		h.nic.t.Error("a handle was closed under an unfinished send")
	}
	return nil
}

type fakeSender struct {
	nic    *fakeNIC
	broken bool
}

func (f *fakeNIC) NewSender(uint32) (sendQueue, error) {
	f.senders++
	return &fakeSender{nic: f}, f.opens("NewSender")
}

func (s *fakeSender) Post(id uint64, payload []byte, via handle, to transport.Queue) error {
	h, ok := via.(*fakeHandle)
	if !ok || s.broken {
		return errFake
	}
	h.inUse = true
	s.nic.waiting = append(s.nic.waiting, fakeSend{id: id, queue: s, via: h, payload: payload, to: to})
	s.nic.pause(s.nic.paused)
	return nil
}

// pause holds sends back, or lets them go. As a NIC does, it reads the payload and
// the source address only then.
func (f *fakeNIC) pause(paused bool) {
	if f.paused = paused; paused {
		return
	}
	for _, s := range f.waiting {
		s.from, s.payload, s.via.inUse, s.queue.broken = f.gids[s.via.GID], slices.Clone(s.payload), false, f.sendError != nil
		f.sent = append(f.sent, verbs.Completion{ID: s.id, Err: f.sendError, Ticks: f.ticks(time.Now())})
		if f.sendError == nil {
			f.wire = append(f.wire, s)
		}
	}
	f.waiting = nil
}

// Restart leaves a completion behind, as Soft-RoCE may.
func (s *fakeSender) Restart() error {
	for _, dropped := range s.nic.waiting {
		dropped.via.inUse = false
		s.nic.sent = append(s.nic.sent, verbs.Completion{ID: dropped.id})
	}
	s.broken, s.nic.waiting = false, nil
	return nil
}

func (s *fakeSender) Close() error {
	s.nic.open--
	return s.Restart()
}

type fakeReceiver struct{ *fakeNIC }

func (f *fakeNIC) NewReceiver(uint32) (receiveQueue, error) {
	return fakeReceiver{f}, f.opens("NewReceiver")
}

func (fakeReceiver) Number() uint32 { return 17 }

func (r fakeReceiver) Post(buffer int) error {
	if slices.Contains(r.posted, buffer) {
		r.t.Errorf("buffer %d is posted twice", buffer)
	}
	r.posted = append(r.posted, buffer)
	return r.fails("Post")
}

func (r fakeReceiver) Flush() error {
	if r.deaf = true; !r.keepBuffers {
		for _, buffer := range r.posted {
			r.received = append(r.received, verbs.Completion{ID: uint64(buffer), Err: errFake})
		}
		r.posted = nil
	}
	return nil
}

func (r fakeReceiver) Restart() error {
	r.deaf = false
	return nil
}

func (r fakeReceiver) Close() error {
	r.open--
	return nil
}

// arrive reports whether the NIC had a buffer for a datagram.
func (f *fakeNIC) arrive(to netip.Addr, payload string) bool {
	if f.deaf || len(f.posted) == 0 {
		return false
	}
	buffer, datagram := f.posted[0], append(header(there, to, 61, 26<<2|2), payload...)
	done := verbs.Completion{ID: uint64(buffer), Bytes: copy(f.Buffer(buffer), datagram), Ticks: f.ticks(time.Now())}
	if done.Bytes < len(datagram) {
		done.Err, f.deaf = errFake, true
	}
	f.posted, f.received = f.posted[1:], append(f.received, done)
	return true
}
