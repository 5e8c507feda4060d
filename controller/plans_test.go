package controller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

var approving = models.Policy{Mode: models.ModeApprove}

func TestApproveModeWaitsForAPersonBothWays(t *testing.T) {
	s := newSite(t, approving)
	link := s.lose("spine1", "leaf1", 0.05)
	plan := s.pendingOn(models.PlanDrain, link)
	s.pass(10 * time.Second)
	s.restart()
	s.want(s.carries(link) && s.Core.Status().Pending == 1, "one plan waits, and nothing has moved")
	s.wantText(s.incidentOn(link).Action, "waits for approval")
	s.want(len(plan.Changes) == 2 && plan.Changes[0].Link == s.link("leaf2", "spine1").Name && slices.Equal(plan.Changes[0].Towards, []string{"leaf1"}) &&
		plan.Narrowest == models.Bottleneck{From: "leaf2", To: "leaf1", Left: 0.75}, "the plan shows its effect")

	approve := models.Order{Verb: models.VerbApprove, ID: plan.ID}
	s.want(s.do(approve).Plan.By == "noc" && s.do(approve).Repeated, "it is approved once")
	s.untilOut(link)
	s.lose("spine1", "leaf1", 0)
	restore := s.pendingOn(models.PlanRestore, link)
	s.restart()
	s.want(!s.carries(link), "the link waits")
	s.wantText(s.incidents[plan.Incident].Action, "well again")
	s.do(models.Order{Verb: models.VerbApprove, ID: restore.ID})
	s.untilBack(link)
}

func TestBlackHoleNeedsApprovalAndAPortThatIsDownDoesNot(t *testing.T) {
	s := newSite(t, approving)
	hole, cable := s.lose("leaf1", "spine1", 1), s.link("leaf2", "spine2")
	s.pendingOn(models.PlanDrain, hole)
	s.Plug(cable, false)
	s.pass(time.Second)
	s.want(s.carries(hole) && !s.carries(cable) && !s.carries(cable.Reverse), "only the port is routed around")
	s.refused(models.Order{Verb: models.VerbRollBack, ID: s.lastPlan(models.PlanDown, cable).ID}, models.GroundState, "down")
	s.Plug(cable, true)
	s.untilBack(cable)
}

func TestPlanThatEventsHaveOvertakenIsRefused(t *testing.T) {
	for name, event := range map[string]func(*site){
		"the fault ends": func(s *site) {
			s.lose("leaf1", "spine1", 0)
			s.pass(10 * time.Second)
		},
		"its effect changes": func(s *site) {
			s.Plug(s.link("leaf1", "spine2"), false)
			s.Step()
		},
		"a hold covers it": func(s *site) { s.do(drain(node("spine1"))) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, approving)
			plan := s.pendingOn(models.PlanDrain, s.lose("leaf1", "spine1", 0.05))
			event(s)
			s.refused(models.Order{Verb: models.VerbApprove, ID: plan.ID}, models.GroundStale, "is stale")
			s.want(s.audit[len(s.audit)-1].Refused != "", "the refusal is audited")
		})
	}
}

func TestRefusedDrainIsNotPlannedAgainUntilTheLossGrows(t *testing.T) {
	for verb, policy := range map[models.Verb]models.Policy{models.VerbReject: approving, models.VerbRollBack: {}} {
		t.Run(string(verb), func(t *testing.T) {
			s := newSite(t, policy)
			link := s.lose("leaf1", "spine1", 0.01)
			s.incidentOn(link)
			plan := s.lastPlan(models.PlanDrain, link)
			s.do(models.Order{Verb: verb, ID: plan.ID})
			s.pass(5 * time.Second)
			s.restart()
			s.pass(10 * time.Second)
			s.want(s.carries(link) && s.lastPlan(models.PlanDrain, link).ID == plan.ID, "the link stays in use")
			s.wantText(s.incidentOn(link).Action, "kept in service", "by noc")
			s.lose("leaf1", "spine1", 1)
			s.until("there is a new plan", func() bool { return s.lastPlan(models.PlanDrain, link).ID != plan.ID })
		})
	}
}

func TestRefusedReturnBecomesAHold(t *testing.T) {
	s := newSite(t, models.Policy{})
	link := s.lose("leaf1", "spine1", 0.05)
	s.untilOut(link)
	drained := s.lastPlan(models.PlanDrain, link)
	s.lose("leaf1", "spine1", 0)
	s.untilBack(link)
	s.refused(models.Order{Verb: models.VerbRollBack, ID: drained.ID}, models.GroundStale, "have returned")
	outcome := s.do(models.Order{Verb: models.VerbRollBack, ID: s.lastPlan(models.PlanRestore, link).ID})
	s.pass(20 * time.Second)
	s.want(outcome.Plan.State == models.PlanRolledBack && outcome.Holds[0].Owner == "noc" && !s.carries(link), "a hold keeps it out")
}

func TestFloorKeepsTheLeastLossyLinksAndSaysSo(t *testing.T) {
	s := newSite(t, models.Policy{})
	var links []*sim.Link
	for i, spine := range []string{"spine1", "spine2", "spine3"} {
		links = append(links, s.lose("leaf1", spine, []models.Share{0.01, 0.06, 0.4}[i]))
		s.untilOut(links[i])
	}
	s.want(s.carries(links[0]) && !s.carries(links[1]), "the mildest has given way")
	s.wantText(s.incidentOn(links[0]).Action, "kept in service", "25%", "the floor is 50%")

	s.do(models.Order{Verb: models.VerbFreeze})
	s.Plug(s.link("leaf1", "spine4"), false)
	s.pass(time.Second)
	s.want(s.carries(links[0]) && s.carries(links[1]) && !s.carries(links[2]), "a dead link is no capacity, even under a freeze")
}

func TestFewLossesInARowDoNotPassTheFloor(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		s := siteOf(t, sim.Shape{Pods: 1, Rails: 3, HostsPerPod: 3, Spines: 3}, models.Policy{}, seed)
		s.Plug(s.link("leaf1", "spine1"), false)
		s.pass(3 * time.Second)
		link := s.lose("leaf1", "spine2", 0.7)
		for range 60 {
			s.Step()
			s.want(s.carries(link), "a link that delivers stays while the floor binds")
		}
		for range 3 { // lanes that start afresh tell of their losses first
			s.restart()
			s.pass(3 * time.Second)
			s.want(s.carries(link), "it stays after a restart")
		}
		s.untilOut(s.lose("leaf1", "spine2", 1))
	}
}

func TestDrainWaitsForASwitchThatHasNotTakenALinkBack(t *testing.T) {
	s := newSite(t, models.Policy{})
	first, second := s.lose("spine1", "leaf1", 0.05), s.lose("spine2", "leaf1", 0.05)
	s.untilOut(first)
	s.untilOut(second)
	s.deaf["leaf2"] = true
	s.lose("spine1", "leaf1", 0)
	s.untilBack(first)

	// leaf2 has two ways left to leaf1, and this would take one without its knowing.
	third := s.lose("leaf2", "spine3", 0.05)
	s.incidentOn(third)
	for range 2 {
		s.pass(5 * time.Second)
		s.wantText(s.Core.Status().Problems[0], "a drain waits for leaf2")
		s.restart()
	}
	s.deaf["leaf2"] = false
	s.untilOut(third)
	s.want(len(s.Core.Status().Problems) == 0, "the problem has gone")
}

func TestLimitsOnNumberAndRate(t *testing.T) {
	t.Run("number", func(t *testing.T) {
		s := newSite(t, models.Policy{MaxDrains: 1})
		first := s.lose("leaf1", "spine1", 0.05)
		s.untilOut(first)
		second := s.lose("leaf2", "spine2", 0.05)
		s.wantText(s.pendingOn(models.PlanDrain, second).Note, "guard.max_drains")
		s.untilOut(s.lose("leaf3", "spine3", 1))
		s.lose("leaf1", "spine1", 0)
		s.untilOut(second)
	})
	t.Run("rate", func(t *testing.T) {
		s := newSite(t, models.Policy{MaxChanges: 1})
		first := s.lose("leaf1", "spine1", 0.05)
		s.untilOut(first)
		second := s.lose("leaf2", "spine2", 0.05)
		s.wantText(s.pendingOn(models.PlanDrain, second).Note, "guard.max_changes_per_minute")
		s.restart()
		s.untilOut(second)
		apart := s.lastPlan(models.PlanDrain, second).Decided.Sub(s.lastPlan(models.PlanDrain, first).Decided)
		s.want(apart >= time.Minute && apart < time.Minute+time.Second, "it goes a minute after the first")
	})
}

func TestHoldDownGrowsWithEachRelapse(t *testing.T) {
	s := newSite(t, models.Policy{HoldDown: 10 * time.Second})
	var key string
	for relapses, least := range []time.Duration{0, 10 * time.Second, 20 * time.Second, 40 * time.Second} {
		link := s.lose("leaf1", "spine1", 0.2)
		incident := s.incidentOn(link)
		s.want(incident.Relapses == relapses && (key == "" || key == incident.Key), "the relapse is counted, under one key")
		key = incident.Key
		s.lose("leaf1", "spine1", 0)
		took := s.untilBack(link)
		s.want(took > least-time.Second && took < least+4*time.Second, "it returns after "+least.String()+", not "+took.String())
		s.restart()
		s.pass(4 * time.Second)
	}
}

func TestDrainThatOverflowsOtherLinksIsUndone(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		drops    models.Share
		undone   bool
	}{
		"worse, where its traffic went": {"leaf1", "spine2", 0.2, true},
		"milder":                        {"leaf1", "spine2", 0.001, false},
		"elsewhere":                     {"leaf2", "spine2", 0.2, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, models.Policy{})
			link := s.lose("leaf1", "spine1", 0.01)
			s.untilOut(link)
			queue := s.link(c.from, c.to)
			s.Alter(func(f *sim.Fault) { f.Congest = c.drops }, queue)
			s.incidentOn(queue)
			s.want(s.carries(link) == c.undone, "only a drain that did harm is undone")
			if c.undone {
				s.wantText(s.incidentOn(link).Action, "was undone", "overflowed")
				s.Alter(func(f *sim.Fault) { f.Congest = 0 }, queue)
				s.pass(9 * time.Minute)
				s.want(s.carries(link), "it is not tried again at once")
				s.untilOut(link)
			}
		})
	}
}

func TestProbationWaitsForApprovalAndSurvivesARestart(t *testing.T) {
	s := newSite(t, approving)
	link := s.link("leaf1", "spine1")
	s.Alter(func(f *sim.Fault) { f.Corrupt = 3e-5 }, link)
	plan := s.pendingOn(models.PlanDrain, link)
	s.pass(20 * time.Second)
	s.do(models.Order{Verb: models.VerbApprove, ID: plan.ID})
	s.untilOut(link)
	s.Alter(func(f *sim.Fault) { f.Corrupt = 0 }, link)
	restore := s.pendingOn(models.PlanRestore, link)
	s.pass(time.Minute)
	s.restart()
	s.wantText(s.incidentOn(link).Action, "for its probation")
	s.do(models.Order{Verb: models.VerbApprove, ID: restore.ID})
	s.untilBack(link)
	s.restart()
	s.want(s.carries(link) && s.incidentOn(link).OnProbation, "it is still on probation")
	s.until("it is cleared", func() bool { return !s.incidents[plan.Incident].Open() })
}

func TestObserverWritesNothingAndRecordsWhatItWouldHaveDone(t *testing.T) {
	s := newSite(t, models.Policy{})
	held := s.link("leaf3", "spine4")
	s.do(drain(held.Name.From))
	s.pass(time.Second)
	s.Reconfigure(func(c *controller.Config) { c.Policy.Mode = models.ModeObserve })
	s.writes = 0
	cable, corrupt := s.link("leaf1", "spine1"), s.link("leaf2", "spine2")
	s.Plug(cable, false)
	s.Alter(func(f *sim.Fault) { f.Corrupt = 1e-3 }, corrupt)
	s.wantText(s.incidentOn(corrupt).Action, "observe")
	s.restart()
	s.want(s.lastPlan(models.PlanDown, cable).State == models.PlanObserved && len(s.lastPlan(models.PlanDrain, corrupt).Changes) > 0, "both are recorded")
	s.refused(drain(node("spine3")), models.GroundState, "observe")
	s.Plug(cable, true)
	s.until("the return is recorded", func() bool { return s.lastPlan(models.PlanRestore, cable).State == models.PlanObserved })
	s.want(s.writes == 0 && !s.incidentOn(corrupt).Drained, "nothing is written")
	for _, sw := range s.Core.Status().Switches {
		s.want(sw.Copies == 0, "no probe is coloured")
	}

	s.Reconfigure(func(c *controller.Config) { c.Policy.Mode = models.ModeApprove })
	s.pendingOn(models.PlanDrain, corrupt)
	s.want(s.carries(corrupt) && !s.carries(held), "what was observed is not in force, and what was in force still is")
}

// With no copies, lanes have no paths. The observer must not guess one.
func TestObserverNarrowsSilentLossDownAndBlamesNoOtherLink(t *testing.T) {
	for _, loss := range []models.Share{0.02, 1} {
		for _, ends := range [][2]string{{"leaf1", "spine2"}, {"spine3", "leaf2"}} {
			t.Run(loss.String()+" from "+ends[0], func(t *testing.T) {
				s := newSite(t, models.Policy{})
				s.Reconfigure(func(c *controller.Config) { c.Policy.Mode = models.ModeObserve })
				s.pass(5 * time.Second)
				link := s.lose(ends[0], ends[1], loss)
				s.pass(30 * time.Second)
				all := s.Core.Incidents()
				s.want(len(all) == 1 && all[0].Open() && all[0].Kind == models.KindUnresolved && slices.Contains(all[0].Candidates, models.Place{Link: link.Name}), "the link is a candidate")
			})
		}
	}
}
