package lab

import (
	"sync"

	"github.com/weft-sdn/weft/models"
)

const (
	// In each round, a flow adds increase of its share of its NIC, or after a loss keeps
	// decrease of its rate. It never falls below trickle of that share.
	increase, decrease, trickle = 0.03, 0.8, 0.05

	// silentRounds is how long packets may go unanswered before they count as lost. It is
	// longer than a full queue at every hop.
	silentRounds = 8

	maxHops = 6
)

// A sender is one flow of a job, with the congestion control of a transport. It learns at
// once of each packet that arrives, and of a loss from the gap that it leaves.
type sender struct {
	flow     models.Flow
	number   uint32
	flight   *flight
	receipts receipts

	rate, share, ceiling models.BitRate
	// credit is in packets.
	credit float64
	sent   uint32

	// These are as at the end of the last round.
	heard, lost uint32
	silence     int
	// recovery is the first packet after the last decrease. Earlier ones cause no other.
	recovery uint32
}

func (s *sender) adapt() {
	heard, lost := s.receipts.progress()
	if s.silence++; heard != s.heard || heard == s.sent {
		s.silence = 0
	}
	switch {
	case s.silence >= silentRounds || lost > s.lost && s.heard >= s.recovery:
		s.rate, s.recovery = max(decrease*s.rate, trickle*s.share), s.sent
	case heard > s.recovery:
		s.rate = min(s.rate+increase*s.share, s.ceiling)
	}
	s.heard, s.lost = heard, lost
}

// receipts are what the lab has seen of a flow, at all ports.
type receipts struct {
	ttl uint8

	mu sync.Mutex
	// heard follows the highest serial number that has been delivered.
	heard, delivered uint32
	// path holds the port that was last reached at each hop.
	path [maxHops]models.Port
	// carried counts bytes by the port that they reached, since the last Count.
	carried map[models.Port]uint64
}

func (r *receipts) note(at models.Port, frame []byte, serial uint32, delivered bool) {
	ip := frame[ethernetBytes:]
	hop := r.ttl - ip[7]
	if ip[0]>>4 == 4 {
		hop = r.ttl - ip[8]
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.carried[at] += uint64(len(frame))
	if hop < maxHops {
		r.path[hop] = at
	}
	if delivered {
		r.heard, r.delivered = max(r.heard, serial+1), r.delivered+1
	}
}

func (r *receipts) progress() (heard, lost uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard, r.heard - r.delivered
}

// take returns what has been seen since it was last called.
func (r *receipts) take() (path [maxHops]models.Port, carried map[models.Port]uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	path, carried = r.path, r.carried
	r.path, r.carried = [maxHops]models.Port{}, map[models.Port]uint64{}
	return path, carried
}
