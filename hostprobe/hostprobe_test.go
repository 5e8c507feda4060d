package hostprobe

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-sdn/weft/models"
)

// undergo probes for 3 s with a trouble and 3 s without.
func undergo(t *testing.T, lane models.Lane, first trouble) totals {
	t.Helper()
	r := newRig(t)
	r.medium.rdma = map[string]error{"1": nil, "2": nil, "3": nil}
	r.agent(t.Context(), "one", slog.New(slog.DiscardHandler), 1, 2)
	r.agent(t.Context(), "two", slog.New(slog.DiscardHandler), 3)
	time.Sleep(time.Second)
	// The receiver hears of the lane late, which must not look like loss.
	for _, host := range []string{"one", lane.To.Node} {
		r.hub.Send(models.ProbePlan{Host: host, Set: []models.Lane{lane}})
		time.Sleep(250 * time.Millisecond)
	}
	for _, trouble := range []trouble{first, {delay: first.delay % (10 * time.Millisecond)}} {
		r.medium.set(func() { r.medium.trouble = trouble })
		time.Sleep(3 * time.Second)
	}
	return r.totals()
}

func TestWhatIsReportedWithinAHostAndBetweenHosts(t *testing.T) {
	near := func(got, want int) bool { return got >= want-3 && got <= want+3 }
	for name, c := range map[string]struct {
		trouble trouble
		holds   func(got totals, sameHost bool) bool
	}{
		"all well": {trouble{delay: time.Millisecond}, func(g totals, sameHost bool) bool {
			return g.lost+g.unsent+g.remarked == 0 && g.arrived > 490 && (g.delay == time.Millisecond) == sameHost
		}},
		"one in ten lost":          {trouble{dropEvery: 10}, func(g totals, _ bool) bool { return near(g.lost, 30) }},
		"one in ten changed":       {trouble{flipEvery: 10}, func(g totals, _ bool) bool { return near(g.changed, 30) && g.lost == g.changed && g.late == 0 }},
		"large probes just fit":    {trouble{nicMTU: 1500, pathMTU: 1500}, func(g totals, _ bool) bool { return g.lost+g.unsent == 0 }},
		"large probes lost":        {trouble{pathMTU: 1499}, func(g totals, _ bool) bool { return near(g.lost, 75) && g.changed == 0 }},
		"large probes refused":     {trouble{nicMTU: 1499}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.unsent, 75) && g.arrived > 490 }},
		"a black hole":             {trouble{dropEvery: 1}, func(g totals, _ bool) bool { return near(g.lost, 300) }},
		"late, but not lost":       {trouble{delay: 300 * time.Millisecond}, func(g totals, _ bool) bool { return g.lost > 250 && g.late == g.lost }},
		"a stalled receiver":       {trouble{stall: 2 * time.Second}, func(g totals, _ bool) bool { return g.lost == 0 && g.arrived > 0 }},
		"a full receive buffer":    {trouble{tooFull: true}, func(g totals, _ bool) bool { return g.lost == 0 && g.arrived > 0 && g.voided >= 300 }},
		"a stall that fills it":    {trouble{stall: 4 * time.Second, tooFull: true}, func(g totals, _ bool) bool { return g.lost == 0 }},
		"probes that never left":   {trouble{refuse: true}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.unsent, 300) && g.held == 0 }},
		"a paused NIC":             {trouble{paused: true}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.held, 300) && g.unsent == g.held }},
		"a next hop not yet known": {trouble{unresolved: true}, func(g totals, _ bool) bool { return g.lost+g.unsent == 0 && g.arrived < 330 }},
		"another class":            {trouble{remark: true}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.remarked, 300) && g.arrived > 490 }},
		"a stranger's probes":      {trouble{spoof: true}, func(g totals, _ bool) bool { return g.lost == 0 && near(g.malformed, 300) }},
		"probes on the loopback":   {trouble{loopback: true}, func(g totals, _ bool) bool { return near(g.bypassed, 300) && g.arrived < 310 }},
	} {
		for _, lane := range []models.Lane{laneTo(2, false), laneTo(3, false), laneTo(2, true), laneTo(3, true)} {
			receiver := lane.To.Node
			if lane.RoCE && c.trouble.nicMTU+c.trouble.pathMTU > 0 {
				continue // its large probes are smaller
			}
			t.Run(fmt.Sprint(name, " to ", receiver, " RoCE ", lane.RoCE), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					if got := undergo(t, lane, c.trouble); !c.holds(got, receiver == "one") {
						t.Errorf("reported %+v", got)
					}
				})
			})
		}
	}
}

func TestDoubtMakesNoLossyLaneLookBetter(t *testing.T) {
	for _, every := range []time.Duration{700 * time.Millisecond, 1500 * time.Millisecond, 4 * time.Second} {
		for _, lane := range []models.Lane{laneTo(2, false), laneTo(3, false)} {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.medium.dropEvery = 3
				r.agent(t.Context(), "one", quiet, 1, 2)
				r.agent(t.Context(), "two", quiet, 3)
				time.Sleep(time.Second)
				for _, host := range []string{"two", "one"} {
					r.hub.Send(models.ProbePlan{Host: host, Set: []models.Lane{lane}})
				}
				for range 12 * time.Second / every {
					r.medium.set(func() { r.medium.overflowed[door{address: lane.Flow.Dst.Addr()}] = true })
					time.Sleep(every)
				}
				got := r.totals()
				if got.arrived > 2*got.lost+20 || got.voided == 0 || got.arrived+got.lost+got.voided < 1050 {
					t.Errorf("with doubt every %s at %s: %+v", every, lane.To.Node, got)
				}
			})
		}
	}
}

func TestLanesStayOutOfStepAfterAHoldUp(t *testing.T) {
	for _, stall := range []time.Duration{80 * time.Millisecond, 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r, plan := newRig(t), models.ProbePlan{Host: "one"}
			r.agent(t.Context(), "one", quiet, 1, 2)
			time.Sleep(time.Second)
			for id := range models.LaneID(200) {
				lane := laneTo(2, false)
				lane.ID, lane.Rate = id+1, 5
				plan.Set = append(plan.Set, lane)
			}
			r.hub.Send(plan)
			for _, held := range []time.Duration{0, stall, 0} {
				r.medium.set(func() { r.medium.stall = held })
				time.Sleep(3 * time.Second)
			}
			r.medium.set(func() {
				if r.medium.deepest > 50 || r.medium.sent < 4000 {
					t.Errorf("held up for %s, it sent %d, and %d at once", stall, r.medium.sent, r.medium.deepest)
				}
			})
		})
	}
}

func TestGoodNewsOfABurstIsHurried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.agent(t.Context(), "one", slog.New(slog.DiscardHandler), 1, 2)
		time.Sleep(1100 * time.Millisecond) // just past a report
		burst := laneTo(2, false)
		burst.Rate = 1000
		r.hub.Send(models.ProbePlan{Host: "one", Set: []models.Lane{burst}})
		time.Sleep(280 * time.Millisecond)
		early := r.totals().arrived
		time.Sleep(80 * time.Millisecond)
		if due := r.totals().arrived; early != 0 || due < 200 {
			t.Errorf("%d arrivals were told early, and %d when due", early, due)
		}
	})
}

func TestSecondAgentWithOneNameWaitsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var log strings.Builder
		first, stopFirst := context.WithCancel(t.Context())
		second, stopSecond := context.WithCancel(t.Context())
		r.agent(first, "twin", slog.New(slog.DiscardHandler), 1)
		time.Sleep(time.Second)
		r.agent(second, "twin", slog.New(slog.NewTextHandler(&log, nil)), 2)
		time.Sleep(10 * time.Second)
		stopFirst()
		time.Sleep(3 * time.Second)

		var story []string
		for len(r.events) > 0 {
			switch event := (<-r.events).(type) {
			case models.Registration:
				story = append(story, "NIC "+event.Host.NICs[0].Name)
			case models.Departure:
				story = append(story, "gone")
			}
		}
		stopSecond()
		synctest.Wait()
		if want := []string{"NIC 1", "gone", "NIC 2"}; !slices.Equal(story, want) {
			t.Errorf("got %q, want %q", story, want)
		}
		if got := strings.Count(log.String(), "another agent is attached as twin"); got != 1 {
			t.Errorf("the cause was logged %d times:\n%s", got, log.String())
		}
	})
}

func TestAgentThatIsWronglySetUpSaysSo(t *testing.T) {
	for want, agent := range map[string]Agent{
		"is not an address":     {Name: "a", Controller: "nowhere"},
		"no Ethernet interface": {Name: "a", Controller: "127.0.0.1:1", Interfaces: []string{"no-such-nic*"}},
		"interface pattern":     {Name: "a", Controller: "127.0.0.1:1", Interfaces: []string{"["}},
		"holds a space":         {Name: "a b", Controller: "127.0.0.1:1", Transport: fakeHost{}},
	} {
		if err := agent.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
