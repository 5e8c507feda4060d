package agent

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/weft-sdn/weft/models"
)

// leastShare is how much of the real loss must be reported, and of all probes settled.
// An agent may pass over what it cannot vouch for, but not over much.
const leastShare = 0.9

// A doom holds the probes of the lossy lane that the network drops, by the low 16 bits
// of their sequence numbers. Knowing each keeps a false loss from standing in for a missed one.
type doom map[uint16]bool

// newDoom picks one probe in each hundred.
func newDoom(random *rand.Rand) doom {
	const every = 100
	d := doom{}
	for first := 0; first+every <= math.MaxUint16; first += every {
		d[uint16(first+random.IntN(every))] = true
	}
	return d
}

// among counts the doomed of a lane's first probes.
func (d doom) among(sent uint64) (n uint64) {
	for seq := range sent {
		if d[uint16(seq)] {
			n++
		}
	}
	return n
}

// counts are the network's own.
type counts struct {
	// sent is of both hosts, byMeasured of one, and onLossy of one lane.
	sent, byMeasured, onLossy uint64
	dropped                   uint64
}

// A score holds the agents' reports against the doom.
type score struct {
	doom doom
	// between is set for the lanes from host to host.
	between map[models.LaneID]bool

	// named holds the doomed probes that stand reported.
	named                              map[uint64]bool
	falseLoss, settled, settledBetween uint64
	// through holds how far each lane has been told of.
	through map[models.LaneID]uint64
	// These are of the lossy lane.
	arrived, lost uint64
}

func newScore(d doom, lanes []models.Lane) *score {
	s := &score{doom: d, between: map[models.LaneID]bool{}, named: map[uint64]bool{}, through: map[models.LaneID]uint64{}}
	for _, lane := range lanes {
		s.between[lane.ID] = lane.From.Node != lane.To.Node
	}
	return s
}

func (s *score) add(tally models.Tally) {
	lossy, lost := tally.Lane == lossyLane, uint64(len(tally.Lost))
	s.through[tally.Lane] = tally.Through
	if s.settled += tally.Arrived + lost; s.between[tally.Lane] {
		s.settledBetween += tally.Arrived + lost
	}
	for _, loss := range tally.Lost {
		if lossy && s.doom[uint16(loss.Seq)] && !s.named[loss.Seq] {
			s.named[loss.Seq] = true
		} else {
			s.falseLoss++
		}
	}
	if lossy {
		late := uint64(len(tally.Late))
		s.arrived, s.lost = s.arrived+tally.Arrived+late, s.lost+lost-late
		for _, seq := range tally.Late {
			delete(s.named, seq)
		}
	}
}

// told counts the probes of which no report is still to come.
func (s *score) told() (n uint64) {
	for _, through := range s.through {
		n += through
	}
	return n
}

// finish adds the figures of loss, and says why they prove nothing, if that is so.
func (s *score) finish(f *Figures, network counts) error {
	f.FalseLoss, f.Dropped, f.Reported = s.falseLoss, network.dropped, uint64(len(s.named))
	f.Sent, f.Settled, f.SettledBetween = network.sent, s.settled, s.settledBetween
	f.LaneLoss = percent(float64(s.lost), float64(max(1, s.lost+s.arrived)))
	switch doomed := s.doom.among(network.onLossy); {
	case f.Dropped != doomed:
		return fmt.Errorf("the network dropped %d probes and should have dropped %d, so its count is no truth", f.Dropped, doomed)
	case f.Dropped == 0 || float64(f.Reported) < leastShare*float64(f.Dropped):
		return fmt.Errorf("the real loss was not reported: the agent named %d of the %d probes that the network dropped", f.Reported, f.Dropped)
	case f.SettledBetween == 0 || float64(f.Settled) < leastShare*float64(f.Sent):
		return fmt.Errorf("the agents spoke for only %d of %d probes, %d of them between hosts", f.Settled, f.Sent, f.SettledBetween)
	}
	return nil
}

// CheckRate says if the agent fell so far short of its rate, as on a machine that is
// overloaded, that its CPU time flatters it.
func (f Figures) CheckRate() error {
	const least = 0.95 * float64(totalRate)
	if f.ProbeRate < least {
		return fmt.Errorf("the agent sent %g probes a second and not %g, so cpu_pct is too low; run this on a quiet machine", f.ProbeRate, totalRate)
	}
	return nil
}

// percent is rounded to two decimals.
func percent(part, whole float64) float64 { return math.Round(1e4*part/whole) / 100 }
