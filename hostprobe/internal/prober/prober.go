// Package prober sends and receives one host's lanes. It has no goroutine of
// its own: the agent calls Tick, and passes on what that returns.
package prober

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/ledger"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

const (
	// Interval is how often Tick should be called.
	Interval = 5 * time.Millisecond

	// MaxRate and maxLanes bound what a controller can ask of one host.
	MaxRate  models.Rate = 20000
	maxLanes             = 1 << 14
)

// Config describes the host and the fabric's settings.
type Config struct {
	Host     models.Host
	Settings models.ProbeSettings
	// Synced says that this host's clock may be compared with other hosts'.
	Synced    bool
	Transport transport.Transport
	Rand      *rand.Rand
}

// A Notice says that every probe of a lane below a sequence number has left.
type Notice struct {
	Lane models.LaneID
	Sent uint64
}

// A Prober works the lanes of one host.
type Prober struct {
	config    Config
	endpoints map[netip.Addr]transport.Endpoint
	lanes     map[models.LaneID]*lane
	asked     models.Rate // the sum over the lanes that the host sends
	buffer    []byte

	// early holds, for lanes whose probes came before their plan, the first
	// sequence number that has not been thrown away.
	early map[models.LaneID]earlyLane

	report     models.Report
	lastTick   time.Time
	holdUntil  time.Time // no verdicts before this
	voidUntil  time.Time // no losses among probes heard of before this
	nextReport time.Time
	nextHurry  time.Time
}

type earlyLane struct {
	next  uint64
	heard time.Time
}

type lane struct {
	models.Lane

	// The sending end, if it is on this host.
	out     transport.Endpoint
	due     time.Time
	sent    uint64
	noticed uint64

	// The receiving end, if it is on this host.
	in *ledger.Ledger
}

// Open starts to listen on every address of the host's NICs.
func Open(config Config) (*Prober, error) {
	p := &Prober{
		config: config, endpoints: map[netip.Addr]transport.Endpoint{},
		lanes: map[models.LaneID]*lane{}, early: map[models.LaneID]earlyLane{},
	}
	for _, nic := range config.Host.NICs {
		for _, address := range nic.Addresses {
			local := netip.AddrPortFrom(address.Addr(), config.Settings.Port)
			endpoint, err := config.Transport.Open(nic.Name, local)
			if err != nil {
				return nil, errors.Join(fmt.Errorf("listening for probes on %s at %s: %w", nic.Name, local, err), p.Close())
			}
			p.endpoints[local.Addr()] = endpoint
		}
	}
	return p, nil
}

// Close stops all probing.
func (p *Prober) Close() error {
	var errs []error
	for _, endpoint := range p.endpoints {
		errs = append(errs, endpoint.Close())
	}
	return errors.Join(errs...)
}

// Apply changes the lanes.
func (p *Prober) Apply(plan models.ProbePlan, now time.Time) error {
	for _, id := range plan.Remove {
		delete(p.lanes, id)
	}
	for _, spec := range plan.Set {
		if err := p.set(spec, now); err != nil {
			return fmt.Errorf("lane %s to %s: %w", spec.From, spec.To, err)
		}
	}
	p.asked = 0
	for _, l := range p.lanes {
		if l.out != nil {
			p.asked += l.Rate
		}
	}
	return nil
}

func (p *Prober) set(spec models.Lane, now time.Time) error {
	l := p.lanes[spec.ID]
	if l == nil {
		if len(p.lanes) >= maxLanes {
			return fmt.Errorf("an agent works at most %d lanes", maxLanes)
		}
		l = &lane{}
		if spec.From.Node == p.config.Host.Name {
			if l.out = p.endpoints[spec.Flow.Src.Addr()]; l.out == nil {
				return fmt.Errorf("%s is not an address of this host", spec.Flow.Src.Addr())
			}
		}
		if spec.To.Node == p.config.Host.Name {
			l.in = new(ledger.Ledger)
			if early, heard := p.early[spec.ID]; heard || l.out != nil {
				l.in.Open(early.next)
			}
		}
		p.lanes[spec.ID] = l
	}
	// A random phase keeps lanes from sending in step.
	if spec.Rate > 0 {
		due := now.Add(time.Duration(p.config.Rand.Float64() * float64(gap(spec.Rate))))
		if l.Rate == 0 || due.Before(l.due) && spec.Rate > l.Rate {
			l.due = due
		}
	}
	l.Lane = spec
	return nil
}

// gap is the time between two probes.
func gap(rate models.Rate) time.Duration {
	return time.Duration(float64(time.Second) / float64(max(rate, 0.001)))
}

// Hear takes in what other hosts have sent towards this one.
func (p *Prober) Hear(notices []Notice, now time.Time) {
	for _, notice := range notices {
		if l := p.lanes[notice.Lane]; l != nil && l.in != nil && l.out == nil {
			l.in.Sent(notice.Sent, now)
		}
	}
}

// Tick receives, judges and sends. It returns a report if one is due, and the
// notices that other hosts should hear.
func (p *Prober) Tick() (*models.Report, []Notice, error) {
	now := time.Now()
	if err := p.receive(now); err != nil {
		return nil, nil, err
	}
	p.settle(now)
	p.send()
	report, notices := p.gather(now)
	return report, notices, nil
}
