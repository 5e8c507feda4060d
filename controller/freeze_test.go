package controller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

func TestFreezeStopsAllButPortsAndPeople(t *testing.T) {
	s := newSite(t, models.Policy{})
	repaired := s.lose("leaf3", "spine3", 0.05)
	s.untilOut(repaired)
	s.do(models.Order{Verb: models.VerbFreeze, Reason: "a large job"})
	s.lose("leaf3", "spine3", 0)
	lossy, cable, held := s.lose("leaf1", "spine1", 0.05), s.link("leaf2", "spine1"), s.link("leaf2", "spine3")
	s.wantText(s.pendingOn(models.PlanDrain, lossy).Note, "freeze")
	s.Plug(cable, false)
	s.untilOut(cable)
	s.Plug(cable, true)
	s.pendingOn(models.PlanRestore, cable)
	s.do(drain(held.Name.From))
	s.restart()
	s.pass(30 * time.Second)
	s.want(s.carries(lossy) && !s.carries(repaired) && !s.carries(cable) && !s.carries(held), "only the port and the hold have moved traffic")
	s.want(s.Core.Status().Freeze.Reason == "a large job", "it says why")

	s.do(models.Order{Verb: models.VerbUnfreeze})
	s.pass(2 * time.Second)
	s.want(!s.carries(lossy) && s.carries(repaired) && s.carries(cable) && s.Core.Status().Pending == 0, "what waited goes ahead")
}

func (s *site) frozen() bool { return s.Core.Status().Freeze.On() }

func TestMassSilenceFreezesAndSaysWhy(t *testing.T) {
	agents := func(state sim.AgentState) func(*site, int, bool) {
		return func(s *site, i int, silent bool) {
			if silent {
				s.SetAgent(s.Hosts[i], state)
			} else {
				s.SetAgent(s.Hosts[i], sim.Running)
			}
		}
	}
	for name, c := range map[string]struct {
		hush func(s *site, i int, silent bool)
		text string
	}{
		"agents that leave": {agents(sim.Gone), "3 of 4 agents fell silent at once (host1, host2, host3)"},
		"agents that stall": {agents(sim.Stalled), "3 of 4 agents"},
		"switches": {func(s *site, i int, silent bool) {
			if s.Attach(s.Switches[i]); silent {
				s.Tell(models.Session{Switch: s.Switches[i].Name, Protocol: models.GNMI, State: models.SessionUnreachable})
			}
		}, "3 of 7 switches fell silent at once (leaf1, leaf2, leaf3)"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, models.Policy{Silence: 0.25})
			hush := func(silent bool, pause time.Duration) {
				for i := range 3 {
					c.hush(s, i, silent)
					s.pass(pause)
				}
				s.pass(4 * time.Second)
			}
			hush(true, 20*time.Second)
			s.want(!s.frozen(), "one at a time is no cause")
			hush(false, 0)

			hush(true, time.Second)
			s.wantText(s.Core.Status().Freeze.Reason, c.text)
			s.pass(time.Minute)
			hush(false, 0)
			s.want(s.frozen(), "it lasts as long as the silence, and a little more")
			s.restart()
			s.want(s.frozen(), "it outlasts a restart")
			s.until("it thaws", func() bool { return !s.frozen() })

			hush(true, 0)
			s.want(!s.do(models.Order{Verb: models.VerbUnfreeze}).Repeated, "it has frozen again")
			s.pass(5 * time.Second)
			s.want(!s.frozen(), "a person can accept the silence")
		})
	}
}

func TestSilenceInAWindowIsExpected(t *testing.T) {
	s := newSite(t, models.Policy{Silence: 0.25})
	s.do(models.Order{Verb: models.VerbOpenWindow, Targets: []models.Port{node("host1"), node("host2"), node("host3")}, For: time.Hour})
	s.news = nil
	for _, host := range s.Hosts[:3] {
		s.SetAgent(host, sim.Gone)
	}
	s.pass(5 * time.Second)
	s.want(!s.frozen() && len(s.news) == 3 && !slices.ContainsFunc(s.news, func(n models.News) bool { return !n.Silenced }), "it is recorded, and that is all")
}

func TestWindowSilencesNoticesAndKeepsTheEvidence(t *testing.T) {
	s := newSite(t, models.Policy{})
	earlier := s.lose("leaf1", "spine1", 0.05)
	known := s.incidentOn(earlier)
	window := s.do(models.Order{Verb: models.VerbOpenWindow, Targets: []models.Port{node("spine1")}, For: time.Minute}).Window
	s.news = nil
	heard := func() (kinds []models.NewsKind, ids []uint64) {
		for _, news := range s.news {
			if !news.Silenced && (news.Incident != nil || news.Plan != 0) {
				kinds, ids = append(kinds, news.Kind), append(ids, news.Incident.ID)
			}
		}
		return kinds, ids
	}

	s.lose("leaf1", "spine1", 0)
	s.untilBack(earlier)
	brief := s.lose("spine1", "leaf2", 0.05)
	s.untilOut(brief)
	s.lose("spine1", "leaf2", 0)
	s.untilBack(brief)
	link := s.lose("leaf3", "spine1", 0.05)
	lasting := s.incidentOn(link)
	s.want(lasting.Window == window.ID && lasting.Evidence.Lost > 0 && !s.carries(link) && len(s.incidents) == 3, "faults are found and steered around")
	s.restart()
	s.pass(time.Minute)
	kinds, ids := heard()
	s.want(slices.Equal(kinds, []models.NewsKind{models.NewsIncidentClosed, models.NewsIncidentOpened}) && slices.Equal(ids, []uint64{known.ID, lasting.ID}),
		"people hear of the end of what they knew, and of what outlasts the window")
}

func TestKeyAcknowledgementAndTicketOutlastAChangeOfKind(t *testing.T) {
	s := newSite(t, models.Policy{})
	cable := s.link("leaf1", "spine1")
	s.Plug(cable, false)
	first := s.incidentOn(cable)
	ack := models.Order{Verb: models.VerbAcknowledge, ID: first.ID, Ticket: "NET-7"}
	s.want(!s.do(ack).Repeated && s.do(ack).Repeated, "it is acknowledged once")
	for range 3 {
		s.Plug(cable, true)
		s.pass(4 * sim.Tick)
		s.Plug(cable, false)
		s.pass(time.Second)
	}
	s.restart()
	now := s.Core.Incidents()
	s.want(len(now) == 1 && now[0].Kind == models.KindFlap && now[0].Key == "down@leaf1:eth1" && first.Key == now[0].Key &&
		now[0].AcknowledgedBy == "noc" && now[0].Ticket == "NET-7", "it is still the same incident")
}
