package testbed_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

var thirdLeaf = netip.MustParsePrefix("10.3.0.0/24")

// An ailment is a fault of the lab, and what Weft should make of it.
type ailment struct {
	kind   models.IncidentKind
	inject func(*story) (place string)
	// drained is set if traffic should leave the place, and said holds parts of what
	// hosts, copies and counters should have said between them.
	drained bool
	said    []string
}

func onLink(from, to string, fault lab.Fault) func(*story) string {
	return func(s *story) string {
		return models.Place{Link: s.inject(from, to, fault), Prefix: fault.Prefix}.String()
	}
}

func onSwitch(name string, fault lab.Fault) func(*story) string {
	return func(s *story) string {
		s.must(s.InjectSwitch(name, fault))
		return models.Place{Node: name, Prefix: fault.Prefix}.String()
	}
}

func onHost(name string, state lab.HostState) func(*story) string {
	return func(s *story) string {
		s.must(s.SetHost(name, state))
		return name
	}
}

func stormFrom(origin, peer string) func(*story) string {
	return func(s *story) string {
		link, err := s.Find(peer, origin)
		s.must(err)
		s.must(s.Storm(link.To, true))
		return link.String()
	}
}

// diagnosed waits for the ailment's incident, and checks that it is complete.
func (s *story) diagnosed(a ailment, place string) (incident *weftv1.Incident) {
	s.Helper()
	s.until(fmt.Sprint(a.kind, " at ", place, " is named"), func() bool {
		open := s.incidents(false)
		if i := slices.IndexFunc(open, func(i *weftv1.Incident) bool {
			// Either end of a cable may be the first to report it down.
			return i.GetKind() == string(a.kind) && (i.GetPlace() == place || a.kind == models.KindFlap && testbed.LinkOf(i).Reverse().String() == place)
		}); i >= 0 {
			incident = open[i]
		}
		return incident.GetAction() != "" && s.status().GetConverged()
	})
	t := incident.GetTestimony()
	if incident.GetDrained() != a.drained || incident.GetNextStep() == "" || incident.GetConfidence() < 0.98 ||
		incident.GetLossLow() > incident.GetLoss() || incident.GetLossHigh() < incident.GetLoss() || slices.Contains([]string{t.GetHosts(), t.GetCopies(), t.GetCounters()}, "") {
		s.Errorf("%v", incident)
	}
	s.wantText(fmt.Sprint(t.GetHosts(), t.GetCopies(), t.GetCounters()), a.said...)
	return incident
}

func TestEachKindAlone(t *testing.T) {
	for name, a := range map[string]ailment{
		"corruption":           {models.KindCorruption, onLink("spine2", "leaf3", lab.Fault{Corrupt: 0.05}), true, []string{"leaf3:eth2 counted", "FCS errors"}},
		"flap":                 {models.KindFlap, onLink("leaf1", "spine3", lab.Fault{Flap: 3 * time.Second}), true, []string{"has gone down"}},
		"lossy spine":          {models.KindSwitch, onSwitch("spine2", lab.Fault{Loss: 0.02}), true, []string{"no FCS errors"}},
		"black spine":          {models.KindSwitch, onSwitch("spine2", lab.Fault{Loss: 1}), true, nil},
		"spine off":            {models.KindSwitch, onSwitch("spine1", lab.Fault{Down: true}), true, []string{"3 cables"}},
		"lossy leaf":           {models.KindSwitch, onSwitch("leaf2", lab.Fault{Loss: 0.05}), false, nil},
		"prefix at a spine":    {models.KindPrefixHole, onSwitch("spine4", lab.Fault{Prefix: thirdLeaf}), true, nil},
		"prefix at a leaf":     {models.KindPrefixHole, onSwitch("leaf1", lab.Fault{Prefix: thirdLeaf}), false, nil},
		"prefix on a link":     {models.KindPrefixHole, onLink("leaf1", "spine1", lab.Fault{Prefix: thirdLeaf}), true, []string{"in a row"}},
		"flows on a link":      {models.KindFlowHole, onLink("spine3", "leaf1", lab.Fault{Flows: 0.25}), true, []string{"in a row", "leaving spine3:eth1"}},
		"flows at a spine":     {models.KindFlowHole, onSwitch("spine3", lab.Fault{Flows: 0.25}), true, nil},
		"mtu":                  {models.KindMTU, onLink("leaf2", "spine1", lab.Fault{MTU: 1400}), true, []string{"were large"}},
		"mtu at a spine":       {models.KindMTU, onSwitch("spine1", lab.Fault{MTU: 1400}), true, []string{"were large"}},
		"loop":                 {models.KindLoop, onLink("spine2", "leaf1", lab.Fault{Loop: true}), true, []string{"going round"}},
		"loop for a prefix":    {models.KindLoop, onLink("leaf1", "spine2", lab.Fault{Loop: true, Prefix: thirdLeaf}), true, []string{"going round"}},
		"payload":              {models.KindPayload, onLink("leaf3", "spine4", lab.Fault{Flip: 0.03}), true, []string{"changed bits"}},
		"congested trunk":      {models.KindCongestion, onLink("spine1", "leaf2", lab.Fault{Congest: 0.3}), false, []string{"spine1:eth2 dropped", "ECN", "one-way delay"}},
		"incast":               {models.KindCongestion, onLink("leaf2", "host1", lab.Fault{Congest: 0.05}), false, nil},
		"storm from a NIC":     {models.KindPauseStorm, stormFrom("host2", "leaf3"), false, []string{"host2:nic3 sent", "holds up 13 links"}},
		"storm from a switch":  {models.KindPauseStorm, stormFrom("leaf1", "spine2"), false, []string{"leaf1:eth2 sent"}},
		"NIC that loses":       {models.KindNIC, onLink("host1", "leaf2", lab.Fault{Loss: 0.03}), false, nil},
		"NIC with a small MTU": {models.KindMTU, onLink("leaf2", "host1", lab.Fault{MTU: 1400}), false, nil},
		"dead host":            {models.KindDeadHost, onHost("host2", lab.HostDead), false, []string{"3 NICs"}},
		"stalled agent":        {models.KindStalledAgent, onHost("host1", lab.HostStalled), false, []string{"has not reported"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(t, small, func(s *story) {
				s.serveUntilSteady()
				place := a.inject(s)
				s.diagnosed(a, place)
				time.Sleep(4 * time.Second)
				s.diagnosed(a, place)
				if a.drained {
					s.wantCarried()
				} else if weights, _ := s.API.Weights(s.Context(), &weftv1.ListWeightsRequest{SteeredOnly: true}); len(weights) > 0 {
					s.Errorf("steered: %v", weights)
				}
				s.must(s.Clear())
				s.until("it is over", func() bool { return len(s.incidents(false)) == 0 })
				s.steady()
				s.wantIncidents(1)
			})
		})
	}
}

func TestKindsAtOnceAndAcrossARestart(t *testing.T) {
	for name, ailments := range map[string][]ailment{
		"links": {
			{kind: models.KindMTU, inject: onLink("leaf1", "spine1", lab.Fault{MTU: 1400}), drained: true},
			{kind: models.KindCorruption, inject: onLink("spine2", "leaf2", lab.Fault{Corrupt: 0.03}), drained: true},
			{kind: models.KindFlowHole, inject: onLink("leaf3", "spine3", lab.Fault{Flows: 0.3}), drained: true},
			{kind: models.KindPayload, inject: onLink("spine4", "leaf4", lab.Fault{Flip: 0.05}), drained: true},
			{kind: models.KindCongestion, inject: onLink("leaf2", "host2", lab.Fault{Congest: 0.1})},
			{kind: models.KindStalledAgent, inject: onHost("host4", lab.HostStalled)},
		},
		"nodes": {
			{kind: models.KindSwitch, inject: onSwitch("spine1", lab.Fault{Loss: 0.05}), drained: true},
			{kind: models.KindPrefixHole, inject: onSwitch("spine2", lab.Fault{Prefix: thirdLeaf}), drained: true},
			{kind: models.KindNIC, inject: onLink("leaf4", "host1", lab.Fault{Loss: 0.1})},
			{kind: models.KindDeadHost, inject: onHost("host3", lab.HostDead)},
		},
		"behind congestion": {
			{kind: models.KindCongestion, inject: onLink("leaf1", "spine1", lab.Fault{Congest: 0.01})},
			{kind: models.KindLoss, inject: onLink("spine1", "leaf2", lab.Fault{Loss: 0.05}), drained: true},
			{kind: models.KindLoop, inject: onLink("leaf4", "spine3", lab.Fault{Loop: true}), drained: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(t, blueprint.Spec{}, func(s *story) {
				s.serveUntilSteady()
				var places []string
				for _, a := range ailments {
					places = append(places, a.inject(s))
				}
				for range 2 {
					for i, a := range ailments {
						s.diagnosed(a, places[i])
					}
					s.must(s.Stop())
					s.serve()
					time.Sleep(8 * time.Second)
				}
				s.must(s.Clear())
				s.until("all are over", func() bool { return len(s.incidents(false)) == 0 })
				s.wantIncidents(len(ailments))
			})
		})
	}
}

// Counters see what probes cannot, and only traffic can show that it is over.
func TestRareCorruptionIsDrainedAndThenTried(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Spines: 2, Leaves: 2, Hosts: 1}, func(s *story) {
		s.Config.Rate = 4
		s.serveUntilSteady()
		link := s.inject("leaf1", "spine1", lab.Fault{Corrupt: 0.0002})
		job := func(until string) {
			for range 30 {
				if open := s.incidents(false); len(open) == 0 && until == "" || len(open) > 0 && open[0].GetDrained() && until != "" {
					return
				}
				_, err := s.Check(s.Context(), 20000)
				s.must(err)
			}
			s.Fatalf("the job ran in vain: %v", s.incidents(true))
		}
		job("drained")
		s.wantText(s.diagnosed(ailment{kind: models.KindCorruption, drained: true}, link.String()).GetAction(), "30s", "probation")
		s.must(s.Clear())
		s.until("it is on probation", func() bool { return !s.named(link).GetDrained() })
		time.Sleep(20 * time.Second)
		s.wantText(s.named(link).GetAction(), "on probation")
		job("")
		s.wantIncidents(1)
	})
}

func TestNICThatLosesBothWaysIsOneIncident(t *testing.T) {
	t.Parallel()
	tell(t, small, func(s *story) {
		s.serveUntilSteady()
		s.inject("host1", "leaf1", lab.Fault{Loss: 0.05})
		s.inject("leaf1", "host1", lab.Fault{Loss: 0.05})
		time.Sleep(10 * time.Second)
		s.inject("host1", "leaf1", lab.Fault{})
		time.Sleep(10 * time.Second)
		if open := s.incidents(false); len(open) != 1 || open[0].GetKind() != string(models.KindNIC) {
			s.Errorf("%v", open)
		}
		s.wantIncidents(1)
	})
}

// With no copies of suspects, two leaves leave a spine's link in and its link out
// on all the same lanes.
func TestWhatCannotBeSeparatedIsSaidSo(t *testing.T) {
	t.Parallel()
	tell(t, blueprint.Spec{Spines: 2, Leaves: 2, Hosts: 2}, func(s *story) {
		s.Config.PathsOnly = true
		s.serveUntilSteady()
		link := s.inject("leaf1", "spine2", lab.Fault{Loss: 0.05})
		s.until("it is an incident", func() bool { return len(s.incidents(false)) > 0 })
		time.Sleep(5 * time.Second)
		open := s.incidents(false)[0]
		if open.GetKind() != string(models.KindUnresolved) || open.GetDrained() || open.GetFrom().GetNode() != "" || open.GetConfidence() > 0.6 {
			s.Errorf("%v", open)
		}
		s.wantText(open.GetPlace(), link.String(), " or ", "spine2:eth2 -> leaf2:eth2")

		s.must(s.Stop())
		s.Config.PathsOnly = false
		s.serve()
		if named := s.named(link); named.GetId() != open.GetId() || !named.GetDrained() || len(named.GetCandidates()) > 0 {
			s.Errorf("with copies: %v", named)
		}
		s.wantIncidents(1)
	})
}

func TestSwappedCablesAreOneIncident(t *testing.T) {
	t.Parallel()
	tellWith(t, lab.Options{Spec: small, Intended: true}, func(s *story) {
		s.serveUntilSteady()
		s.must(s.Swap(models.Port{Node: "leaf1", Name: "eth1"}, models.Port{Node: "leaf1", Name: "eth2"}))
		time.Sleep(5 * time.Second)
		open := s.incidents(false)
		if len(open) != 1 || open[0].GetKind() != string(models.KindMiscabled) || open[0].GetDrained() {
			s.Fatalf("%v", open)
		}
		s.wantText(open[0].GetTestimony().GetCounters(), "shows leaf1:eth1 to spine2:eth1", "intends leaf1:eth1 to spine1:eth1, leaf1:eth2 to spine2:eth1")
		s.wantCarried()
		s.must(s.Clear())
		s.until("it is over", func() bool { return len(s.incidents(false)) == 0 })
	})
}
