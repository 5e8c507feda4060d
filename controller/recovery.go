package controller

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/evidence"
	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/models"
)

const (
	// A link that lost probes returns after a clean run in which, unrepaired, it
	// would have lost expectedLosses. That happens by chance once in 1e8 runs,
	// which leaves room for its loss having been overestimated.
	expectedLosses = 18
	minCleanRun    = 200
	maxCleanRun    = 50000

	// minCleanTime keeps a link that comes and goes from returning in between.
	minCleanTime = time.Second

	// It takes this many losses, over this long, to show that a fault has changed.
	changeLosses = 30
	changeTime   = time.Second

	// alonePatience outlasts the time between two reports of a lane.
	alonePatience = 2 * time.Second

	// unprobedHold is how long a port must stay up if no probe can test it.
	unprobedHold = 5 * time.Second
)

// A trial counts the probes by which a faulty link may prove itself again.
type trial struct {
	of   *incident
	link fabric.LinkID
	// sample runs up to the last loss, and gives the rate to beat. recent is the
	// part of it since recentSince.
	sample
	recent      sample
	recentSince time.Time
	// clean probes have crossed since the last loss, which was at since.
	clean uint64
	since time.Time
	// testedAlone is when a lane that crosses no other faulty link last reported.
	testedAlone time.Time
}

type sample struct{ sent, lost uint64 }

func (s *sample) add(sent, lost uint64) { s.sent, s.lost = s.sent+sent, s.lost+lost }

func (s *sample) loss() models.Share { return models.Share(s.lost) / models.Share(max(1, s.sent)) }

func (t *trial) restart(now time.Time) { t.clean, t.since = 0, now }

func (t *trial) needed() uint64 {
	if t.lost == 0 {
		return minCleanRun
	}
	run := math.Ceil(expectedLosses * float64(t.sent) / float64(t.lost))
	return uint64(min(max(run, minCleanRun), maxCleanRun))
}

// creditIncidents counts an outcome towards the faulty links that its lane
// crosses.
func (c *Core) creditIncidents(outcome evidence.Outcome) {
	var faulty []fabric.LinkID
	for _, link := range outcome.Links {
		if c.incidents.byLink[link] != nil {
			faulty = append(faulty, link)
		}
	}
	for _, link := range faulty {
		if !outcome.Crosses(link) {
			continue
		}
		lost := uint64(len(slices.DeleteFunc(slices.Clone(outcome.Lost), func(loss locate.Loss) bool { return !slices.Contains(loss.Links, link) })))
		for _, t := range c.incidents.byLink[link] {
			t.credit(outcome.Arrived, lost, len(faulty) == 1, c.now)
		}
		if len(faulty) == 1 {
			c.incidents.lost[link] += lost
		}
	}
}

// credit takes a lane's probes. A lane that crosses other faulty links too could
// keep this one out for their losses, so it counts only when there is no other,
// and then says nothing of the rate.
func (t *trial) credit(arrived, lost uint64, alone bool, now time.Time) {
	if alone {
		t.testedAlone = now
	} else if now.Sub(t.testedAlone) < alonePatience {
		return
	}
	t.clean += arrived
	if lost == 0 {
		return
	}
	if alone {
		t.add(t.clean+lost, lost)
		t.recent.add(t.clean+lost, lost)
	}
	t.restart(now)
}

// reviewIncidents closes the incidents whose links have proved themselves.
func (c *Core) reviewIncidents() {
	for _, i := range slices.Clone(c.incidents.open) {
		if reason, over := c.recovered(i); over {
			c.close(i, reason)
		} else if i.Kind == models.KindLoss {
			c.refine(i)
		}
	}
}

// refine renews the loss estimate each time that it has twice the probes to go
// on, which is seldom enough to store. If the fault has changed, it starts over.
func (c *Core) refine(i *incident) {
	t, changed := i.trials[0], false
	if t.recent.lost >= changeLosses && c.now.Sub(t.recentSince) >= changeTime {
		was, is := i.Loss, t.recent.loss()
		if changed = is > 2*was || is < was/2 || was < blackHole && is > (1+blackHole)/2; changed {
			t.sample = t.recent
		}
		t.recent, t.recentSince = sample{}, c.now
	}
	if !changed && t.sent < 2*max(1, i.Probed) {
		return
	}
	i.Loss, i.Probed = t.loss(), t.sent
	if c.reconsider(false); changed {
		c.note(i, models.NewsIncidentUpdate, "now loses "+i.Loss.String())
	} else {
		c.effects.Save.Incidents = append(c.effects.Save.Incidents, i.Incident)
	}
}

func (c *Core) recovered(i *incident) (reason string, over bool) {
	if c.graph.IsDown(i.link()) {
		return "", false
	}
	var clean uint64
	for _, t := range i.trials {
		waited := c.now.Sub(t.since)
		passed := t.clean >= t.needed() && waited >= minCleanTime
		// A port that is up has done what it failed to do, if nothing can test it
		// further. A link that lost probes has to deliver some.
		untestable := !passed && i.Kind == models.KindDown && waited >= unprobedHold && !c.lanes.Watches(t.link)
		if !passed && !untestable {
			return "", false
		}
		clean += t.clean
	}
	if clean == 0 {
		return fmt.Sprintf("back in service: up for %s, and no probe can reach it", unprobedHold), true
	}
	return fmt.Sprintf("back in service after %d clean probes in a row", clean), true
}
