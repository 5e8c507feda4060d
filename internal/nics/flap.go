package nics

import (
	"fmt"
	"slices"
	"time"

	"github.com/Mellanox/rdmamap"
)

// These are the controller's rules for a flapping cable. A NIC flaps once it has gone down
// flapFalls times, each within flapWindow of the last. It must then stay up for twice its
// usual gap, and at least minFlapHold.
const (
	flapFalls   = 3
	flapWindow  = 10 * time.Minute
	minFlapHold = 10 * time.Second

	keptFalls = 16
)

// readFalls returns every count of a NIC's falls. A bond stays up while one member flaps,
// and the hardware sees falls too short for the kernel.
func readFalls(stack []string, port *Port) map[string]uint64 {
	counts := map[string]uint64{}
	for _, netdev := range stack {
		if n, ok := netdevDir(netdev).count("carrier_down_count"); ok {
			counts[netdev] = n
		}
	}
	if port != nil {
		if n, ok := port.dir().in(rdmamap.RdmaCountersDir).count("link_downed"); ok {
			counts[port.String()] = n
		}
	}
	return counts
}

// A streak is a NIC's falls, each within flapWindow of the last.
type streak struct {
	last meter
	// seen is how many each counter saw. They see the same falls, though not always at
	// the same look, so count is the most of them and not the sum.
	seen  map[string]uint64
	count uint64
	// times are those of the latest falls, and down is when it was last known to be down.
	times []time.Time
	down  time.Time
}

func (s *streak) note(counts map[string]uint64, up bool, now time.Time) {
	if len(s.times) > 0 && now.Sub(s.times[len(s.times)-1]) > flapWindow {
		s.seen, s.count, s.times = nil, 0, nil
	}
	before := s.count
	last, seen := meter{}, map[string]uint64{}
	for name, value := range counts {
		if old, ok := s.last[name]; ok {
			last[name] = old
		}
		seen[name] = s.seen[name] + last.rise(name, value)
		s.count = max(s.count, seen[name])
	}
	if len(counts) > 0 {
		s.last, s.seen = last, seen
	}
	for range min(s.count-before, keptFalls) {
		s.times = append(s.times[max(len(s.times)-keptFalls+1, 0):], now)
	}
	if !up || s.count > before {
		s.down = now
	}
}

func (s *streak) fault(nic string, now time.Time) (Fault, bool) {
	if s.count < flapFalls {
		return Fault{}, false
	}
	var gaps []time.Duration
	for i, fall := range s.times[1:] {
		gaps = append(gaps, fall.Sub(s.times[i]))
	}
	slices.Sort(gaps)
	hold := min(max(2*gaps[len(gaps)/2], minFlapHold), flapWindow)
	return Fault{
		Text: fmt.Sprintf("%s has gone down %d times, each within 10 minutes of the last; reseat or replace its cable and transceivers, and check their light levels", nic, s.count),
		Fix:  "ethtool -m " + Quote(nic),
	}, now.Sub(s.down) < hold
}
