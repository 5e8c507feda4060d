package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/lab/workload"
	"github.com/weft-sdn/weft/models"
)

const (
	// A job sends what is due at each tick, and makes good no more than maxHeldUp.
	loadTick  = 2 * time.Millisecond
	maxHeldUp = 20 * time.Millisecond

	// shortestRound bounds how often a flow changes its rate on fast links.
	shortestRound = 20 * time.Millisecond

	// nicShare leaves room for probes, so that a NIC's own queue stays short.
	nicShare = 0.97

	// Unless they are given a rate, small flows together take smallLoad of the NICs, and
	// none more than smallShare of its own.
	smallLoad, smallShare = 0.3, 0.005

	leastLoadRate models.BitRate = 1e3
	shortestPhase                = 10 * time.Millisecond
)

// A Load is a job's traffic: UDP packets of the largest size. All but small flows back off
// when they lose packets, and take up room when they do not.
type Load struct {
	// Pattern, Flows and Seed are as for workload.Draw.
	Pattern workload.Pattern `json:"pattern"`
	Flows   int              `json:"flows"`
	Seed    uint64           `json:"seed"`
	// Chosen flows, if there are any, are sent in place of drawn ones.
	Chosen []models.Flow `json:"-"`
	// Rate is the most that a large flow sends, and what a small one does.
	Rate models.BitRate `json:"rate"`
	// With On and Off, all flows send and rest in turn.
	On  time.Duration `json:"on"`
	Off time.Duration `json:"off"`
}

// Draw checks a load, and returns its flows.
func (l *Lab) Draw(load Load) ([]models.Flow, error) {
	switch {
	case load.Rate != 0 && !(load.Rate >= leastLoadRate && load.Rate <= mostSpeed):
		return nil, fmt.Errorf("--rate must be from %s to %s, not %s", FormatSpeed(leastLoadRate), FormatSpeed(mostSpeed), FormatSpeed(load.Rate))
	case (load.On == 0) != (load.Off == 0):
		return nil, errors.New("--on and --off go together; give both or neither")
	case load.On != 0 && (min(load.On, load.Off) < shortestPhase || max(load.On, load.Off) > time.Hour):
		return nil, fmt.Errorf("--on and --off must each be from %s to 1h, not %s and %s", shortestPhase, load.On, load.Off)
	case len(load.Chosen) > 0:
		return load.Chosen, nil
	}
	return workload.Draw(l.Fabric, load.Pattern, load.Flows, load.Seed)
}

// A Job is a load that is ready to be sent.
type Job struct {
	lab     *Lab
	load    Load
	senders []*sender
	byNIC   map[models.Port][]*sender
	// limited is set if the data plane, and not the NICs, bounds what is sent.
	limited bool
	// since is when the count began.
	since time.Time
}

// NewJob prepares a load. Its limits follow from the speeds of the moment.
func (l *Lab) NewJob(load Load) (*Job, error) {
	flows, err := l.Draw(load)
	if err != nil {
		return nil, err
	}
	j := &Job{lab: l, load: load, byNIC: map[models.Port][]*sender{}, since: time.Now()}
	for _, flow := range flows {
		stream := Stream{Flow: flow, DSCP: trafficDSCP, Sizes: []int{blueprint.MTU}}.WithDefaults()
		s := &sender{flow: stream.Flow, number: l.streams.last.Add(1), receipts: receipts{ttl: stream.TTL, carried: map[models.Port]uint64{}}}
		if s.flight, err = l.prepare(stream, s.number); err != nil {
			return nil, err
		}
		s.flight.receipts = &s.receipts
		j.senders, j.byNIC[s.flight.from.port] = append(j.senders, s), append(j.byNIC[s.flight.from.port], s)
	}
	j.setCeilings()
	return j, nil
}

func (j *Job) setCeilings() {
	var most models.BitRate
	for nic, senders := range j.byNIC {
		speed, rate := j.lab.Speed(nic), j.load.Rate
		if j.load.Pattern == workload.SmallFlows && rate == 0 {
			rate = speed * min(smallShare, smallLoad*models.BitRate(len(j.lab.traffic.nics))/models.BitRate(len(j.senders)))
		}
		ceiling := min(cmp.Or(rate, speed), nicShare*speed)
		for _, s := range senders {
			s.ceiling = ceiling
		}
		most += min(nicShare*speed, ceiling*models.BitRate(len(senders)))
	}
	room := models.BitRate(j.lab.pace.load) * frameBits
	j.limited = most > room
	for nic, senders := range j.byNIC {
		for _, s := range senders {
			if j.limited {
				s.ceiling = min(s.ceiling, room/models.BitRate(len(j.senders)))
			}
			s.share = min(s.ceiling, nicShare*j.lab.Speed(nic)/models.BitRate(len(senders)))
			s.rate = s.share
		}
	}
}

// Run sends until ctx ends. It may be called once.
func (j *Job) Run(ctx context.Context) {
	l, random := j.lab, rand.New(rand.NewPCG(j.load.Seed, 1))
	for _, s := range j.senders {
		s.credit = random.Float64() // or all would send at one tick
		l.streams.flights.Store(s.number, s.flight)
		defer l.streams.flights.Delete(s.number)
	}
	ticker := time.NewTicker(loadTick)
	defer ticker.Stop()
	began, round := time.Now(), max(l.queueTime(), shortestRound)
	var due []*sender
	for last, inRound := began, time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		passed := min(time.Since(last), maxHeldUp)
		if last = time.Now(); j.load.On != 0 && last.Sub(began)%(j.load.On+j.load.Off) >= j.load.On {
			continue
		}
		if inRound += passed; inRound >= round && j.load.Pattern != workload.SmallFlows {
			inRound = 0
			j.adapt()
		}
		due = due[:0]
		for _, s := range j.senders {
			for s.credit = min(s.credit+float64(s.rate)/frameBits*passed.Seconds(), maxCatchUp); s.credit >= 1; s.credit-- {
				due = append(due, s)
			}
		}
		// In a fixed order, the last flow would take all the drops of a full queue.
		random.Shuffle(len(due), func(a, b int) { due[a], due[b] = due[b], due[a] })
		for _, s := range due {
			l.Send(s.flight.from.port, s.flight.frames.print(s.sent))
			s.sent++
		}
	}
}

// adapt ends a round. The flows of one NIC share it in proportion to their rates.
func (j *Job) adapt() {
	for nic, senders := range j.byNIC {
		var sum models.BitRate
		for _, s := range senders {
			s.adapt()
			sum += s.rate
		}
		fits := min(1, nicShare*j.lab.Speed(nic)/sum)
		for _, s := range senders {
			s.rate *= fits
		}
	}
}

// Load runs a job until ctx ends, which is no error, and counts it.
func (l *Lab) Load(ctx context.Context, load Load) (LoadCount, error) {
	job, err := l.NewJob(load)
	if err != nil {
		return LoadCount{}, err
	}
	job.Run(ctx)
	return job.Count(), nil
}
