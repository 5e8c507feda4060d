package rdmatest

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// mesh is paced for an emulated processor. If it is slower still, more rounds make up for it.
const mesh = "weft-agent mesh --rate 60 --duration 5s --timeout 2s --max-loss 10%"

// The exit statuses of doctor and mesh.
const (
	healthy      = 0
	hostFault    = 1
	networkFault = 3
)

func (r *rig) checksPass(t *testing.T) {
	g := r.guests[0]
	run(t, g.Machine, healthy, "weft-agent doctor")
	if out := run(t, g.Machine, healthy, mesh); !strings.Contains(out, "with RoCE") {
		t.Errorf("the mesh did not probe with RoCE:\n%s", out)
	}
}

// The controller's probes are stopped, so it steers round none of this.
func (r *rig) checksFail(t *testing.T) {
	g := r.guests[0]
	const setting = "net.ipv4.conf.all.accept_local="
	if out := run(t, g.Machine, hostFault, "sysctl -qw "+setting+"0; weft-agent doctor"); !strings.Contains(out, "accept_local=1") {
		t.Errorf("doctor does not say what to change:\n%s", out)
	}
	run(t, g.Machine, hostFault, mesh)
	run(t, g.Machine, 0, "sysctl -qw "+setting+"1")

	link, err := r.Find("leaf1", "spine1")
	must(t, err)
	must(t, r.Inject(link, lab.Fault{Flows: 1}))
	// Of fewer lanes, so many may take that link by chance that it looks like the NIC.
	run(t, g.Machine, networkFault, mesh+" --lanes-per-pair 48")
	must(t, r.Clear())
}

// The second address is added before the first goes, so its GID has another index.
func (r *rig) readdressed(t *testing.T) {
	g := r.guests[1]
	nic := &g.NICs[1]
	old := nic.Addresses[0]
	nic.Addresses[0] = netip.PrefixFrom(old.Addr().Next(), old.Bits())
	run(t, g.Machine, 0, fmt.Sprintf("sysctl -qw net.ipv4.conf.%s.promote_secondaries=1\n%sip address del %s dev %[1]s\nip rule del from %[4]s",
		nic.Name, addAddress(nic.Name, 1, nic.Addresses[0]), old, old.Addr()))
	r.awaitSteady(t)
}

// awaitAilment waits for an incident whose place is the host, and which names the NIC.
func (r *rig) awaitAilment(t *testing.T, g *guest, kind models.IncidentKind, nic string) *weftv1.Incident {
	t.Helper()
	return r.awaitIncident(t, fmt.Sprintf("%s has an incident of the kind %s about %s", g.Name, kind, nic), func(i *weftv1.Incident) bool {
		return i.GetKind() == string(kind) && i.GetFrom().GetNode() == g.Name && !i.GetDrained() && strings.Contains(i.String(), nic)
	})
}

func (r *rig) smallMTU(t *testing.T) {
	g := r.guests[0]
	nic, began := g.NICs[1], time.Now()
	run(t, g.Machine, 0, fmt.Sprintf("ip link set %s mtu 1000", nic.Name))
	incident := r.awaitAilment(t, g, models.KindNICMTU, nic.Name)
	run(t, g.Machine, 0, fmt.Sprintf("ip link set %s mtu %d", nic.Name, nic.MTU))
	r.awaitClosed(t, incident)
	r.awaitSteady(t)
	r.wantNoOtherBlame(t, began, incident)
}

func (r *rig) devicesLost(t *testing.T) {
	g := r.guests[0]
	var names []string
	for i, nic := range g.NICs {
		names = append(names, nic.Name)
		run(t, g.Machine, 0, fmt.Sprint("rdma link del rxe", i))
	}
	list := strings.Join(names, ", ")
	r.await(t, "the fallback is a problem", func(ctx context.Context) (bool, error) {
		status, err := r.API.Status(ctx)
		return strings.Contains(strings.Join(status.GetProblems(), "\n"), list+": it has lost its RDMA device"), err
	})
	run(t, g.Machine, 0, "grep -q 'falling back to UDP.*lost its RDMA device' /tmp/agent.log")
	for _, check := range []string{"weft-agent doctor", mesh} {
		run(t, g.Machine, hostFault, check+" --transport verbs --interfaces "+strings.Join(names, ","))
	}
	for i, name := range names {
		run(t, g.Machine, 0, fmt.Sprintf("rdma link add rxe%d type rxe netdev %s", i, name))
	}
	r.awaitSteady(t)
}

// The switch keeps its carrier, so only the host can know.
func (r *rig) flapping(t *testing.T) {
	g := r.guests[1]
	nic := g.NICs[0]
	for range 3 {
		for carrier, up := range []bool{false, true} {
			must(t, g.SetCarrier(0, up))
			run(t, g.Machine, 0, fmt.Sprintf("until grep -q %d /sys/class/net/%s/carrier; do sleep 0.1; done", carrier, nic.Name))
		}
	}
	r.awaitAilment(t, g, models.KindNICFlap, nic.Name)
	r.awaitSteady(t)
}
