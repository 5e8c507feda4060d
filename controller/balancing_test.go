package controller_test

import (
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

// A job is a site that balances, and its large flows.
type job struct {
	*site
	flows []*sim.Flow
	speed models.BitRate
}

func newJob(t *testing.T, policy models.Policy) *job {
	t.Helper()
	return jobAt(newSite(t, policy))
}

func jobAt(s *site) *job {
	j := &job{site: s}
	j.speed = j.Links[0].Speed()
	j.SetLoad(0)
	j.Reconfigure(func(c *controller.Config) {
		c.Rate, c.Balance = 10, models.BalanceSettings{SampleRate: 30, Large: 0.02, Linger: time.Minute, Pins: 100, Weights: true}
	})
	j.pass(2 * time.Second)
	return j
}

// collide starts flows from leaf1's NICs to leaf2's that all take one spine.
func (j *job) collide(count int, limit models.BitRate) {
	for port := uint16(1); len(j.flows) < count; port++ {
		i := len(j.flows)
		flow := j.Start(j.Leaves[0].NICs[i], j.Leaves[1].NICs[i], port, limit)
		if i == 0 || flow.Path()[1] == j.flows[0].Path()[1] {
			j.flows = append(j.flows, flow)
		} else {
			flow.Stop()
		}
	}
}

func (j *job) apart() bool {
	return !slices.ContainsFunc(j.flows, func(f *sim.Flow) bool { return f.Rate() < 0.99*j.speed })
}

func (j *job) plansOf(kind models.PlanKind) []models.Plan {
	return slices.DeleteFunc(j.Core.Plans(), func(p models.Plan) bool { return p.Kind != kind })
}

func (j *job) latest(kind models.PlanKind) models.Plan {
	plans := append([]models.Plan{{}}, j.plansOf(kind)...)
	return plans[len(plans)-1]
}

func (j *job) balance(workload ...models.Transfer) models.Balance {
	j.Helper()
	report, err := j.Core.Balance(workload)
	j.want(err == nil, "there is a balance")
	return report
}

func (j *job) list(query models.FlowQuery) models.FlowList {
	j.Helper()
	list, err := j.Core.Flows(query)
	j.want(err == nil, "there is a list")
	return list
}

func (j *job) forecast(scenario models.Scenario) models.Forecast {
	j.Helper()
	forecast, err := j.Core.Forecast(scenario)
	j.want(err == nil, "there is a forecast")
	return forecast
}

func (j *job) near(what string, got, want, within float64) {
	j.Helper()
	if !(math.Abs(got-want) <= within) {
		j.Errorf("%s is %g, want %g", what, got, want)
	}
}

// uniform offers each leaf's uplinks a share of their speed, in small flows.
func (j *job) uniform(share models.BitRate) {
	for _, from := range j.Leaves {
		for _, to := range j.Leaves {
			if from != to {
				j.SetDemand(from, to, share*2*j.speed)
			}
		}
	}
}

func (j *job) peak() (highest float64) {
	for _, link := range j.Links {
		if link.IsTrunk() {
			highest = max(highest, float64(j.LoadOn(link)/link.Speed()))
		}
	}
	return highest
}

func TestCollidingFlowsAreShownForeseenAndPinnedOnApproval(t *testing.T) {
	j := newJob(t, models.Policy{Mode: models.ModeApprove})
	j.collide(3, sim.Greedy)
	shared := j.flows[0].Path()[1]
	j.until("a plan waits", func() bool { return j.latest(models.PlanPins).State == models.PlanPending })

	list := j.list(models.FlowQuery{Through: shared.Name.From})
	j.want(len(list.Flows) == 3 && len(j.list(models.FlowQuery{Through: node("leaf3")}).Flows) == 0, "the flows are listed by the links that they cross")
	for _, f := range list.Flows {
		j.near("a rate", float64(f.Rate/j.speed), 1.0/3, 0.02)
		j.want(f.Located && len(f.Path) == 4 && f.Path[1] == shared.Name && f.Demand == j.speed, "each has its path and its demand")
	}
	// One link of four has 3 flows for an ideal of 0.75, and the others none.
	report := j.balance()
	j.near("the metric by flows", report.Overall.ByFlows, 150, 1e-6)
	j.near("the metric by bytes", report.Overall.ByBytes, 150, 5)
	j.want(len(report.Tiers) == 2 && len(report.Collisions) == 2 && len(report.Incasts) == 0, "it has two tiers and two collisions")
	j.wantText(report.Doing, "pin 2 flows", "waits for approval")

	forecast := j.forecast(models.Scenario{Rebalance: true})
	j.near("the peak now", float64(forecast.PeakBefore), 3, 0.01)
	j.near("the peak to come", float64(forecast.PeakAfter), 1, 0.01)
	failure := j.forecast(models.Scenario{Fail: []models.Port{shared.Name.From}})
	j.near("the peak after a failure", float64(failure.PeakAfter), 1, 0.01)
	cut := j.forecast(models.Scenario{Fail: []models.Port{node("leaf2")}, Rebalance: true})
	j.near("what a dead leaf strands", float64(cut.Stranded/j.speed), 3, 0.01)
	j.want(forecast.Placed == 2 && failure.Displaced == 3 && failure.Narrowest.Left == 0.75 && j.Accounts().Moves == 0, "forecasts touch nothing")

	plan := j.latest(models.PlanPins)
	j.do(models.Order{Verb: models.VerbApprove, ID: plan.ID})
	j.until("they are apart", j.apart)
	j.pass(40 * time.Second)
	j.want(j.Accounts().Moves == 2 && j.latest(models.PlanPins).State == models.PlanApplied && j.balance().Pinned == 2, "two have moved, once")
	j.do(models.Order{Verb: models.VerbRollBack, ID: plan.ID})
	j.pass(10 * time.Second)
	j.restart()
	j.pass(time.Minute)
	j.want(len(j.FlowsOn(shared)) == 3 && len(j.plansOf(models.PlanPins)) == 1, "a rollback lasts")
}

func TestAPlanOfPinsGoesStaleWithItsFlows(t *testing.T) {
	j := newJob(t, models.Policy{Mode: models.ModeApprove})
	j.collide(2, sim.Greedy)
	j.until("a plan waits", func() bool { return j.latest(models.PlanPins).State == models.PlanPending })
	plan := j.latest(models.PlanPins)
	j.Plug(j.flows[0].Path()[1], false)
	j.pass(time.Second)
	j.refused(models.Order{Verb: models.VerbApprove, ID: plan.ID}, models.GroundStale, "the fabric has changed")
}

func TestPinsOutlastARestartYieldToAFaultAndExpire(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.collide(3, sim.Greedy)
	j.want(j.until("they are apart", j.apart) < 5*time.Second, "that is soon")
	before := j.Accounts()
	j.restart()
	j.Reconfigure(func(c *controller.Config) { c.Rate++ })
	j.pass(20 * time.Second)
	j.want(j.Accounts() == before, "neither a restart nor a reload changes a pin")

	list := j.list(models.FlowQuery{})
	pinned := list.Flows[slices.IndexFunc(list.Flows, func(f models.LargeFlow) bool { return f.Pinned })]
	dead := j.link(pinned.Path[2].From.Node, "leaf2")
	j.Plug(dead, false)
	j.pass(time.Second / 2)
	j.want(len(j.FlowsOn(dead)) == 0, "the pin has yielded")
	j.until("they are apart again", j.apart)

	for _, f := range j.flows {
		f.Stop()
	}
	j.pass(time.Minute + 2*time.Second)
	j.want(j.balance().Pinned == 0 && len(j.placement.Pins) == 0, "the pins have expired")
}

func TestWhatNeedsNoMoveGetsNone(t *testing.T) {
	for name, start := range map[string]func(*job){
		"flows that fit side by side": func(j *job) { j.collide(3, j.speed/5) },
		"incast": func(j *job) {
			for i, nic := range j.Leaves[0].NICs {
				j.Start(nic, j.Leaves[1].NICs[0], uint16(1+i), sim.Greedy)
			}
			j.pass(5 * time.Second)
			incasts := j.balance().Incasts
			j.want(len(incasts) == 1 && incasts[0].Senders == 4 && incasts[0].Offered == 4*j.speed, "the incast is shown")
		},
		"no budget": func(j *job) {
			j.Reconfigure(func(c *controller.Config) { c.Balance.Pins = 0 })
			j.collide(3, sim.Greedy)
		},
		"a freeze": func(j *job) {
			j.do(models.Order{Verb: models.VerbFreeze})
			j.collide(3, sim.Greedy)
		},
		"a slow link that is hardly used": func(j *job) {
			j.SetSpeed(j.link("leaf1", "spine1"), j.speed/2)
			j.uniform(0.1)
		},
		"small flows that come and go": func(j *job) {
			for i := range 20 {
				j.uniform(0.9 * models.BitRate(i%2))
				j.pass(3300 * time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, models.Policy{})
			start(j)
			j.pass(40 * time.Second)
			j.want(j.Accounts().PinWrites+j.Accounts().WeightWrites == 0, "nothing is written")
		})
	}
}

func TestAJobThatHasEndedDoesNotHideTheNext(t *testing.T) {
	j := newJob(t, models.Policy{})
	for i := range 16 {
		j.flows = append(j.flows, j.Start(j.Leaves[0].NICs[i%4], j.Leaves[2].NICs[i/4], uint16(1000+i), sim.Greedy))
	}
	j.pass(20 * time.Second)
	for _, f := range j.flows {
		f.Stop()
	}
	j.flows = nil
	j.collide(3, sim.Greedy)
	j.want(j.until("they are apart", j.apart) < 10*time.Second, "that is soon")
}

func TestPinsKeepOffAFaultyLinkThatStaysInService(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.Reconfigure(func(c *controller.Config) { c.Floor, c.Rate = 0.9, 100 })
	j.collide(3, sim.Greedy)
	j.until("they are apart", j.apart)
	moved := j.flows[slices.IndexFunc(j.flows, func(f *sim.Flow) bool { return f.Moves() > 0 })]
	lossy := j.lose("leaf1", moved.Path()[1].To.Name, 0.2)
	j.until("its flow has left", func() bool { return len(j.FlowsOn(lossy)) == 0 })
	j.pass(40 * time.Second)
	j.want(j.carries(lossy) && len(j.FlowsOn(lossy)) == 0 && j.apart(), "they are apart on the sound links")
}

func TestAPinGoesWhenItsDestinationMoves(t *testing.T) {
	j := jobAt(siteOf(t, sim.Shape{Pods: 1, Rails: 3, HostsPerPod: 4, Spines: 2, SingleNIC: true}, models.Policy{}, 1))
	j.collide(4, sim.Greedy)
	j.until("they are apart", j.apart)
	// The model cannot follow this, so it gets no more writes.
	j.Tap = func(e *controller.Effects) {
		j.record(e)
		e.Writes, e.Probes = nil, nil
	}
	for i := range 4 {
		old, next := j.hosts[j.Leaves[1].NICs[i].From.Name], j.hosts[j.Leaves[2].NICs[i].From.Name]
		old.NICs, next.NICs = slices.Clone(old.NICs), slices.Clone(next.NICs)
		next.NICs[0].Addresses, old.NICs[0].Addresses = old.NICs[0].Addresses, []netip.Prefix{netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 9, 9, byte(2 + i)}), 24)}
		j.Tell(models.Registration{Host: old}, models.Registration{Host: next})
	}
	j.pass(time.Second)
	for name, forwarding := range j.unheard {
		j.want(len(forwarding.FlowPins) == 0, name+" has no pins")
	}
}

func TestPinsDoNotExpireUnderAFreeze(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.collide(2, sim.Greedy)
	j.until("they are apart", j.apart)
	j.do(models.Order{Verb: models.VerbFreeze})
	j.Reconfigure(func(c *controller.Config) { c.Balance.SampleRate = 0 })
	j.pass(90 * time.Second)
	j.want(j.apart(), "they still are")
}

func TestPlansGoStaleWhenTheirTrafficEnds(t *testing.T) {
	j := newJob(t, models.Policy{Mode: models.ModeApprove})
	j.SetSpeed(j.link("spine1", "leaf2"), j.speed/4)
	j.uniform(0.6)
	j.until("weights wait", func() bool { return j.latest(models.PlanWeights).State == models.PlanPending })
	forecast := j.forecast(models.Scenario{Rebalance: true})
	j.near("the foreseen peak", float64(forecast.PeakBefore), j.peak(), 0.1)
	j.uniform(0)
	j.collide(2, sim.Greedy)
	j.until("pins wait in their place", func() bool { return j.latest(models.PlanPins).State == models.PlanPending })
	for _, f := range j.flows {
		f.Stop()
	}
	j.pass(35 * time.Second)
	j.refused(models.Order{Verb: models.VerbApprove, ID: j.latest(models.PlanPins).ID}, models.GroundStale, "stopped")
}

func TestABudgetLimitsPins(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.Reconfigure(func(c *controller.Config) { c.Balance.Pins = 1 })
	j.collide(4, sim.Greedy)
	j.pass(time.Minute)
	j.want(j.balance().Pinned == 1 && j.Accounts().Moves == 1, "one flow is pinned")
}

func TestAJobsRhythmMovesNothingMore(t *testing.T) {
	for _, phase := range []time.Duration{1900 * time.Millisecond, 4 * time.Second, 25 * time.Second} {
		t.Run(phase.String(), func(t *testing.T) {
			j := newJob(t, models.Policy{})
			j.collide(4, sim.Greedy)
			for began := j.Now(); j.Now()-began < 3*time.Minute; {
				for _, limit := range []models.BitRate{0, sim.Greedy} {
					for _, f := range j.flows {
						f.Limit(limit)
					}
					j.pass(phase)
				}
			}
			j.want(j.apart() && j.Accounts().Moves == 3, "three flows have moved, once")
		})
	}
}

func TestPinsThatDoNotHelpAreUndone(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.collide(2, j.speed/2) // which fills the link, and wants no more
	j.until("the plan is undone", func() bool { return j.latest(models.PlanPins).State == models.PlanUndone })
	j.pass(2 * time.Minute)
	j.want(j.balance().Pinned == 0 && len(j.plansOf(models.PlanPins)) == 1, "it is not tried again soon")
}

func TestWeightsFollowCapacityAndGoWithItsReturn(t *testing.T) {
	j := newJob(t, models.Policy{})
	slow := j.link("spine1", "leaf2")
	j.SetSpeed(slow, j.speed/4)
	j.uniform(0.6)
	j.until("weights are set", func() bool { return j.Accounts().WeightWrites > 0 })
	j.pass(time.Minute)
	j.near("the busiest link", j.peak(), 0.6*4/3.25, 0.02)
	j.near("the metric by bytes", j.balance().Overall.ByBytes, 0, 8)

	before := j.Accounts()
	j.restart()
	j.pass(time.Minute)
	j.want(j.Accounts() == before && !slices.ContainsFunc(j.plansOf(models.PlanWeights), func(p models.Plan) bool { return p.State != models.PlanApplied }), "they stay")

	drained := j.link("leaf1", "spine2")
	j.do(drain(drained.Name.From))
	j.pass(time.Second)
	j.want(j.LoadOn(drained) == 0, "a drain overrules them")
	j.do(models.Order{Verb: models.VerbUndrain, Targets: []models.Port{drained.Name.From}, Force: true})
	j.SetSpeed(slow, j.speed)
	j.pass(time.Second)
	j.restart()
	j.until("they are equal again", func() bool { return j.balance().Weighted == 0 })
	j.near("the busiest link", j.peak(), 0.6, 0.001)
}

func TestWeightsThatDoNotHelpAreUndone(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.SetSpeed(j.link("spine1", "leaf2"), j.speed/2)
	j.uniform(0.4)
	for _, leaf := range j.Leaves {
		j.deaf[leaf.Name] = true
	}
	j.deaf["spine1"] = true
	j.until("the plan is undone", func() bool { return j.latest(models.PlanWeights).State == models.PlanUndone })
	j.want(j.balance().Weighted == 0, "no weights are left")
}

func TestAWorkloadsIdleFlowsAreSurveyed(t *testing.T) {
	j := newJob(t, models.Policy{})
	j.collide(2, 0)
	var workload []models.Transfer
	for _, f := range j.flows {
		only := func(a netip.AddrPort) netip.Prefix { return netip.PrefixFrom(a.Addr(), 32) }
		workload = append(workload, models.Transfer{Match: models.Match{Src: only(f.Src), Dst: only(f.Dst), SrcPort: f.Src.Port(), DstPort: f.Dst.Port()}})
	}
	j.Start(j.Leaves[2].NICs[0], j.Leaves[0].NICs[3], 9, j.speed/1000)
	workload = append(workload, models.Transfer{From: node("host1"), To: node("host4")}, models.Transfer{From: node("host2"), To: node("host1")})
	j.pass(2 * time.Second)
	j.want(slices.Equal(j.list(models.FlowQuery{Workload: workload}).Unmatched, []int{0, 1, 3}), "only the small flow is known")

	j.do(models.Order{Verb: models.VerbSurvey, Workload: workload})
	j.until("the survey is over", func() bool { return !j.list(models.FlowQuery{Workload: workload}).Surveying })
	report := j.balance(workload...)
	j.want(report.Flows == 3 && len(report.Collisions) == 2 && report.Collisions[0].Link == j.flows[0].Path()[1].Name, "the idle flows would collide")
	j.refused(models.Order{Verb: models.VerbSurvey, Workload: []models.Transfer{{From: node("nobody")}}}, models.GroundNotFound, "nobody")
}
