package contract

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

func TestTracesTellTenantsApart(t *testing.T) {
	onBMv2Scene(t, []scenario{{"TCP in VXLAN", tenants}})
}

// Two tenants have 192.168.0.1 on host1 and 192.168.0.2 on host3, and connect at the same time.
func tenants(s *scene) {
	const passedVNI = 40
	device := func(vni uint32) string { return fmt.Sprint("vx", vni) }
	for _, vni := range []uint32{deniedVNI, passedVNI} {
		for host, end := range map[string][3]string{"host1": {"10.1.0.101", "10.2.0.101", "192.168.0.1"}, "host3": {"10.2.0.101", "10.1.0.101", "192.168.0.2"}} {
			s.configure(host,
				fmt.Sprintf("ip link add %s up mtu 1450 type vxlan id %d local %s remote %s dstport 4789", device(vni), vni, end[0], end[1]),
				fmt.Sprintf("ip address add %s/24 dev %s", end[2], device(vni)),
				// TCP would go faster until BMv2 lost packets of its own accord.
				fmt.Sprintf("tc qdisc add dev %s root tbf rate 2mbit burst 4000 limit 1000000", device(vni)))
		}
	}

	watch := func(mode models.TraceMode, vni uint32) func() *weftv1.Trace {
		inner := models.Match{Src: netip.MustParsePrefix("192.168.0.1/32"), Dst: netip.MustParsePrefix("192.168.0.2/32"), Protocol: models.ProtocolTCP, DstPort: 5001}
		task := taskFor(mode, models.Filter{VNI: label(vni), Inner: inner}, 0)
		task.Capture = mode == models.TraceSample
		var copies uint64
		finish := s.beginCapture(task, func(copied *weftv1.TraceFrame) {
			copies++
			packet := gopacket.NewPacket(copied.GetData(), layers.LayerTypeEthernet, gopacket.Default)
			if tunnel, ok := packet.Layer(layers.LayerTypeVXLAN).(*layers.VXLAN); !ok || tunnel.VNI != vni || packet.Layer(layers.LayerTypeTCP) == nil {
				s.Errorf("the trace of VNI %d saw %v", vni, packet)
			}
		})
		return func() *weftv1.Trace {
			trace := finish()
			if trace.GetEntered() == 0 || copies != trace.GetCopies() {
				s.Errorf("VNI %d: %d packets entered, and %d of %d copies were captured", vni, trace.GetEntered(), copies, trace.GetCopies())
			}
			return trace
		}
	}
	refused, sampled, all := watch(models.TraceSample, deniedVNI), watch(models.TraceSample, passedVNI), watch(models.TraceCount, passedVNI)

	trying, giveUp := context.WithTimeout(s.Context(), 3*time.Second)
	defer giveUp()
	failed := make(chan error)
	go func() { failed <- s.transfer(trying, "host1", "host3", "192.168.0.2", device(deniedVNI)) }()
	if err := s.transfer(s.Context(), "host1", "host3", "192.168.0.2", device(passedVNI)); err != nil {
		s.Error(err)
	}
	if receive(s.T, failed) == nil {
		s.Error("the tenant that is denied got its data through")
	}

	trace := refused()
	s.wantVerdict(trace, models.Finding{Cause: models.CauseDenied, Switch: "leaf2", Rule: "evicted", Packets: trace.GetEntered()})
	trace = sampled()
	s.wantVerdict(trace, models.Finding{Cause: models.CauseDelivered, Switch: "leaf2", Packets: trace.GetEntered()})
	trace = all()
	s.wantVerdict(trace, models.Finding{Cause: models.CauseDelivered, Switch: "leaf2", Packets: trace.GetEntered()})
	if least := uint64(transferBytes / 1450); trace.GetEntered() < least {
		s.Errorf("%d packets were counted, and the data takes at least %d", trace.GetEntered(), least)
	}
}
