package testbed_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

var small = blueprint.Spec{Spines: 4, Leaves: 3, Hosts: 2}

func TestOneFaultIsNamedSteeredAndTakenBack(t *testing.T) {
	lossy, blackHole, down := lab.Fault{Loss: 0.02}, lab.Fault{Loss: 1}, lab.Fault{Down: true}
	for _, c := range []struct {
		spec     blueprint.Spec
		from, to string
		fault    lab.Fault
	}{
		{blueprint.Spec{}, "spine2", "leaf3", lossy},
		{blueprint.Spec{Family: "ipv6", Hosts: 1}, "leaf1", "spine4", lossy},
		{blueprint.Spec{Spines: 2, Leaves: 2, Hosts: 2}, "spine1", "leaf2", blackHole},
		{blueprint.Spec{Spines: 2, Leaves: 3, Cables: 2, Family: "dual"}, "spine1:eth4", "leaf2", lossy},
		{blueprint.Spec{Spines: 2, Leaves: 2, Cables: 3}, "leaf1:eth2", "spine1", down},
		{blueprint.Spec{Shape: "leaf-spine", Family: "ipv6"}, "spine3", "leaf1", lossy},
		{blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 2, Hosts: 1}, "leaf2", "spine1", blackHole},
		{blueprint.Spec{Spines: 2, Leaves: 2, Hosts: 1}, "leaf1", "spine2", lossy},
		{blueprint.Spec{Shape: "fat-tree", Spines: 4, Leaves: 2}, "spine1", "core1", blackHole},
		{blueprint.Spec{Shape: "fat-tree"}, "spine3", "leaf4", lossy},
		{blueprint.Spec{Shape: "fat-tree", Family: "ipv6"}, "core1", "spine3", blackHole},
		{blueprint.Spec{Shape: "fat-tree", Pods: 3, Spines: 6, Leaves: 6, Hosts: 1}, "spine2", "core4", down},
	} {
		t.Run(fmt.Sprintf("%s %s %s %v", c.spec.Shape, c.from, c.to, c.fault), func(t *testing.T) {
			t.Parallel()
			tell(t, c.spec, func(s *story) {
				s.serveUntilSteady()
				flows := s.Flows(600)
				before := s.trace(flows)

				link := s.inject(c.from, c.to, c.fault)
				if incident := s.named(link); !incident.GetDrained() {
					s.Errorf("not drained: %v", incident)
				}
				faulty := func(l models.Link) bool { return l == link || c.fault.Down && l == link.Reverse() }
				for i, after := range s.trace(flows) {
					hit := slices.ContainsFunc(before[i].Links, faulty)
					if !after.Delivered || slices.ContainsFunc(after.Links, faulty) || !hit && !slices.Equal(before[i].Links, after.Links) {
						s.Fatalf("a flow went %v, and now goes %v", before[i].Links, after.Links)
					}
				}

				time.Sleep(3 * time.Second)
				if len(s.incidents(false)) != 1 {
					s.Fatal("the link returned before it was repaired")
				}
				s.must(s.Clear())
				s.steady()
				for i, after := range s.trace(flows) {
					if !slices.Equal(before[i].Links, after.Links) {
						s.Fatalf("a flow went %v, and after the repair goes %v", before[i].Links, after.Links)
					}
				}
				s.wantIncidents(1)
			})
		})
	}
}

func TestHealthyFabricIsLeftAlone(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		time.Sleep(2 * time.Second) // so that the end falls between two rotations
		updates, copies := s.updates(), s.switchStatus("spine1").GetCopies()
		time.Sleep(20 * time.Second) // past an audit
		if s.updates() != updates {
			s.Error("a healthy fabric was written to")
		}
		if more := s.switchStatus("spine1").GetCopies() - copies; more == 0 || more > 100 {
			s.Errorf("a spine sent %d copies, where rotation needs a few", more)
		}
		links, err := s.API.Links(s.Context(), nil)
		s.must(err)
		for _, link := range links {
			trunk := link.GetFrom().GetNode()[0] != 'h' && link.GetTo().GetNode()[0] != 'h'
			if rate := link.GetProbesPerSecond(); trunk && (rate < 85 || rate > 115) || link.GetProbes() == 0 {
				s.Errorf("probed at the wrong rate: %v", link)
			}
		}
		s.wantIncidents(0)
	})
}

func TestFaultThatIsThereFromTheStart(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Spines: 2, Leaves: 3, Cables: 2}, func(s *story) {
		link := s.inject("leaf2:eth3", "spine2", lab.Fault{Loss: 1})
		s.serve()
		s.named(link)
		s.wantCarried(link)
		s.wantIncidents(1)
	})
}

func TestSeveralFaultsAtOnce(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{}, func(s *story) {
		s.serveUntilSteady()
		links := []models.Link{
			s.inject("leaf1", "spine2", lab.Fault{Loss: 0.05}),
			s.inject("spine2", "leaf3", lab.Fault{Loss: 1}), // on the same paths as the first
			s.inject("spine4", "leaf2", lab.Fault{Loss: 0.02}),
		}
		for _, link := range links {
			s.named(link)
		}
		s.wantCarried(links...)
		s.must(s.Clear())
		s.steady()
		s.wantIncidents(len(links))
	})
}

func TestFloorKeepsTheLeastLossyLink(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		mild := s.inject("leaf1", "spine1", lab.Fault{Loss: 0.02})
		s.named(mild)
		worse := s.inject("leaf1", "spine2", lab.Fault{Loss: 0.3})
		s.named(worse)
		worst := s.inject("leaf1", "spine3", lab.Fault{Loss: 0.5})
		if !s.named(worst).GetDrained() || !s.named(worse).GetDrained() || s.named(mild).GetDrained() {
			s.Fatalf("the floor should keep only the mildest: %v", s.incidents(false))
		}
		s.wantText(s.named(mild).GetAction(), "kept in service", "leaf1", "25%", "floor is 50%")

		s.must(s.Inject(worst, lab.Fault{}))
		s.until("the room is used", func() bool { return s.named(mild).GetDrained() })
		s.wantCarried(mild, worse)
	})
}

func TestLinkKeptInServiceIsDroppedWhenItGetsWorse(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		s.named(s.inject("leaf1", "spine1", lab.Fault{Loss: 0.1}))
		s.named(s.inject("leaf1", "spine2", lab.Fault{Loss: 0.1}))
		link := s.inject("leaf1", "spine3", lab.Fault{Loss: 0.02})
		s.named(link)
		time.Sleep(15 * time.Second)
		s.must(s.Inject(link, lab.Fault{Loss: 1}))
		time.Sleep(3 * time.Second)
		if incident := s.named(link); !incident.GetDrained() || incident.GetLoss() < 0.9 {
			s.Errorf("three seconds into a black hole: %v", incident)
		}
		s.wantIncidents(3)
	})
}

func TestLossyNICDoesNotHideTheLinksBehindIt(t *testing.T) {
	for _, spec := range []blueprint.Spec{{Hosts: 1}, {Shape: "leaf-spine", Spines: 2, Leaves: 2, Hosts: 1}} {
		t.Run(spec.Shape, func(t *testing.T) {
			t.Parallel()
			tell(t, spec, func(s *story) {
				s.serveUntilSteady()
				s.named(s.inject("host1", "leaf1", lab.Fault{Loss: 0.02}))
				time.Sleep(5 * time.Second)
				if incident := s.named(s.inject("leaf1", "spine2", lab.Fault{Loss: 1})); !incident.GetDrained() {
					s.Errorf("%v", incident)
				}
				s.wantIncidents(2)
			})
		})
	}
}

func TestDeadLinksAreAvoidedBelowTheFloor(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		var links []models.Link
		for i, fault := range []lab.Fault{{Down: true}, {Down: true}, {Loss: 1}} {
			links = append(links, s.inject("leaf1", fmt.Sprint("spine", i+1), fault))
			s.named(links[i])
		}
		// It takes more probes to be sure of a black hole than to name it.
		s.until("the black hole is drained", func() bool { return s.named(links[2]).GetDrained() })
		s.wantCarried(links...)
		s.wantText(s.named(s.inject("leaf1", "spine4", lab.Fault{Down: true})).GetAction(), "cannot be fully steered around")
		s.must(s.Clear())
		s.steady()
		s.wantCarried()
	})
}

func TestAccessLinkIsNamedButNotSteered(t *testing.T) {
	for _, c := range []struct {
		from, to string
		fault    lab.Fault
	}{{"host2", "leaf1", lab.Fault{Loss: 0.05}}, {"leaf3", "host1", lab.Fault{Loss: 1}}, {"leaf2", "host1", lab.Fault{Down: true}}} {
		t.Run(c.from+" "+c.to, func(t *testing.T) {
			t.Parallel()
			tell(t, small, func(s *story) {
				s.serveUntilSteady()
				s.wantText(s.named(s.inject(c.from, c.to, c.fault)).GetAction(), "not steered")
				time.Sleep(3 * time.Second)
				s.must(s.Clear())
				s.steady()
				s.wantIncidents(1)
			})
		})
	}
}

// A switch whose meter holds back most copies must not be taken for the place
// where probes end.
func TestFewCopiesAccuseNobody(t *testing.T) {
	for _, ends := range [][2]string{{"leaf1", "spine2"}, {"spine2", "leaf1"}, {"leaf2", "host1"}} {
		t.Run(ends[0]+" "+ends[1], func(t *testing.T) {
			t.Parallel()
			tell(t, small, func(s *story) {
				s.Config.MirrorRate = 100
				s.serveUntilSteady()
				s.named(s.inject(ends[0], ends[1], lab.Fault{Loss: 0.03}))
				s.wantIncidents(1)
			})
		})
	}
}

func TestAccessLinksOfAHostWithTwoNICs(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Spines: 2, Leaves: 2, Hosts: 2}, func(s *story) {
		s.serveUntilSteady()
		s.named(s.inject("host1", "leaf1", lab.Fault{Loss: 0.5}))
		s.must(s.Clear())
		s.steady()
		// With all of them out, every lane that can test one crosses another.
		for _, cable := range s.Fabric.Cables[4:] {
			s.must(s.Inject(cable, lab.Fault{Down: true}))
			s.named(cable)
		}
		s.must(s.Clear())
		s.steady()
		s.wantIncidents(5)
	})
}

func TestEveryCableOfASpine(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		for _, leaf := range []string{"leaf1", "leaf2", "leaf3"} {
			s.named(s.inject("spine1", leaf, lab.Fault{Down: true}))
		}
		s.wantCarried()
		s.must(s.Clear())
		s.steady()
		s.wantIncidents(3)
	})
}

func TestFlappingPortStaysOut(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		for range 6 {
			link := s.inject("leaf1", "spine1", lab.Fault{Down: true})
			time.Sleep(200 * time.Millisecond)
			s.must(s.Clear())
			time.Sleep(500 * time.Millisecond)
			s.wantCarried(link)
		}
		s.steady()
		s.wantIncidents(1)
	})
}

func TestBriefLossIsNoIncident(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.Config.Rate = 300 // at 100 a second, one such loss in ten meets too few probes to be noted
		s.serveUntilSteady()
		time.Sleep(time.Second)
		start := time.Now()
		link := s.inject("leaf1", "spine1", lab.Fault{Loss: 1})
		time.Sleep(80 * time.Millisecond)
		s.must(s.Clear())
		time.Sleep(8 * time.Second)
		s.steady()
		s.wantIncidents(0)
		s.wantText(s.wantAnswer("host[1-2]", start, time.Now(), models.BlameNetwork).GetReason(), link.String())
	})
}
