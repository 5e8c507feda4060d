package hostprobe

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/prober"
	"github.com/weft-sdn/weft/internal/mesh"
	"github.com/weft-sdn/weft/internal/nics/doctor"
	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

const (
	// meshTick is far below the agent's interval, all of which would count as time in the host.
	meshTick = 500 * time.Microsecond

	// meshHost stands for the host's name, which no probe carries.
	meshHost = "self"
)

// Mesh probes between all of the host's own NICs, with no controller, and says whether
// the host, a NIC or the network is at fault. An error means that it could not check. It
// is for Weft's own command line: its types are internal, and may change.
func (a Agent) Mesh(ctx context.Context, options mesh.Options) (_ mesh.Result, err error) {
	if err := options.Check(); err != nil {
		return mesh.Result{}, err
	}
	own := a.Transport == nil
	if a.Transport, err = a.carrier(); err != nil {
		return mesh.Result{}, err
	}
	var r roster
	if own {
		var host doctor.Host
		host, err = doctor.Read(a.Interfaces)
		r = newRoster(host, doctor.Wants{Built: Verbs, OnlyUDP: a.Via == viaUDP, OnlyVerbs: a.Via == viaVerbs})
	} else {
		r.usable, err = a.Transport.NICs()
	}
	if err == nil {
		err = r.confine(a.Prefixes)
	}
	if err != nil {
		return mesh.Result{}, err
	}

	// Some ailments take two looks.
	a.Transport.Examine(r.usable)
	m := meshRun{options: options}
	host := models.Host{Name: meshHost, NICs: r.usable}
	m.prober, err = prober.Open(prober.Config{
		Host: host, Settings: models.ProbeSettings{Port: options.Port, DSCP: options.DSCP, Timeout: options.Timeout},
		Transport: a.Transport, OnlyRoCE: a.Via == viaVerbs, Prefixes: a.Prefixes,
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Watch: m.watch,
	})
	if err != nil {
		return mesh.Result{}, advisePort(err)
	}
	defer func() { err = errors.Join(err, m.prober.Close()) }()

	ready := m.prober.Ready()
	m.survey = mesh.Plan(r.usable, ready.RoCE(host), options)
	m.survey.Obstacles = r.obstacles
	verdict, err := mesh.Settle(&m.survey, options.MaxLoss, func(lanes []int) error {
		err := m.round(ctx, lanes)
		m.survey.Faults = slices.Clone(r.faults)
		for _, ailment := range a.Transport.Examine(r.usable).Ailments {
			m.survey.Faults = append(m.survey.Faults, mesh.Fault{NIC: ailment.NIC, Text: ailment.Text})
		}
		return err
	})
	if err != nil {
		return mesh.Result{}, advisePort(err)
	}
	result := mesh.Summarise(m.survey, verdict, options)
	result.Fallback, result.Notes = ready.Fallback, append(result.Notes, r.notes...)
	result.Stamped = len(r.usable) > 0
	for _, nic := range r.usable {
		health := models.NICHealth{Name: nic.Name}
		m.prober.Describe(&health)
		result.Stamped = result.Stamped && health.SendTime > 0
	}
	return result, nil
}

func advisePort(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; wait for the other check to end, or choose another --port", err)
	}
	return err
}

// A meshRun fills a survey. The lane at index i has the id i+1.
type meshRun struct {
	options mesh.Options
	prober  *prober.Prober
	survey  mesh.Survey
	// hindrance is what kept a probe in through no fault of the host's NICs.
	hindrance error
}

// round sends on some lanes for the duration, and then waits for the last probes' fate.
func (m *meshRun) round(ctx context.Context, lanes []int) error {
	if len(lanes) == 0 {
		return nil
	}
	if err := m.run(ctx, lanes, m.options.Rate/models.Rate(len(lanes)), m.options.Duration); err != nil {
		return err
	}
	// The prober may add half a time-out of grace, and then takes a moment to tell.
	return m.run(ctx, lanes, 0, m.options.Timeout*3/2+100*time.Millisecond)
}

func (m *meshRun) run(ctx context.Context, lanes []int, rate models.Rate, duration time.Duration) error {
	var plan prober.Plan
	for _, i := range lanes {
		l := m.survey.Lanes[i]
		plan.Set = append(plan.Set, prober.Lane{Lane: models.Lane{
			ID: models.LaneID(i + 1), From: models.Port{Node: meshHost, Name: l.From}, To: models.Port{Node: meshHost, Name: l.To},
			Flow: models.Flow{Src: l.Src, Dst: l.Dst}, Rate: rate, Large: l.Large, RoCE: l.RoCE,
			// With no mirror bit, a colour only makes the prober tell of arrivals at once.
			Coloured: true,
		}})
	}
	// Within a tick the prober sends in this order, and the first probes wait longest to be read.
	rand.Shuffle(len(plan.Set), func(i, j int) { plan.Set[i], plan.Set[j] = plan.Set[j], plan.Set[i] })
	if _, err := m.prober.Apply(plan, time.Now()); err != nil {
		return err
	}
	ticker := time.NewTicker(meshTick)
	defer ticker.Stop()
	for end, last := time.Now().Add(duration), false; !last; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		last = time.Now().After(end)
		// A tick reads before it sends, so a second one reads what has just come round.
		for range 2 {
			report, _, err := m.prober.Tick()
			if err = errors.Join(err, m.hindrance); err != nil {
				return err
			}
			m.count(report)
		}
	}
	return nil
}

func (m *meshRun) count(report *models.Report) {
	if report == nil {
		return
	}
	if report.Remarked > 0 {
		m.survey.Remarked, m.survey.Class = m.survey.Remarked+report.Remarked, report.Class
	}
	for _, tally := range report.Tallies {
		l := &m.survey.Lanes[tally.Lane-1]
		l.Arrived += int(tally.Arrived) + len(tally.Late)
		l.Late += len(tally.Late)
		l.Lost += len(tally.Lost) - len(tally.Late)
		for _, loss := range tally.Lost {
			if probe.IsLarge(loss.Seq) {
				l.LostLarge++
			}
		}
		for _, seq := range tally.Late {
			if probe.IsLarge(seq) {
				l.LostLarge--
			}
		}
	}
}

func (m *meshRun) watch(s prober.Sighting) {
	switch l := &m.survey.Lanes[s.Lane-1]; {
	case errors.Is(s.Unsent, syscall.EADDRINUSE), errors.Is(s.Unsent, syscall.EMFILE):
		m.hindrance = fmt.Errorf("sending from %s: %w", l.Src, s.Unsent)
	case errors.Is(s.Unsent, transport.ErrHeld):
		l.Held++
	case s.Unsent != nil:
		l.Unsent, l.Cause = l.Unsent+1, s.Unsent.Error()
	case s.Voided > 0:
		l.Voided += s.Voided
	case s.Bypassed:
		l.Bypassed++
	default:
		l.Time(s.Whole, s.Wire)
	}
}
