package rdmatest

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/internal/vm"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// With two leaves, a link up to a spine and the link down from it carry the same lanes. Only
// the switches' copies can tell which of them loses.
func TestFabric(t *testing.T) {
	needKit(t)
	r := newRig(t, blueprint.Spec{Shape: "rail", Spines: 2, Leaves: 2, Hosts: 2})
	for _, step := range []struct {
		name string
		test func(*testing.T)
	}{
		{"agents find their NICs and probe with verbs", r.agentsAttach},
		{"a lossy link is named and drained, and returns", r.lossyLink},
		{"tshark decodes the probes as RoCEv2", r.decoded},
		{"doctor and mesh pass beside the agent", r.checksPass},
		{"restarts of the controller leak no queue pairs", r.restarts},
		{"one command stops all probing", r.stopProbing},
		{"doctor and mesh find what is broken", r.checksFail},
		{"one command starts it again", r.startProbing},
		{"a NIC with a new address probes again", r.readdressed},
		{"a small MTU is the host's fault", r.smallMTU},
		{"the loss of every RDMA device is loud", r.devicesLost},
		{"a flapping NIC is the host's fault, and probes again", r.flapping},
		{"agents that end leave no queue pair", r.agentsEnd},
	} {
		if !t.Run(step.name, step.test) {
			r.confess(t)
			return
		}
	}
	out, err := r.command(t.Context(), "incidents", "--all")
	must(t, err)
	t.Log("\n" + out)
}

func (r *rig) agentsAttach(t *testing.T) {
	for _, g := range r.guests {
		run(t, g.Machine, 0, fmt.Sprintf(
			`(set +e; weft-agent --controller %s & echo $! >/tmp/agent.pid; wait $!; echo $? >/tmp/agent.status) >/tmp/agent.log 2>&1 &`, vm.Controller))
	}
	r.awaitSteady(t)
	out, err := r.command(t.Context(), "status")
	must(t, err)
	if strings.Count(out, "verbs") < len(r.guests) || strings.Contains(out, "FALLBACK") {
		t.Errorf("weft status:\n%s", out)
	}
	r.await(t, "every NIC's device and counters are known", func(ctx context.Context) (bool, error) {
		nics, err := r.API.NICs(ctx, nil)
		return len(nics) == len(r.wire.inboxes) && !slices.ContainsFunc(nics, func(nic *weftv1.NicStatus) bool {
			return nic.GetTransport() != "verbs" || !strings.HasPrefix(nic.GetRdmaDevice(), "rxe") || nic.GetCounters() == nil
		}), err
	})
}

// awaitSteady waits until every agent has verbs, every lane is located and every link is healthy.
func (r *rig) awaitSteady(t *testing.T) {
	t.Helper()
	since := time.Now()
	r.await(t, "all NICs probe with verbs", func(ctx context.Context) (bool, error) {
		status, err := r.API.Status(ctx)
		agents := slices.DeleteFunc(status.GetAgents(), func(a *weftv1.AgentStatus) bool { return !a.GetConnected() || a.GetTransport() != "verbs" })
		for _, g := range r.guests {
			if slices.ContainsFunc(g.NICs, func(nic models.NIC) bool { return !r.wire.probing(nic.Addresses[0].Addr(), since) }) {
				return false, err
			}
		}
		return len(agents) == len(r.guests) && status.GetLocatedLanes() > 0, err
	})
	must(t, r.AwaitSteady(t.Context(), patience))
}

// awaitIncident returns the first open one that matches.
func (r *rig) awaitIncident(t *testing.T, what string, matches func(*weftv1.Incident) bool) (found *weftv1.Incident) {
	t.Helper()
	r.await(t, what, func(ctx context.Context) (bool, error) {
		open, err := r.API.Incidents(ctx, nil)
		if i := slices.IndexFunc(open, matches); i >= 0 {
			found = open[i]
		}
		return found != nil, err
	})
	return found
}

func (r *rig) awaitClosed(t *testing.T, incident *weftv1.Incident) {
	t.Helper()
	r.await(t, "the incident closes", func(ctx context.Context) (bool, error) {
		now, err := r.API.Incident(ctx, incident.GetId())
		return now.GetClosed() != nil, err
	})
}

// wantNoOtherBlame lets hosts be slow, as on a busy machine they are. An unresolved incident blames nothing.
func (r *rig) wantNoOtherBlame(t *testing.T, since time.Time, faulty *weftv1.Incident) {
	t.Helper()
	all, err := r.API.Incidents(t.Context(), &weftv1.ListIncidentsRequest{IncludeClosed: true})
	must(t, err)
	for _, incident := range all {
		excused := []models.IncidentKind{models.KindSlowHost, models.KindStalledAgent, models.KindUnresolved}
		if !slices.Contains(excused, models.IncidentKind(incident.GetKind())) && incident.GetOpened().AsTime().After(since) && incident.GetPlace() != faulty.GetPlace() {
			t.Errorf("the fault is at %s, but there is this too: %v", faulty.GetPlace(), incident)
		}
	}
}

func (r *rig) lossyLink(t *testing.T) {
	link, err := r.Find("leaf1", "spine2")
	must(t, err)
	must(t, r.Inject(link, lab.Fault{Loss: 0.3}))
	incident := r.awaitIncident(t, "the link is named from copies, and drained", func(i *weftv1.Incident) bool {
		return testbed.LinkOf(i) == link && i.GetDrained() && i.GetEvidence().GetMirrored() > 0
	})
	t.Logf("%s at %s: %v", incident.GetKind(), incident.GetPlace(), incident.GetEvidence())
	r.await(t, "traffic avoids it", func(ctx context.Context) (bool, error) {
		count, err := r.Check(ctx, 50)
		return count.Delivered == count.Sent, err
	})

	// Only pinned lanes cross a drained link, so only they can clear it.
	must(t, r.Clear())
	r.awaitClosed(t, incident)
	r.awaitSteady(t)
	r.wantNoOtherBlame(t, time.Time{}, incident)
}

func (r *rig) decoded(t *testing.T) {
	const udSendOnly = 0x64
	owner := map[netip.Addr]string{}
	for _, g := range r.guests {
		for _, nic := range g.NICs {
			for _, address := range nic.Addresses {
				owner[address.Addr()] = g.Name
			}
		}
	}
	class, colour := int(r.Config.Probes.DSCP), int(r.Config.Probes.MirrorMask)
	ports, classes, betweenHosts, probes := map[int]bool{}, map[int]bool{}, 0, 0
	for _, p := range r.wire.dissect(t) {
		// The lab's own traffic is UDP too.
		if p.dstPort != models.PortRoCE && p.dstPort != int(r.Config.Probes.Port) {
			continue
		}
		if p.dstPort != models.PortRoCE || p.opcode != udSendOnly || p.dscp&^colour != class || p.complaint != "" {
			t.Fatalf("tshark read %+v", p)
		}
		ports[p.srcPort], classes[p.dscp] = true, true
		probes++
		if owner[p.src] != owner[p.dst] {
			betweenHosts++
		}
	}
	t.Logf("%d probes, %d of them between hosts, from %d source ports", probes, betweenHosts, len(ports))
	if len(ports) < 4 || betweenHosts == 0 || !classes[class] || !classes[class|colour] {
		t.Errorf("want several ports, probes between hosts, and some with colour and some without; got the classes %v", classes)
	}
}

// How many queue pairs an agent has depends on its lanes, so they are counted when it has none.
func (r *rig) restarts(t *testing.T) {
	for range 2 {
		must(t, r.Stop())
		for _, g := range r.guests {
			run(t, g.Machine, 0, fmt.Sprintf("until [ $(rdma resource show qp | wc -l) = %d ]; do sleep 0.5; done", g.idle))
		}
		r.serve()
		r.awaitSteady(t)
	}
}

func (r *rig) stopProbing(t *testing.T) {
	_, err := r.command(t.Context(), "probes", "stop", "--reason", "to hear the wire fall silent")
	must(t, err)
	r.await(t, "the wire is silent", func(context.Context) (bool, error) { return r.wire.silence() > 3*time.Second, nil })
}

func (r *rig) startProbing(t *testing.T) {
	_, err := r.command(t.Context(), "probes", "start")
	must(t, err)
	r.awaitSteady(t)
}

func (r *rig) agentsEnd(t *testing.T) {
	for _, g := range r.guests {
		busy := g.queuePairs(t)
		status := run(t, g.Machine, 0, "kill $(cat /tmp/agent.pid); until [ -s /tmp/agent.status ]; do sleep 0.2; done; cat /tmp/agent.status")
		if left := g.queuePairs(t); status != "0\n" || left != g.idle || busy <= g.idle {
			t.Errorf("%s had %d queue pairs before its agent, %d with it and %d after it ended with %q", g.Name, g.idle, busy, left, status)
		}
	}
}
