package controller_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/models"
)

func TestCableReturnsAfterItsLastHoldAndCleanProbes(t *testing.T) {
	s := newSite(t, models.Policy{})
	cable := s.link("leaf1", "spine1")
	first := s.do(drain(cable.Name.From)).Holds[0]
	other := drain(cable.Name.To)
	other.Owner = "cabling"
	second := s.do(other).Holds[0]
	s.untilHold(first.ID, models.HoldDrained)
	s.wantText(s.holds[first.ID].Note, "counters show")
	s.want(!s.carries(cable) && !s.carries(cable.Reverse), "both directions are drained")

	s.refused(models.Order{Verb: models.VerbUndrain, Actor: "someone", Targets: other.Targets}, models.GroundNotFound, "hold 1 of noc", "hold 2 of cabling")
	s.do(models.Order{Verb: models.VerbUndrain, Targets: other.Targets})
	s.untilHold(first.ID, models.HoldEnded)
	s.pass(10 * time.Second)
	s.want(!s.carries(cable), "the other hold keeps it out")

	s.lose("leaf1", "spine1", 0.02)
	s.lose("spine1", "leaf1", 0.02)
	s.do(models.Order{Verb: models.VerbUndrain, ID: second.ID})
	s.restart()
	for range 400 {
		s.Step()
		s.want(!s.carries(cable) && !s.carries(cable.Reverse) && s.holds[second.ID].State == models.HoldReturning, "a lossy cable stays out")
	}
	s.lose("leaf1", "spine1", 0)
	s.lose("spine1", "leaf1", 0)
	s.untilHold(second.ID, models.HoldEnded)
	s.want(s.carries(cable) || s.carries(cable.Reverse), "it returns")
}

func TestSwitchReturnsWithoutItsOneBadCable(t *testing.T) {
	s := newSite(t, models.Policy{})
	hold := s.do(drain(node("spine2"))).Holds[0]
	s.untilHold(hold.ID, models.HoldDrained)
	bad := s.lose("leaf3", "spine2", 0.1)
	exposed := s.incidentOn(bad).Exposed
	s.want(exposed[0].From.Equal(exposed[0].To), "no traffic has met the fault")
	rehearsal := s.do(models.Order{Verb: models.VerbUndrain, ID: hold.ID, DryRun: true})
	s.want(len(rehearsal.Plan.Links) == 5 && s.holds[hold.ID].Released.IsZero(), "a dry run shows what would return")
	s.do(models.Order{Verb: models.VerbUndrain, ID: hold.ID})
	s.untilHold(hold.ID, models.HoldEnded)
	s.want(s.carries(s.link("leaf1", "spine2")) && s.carries(bad.Reverse) && !s.carries(bad), "only the bad link stays out")
	s.wantText(s.holds[hold.ID].Note, bad.Name.String())
}

func TestHoldIsNotDrainedUntilEverySwitchHasConfirmedIt(t *testing.T) {
	s := newSite(t, models.Policy{})
	s.deaf["leaf2"] = true
	hold := s.do(drain(s.link("leaf1", "spine1").Name.From)).Holds[0]
	s.pass(20 * time.Second)
	s.wantText(s.holds[hold.ID].Note, "waits for leaf2")
	s.deaf["leaf2"] = false
	s.untilHold(hold.ID, models.HoldDrained)
}

func TestOverdueHoldAlertsAndNeverRestores(t *testing.T) {
	s := newSite(t, models.Policy{})
	order := drain(node("spine1"))
	order.For = 10 * time.Second
	s.do(order)
	s.pass(time.Minute)
	s.restart()
	s.want(len(s.alerts()) == 1 && !s.carries(s.link("leaf1", "spine1")), "there is one alert, and no change")
	s.wantText(s.Core.Status().Problems[0], "hold 1 of noc on spine1 was due")
	s.want(!s.do(order).Holds[0].Overdue && len(s.Core.Holds()) == 1, "asking again extends it")
}

func TestDrainThatCutsOffOrBreachesNeedsForce(t *testing.T) {
	s := newSite(t, models.Policy{})
	up := func(spine string) models.Port { return s.link("leaf2", spine).Name.From }
	nics := []models.Port{{Node: "host1", Name: "eth2"}, {Node: "host2", Name: "eth2"}, {Node: "host3", Name: "eth2"}, {Node: "host4", Name: "eth2"}}
	for _, c := range []struct {
		order  models.Order
		cutOff []models.Port
		text   string
	}{
		{drain(node("leaf2")), nics, "cut off 4 NICs: host1:eth2"},
		{drain(up("spine1"), up("spine2"), up("spine3"), node("spine4")), nics, "cut off 4 NICs"},
		{drain(nics[2]), nics[2:3], "cut off 1 NIC: host3:eth2"},
		{drain(up("spine1"), up("spine2"), up("spine3")), nil, "25% of its capacity"},
	} {
		s.want(slices.Equal(s.refused(c.order, models.GroundUnsafe, c.text, "--force"), c.cutOff), "the NICs are named")
		c.order.DryRun = true
		outcome := s.do(c.order)
		s.want(slices.Equal(outcome.CutOff, c.cutOff) && outcome.Risk != "" && outcome.Plan.ID == 0, "a dry run names them too")
	}
	s.writes = 0
	s.pass(time.Second / 2)
	s.want(len(s.Core.Holds()) == 0 && s.writes == 0, "nothing has changed")

	forced := drain(node("leaf2"))
	forced.Force = true
	hold := s.do(forced).Holds[0]
	s.pass(20 * time.Second)
	s.wantText(s.holds[hold.ID].Note, "still carries")
	s.want(hold.Forced && s.holds[hold.ID].State == models.HoldDraining, "it does not claim that the traffic has gone")
}

func TestNoHoldSaysDrainedWhileItCarriesTraffic(t *testing.T) {
	force := func(s *site, targets ...models.Port) uint64 {
		order := drain(targets...)
		order.Force = true
		return s.do(order).Holds[0].ID
	}
	t.Run("a later hold takes the last other way", func(t *testing.T) {
		s := newSite(t, models.Policy{})
		first := force(s, node("spine1"), node("spine2"), node("spine3"))
		s.untilHold(first, models.HoldDrained)
		last := force(s, s.link("leaf2", "spine4").Name.From)
		s.untilHold(first, models.HoldInUse)
		s.untilHold(last, models.HoldInUse)
		s.do(models.Order{Verb: models.VerbUndrain, ID: last})
		s.untilHold(first, models.HoldDrained)
	})
	for _, target := range []models.Port{node("leaf2"), {Node: "host1", Name: "eth2"}} {
		t.Run("jobs start again behind "+target.Node, func(t *testing.T) {
			s := newSite(t, models.Policy{})
			id := force(s, target)
			s.SetLoad(0)
			s.untilHold(id, models.HoldDrained)
			s.restart()
			s.pass(10 * time.Second)
			s.want(s.holds[id].State == models.HoldDrained && len(s.alerts()) == 0, "probes alone raise no alert")
			s.SetLoad(1e5)
			s.untilHold(id, models.HoldInUse)
			s.SetLoad(0)
			s.untilHold(id, models.HoldDrained)
		})
	}
}

func TestHeldCableIsTheLastResortAndSaysSo(t *testing.T) {
	s := newSite(t, models.Policy{})
	held, lossy := s.link("leaf1", "spine1"), s.lose("leaf1", "spine2", 0.05)
	s.untilOut(lossy)
	hold := s.do(drain(held.Name.From)).Holds[0]
	s.untilHold(hold.ID, models.HoldDrained)
	s.Plug(s.link("leaf1", "spine3"), false)
	s.Plug(s.link("leaf1", "spine4"), false)
	s.pass(2 * time.Second)
	s.want(s.carries(lossy) && !s.carries(held), "a lossy link is used before a held one")
	s.Plug(lossy, false)
	s.untilHold(hold.ID, models.HoldInUse)
	s.want(s.carries(held) && len(s.alerts()) == 1, "the leaf is not cut off, and people are warned")
	s.Plug(s.link("leaf1", "spine3"), true)
	s.pass(10 * time.Second)
	s.wantNoMove(s.restart)
	s.want(s.carries(held) && s.holds[hold.ID].State == models.HoldInUse, "it is not drained again below the floor")
	s.Plug(s.link("leaf1", "spine4"), true)
	s.untilHold(hold.ID, models.HoldDrained)
	s.want(!s.carries(held) && !s.carries(held.Reverse), "it is drained once there is room")
}

func TestHoldWaitsIfTheFloorIsGoneBeforeItIsWritten(t *testing.T) {
	s := newSite(t, models.Policy{})
	s.do(drain(node("spine1")))
	cable := s.link("leaf1", "spine2")
	hold := s.do(drain(cable.Name.From)).Holds[0] // behind the writes of the first
	s.Plug(s.link("leaf1", "spine3"), false)
	s.pass(5 * time.Second)
	s.want(s.carries(cable), "the cable stays in use")
	s.wantText(s.holds[hold.ID].Note, "waits for room")
	again := drain(cable.Name.From)
	s.want(s.do(again).Repeated, "asking again changes nothing")
	again.Force = true
	s.want(s.do(again).Holds[0].Forced, "force does")
	s.untilHold(hold.ID, models.HoldDrained)
}

func TestDrainShowsTheLossyLinksThatItWouldBringBack(t *testing.T) {
	s := newSite(t, models.Policy{})
	mild, bad := s.lose("leaf1", "spine1", 0.03), s.lose("leaf1", "spine2", 0.3)
	s.untilOut(mild)
	s.untilOut(bad)
	order := drain(s.link("leaf1", "spine3").Name.From)
	s.refused(order, models.GroundUnsafe, "back onto "+mild.Name.String())
	order.DryRun = true
	rehearsed := s.do(order).Plan
	order.DryRun, order.Force = false, true
	plans := len(s.plans)
	applied := s.do(order).Plan
	s.pass(time.Second)
	s.want(rehearsed.Digest == applied.Digest && len(applied.Changes) == 4 && len(s.plans) == plans+1 && s.carries(mild) && !s.carries(bad),
		"the dry run showed all that happened")
}

func TestReleasedHoldLeavesItsLossyLinksToTheFloor(t *testing.T) {
	s := newSite(t, models.Policy{})
	bad, mild := s.lose("leaf1", "spine2", 0.6), s.link("leaf1", "spine1")
	s.untilOut(bad)
	hold := s.do(drain(mild.Name.From)).Holds[0]
	s.incidentOn(s.lose("leaf1", "spine1", 0.02))
	s.incidentOn(s.lose("spine1", "leaf1", 0.02))
	s.do(models.Order{Verb: models.VerbUndrain, ID: hold.ID})
	s.Plug(s.link("leaf1", "spine3"), false)
	s.pass(2 * time.Second)
	s.want(s.carries(mild) && !s.carries(bad) && s.holds[hold.ID].State == models.HoldReturning, "the least lossy link is used")
}

func TestHoldOutlastsARenamingAndAlertsAnObserver(t *testing.T) {
	s := newSite(t, models.Policy{})
	order := drain(node("spine1"))
	order.For = time.Minute
	hold, link := s.do(order).Holds[0], s.link("leaf1", "spine1")
	s.untilHold(hold.ID, models.HoldDrained)
	s.Rename(link.To, "spineA")
	for range 200 {
		s.Step()
		s.want(!s.carries(link) && !s.carries(link.Reverse), "the switch gets no traffic under its new name")
	}
	s.want(len(s.Core.Links("spineA")) == 6, "it is part of the fabric")
	s.Reconfigure(func(c *controller.Config) { c.Policy.Mode = models.ModeObserve })
	s.until("it is overdue", func() bool { return len(s.alerts()) == 1 })
}

func TestRetriedRequestActsOnce(t *testing.T) {
	s := newSite(t, models.Policy{})
	order := drain(node("spine1"))
	order.RequestID = "r1"
	hold := s.do(order).Holds[0]
	s.do(models.Order{Verb: models.VerbUndrain, ID: hold.ID})
	s.untilHold(hold.ID, models.HoldEnded)
	s.Restart(s.memory())
	entries := len(s.audit)
	again := s.do(order)
	s.want(again.Repeated && again.Holds[0].State == models.HoldEnded && len(s.Core.Holds()) == 1 && len(s.audit) == entries, "a late retry drains nothing")
	s.pass(time.Second)
	order.Targets = []models.Port{node("spine2")}
	s.refused(order, models.GroundInvalid, "different order")
	order.Actor = "someone"
	s.want(!s.do(order).Repeated, "ids are each actor's own")
}

func TestWrongOrdersAreRefusedAndChangeNothing(t *testing.T) {
	s := newSite(t, models.Policy{})
	spine := []models.Port{node("spine1")}
	s.do(drain(node("spine4")))
	for text, c := range map[string]struct {
		ground models.Ground
		order  models.Order
	}{
		"nothing is selected":  {models.GroundInvalid, drain()},
		"is selected":          {models.GroundInvalid, models.Order{Verb: models.VerbUndrain}},
		"selected; name":       {models.GroundInvalid, models.Order{Verb: models.VerbOpenWindow, For: time.Hour}},
		"selects nothing":      {models.GroundInvalid, drain(node("spine1"), node(""))},
		`called "spine9"`:      {models.GroundNotFound, drain(node("spine1"), node("spine9"))},
		`no port called "eth"`: {models.GroundNotFound, drain(models.Port{Node: "leaf1", Name: "eth"})},
		"is a host":            {models.GroundInvalid, drain(node("host1"))},
		"257 targets":          {models.GroundLimit, drain(slices.Repeat(spine, 257)...)},
		"give a reason":        {models.GroundInvalid, models.Order{Verb: models.VerbDrain, Targets: spine, Reason: " "}},
		"1001 bytes":           {models.GroundLimit, models.Order{Verb: models.VerbFreeze, Reason: strings.Repeat("x", 1001)}},
		"not UTF-8":            {models.GroundInvalid, models.Order{Verb: models.VerbFreeze, Reason: "\xff"}},
		"unprintable":          {models.GroundInvalid, models.Order{Verb: models.VerbDrain, Targets: spine, Owner: "a\nb"}},
		"overdue at once":      {models.GroundInvalid, models.Order{Verb: models.VerbDrain, Targets: spine, Until: s.Clock()}},
		"needs an end":         {models.GroundInvalid, models.Order{Verb: models.VerbOpenWindow, Targets: spine}},
		"30 days":              {models.GroundLimit, models.Order{Verb: models.VerbOpenWindow, Targets: spine, For: 800 * time.Hour}},
		"have a dry run":       {models.GroundInvalid, models.Order{Verb: models.VerbFreeze, DryRun: true}},
		"no plan 99":           {models.GroundNotFound, models.Order{Verb: models.VerbApprove, ID: 99}},
		"no hold 99":           {models.GroundNotFound, models.Order{Verb: models.VerbUndrain, ID: 99}},
		"no incident 0":        {models.GroundNotFound, models.Order{Verb: models.VerbAcknowledge}},
		"not a verb":           {models.GroundInvalid, models.Order{Verb: "reboot"}},
	} {
		s.refused(c.order, c.ground, text)
	}
	status := s.Core.Status()
	s.want(status.Holds == 1 && len(s.holds) == 1 && len(s.windows) == 0 && !status.Freeze.On(), "nothing has changed")
}

func TestRetentionKeepsWhatIsInForce(t *testing.T) {
	s := newSite(t, models.Policy{Retention: time.Minute})
	kept := s.do(drain(node("spine1")))
	ended := s.do(drain(node("spine2"))).Holds[0]
	s.do(models.Order{Verb: models.VerbUndrain, ID: ended.ID, Force: true})
	s.do(models.Order{Verb: models.VerbOpenWindow, Targets: []models.Port{node("host1")}, For: time.Second})
	s.pass(2*time.Minute + controller.Tick)
	s.want(len(s.plans) == 1 && s.plans[kept.Plan.ID].State == models.PlanApplied && len(s.holds) == 1 && len(s.windows) == 0, "the rest is forgotten")
	s.restart()
	s.want(s.do(drain(node("spine2"))).Holds[0].ID == ended.ID+1, "no id is used twice")
}

func TestHoldYieldsToTheFloorUntilItIsSaidToBeDrained(t *testing.T) {
	s := newSite(t, models.Policy{})
	settled, late := s.link("leaf1", "spine1"), s.link("leaf1", "spine2")
	s.untilHold(s.do(drain(settled.Name.From)).Holds[0].ID, models.HoldDrained)
	s.deaf["leaf3"] = true
	s.do(drain(late.Name.From))
	s.pass(3 * time.Second)
	s.Plug(s.link("leaf1", "spine3"), false)
	s.pass(time.Second)
	s.deaf["leaf3"] = false
	s.pass(3 * time.Second)
	s.want(s.carries(late) && s.carries(late.Reverse) && !s.carries(settled) && !s.carries(settled.Reverse), "only the unfinished drain gives way")

	// leaf3 now reaches leaf1 by way of the held cable, and must keep that way.
	feeder := s.lose("leaf3", "spine2", 0.05)
	s.wantText(s.incidentOn(feeder).Action, "kept in service")
}

func TestReleaseOfAHoldThatIsInUseDrainsNothingBelowTheFloor(t *testing.T) {
	s := newSite(t, models.Policy{})
	hold := s.do(drain(node("spine1"))).Holds[0]
	s.untilHold(hold.ID, models.HoldDrained)
	for _, spine := range []string{"spine2", "spine3", "spine4"} {
		s.Plug(s.link(spine, "leaf2"), false)
	}
	s.untilHold(hold.ID, models.HoldInUse)
	s.Plug(s.link("spine2", "leaf2"), true)
	lossy := s.lose("spine1", "leaf2", 0.05)
	s.incidentOn(lossy)
	s.pass(5 * time.Second)
	s.want(s.carries(lossy), "the floor needs the held link")
	s.do(models.Order{Verb: models.VerbUndrain, ID: hold.ID})
	for range 100 {
		s.Step()
		s.want(s.carries(lossy), "it still does")
	}
}
