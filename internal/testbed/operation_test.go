package testbed_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestTopologyIsDiscovered(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Shape: "fat-tree", Cables: 2, Family: "dual", Hosts: 1}, func(s *story) {
		s.serveUntilSteady()
		topology, err := s.API.Topology(s.Context())
		s.must(err)
		var got []models.Link
		for _, cable := range topology.GetCables() {
			got = append(got, testbed.LinkOf(&weftv1.Incident{From: cable.GetFrom(), To: cable.GetTo()}))
		}
		byName := func(a, b models.Link) int { return strings.Compare(a.String(), b.String()) }
		if diff := cmp.Diff(slices.SortedFunc(slices.Values(s.Fabric.Cables), byName), slices.SortedFunc(slices.Values(got), byName)); diff != "" {
			s.Errorf("cables (-laid +discovered):\n%s", diff)
		}
		for _, sw := range topology.GetSwitches() {
			if want := map[byte]uint32{'l': 1, 's': 2, 'c': 3}[sw.GetName()[0]]; sw.GetTier() != want || (want == 1) != (len(sw.GetPrefixes()) == 2) {
				s.Errorf("%v", sw)
			}
		}
	})
}

func TestRestartOnAConvergedFabricWritesNothing(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Shape: "fat-tree", Family: "dual"}, func(s *story) {
		s.serveUntilSteady()
		s.must(s.Stop())
		s.wantCarried() // with no controller
		s.serveUntilSteady()
		if updates := s.updates(); updates != 0 {
			s.Errorf("a restart made %d updates", updates)
		}
	})
}

func TestLostStoreDoesNotDisturbForwarding(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		s.must(s.Stop())
		time.Sleep(10 * time.Second) // the agents have backed off as far as they go
		s.Config.Store += ".new"
		s.serveUntilSteady()
		if updates := s.updates(); updates != 0 {
			s.Errorf("a start with an empty store made %d updates", updates)
		}
	})
}

func TestWhatWeftDoesNotKnowItDoesNotCutOff(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*config.Config)
		problem string
	}{
		"no store, and a leaf without gNMI": {func(c *config.Config) { c.Store, c.Switches[1].GNMI = c.Store+".new", "127.0.0.1:60000" }, "leaf2: the cabling is not stored"},
		"a leaf renamed":                    {func(c *config.Config) { c.Switches[1].Name = "rack2" }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(t, small, func(s *story) {
				s.serveUntilSteady()
				s.must(s.Stop())
				c.change(&s.Config)
				s.serve()
				for began := time.Now(); time.Since(began) < 7*time.Second; time.Sleep(time.Since(began)) {
					s.wantCarried()
				}
				s.wantText(strings.Join(s.status().GetProblems(), "\n"), c.problem)
			})
		})
	}
}

func TestSilentSpineDoesNotHoldUpAStartWithNoStore(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		s.must(s.Stop())
		s.Config.Store, s.Config.Switches[3].GNMI = s.Config.Store+".new", "127.0.0.1:60000"
		s.serve()
		link := s.inject("leaf1", "spine2", lab.Fault{Loss: 1})
		s.named(link)
		s.wantCarried(link)
	})
}

func TestSwappedAddressesAreNoticed(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		a, b := &s.Config.Switches[0], &s.Config.Switches[1]
		a.P4Runtime, a.DeviceID, b.P4Runtime, b.DeviceID = b.P4Runtime, b.DeviceID, a.P4Runtime, a.DeviceID
		s.serve()
		time.Sleep(2 * time.Second)
		s.wantText(strings.Join(s.status().GetProblems(), "\n"), "leaf1: it drops probes", "leaf2: it drops probes")
	})
}

func TestIncidentsAndDrainsSurviveARestart(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		lossy, down := s.inject("spine1", "leaf2", lab.Fault{Loss: 0.05}), s.inject("leaf3", "spine4", lab.Fault{Down: true})
		s.named(lossy)
		s.named(down)
		flows := s.Flows(300)
		paths, before := s.trace(flows), s.incidents(true)
		s.must(s.Stop())

		s.serve()
		ignored := protocmp.IgnoreFields(&weftv1.Incident{}, "loss", "probed") // which go on being measured
		if diff := cmp.Diff(before, s.incidents(true), protocmp.Transform(), ignored); diff != "" {
			s.Errorf("incidents (-before +after):\n%s", diff)
		}
		for range 20 {
			for i, journey := range s.trace(flows) {
				if !slices.Equal(paths[i].Links, journey.Links) {
					s.Fatalf("a flow went %v, and since the restart goes %v", paths[i].Links, journey.Links)
				}
			}
			time.Sleep(100 * time.Millisecond)
		}
		s.must(s.Clear())
		s.steady()
		if next := s.named(s.inject("leaf1", "spine1", lab.Fault{Down: true})); next.GetId() != 3 {
			s.Errorf("the third incident has id %d", next.GetId())
		}
	})
}

func TestPortThatFailedWhileTheControllerWasAway(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		s.must(s.Stop())
		link := s.inject("leaf1", "spine2", lab.Fault{Down: true})
		s.serve()
		s.named(link)
		s.wantCarried(link)
	})
}

func TestRebootedSwitchIsProgrammedAndBlamesNoLink(t *testing.T) {
	for _, name := range []string{"spine2", "leaf1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(t, small, func(s *story) {
				s.serveUntilSteady()
				s.must(s.Reboot(s.Context(), name))
				time.Sleep(2 * time.Second)
				s.steady()
				s.wantCarried()
				// Its groups are in a new order, so this is found only if paths were learnt anew.
				s.named(s.inject("leaf1", "spine3", lab.Fault{Loss: 0.05}))
				s.wantIncidents(1)
			})
		})
	}
}

func TestBrokenSwitchesAreShownWhileTheOthersGoOn(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Spines: 5, Leaves: 3, Hosts: 2}, func(s *story) {
		entry := func(name string) *config.Switch {
			return &s.Config.Switches[slices.IndexFunc(s.Config.Switches, func(sw config.Switch) bool { return sw.Name == name })]
		}
		entry("spine1").GNMI, entry("spine1").P4Runtime = "127.0.0.1:60000", "127.0.0.1:60001"
		entry("spine2").DeviceID = 77
		entry("spine3").Plaintext = false
		s.Config.CapacityFloor = 0.2
		s.serve()
		s.until("the rest is probed", func() bool { st := s.status(); return st.GetConverged() && st.GetLocatedLanes() > 0 })

		for name, want := range map[string][]string{
			"spine1": {"unreachable", "127.0.0.1:60001", "connection refused"},
			"spine2": {"wrong-device-id", "device id 77", "check device_id"},
			"spine3": {"refused", "plaintext: true"},
		} {
			session := s.switchStatus(name).GetP4Runtime()
			s.wantText(session.GetState()+": "+session.GetCause(), want...)
		}
		s.wantCarried()
		link := s.inject("spine4", "leaf1", lab.Fault{Loss: 0.05})
		s.named(link)
		s.wantCarried(link)
		s.wantIncidents(1)
	})
}

func TestHostsWithoutAgentsAreReachable(t *testing.T) {
	t.Parallel()
	tellWith(t, lab.Options{NoAgents: true, Spec: blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 2, Family: "dual"}}, func(s *story) {
		s.Config.Hosts = s.Fabric.Hosts
		s.serve()
		s.until("the switches are programmed", func() bool { return s.status().GetConverged() })
		s.wantCarried()

		link := s.inject("leaf1", "spine1", lab.Fault{Down: true})
		s.named(link)
		s.wantCarried(link)
		s.must(s.Clear())
		s.until("the port returns, though nothing can probe it", func() bool { return len(s.incidents(false)) == 0 })
	})
}

func TestMalformedProbesAndCopiesAreCounted(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		from, to := s.Fabric.Hosts[0].NICs[0], s.Fabric.Hosts[1].NICs[1]
		for _, payload := range []string{"", "WEFT", strings.Repeat("WEFT\x01", 20)} {
			data, err := frame.Packet{
				DSCP: 27, HopLimit: 64, Payload: []byte(payload),
				Flow: models.Flow{Src: netip.AddrPortFrom(from.Addresses[0].Addr(), 1), Dst: netip.AddrPortFrom(to.Addresses[0].Addr(), blueprint.ProbePort)},
			}.EncodeUDP()
			s.must(err)
			s.Send(models.Port{Node: "host1", Name: from.Name}, data)
		}
		time.Sleep(2 * time.Second)
		if copies, probes := s.switchStatus("leaf1").GetMalformedCopies(), s.status().GetAgents()[1].GetMalformedProbes(); copies != 3 || probes != 3 {
			s.Errorf("counted %d malformed copies and %d malformed probes, want 3 of each", copies, probes)
		}
		s.wantIncidents(0)
	})
}

func TestEventsTellTheStory(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		events, err := s.API.Watch(s.Context())
		s.must(err)
		s.named(s.inject("spine1", "leaf1", lab.Fault{Loss: 1}))
		s.must(s.Clear())
		s.steady()
		want := []string{"incident-opened", "plan", "incident-updated", "weights", "incident-closed", "plan", "weights"}
		for event, err := range events {
			s.must(err)
			if event.GetKind() != want[0] || strings.HasPrefix(want[0], "incident") != (event.GetIncident() != nil) {
				s.Fatalf("got %v, want %s", event, want[0])
			}
			if want = want[1:]; len(want) == 0 {
				break
			}
		}
	})
}
