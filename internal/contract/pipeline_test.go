package contract

import (
	"bytes"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/models"
)

// Opcodes of RoCE's base transport header.
const (
	rcSendOnly = 0x04
	udSendOnly = 0x64
)

var (
	hostNIC    = models.Port{Node: "host1", Name: "nic1"}
	hostMAC    = models.MAC{2, 0, 0, 0, 0, 0xaa}
	gatewayMAC = models.MAC{2, 0, 0, 0, 0, 0xbb}
)

func TestPipeline(t *testing.T) {
	onRigs(t, map[string]func(*rig){
		"routes both families, and rewrites MACs and TTL":   routing,
		"drops what it cannot route":                        drops,
		"answers ARP and neighbour solicitation":            gateway,
		"splits flows by weight, and keeps each on its way": weightedSplit,
		"diverts only the chosen port's flows":              diverts,
		"hashes alike on both data planes":                  sameHash,
		"applies pins in their order":                       pins,
		"keeps a job's RoCE off a probe's pin":              pinsOfRoCE,
		"copies coloured packets":                           copies,
		"meters the copies of probes":                       meters,
		"multiplies copies after a careless push":           hiddenReplicas,
	})
}

// program gives the switch a host on port 5 and everything else over four spines.
func (r *rig) program() {
	r.Helper()
	r.takeOver()
	r.insert(
		"settings is_ethernet=1 -> configure gateway_mac=0x0200000000bb salt=12345 probe_port=9602 mirror_mask=1 period_mask=4 survey_window=0",
		"selector group=1 -> members 1*1 2*1 3*1 4*1",
		"route_v4 dst=10.2.0.0/16 -> to_leaf destination=0x00010002 group=1",
		"route_v4 dst=10.3.0.0/16 -> to_leaf destination=0x00020003 group=1",
		"route_v6 dst=fd00:2::/64 -> to_leaf destination=0x00010002 group=1",
		"route_v4 dst=10.1.0.0/16 -> no_route",
		"route_v4 dst=10.1.0.9/32 -> to_host port=5 mac=0x0200000000aa",
		"route_v6 dst=fd00:1::9/128 -> to_host port=5 mac=0x0200000000aa",
		"gateway target=::ffff:10.1.0.0/112 -> answer",
		"gateway target=fd00:1::/64 -> answer")
}

// packetTo returns what looks to the pipeline like a RoCE probe.
func packetTo(dst string, sourcePort int) frame.Packet {
	to, from := netip.MustParseAddr(dst), netip.MustParseAddr("fd00:1::7")
	if to.Is4() {
		from = netip.MustParseAddr("10.1.0.7")
	}
	return frame.Packet{
		SrcMAC: hostMAC, DstMAC: gatewayMAC, DSCP: 26, HopLimit: 64, Payload: bytes.Repeat([]byte{udSendOnly, 0, 0xff, 0xff}, 8),
		Flow: models.Flow{Src: netip.AddrPortFrom(from, uint16(sourcePort)), Dst: netip.AddrPortFrom(to, 4791), Protocol: models.ProtocolUDP},
	}
}

func (r *rig) encode(p frame.Packet) []byte {
	r.Helper()
	data, err := p.EncodeUDP()
	r.must(err)
	return data
}

func (r *rig) serialise(stack ...gopacket.SerializableLayer) []byte {
	r.Helper()
	data, err := frame.Serialise(stack...)
	r.must(err)
	return data
}

// cross sends a frame in from the host and returns what comes out.
func (r *rig) cross(data []byte) emitted {
	r.Helper()
	time.Sleep(50 * time.Microsecond) // an emulated port answers sooner than it can send again
	r.lab.Send(hostNIC, data)
	return receive(r.T, r.out)
}

func (r *rig) wantDropped(frames map[string][]byte) {
	r.Helper()
	for _, data := range frames {
		r.lab.Send(hostNIC, data)
	}
	select {
	case got := <-r.out:
		r.Errorf("out of port %d came %v", got.port, gopacket.NewPacket(got.frame, layers.LayerTypeEthernet, gopacket.Default))
	case <-time.After(quiet):
	}
}

// ports returns the port that each of some flows takes.
func (r *rig) ports(dst string, flows int) []int {
	r.Helper()
	ports := make([]int, flows)
	for i := range ports {
		ports[i] = r.cross(r.encode(packetTo(dst, 1000+i))).port
	}
	return ports
}

// wantShares allows each port four standard deviations.
func (r *rig) wantShares(ports []int, want map[int]float64) {
	r.Helper()
	counts := map[int]float64{}
	for _, port := range ports {
		counts[port]++
	}
	for port := 1; port <= hostPort; port++ {
		n := float64(len(ports))
		if off := counts[port] - n*want[port]; off*off > 16*n*want[port]*(1-want[port]) {
			r.Errorf("port %d took %v of %v flows, want a share of %.2f", port, counts[port], n, want[port])
		}
	}
}

func routing(r *rig) {
	r.program()
	for dst, nextMAC := range map[string]models.MAC{"10.2.0.1": gatewayMAC, "fd00:2::1": gatewayMAC, "10.1.0.9": hostMAC, "fd00:1::9": hostMAC} {
		packet := packetTo(dst, 1000)
		got := r.cross(r.encode(packet))
		packet.SrcMAC, packet.DstMAC, packet.HopLimit = gatewayMAC, nextMAC, 63
		if diff := cmp.Diff(r.encode(packet), got.frame); diff != "" || (got.port == hostPort) != (nextMAC == hostMAC) {
			r.Errorf("to %s: out of port %d (-want +got):\n%s", dst, got.port, diff)
		}
	}
}

func drops(r *rig) {
	r.takeOver()
	r.insert("route_v4 dst=10.1.0.9/32 -> to_host port=5 mac=1")
	r.wantDropped(map[string][]byte{"before the settings are written": r.encode(packetTo("10.1.0.9", 1))})

	r.program()
	r.insert("route_v4 dst=10.4.0.0/16 -> to_leaf destination=4 group=99")
	lastHop4, lastHop6, corrupt := packetTo("10.2.0.1", 1), packetTo("fd00:2::1", 1), r.encode(packetTo("10.2.0.1", 1))
	lastHop4.HopLimit, lastHop6.HopLimit = 1, 1
	corrupt[24] ^= 1
	r.wantDropped(map[string][]byte{
		"no route":            r.encode(packetTo("10.9.0.1", 1)),
		"no IPv6 route":       r.encode(packetTo("fd00:9::1", 1)),
		"no such host":        r.encode(packetTo("10.1.0.8", 1)),
		"no such group":       r.encode(packetTo("10.4.0.1", 1)),
		"TTL":                 r.encode(lastHop4),
		"hop limit":           r.encode(lastHop6),
		"bad header checksum": corrupt,
		"cut short":           r.encode(packetTo("fd00:2::1", 1))[:56],
		"IPv4 options": r.serialise(ethernet(hostMAC, gatewayMAC, layers.EthernetTypeIPv4), &layers.IPv4{
			Version: 4, TTL: 64, Protocol: layers.IPProtocolICMPv4, SrcIP: net.IP{10, 1, 0, 7}, DstIP: net.IP{10, 2, 0, 1},
			Options: []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}},
		}),
	})
}

func ethernet(src, dst models.MAC, kind layers.EthernetType) *layers.Ethernet {
	return &layers.Ethernet{SrcMAC: src[:], DstMAC: dst[:], EthernetType: kind}
}

func (r *rig) arp(operation uint16, fromMAC, toMAC models.MAC, from, to string) []byte {
	return r.serialise(ethernet(fromMAC, toMAC, layers.EthernetTypeARP), &layers.ARP{
		AddrType: layers.LinkTypeEthernet, Protocol: layers.EthernetTypeIPv4, Operation: operation,
		SourceHwAddress: fromMAC[:], SourceProtAddress: net.ParseIP(from).To4(), DstHwAddress: toMAC[:], DstProtAddress: net.ParseIP(to).To4(),
	})
}

func (r *rig) icmpv6(kind uint8, fromMAC, toMAC models.MAC, from, to string, body gopacket.SerializableLayer) []byte {
	ip := &layers.IPv6{Version: 6, HopLimit: 255, NextHeader: layers.IPProtocolICMPv6, SrcIP: net.ParseIP(from), DstIP: net.ParseIP(to)}
	icmp := &layers.ICMPv6{TypeCode: layers.CreateICMPv6TypeCode(kind, 0)}
	r.must(icmp.SetNetworkLayerForChecksum(ip))
	return r.serialise(ethernet(fromMAC, toMAC, layers.EthernetTypeIPv6), ip, icmp, body)
}

func gateway(r *rig) {
	r.program()
	everyone := models.MAC{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	solicit := func(from, target string, options ...layers.ICMPv6Option) []byte {
		return r.icmpv6(layers.ICMPv6TypeNeighborSolicitation, hostMAC, everyone, from, "ff02::1:ff00:1",
			&layers.ICMPv6NeighborSolicitation{TargetAddress: net.ParseIP(target), Options: options})
	}
	advertisement := r.icmpv6(layers.ICMPv6TypeNeighborAdvertisement, gatewayMAC, hostMAC, "fd00:1::1", "fd00:1::7", &layers.ICMPv6NeighborAdvertisement{
		Flags: 0xe0, TargetAddress: net.ParseIP("fd00:1::1"), Options: layers.ICMPv6Options{{Type: layers.ICMPv6OptTargetAddress, Data: gatewayMAC[:]}},
	})
	for what, exchange := range map[string][2][]byte{
		"ARP":                 {r.arp(layers.ARPRequest, hostMAC, everyone, "10.1.0.7", "10.1.0.1"), r.arp(layers.ARPReply, gatewayMAC, hostMAC, "10.1.0.1", "10.1.0.7")},
		"a bare solicitation": {solicit("fd00:1::7", "fd00:1::1"), advertisement},
		"a solicitation":      {solicit("fd00:1::7", "fd00:1::1", layers.ICMPv6Option{Type: layers.ICMPv6OptSourceAddress, Data: hostMAC[:]}), advertisement},
	} {
		got := r.cross(exchange[0])
		if diff := cmp.Diff(exchange[1], got.frame); diff != "" || got.port != hostPort {
			r.Errorf("%s: out of port %d (-want +got):\n%s", what, got.port, diff)
		}
	}
	r.wantDropped(map[string][]byte{
		"another leaf's address": r.arp(layers.ARPRequest, hostMAC, everyone, "10.1.0.7", "10.2.0.1"),
		"an address probe":       r.arp(layers.ARPRequest, hostMAC, everyone, "0.0.0.0", "10.1.0.7"),
		"an announcement":        r.arp(layers.ARPRequest, hostMAC, everyone, "10.1.0.7", "10.1.0.7"),
		"a reply":                r.arp(layers.ARPReply, hostMAC, gatewayMAC, "10.1.0.7", "10.1.0.1"),
		"duplicate detection":    solicit("::", "fd00:1::7"),
		"another leaf's IPv6":    solicit("fd00:1::7", "fd00:2::1"),
	})
}

func weightedSplit(r *rig) {
	r.program()
	r.mustWrite(p4.Update_MODIFY, r.entry("selector group=1 -> members 1*5 2*2 4*1"))
	for _, dst := range []string{"10.2.0.1", "fd00:2::1"} {
		ports := r.ports(dst, 400)
		r.wantShares(ports, map[int]float64{1: 5. / 8, 2: 2. / 8, 4: 1. / 8})
		if diff := cmp.Diff(ports[:50], r.ports(dst, 50)); diff != "" {
			r.Errorf("flows changed ports by themselves:\n%s", diff)
		}
	}
}

func diverts(r *rig) {
	r.program()
	before, exempt := r.ports("10.2.0.1", 600), r.ports("10.3.0.1", 100)
	r.insert(
		"detour detour=9 -> members 1*1 3*1 4*1",
		"divert group=1 port=2 @1 -> divert_share detour=9 share=256",
		"divert group=1 port=2 destination=0x00020000&0xffff0000 @2 -> divert_share detour=0 share=0")
	var moved []int
	for i, port := range r.ports("10.2.0.1", len(before)) {
		if before[i] == 2 {
			moved = append(moved, port)
		} else if port != before[i] {
			r.Fatalf("a flow moved from port %d to %d for no reason", before[i], port)
		}
	}
	r.wantShares(moved, map[int]float64{1: 1. / 3, 3: 1. / 3, 4: 1. / 3})
	if diff := cmp.Diff(exempt, r.ports("10.3.0.1", len(exempt))); diff != "" {
		r.Errorf("flows to the exempt pod moved:\n%s", diff)
	}
}

// Which flows a half share takes depends on every step of the hash, and not on
// the order of any group's members. The patterns were recorded from BMv2.
func sameHash(r *rig) {
	r.program()
	r.mustWrite(p4.Update_MODIFY, r.entry("selector group=1 -> members 1*1"))
	r.insert("detour detour=9 -> members 2*1", "divert group=1 port=1 @1 -> divert_share detour=9 share=128")
	for dst, want := range map[string]string{
		"10.2.0.1":  "1121222221221222222221111212122112122121",
		"fd00:2::1": "1122122112221121212221221212122112111122",
	} {
		var got strings.Builder
		for _, port := range r.ports(dst, 40) {
			got.WriteByte(byte('0' + port))
		}
		if got.String() != want {
			r.Errorf("flows to %s took ports %s, want %s", dst, got.String(), want)
		}
	}
}

func pins(r *rig) {
	r.program()
	r.insert("detour detour=9 -> members 4*1")
	for dst, key := range map[string]string{
		"10.2.0.1":  "src=::ffff:10.1.0.7 dst=::ffff:10.2.0.1 protocol=17 src_port=1000 dst_port=4791",
		"fd00:2::1": "src=fd00:1::7 dst=fd00:2::1 protocol=17 src_port=1000 dst_port=4791",
	} {
		const drain = "divert group=1 port=3 @1"
		for _, step := range []struct {
			entry string
			want  int
		}{
			{"flow_pin " + key + " -> to_port port=3", 3},
			{drain + " -> divert_share detour=9 share=256", 4},
			{"probe_pin " + key + " -> to_port port=3", 3},
		} {
			r.insert(step.entry)
			if got := r.ports(dst, 1)[0]; got != step.want {
				r.Errorf("after %q the flow took port %d, want %d", step.entry, got, step.want)
			}
		}
		r.mustWrite(p4.Update_DELETE, r.entry(drain))
	}
}

func pinsOfRoCE(r *rig) {
	r.program()
	const routed, pinned = 1, 3
	r.mustWrite(p4.Update_MODIFY, r.entry("selector group=1 -> members 1*1"))
	for dst, key := range map[string]string{"10.2.0.1": "src=::ffff:10.1.0.7 dst=::ffff:10.2.0.1", "fd00:2::1": "src=fd00:1::7 dst=fd00:2::1"} {
		key = "probe_pin " + key + " protocol=17 src_port=1000 dst_port="
		r.insert(key+"4791 -> to_port port=3", key+"4792 -> to_port port=3")
		for what, c := range map[string]struct {
			port   uint16
			opcode byte
			// cut is how many bytes are missing from the end of a UDP datagram of 40.
			cut, want int
		}{
			"a RoCE probe":                   {4791, udSendOnly, 0, pinned},
			"UDP to another port":            {4792, rcSendOnly, 0, pinned},
			"a connected queue pair's send":  {4791, rcSendOnly, 0, routed},
			"a datagram with an immediate":   {4791, udSendOnly + 1, 0, routed},
			"a transport header and no more": {4791, udSendOnly, 20, pinned},
			"most of a transport header":     {4791, udSendOnly, 21, routed},
			"no opcode":                      {4791, udSendOnly, 32, routed},
			"ports and no more":              {4791, udSendOnly, 36, routed},
		} {
			packet := packetTo(dst, 1000)
			packet.Flow.Dst, packet.Payload[0] = netip.AddrPortFrom(packet.Flow.Dst.Addr(), c.port), c.opcode
			sent := r.encode(packet)
			packet.SrcMAC, packet.HopLimit = gatewayMAC, 63
			length := len(sent) - c.cut
			if got := r.cross(sent[:length]); got.port != c.want || !bytes.Equal(got.frame, r.encode(packet)[:length]) {
				r.Errorf("%s to %s took port %d, want %d, as %x", what, dst, got.port, c.want, got.frame)
			}
		}
	}
	corrupt := r.encode(packetTo("10.2.0.1", 1000))[:14+20+8]
	corrupt[24] ^= 1
	r.wantDropped(map[string][]byte{"short, with a bad header checksum": corrupt})
}

func coloured(p frame.Packet) frame.Packet {
	p.DSCP |= 1
	return p
}

func (r *rig) fields(packet *p4.PacketIn) map[string]int {
	fields := map[string]int{}
	for i, field := range r.config.GetP4Info().GetControllerPacketMetadata()[0].GetMetadata() {
		fields[field.GetName()] = int(new(big.Int).SetBytes(packet.GetMetadata()[i].GetValue()).Int64())
	}
	return fields
}

// copiesSoFar waits for the stream to fall quiet.
func (r *rig) copiesSoFar(atLeast int) (copies []map[string]int) {
	for range atLeast {
		copies = append(copies, r.fields(receive(r.T, r.primary.packets)))
	}
	for {
		select {
		case packet := <-r.primary.packets:
			copies = append(copies, r.fields(packet))
		case <-time.After(quiet):
			return copies
		}
	}
}

func (r *rig) countCopies(atLeast int) int { return len(r.copiesSoFar(atLeast)) }

func copies(r *rig) {
	r.program()
	r.mustWrite(p4.Update_INSERT, session(0))
	r.insert("mirror dscp=1&1 @1 -> watch")
	r.cross(r.encode(packetTo("10.2.0.1", 1))) // uncoloured, so the first copy is not its

	big, expiring := coloured(packetTo("fd00:2::1", 2)), coloured(packetTo("10.2.0.1", 1000))
	big.Payload, expiring.HopLimit = make([]byte, 1000), 1
	for _, c := range []struct {
		packet            frame.Packet
		stage, drop, rule int
	}{
		{coloured(packetTo("10.2.0.1", 2)), 2, 0, 2},
		{coloured(packetTo("10.1.0.9", 2)), 2, 0, 1},
		{big, 2, 0, 2},
		{coloured(packetTo("10.9.0.1", 2)), 1, 1, 0},
		{expiring, 1, 2, 2},
	} {
		sent := r.encode(c.packet)
		seen := emitted{frame: sent}
		if c.drop == 0 {
			seen = r.cross(sent)
		} else {
			r.lab.Send(hostNIC, sent)
		}
		copied := receive(r.T, r.primary.packets)
		got := r.fields(copied)
		if c.drop == 2 { // the port that was chosen
			seen.port = r.ports("10.2.0.1", 1)[0]
		}
		want := map[string]int{
			"stage": c.stage, "drop_reason": c.drop, "ingress_port": hostPort, "egress_port": seen.port, "rule": c.rule,
			"acl_rule": 0, "task": 0, "clashed": 0, "packet": 0, "among": 0,
			"queue_depth": 0, "timestamp": max(1, got["timestamp"]), "length": len(sent),
		}
		if diff := cmp.Diff(want, got) + cmp.Diff(seen.frame[:min(len(sent), 192)], copied.GetPayload()); diff != "" {
			r.Errorf("the copy of a packet to %s (-want +got):\n%s", c.packet.Flow.Dst, diff)
		}
	}
}

func meters(r *rig) {
	r.program()
	r.mustWrite(p4.Update_INSERT, session(0))
	r.insert("mirror dscp=1&1 @1 -> watch")
	r.mustWrite(p4.Update_MODIFY, r.meterOf("copies", 0, 1, 5))
	const packets = 40
	send := func() {
		for range packets {
			r.cross(r.encode(coloured(packetTo("10.2.0.1", 1))))
		}
	}
	began := time.Now()
	send()
	if got, most := r.countCopies(5), 6+int(time.Since(began).Seconds()); got > most {
		r.Errorf("a meter with a burst of 5 and a rate of 1 let %d copies through", got)
	}
	reset := r.meterOf("copies", 0, 0, 0)
	reset.GetMeterEntry().Config = nil
	r.mustWrite(p4.Update_MODIFY, reset)
	send()
	if got := r.countCopies(packets); got != packets {
		r.Errorf("a meter that was reset let through %d copies of %d packets", got, packets)
	}
}

func hiddenReplicas(r *rig) {
	for _, want := range []int{1, 2} {
		r.program()
		r.mustWrite(p4.Update_INSERT, session(0))
		r.insert("mirror dscp=1&1 @1 -> watch")
		r.cross(r.encode(coloured(packetTo("10.2.0.1", 1))))
		if got := r.countCopies(want); got != want {
			r.Errorf("after push %d, one packet made %d copies", want, got)
		}
	}
}
