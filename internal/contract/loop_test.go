package contract

import (
	"context"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// buildAgent returns the path of weft-agent, if the data plane needs one.
func buildAgent(t *testing.T, dataplane string) string {
	t.Helper()
	if dataplane != lab.BMv2 {
		return ""
	}
	path := filepath.Join(t.TempDir(), "weft-agent")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, "../../cmd/weft-agent").CombinedOutput(); err != nil {
		t.Fatalf("building the agent: %v\n%s", err, out)
	}
	return path
}

func startFabric(t *testing.T, dataplane string, spec blueprint.Spec) *testbed.Testbed {
	t.Helper()
	options := lab.Options{Dir: t.TempDir(), Dataplane: dataplane, Spec: spec, Seed: 1, Agent: buildAgent(t, dataplane)}
	bed, err := testbed.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, bed.Close()) })
	bed.Serve(t.Context(), slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, bed.AwaitSteady(t.Context(), patience))
	return bed
}

func TestLoopCloses(t *testing.T) {
	onBoth(t, func(t *testing.T, dataplane string) {
		for _, c := range []struct {
			spec     blueprint.Spec
			from, to string
			fault    lab.Fault
		}{
			{blueprint.Spec{Shape: "rail", Family: "ipv6", Spines: 2, Leaves: 3, Hosts: 2}, "spine2", "leaf3", lab.Fault{Loss: 0.1}},
			{blueprint.Spec{Shape: "leaf-spine", Family: "ipv4", Spines: 2, Leaves: 3}, "leaf1", "spine1", lab.Fault{Loss: 1}},
			{blueprint.Spec{Shape: "fat-tree", Family: "dual", Hosts: 1}, "spine1", "core2", lab.Fault{Down: true}},
		} {
			t.Run(c.spec.Shape, func(t *testing.T) {
				bed := startFabric(t, dataplane, c.spec)
				link, err := bed.Find(c.from, c.to)
				must(t, err)
				must(t, bed.Inject(link, c.fault))
				incident, err := bed.AwaitIncident(t.Context(), patience)
				must(t, err)
				if named := testbed.LinkOf(incident); named != link && (!c.fault.Down || named != link.Reverse()) {
					t.Fatalf("named %s, but the fault is on %s", named, link)
				}
				if count, err := bed.Check(t.Context(), 400); err != nil || count.Delivered != count.Sent {
					t.Errorf("after steering: %+v, %v", count, err)
				}

				must(t, bed.Clear())
				must(t, bed.AwaitSteady(t.Context(), patience))
				journeys, err := bed.Trace(t.Context(), bed.Flows(400))
				if err != nil || !slices.ContainsFunc(journeys, func(j lab.Journey) bool { return slices.Contains(j.Links, link) }) {
					t.Errorf("no traffic has returned to the link (%v)", err)
				}
			})
		}
	})
}

// With polarised hashes, the flows that a leaf sends to one spine would all take
// the same core from there, and half of the cores' links would stay idle.
func TestNoPolarisation(t *testing.T) {
	onBoth(t, func(t *testing.T, dataplane string) {
		bed := startFabric(t, dataplane, blueprint.Spec{Shape: "fat-tree", Family: "dual", Hosts: 1})
		journeys, err := bed.Trace(t.Context(), bed.Flows(1200))
		must(t, err)
		type choice struct{ first, second models.Link }
		counts, total := map[choice]float64{}, 0.0
		for _, journey := range journeys {
			from := func(tier string) int {
				return slices.IndexFunc(journey.Links, func(l models.Link) bool { return l.From.Node[:4] == tier && l.To.Node[:4] != "host" })
			}
			if core := from("core"); core >= 0 {
				counts[choice{journey.Links[from("leaf")], journey.Links[core]}]++
				total++
			}
		}
		const ways = 4 * 2 * 2 // leaves, spines above each, cores above each of those
		var chiSquared float64
		for _, count := range counts {
			chiSquared += (count - total/ways) * (count - total/ways) / (total / ways)
		}
		if len(counts) != ways || chiSquared > 45 { // passed by chance once in 10,000 times
			t.Errorf("%v flows took %d of %d ways, with a chi-squared of %.0f: %v", total, len(counts), ways, chiSquared, counts)
		}
	})
}

func TestLinuxHostsReachEachOther(t *testing.T) { t.Run(lab.BMv2, linuxHostsReachEachOther) }

func linuxHostsReachEachOther(t *testing.T) {
	needBMv2(t)
	s := &scene{t, startFabric(t, lab.BMv2, blueprint.Spec{Shape: "leaf-spine", Family: "dual", Spines: 2, Leaves: 2}), lab.BMv2}
	for address, host := range map[string]string{"10.2.0.101": "host3", "fd00:2::102": "host4", "10.1.0.102": "host2", "fd00:1::102": "host2"} {
		if _, err := exec.LookPath("ping"); err != nil {
			t.Log("SKIPPED ping, which is not installed")
		} else if err := s.runOn("host1", exec.CommandContext(t.Context(), "ping", "-c", "1", "-w", "20", address)); err != nil {
			t.Errorf("ping %s: %v", address, err)
		}
		if err := s.transfer(t.Context(), "host1", host, address, ""); err != nil {
			t.Error(err)
		}
	}
}

// What the controller makes of each fault must not depend on the data plane.
func TestKindsAreToldApart(t *testing.T) {
	onBoth(t, func(t *testing.T, dataplane string) {
		bed := startFabric(t, dataplane, blueprint.Spec{Spines: 3, Leaves: 3, Hosts: 2})
		for _, c := range []struct {
			kind     models.IncidentKind
			from, to string
			fault    lab.Fault
		}{
			{models.KindCongestion, "leaf3", "spine3", lab.Fault{Congest: 0.3}},
			{models.KindMTU, "leaf1", "spine1", lab.Fault{MTU: 1400}},
			{models.KindPayload, "spine2", "leaf2", lab.Fault{Flip: 0.3}},
			{models.KindCorruption, "spine3", "leaf1", lab.Fault{Corrupt: 0.3}},
			{models.KindLoop, "leaf2", "spine1", lab.Fault{Loop: true}},
		} {
			link, err := bed.Find(c.from, c.to)
			must(t, err)
			must(t, bed.Inject(link, c.fault))
			must(t, bed.Await(t.Context(), patience, string(c.kind)+" is named", func(ctx context.Context) (bool, error) {
				open, err := bed.API.Incidents(ctx, nil)
				return slices.ContainsFunc(open, func(i *weftv1.Incident) bool { return testbed.LinkOf(i) == link && i.GetKind() == string(c.kind) }), err
			}))
			must(t, bed.Clear())
		}
		all, err := bed.API.Incidents(t.Context(), &weftv1.ListIncidentsRequest{IncludeClosed: true})
		if err != nil || len(all) != 5 || len(all[0].GetHistory()) > 2 {
			t.Errorf("%v, %v", all, err)
		}
	})
}
