package controller_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

// However a faulty link has come to be out of use, its incident has a plan, and rolling
// that back gives it traffic.
func TestRollbackAlwaysHasAPlanAndAnEffect(t *testing.T) {
	approve := func(s *site, link *sim.Link) {
		s.do(models.Order{Verb: models.VerbApprove, ID: s.pendingOn(models.PlanDrain, link).ID})
	}
	for name, story := range map[string]func(*site, *sim.Link){
		"the loss grew while it waited": func(s *site, link *sim.Link) {
			s.lose("leaf1", "spine1", 1)
			s.until("the plan shows it", func() bool { return s.lastPlan(models.PlanDrain, link).Loss > 0.9 })
			approve(s, link)
		},
		"the loss grew afterwards": func(s *site, link *sim.Link) {
			approve(s, link)
			s.lose("leaf1", "spine1", 1)
		},
		"it relapsed before its return": func(s *site, link *sim.Link) {
			approve(s, link)
			s.lose("leaf1", "spine1", 0)
			s.pendingOn(models.PlanRestore, link)
			s.lose("leaf1", "spine1", 0.05)
		},
		"a hold came and went": func(s *site, link *sim.Link) {
			hold := s.do(drain(link.Name.From)).Holds[0]
			s.do(models.Order{Verb: models.VerbUndrain, ID: hold.ID})
		},
		"its port bounced": func(s *site, link *sim.Link) {
			s.Plug(link, false)
			s.pass(time.Second)
			s.Plug(link, true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, approving)
			link := s.lose("leaf1", "spine1", 0.01)
			s.pendingOn(models.PlanDrain, link)
			story(s, link)
			s.pass(15 * time.Second)
			s.want(!s.carries(link), "the link is out")
			s.do(models.Order{Verb: models.VerbRollBack, ID: s.lastPlan(models.PlanDrain, link).ID})
			s.pass(5 * time.Second)
			s.want(s.carries(link) && s.Core.Status().Pending == 0, "it is back, and stays")
		})
	}
}

func TestRollbackThatWouldChangeNothingIsRefused(t *testing.T) {
	s := newSite(t, models.Policy{})
	link := s.lose("leaf1", "spine1", 0.05)
	s.untilOut(link)
	rollBack := models.Order{Verb: models.VerbRollBack, ID: s.lastPlan(models.PlanDrain, link).ID}
	s.Plug(link, false)
	s.Step()
	s.refused(rollBack, models.GroundStale, "is down")
	s.do(drain(link.Name.From))
	s.refused(rollBack, models.GroundStale, "plan 4 keeps")
}

func TestRefusingOnePlanLeavesAnotherOfItsIncident(t *testing.T) {
	s := newSite(t, models.Policy{})
	s.Reconfigure(func(c *controller.Config) { c.Floor = 0.25 })
	first := s.lose("leaf1", "spine1", 0.05)
	s.untilOut(first)
	s.BreakSwitch(sim.Fault{Loss: 0.05}, first.To)
	other := s.link("leaf2", "spine1")
	s.until("the switch is named", func() bool { return s.incidents[1].Node == "spine1" && !s.carries(other) })
	s.do(models.Order{Verb: models.VerbRollBack, ID: s.lastPlan(models.PlanDrain, other).ID})
	s.pass(2 * time.Second)
	s.want(s.carries(other) && !s.carries(first), "only that plan's links return")
}

func TestNothingMovesUnaskedInApproveMode(t *testing.T) {
	s := newSite(t, approving)
	links := []*sim.Link{s.lose("leaf1", "spine1", 0.03), s.lose("leaf1", "spine2", 0.03)}
	for _, link := range links {
		s.do(models.Order{Verb: models.VerbApprove, ID: s.pendingOn(models.PlanDrain, link).ID})
	}
	s.Alter(func(f *sim.Fault) { f.Congest = 0.3 }, s.link("leaf1", "spine4"))
	s.until("it advises a rollback", func() bool {
		return slices.ContainsFunc(s.news, func(n models.News) bool { return strings.Contains(n.Text, "consider weft rollback") })
	})
	s.pendingOn(models.PlanDrain, s.lose("leaf1", "spine3", 1))
	s.pass(5 * time.Second)
	s.want(!s.carries(links[0]) && !s.carries(links[1]), "neither an overflow nor a black hole that waits takes back what was approved")
}
