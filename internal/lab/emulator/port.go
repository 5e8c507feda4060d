package emulator

import (
	"bytes"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

const (
	// A port with no speed sends a packet in this time, and queues as many as BMv2 does.
	packetTime = 20 * time.Microsecond
	queueLimit = blueprint.QueuePackets

	// standingQueue is how long a packet waits at a congested port.
	standingQueue = time.Millisecond

	// maxWaiting bounds the packets that wait at all congested ports together.
	maxWaiting = 1 << 12
)

// A port is one end of a cable.
type port struct {
	name    models.Port
	receive func(frame []byte)
	waiting chan<- waitingFrame
	capture func(at models.Port, frame []byte)
	tap     *atomic.Pointer[WireTap]

	mu   sync.Mutex
	peer *port
	rand *rand.Rand
	down bool
	// impairment is that of the link out, and nil if there is none. corrupt is
	// that of the link in.
	impairment *blueprint.Impairment
	corrupt    models.Share
	doom       doom
	counters   models.Counters
	// drained is when the queue will be empty.
	drained time.Time
	// serialiser is nil for a port with no speed.
	serialiser *serialiser
}

// A place is what a frame got in a port's queue.
type place struct {
	// depth is the number of packets ahead.
	depth uint32
	// With a line, the frame waits there for so long.
	line chan<- waitingFrame
	wait time.Duration
}

type waitingFrame struct {
	port  *port
	frame []byte
	due   time.Time
}

// strikes is called with the lock held.
func (p *port) strikes(share models.Share) bool {
	return share > 0 && p.rand.Float64() < float64(share)
}

// send is for the frames of hosts and of the lab, which pass no switch's queue.
func (p *port) send(frame []byte) {
	p.mu.Lock()
	at, admitted := p.admit(frame)
	p.mu.Unlock()
	if admitted {
		p.dequeue(frame, at)
	}
}

// enqueue reports whether the queue takes a frame that a switch forwards.
func (p *port) enqueue(frame []byte, hairpin bool) (place, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.serialiser != nil {
		return p.admit(frame)
	}
	now := time.Now()
	wait := max(0, p.drained.Sub(now))
	// A looping packet makes all its turns in an instant, but holds only one place.
	if turning := hairpin && p.impairment != nil && p.impairment.Loop; !turning {
		if wait >= queueLimit*packetTime {
			return place{}, false
		}
		p.drained = now.Add(wait + packetTime)
	}
	at, admitted := p.admit(frame)
	at.depth = min(at.depth+uint32(wait/packetTime), queueLimit-1)
	return at, admitted
}

// admit is called with the lock held.
func (p *port) admit(frame []byte) (place, bool) {
	at, admitted := p.congest(frame)
	if admitted && p.serialiser != nil {
		if at, admitted = p.serialiser.take(len(frame), at); !admitted {
			p.counters.QueueDrops++
			p.counters.OutDiscards++
		}
	}
	return at, admitted
}

// congest plays the faults of congestion and pauses.
func (p *port) congest(frame []byte) (place, bool) {
	harm := p.impairment
	if harm == nil || harm.Congest+harm.Paused == 0 || !parse(frame).impairable() {
		return place{}, true
	}
	if p.strikes(harm.Marked()) {
		p.counters.ECNMarks++
	}
	switch {
	case p.strikes(harm.Congest):
		p.counters.QueueDrops++
	case p.strikes(harm.Paused):
	case harm.Congest > 0:
		return place{depth: uint32(standingQueue / packetTime), line: p.waiting, wait: standingQueue}, true
	default:
		return place{}, true
	}
	p.counters.OutDiscards++
	return place{}, false
}

func (p *port) dequeue(frame []byte, at place) {
	if at.line == nil {
		p.transmit(frame)
		return
	}
	select {
	case at.line <- waitingFrame{port: p, frame: frame, due: time.Now().Add(at.wait)}:
	default:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.counters.QueueDrops++
		p.counters.OutDiscards++
	}
}

// release sends what waits in a line, in order, until it is done. A port with a speed has
// its own. Congested ports share one, since all their frames wait alike.
func release(done <-chan struct{}, waiting <-chan waitingFrame) {
	for {
		select {
		case <-done:
			return
		case w := <-waiting:
			time.Sleep(time.Until(w.due))
			w.port.transmit(w.frame)
		}
	}
}

// transmit leaves the frame as it is; whoever changes one copies it first.
func (p *port) transmit(frame []byte) {
	p.mu.Lock()
	link, sent, to := models.Link{From: p.name, To: p.peer.name}, frame, p.peer
	switch {
	case p.down:
		to = nil
		p.counters.OutDiscards++ // as Linux does for a port with no carrier
	case p.doom.takes(frame):
		to = nil
	case p.impairment != nil:
		frame, to = p.impair(frame)
	}
	if to != nil {
		link.To = to.name
		p.counters.OutPackets++
		p.counters.OutOctets += uint64(len(frame))
	}
	p.mu.Unlock()

	arrived := to != nil && to.accept(frame)
	if tap := p.tap.Load(); tap != nil && *tap != nil {
		(*tap)(link, sent, !arrived)
	}
	if !arrived {
		return
	}
	if to.capture != nil {
		to.capture(to.name, frame)
	}
	to.receive(frame)
}

// accept counts a frame in, and reports whether it is sound.
func (p *port) accept(frame []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.strikes(p.corrupt) {
		p.counters.InErrors++
		p.counters.InFCSErrors++
		return false
	}
	p.counters.InPackets++
	p.counters.InOctets += uint64(len(frame))
	return true
}

// impair returns what becomes of a frame, and the port that it reaches, or nil.
// It is called with the lock held.
func (p *port) impair(frame []byte) ([]byte, *port) {
	harm, packet := p.impairment, parse(frame)
	for _, silent := range harm.Silent {
		if p.strikes(silent.Loss) || packet.impairable() && swallows(silent, packet) {
			return nil, nil
		}
		if at := packet.udpPayload(); packet.impairable() && at > 0 && at < len(frame) && p.strikes(silent.Flip) {
			frame = bytes.Clone(frame)
			frame[at] ^= silent.FlipBit
		}
	}
	if harm.Loop && packet.impairable() && (!harm.LoopPrefix.IsValid() || harm.LoopPrefix.Contains(packet.destination())) {
		return frame, p
	}
	return frame, p.peer
}

func swallows(silent blueprint.Silent, packet parsed) bool {
	return silent.MTU > 0 && packet.length > silent.MTU || silent.Hole.Contains(packet.destination()) ||
		silent.Flows > 0 && packet.hasPorts() && flowPoint(packet, silent.FlowsSeed) < silent.Flows
}

// flowPoint spreads 5-tuples evenly from 0 to 1, with no kinship to the
// pipeline's CRC.
func flowPoint(packet parsed, seed uint32) models.Share {
	hash := fnv.New64a()
	hash.Write(packet.key())
	return models.Share(rand.NewPCG(hash.Sum64(), uint64(seed)).Uint64()>>11) / (1 << 53)
}
