package testbed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

func overRoCE(t *testing.T, spec blueprint.Spec, hosts []string, plot func(*story)) {
	t.Helper()
	tellWith(t, lab.Options{Spec: spec, RoCE: hosts}, func(s *story) {
		s.serveUntilSteady()
		plot(s)
		if problems := s.status().GetProblems(); len(problems) > 0 {
			s.Errorf("%q", problems)
		}
	})
}

func (s *story) repaired() {
	s.Helper()
	s.must(s.Clear())
	s.until("every incident is over", func() bool { return len(s.incidents(false)) == 0 })
}

// Only lanes that are pinned by the ports that copies have shown can bring a link back.
func TestRoCELinkIsNamedAndReturns(t *testing.T) {
	for name, c := range map[string]struct {
		spec  blueprint.Spec
		verbs []string
	}{
		"within hosts":          {blueprint.Spec{Spines: 3, Leaves: 3, Hosts: 2}, []string{"host1", "host2"}},
		"between hosts":         {blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 3, Hosts: 6}, []string{"host1", "host2", "host3", "host4", "host5", "host6"}},
		"beside hosts with UDP": {blueprint.Spec{Shape: "leaf-spine", Spines: 2, Leaves: 3, Hosts: 6}, []string{"host1", "host3", "host4", "host6"}},
	} {
		t.Run(name, func(t *testing.T) {
			overRoCE(t, c.spec, c.verbs, func(s *story) {
				for _, agent := range s.status().GetAgents() {
					if want := strings.Contains(strings.Join(c.verbs, " "), agent.GetHost()); (agent.GetTransport() == "verbs") != want {
						s.Errorf("%v", agent)
					}
				}
				link := s.inject("spine2", "leaf3", lab.Fault{Loss: 0.05})
				if incident := s.named(link); !incident.GetDrained() {
					s.Errorf("%v", incident)
				}
				s.wantCarried(link)
				time.Sleep(5 * time.Second)
				s.named(link)
				s.repaired()
				s.wantIncidents(1)
			})
		})
	}
}

func TestRoCEFlowHoleIsRetestedOnItsOwnFlows(t *testing.T) {
	overRoCE(t, blueprint.Spec{Spines: 3, Leaves: 3, Hosts: 2}, []string{"host1", "host2"}, func(s *story) {
		link := s.inject("spine2", "leaf3", lab.Fault{Flows: 0.3})
		incident := s.named(link)
		if incident.GetKind() != string(models.KindFlowHole) || !strings.Contains(incident.GetNextStep(), ":4791") {
			s.Errorf("%v", incident)
		}
		time.Sleep(8 * time.Second)
		if still := s.named(link); still.GetId() != incident.GetId() || len(still.GetHistory()) != len(incident.GetHistory()) {
			s.Errorf("%v became %v", incident, still)
		}

		// The agents open new queue pairs, from which those 5-tuples cannot be had.
		s.must(s.Clear())
		s.must(s.Stop())
		s.serve()
		s.repaired()
		s.wantIncidents(1)
	})
}
