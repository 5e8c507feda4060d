package evidence

import (
	"math"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// Rates are fitted this soon after lanes have moved, and this often anyway, for
	// the sake of rotation.
	balanceInterval = 500 * time.Millisecond
	refitInterval   = 15 * time.Second
	balanceRounds   = 6

	// tolerance is the change of a lane's rate that is worth telling its hosts.
	tolerance = 0.03
)

type rates struct {
	unbalanced bool
	balanced   time.Time
	// renewed counts the lanes that have found a new path since then.
	renewed int
	// steady is the sum over all lanes.
	steady models.Rate

	refocus bool
	boosted []*lane
	// byLink holds what has been added on each link.
	byLink []models.Rate
}

// slowest is the rate of a scout, and the least of any lane.
func (s *Lanes) slowest() models.Rate { return min(max(1, s.config.Rate/100), s.config.Rate/10) }

// settle gives a lane that has shown its path, or will not, its steady rate. The
// lanes that share a link with it make room.
func (s *Lanes) settle(l *lane) {
	if l.base == 0 {
		l.base, s.rates.unbalanced = s.slowest(), s.rates.unbalanced || l.role != scout
	}
	if l.role != scout {
		s.rates.renewed++
		s.rates.unbalanced = s.rates.unbalanced || float64(s.rates.renewed) > tolerance*float64(len(s.all))
	}
	l.learning, s.changed = false, append(s.changed, l)
	s.rates.refocus = s.rates.refocus || l.boost > 0 || l.suspected || l.role >= trial
	if l.located() {
		s.relieve(l)
	}
}

// relieve slows the lanes on each of a lane's links that carries too much.
func (s *Lanes) relieve(l *lane) {
	for _, h := range l.trunks() {
		var fixed, free models.Rate
		for _, other := range s.crossing[h.link] {
			if other.base > s.slowest() {
				free += other.base
			} else {
				fixed += other.base
			}
		}
		if fixed+free <= s.config.Rate {
			continue
		}
		// Slow lanes are spared, unless they alone are too many.
		spared := fixed < s.config.Rate/2
		scale := (1 - tolerance/3) * s.config.Rate / (fixed + free)
		if spared {
			scale = ((1-tolerance/3)*s.config.Rate - fixed) / free
		}
		for _, other := range s.crossing[h.link] {
			if !spared || other.base > s.slowest() {
				other.base *= scale
				s.changed = append(s.changed, other)
			}
		}
	}
}

// balance fits the lanes' rates so that each link between switches carries the
// configured one, as nearly as it can without exceeding it.
func (s *Lanes) balance(now time.Time) {
	r := &s.rates
	if since := now.Sub(r.balanced); since < balanceInterval || !r.unbalanced && since < refitInterval {
		return
	}
	r.unbalanced, r.balanced, r.renewed = false, now, 0

	known := make([]*lane, 0, len(s.all))
	wanted := make([]models.Rate, 0, len(s.all))
	for _, l := range s.all {
		switch {
		case l.id == 0 || l.learning:
		case l.located() && len(l.path) > 2:
			known, wanted = append(known, l), append(wanted, l.base)
		case l.role != scout:
			s.retune(l, s.config.Rate/lanesPerUplink)
		}
	}
	load := make([]models.Rate, len(s.crossing))
	for round := range balanceRounds + 1 {
		clear(load)
		for i, l := range known {
			for _, link := range l.trunkLinks(s) {
				load[link] += wanted[i]
			}
		}
		for i, l := range known {
			var sum, busiest models.Rate
			for _, link := range l.trunkLinks(s) {
				sum, busiest = sum+load[link], max(busiest, load[link])
			}
			switch {
			case l.role == scout:
			case round < balanceRounds:
				wanted[i] = max(s.slowest(), wanted[i]*s.config.Rate*models.Rate(len(l.path)-2)/sum)
			default:
				wanted[i] = max(s.slowest(), wanted[i]*s.config.Rate/busiest)
			}
		}
	}

	before := len(s.changed)
	for i, l := range known {
		s.retune(l, wanted[i])
	}
	for _, l := range s.changed[before:] {
		s.relieve(l)
	}
	r.steady = 0
	for _, l := range s.all {
		r.steady += l.base
	}
	r.refocus = true
}

func (s *Lanes) retune(l *lane, rate models.Rate) {
	if math.Abs(float64(rate-l.base)) > tolerance*float64(l.base) {
		l.base, s.changed = rate, append(s.changed, l)
	}
}
