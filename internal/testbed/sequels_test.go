package testbed_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

// These stories are about one fault following or joining another.

// One switch explains both directions of a cable more cheaply than two links do.
func TestCableThatIsBadBothWaysIsNotItsSwitch(t *testing.T) {
	for _, c := range []struct {
		spec      blueprint.Spec
		fault     lab.Fault
		incidents int
	}{
		{blueprint.Spec{}, lab.Fault{Loss: 0.03}, 2},
		{blueprint.Spec{Shape: "leaf-spine"}, lab.Fault{Loss: 0.2}, 2},
		{blueprint.Spec{Shape: "fat-tree"}, lab.Fault{Flip: 0.05}, 2},
		{small, lab.Fault{Loss: 1}, 2},
		{blueprint.Spec{}, lab.Fault{MTU: 1400}, 1},
	} {
		t.Run(fmt.Sprint(c.spec.Shape, c.incidents, c.fault.Loss), func(t *testing.T) {
			t.Parallel()
			tell(t, c.spec, func(s *story) {
				s.serveUntilSteady()
				there, back := s.inject("leaf1", "spine1", c.fault), s.inject("spine1", "leaf1", c.fault)
				if c.fault.MTU > 0 {
					s.inject("host1", "leaf2", c.fault)
					s.inject("leaf2", "host1", c.fault)
					c.incidents++
				}
				time.Sleep(12 * time.Second)
				s.wantCarried(there, back)
				s.wantIncidents(c.incidents)
				for _, incident := range s.incidents(true) {
					if incident.GetFrom().GetPort() == "" {
						s.Errorf("%v", incident)
					}
				}
			})
		})
	}
}

func TestOutageDoesNotHideWhatComesBackBroken(t *testing.T) {
	for _, c := range []struct{ off, from, to string }{{"leaf1", "leaf1", "spine2"}, {"spine2", "leaf1", "spine2"}, {"", "spine2", "leaf1"}, {"", "host1", "leaf1"}} {
		t.Run(c.off+" "+c.from, func(t *testing.T) {
			t.Parallel()
			tell(t, small, func(s *story) {
				s.serveUntilSteady()
				if c.off != "" {
					s.must(s.InjectSwitch(c.off, lab.Fault{Down: true}))
				} else {
					s.inject(c.from, c.to, lab.Fault{Down: true})
				}
				time.Sleep(3 * time.Second)
				link := s.inject(c.from, c.to, lab.Fault{Loss: 0.05})
				if c.off != "" {
					s.must(s.InjectSwitch(c.off, lab.Fault{}))
				}
				time.Sleep(10 * time.Second)
				if open := s.incidents(false); len(open) != 1 || open[0].GetPlace() != link.String() || open[0].GetLoss() > 0.1 {
					s.Errorf("%v", open)
				}
			})
		})
	}
}

// With few lanes, all of a link's or a route's may come to have 5-tuples that the leaf loses.
func TestLeafThatLosesSomeFlowsStaysOneIncident(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Shape: "leaf-spine", Hosts: 4}, func(s *story) {
		s.serveUntilSteady()
		time.Sleep(3 * time.Second)
		s.diagnosed(ailment{kind: models.KindFlowHole}, onSwitch("leaf1", lab.Fault{Flows: 0.3})(s))
		before := len(s.incidents(true))
		time.Sleep(20 * time.Second)
		if s.wantIncidents(before); len(s.incidents(false)) != 1 {
			s.Errorf("%v", s.incidents(false))
		}
	})
}

func TestRepairsMakeNoIncidentsOfTheirOwn(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		s.named(s.inject("leaf1", "spine1", lab.Fault{Loss: 0.1}))
		s.diagnosed(ailment{kind: models.KindSwitch, drained: true}, onSwitch("spine2", lab.Fault{Loss: 0.1})(s))
		s.inject("leaf1", "spine1", lab.Fault{Down: true})
		s.must(s.InjectSwitch("spine2", lab.Fault{Down: true}))
		time.Sleep(5 * time.Second)
		s.must(s.Clear())
		s.steady()
		s.wantIncidents(2)

		for range 3 {
			s.must(s.InjectSwitch("spine3", lab.Fault{Down: true}))
			time.Sleep(time.Second)
			s.must(s.Clear())
			s.steady()
		}
		s.wantIncidents(3)
	})
}

func TestRestartTakesNoLiveHostForDead(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 2}, func(s *story) {
		s.serveUntilSteady()
		s.named(s.inject("host1", "leaf1", lab.Fault{Down: true}))
		s.must(s.Stop())
		time.Sleep(10 * time.Second)
		s.serve()
		time.Sleep(15 * time.Second)
		s.wantIncidents(1)
	})
}

func TestWhyChargesAFaultOnlyWhileTrafficMetIt(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		start := time.Now()
		var between [2]time.Time
		for range 2 {
			s.inject("leaf1", "spine1", lab.Fault{Down: true})
			s.inject("leaf2", "host1", lab.Fault{Down: true})
			time.Sleep(2 * time.Second)
			s.must(s.Clear())
			s.steady()
			if time.Sleep(10 * time.Second); between[0].IsZero() {
				between = [2]time.Time{time.Now().Add(-9 * time.Second), time.Now().Add(-time.Second)}
			}
		}
		s.wantAnswer("host[1-2]", between[0], between[1], models.BlameClean)
		all := s.wantAnswer("host[1-2]", start, time.Now(), models.BlameHost).GetHappenings()
		if len(all) != 2 || all[0].GetDuration().AsDuration().Round(time.Second) != 4*time.Second || all[1].GetDuration().AsDuration() > 200*time.Millisecond {
			s.Errorf("%v", all)
		}
	})
}
