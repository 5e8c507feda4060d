package contract

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/models"
)

func TestPolicy(t *testing.T) {
	onRigs(t, map[string]func(*rig){
		"says why it drops a traced packet":            dropReasons,
		"polices by the bytes of whole frames":         policers,
		"keeps rules and tasks off probes":             probesAreExempt,
		"matches tunnels and queue pairs, however cut": filters,
		"reads all cells of a meter, and resets one":   meterCells,
		"reads some rates back one short":              meterRounding,
	})
}

// sized returns the frame of an IP packet of so many bytes.
func (r *rig) sized(p frame.Packet, size int) []byte {
	p.Payload = make([]byte, size-(len(r.encode(p))-14-len(p.Payload)))
	return r.encode(p)
}

func toPort(p frame.Packet, port uint16) frame.Packet {
	p.Flow.Dst = netip.AddrPortFrom(p.Flow.Dst.Addr(), port)
	return p
}

func dropReasons(r *rig) {
	r.programTracing(sampleAll,
		"acl src_port=1&0xffff @9 -> permit", "acl src_port=0&0xfffc @8 -> deny rule=300",
		"acl src_port=4&0xffff @7 -> police rule=301 index=63", "mtu port=1 -> limit mtu=1000")
	r.mustWrite(p4.Update_MODIFY, r.meterOf("policers", 63, 1, 600))
	for i, c := range []struct {
		what             string
		dst              string
		sourcePort, size int
		ttl              uint8
		drop             models.DropReason
		out, aclRule     int
	}{
		{"permitted ahead of a deny", "10.2.0.1", 1, 100, 2, models.NotDropped, 1, 0},
		{"denied", "fd00:2::1", 2, 100, 64, models.DropDenied, 1, 300},
		{"denied, with all else wrong too", "10.9.0.1", 3, 1001, 1, models.DropDenied, 0, 300},
		{"with no route, and no TTL", "10.9.0.1", 9, 100, 1, models.DropNoRoute, 0, 0},
		{"with no TTL, and too big", "10.2.0.1", 9, 1001, 1, models.DropTTLExpired, 1, 0},
		{"as big as the MTU", "10.2.0.1", 9, 1000, 64, models.NotDropped, 1, 0},
		{"too big", "fd00:2::1", 9, 1001, 64, models.DropTooBig, 1, 0},
		{"big, by a port with no MTU", "10.1.0.9", 9, 1500, 64, models.NotDropped, hostPort, 0},
		{"too big to cost a policer anything", "10.2.0.1", 4, 1001, 64, models.DropTooBig, 1, 301},
		{"within the burst", "10.2.0.1", 4, 500, 64, models.NotDropped, 1, 301},
		{"past the burst", "10.2.0.1", 4, 500, 64, models.DropPoliced, 1, 301},
	} {
		packet := packetTo(c.dst, c.sourcePort)
		packet.HopLimit = c.ttl
		sent := r.sized(packet, c.size)
		seen, stage := sent, models.StageIngress
		if c.drop == models.NotDropped {
			seen, stage = r.cross(sent).frame, models.StageEgress
		} else {
			r.lab.Send(hostNIC, sent)
		}
		copied := receive(r.T, r.primary.packets)
		r.wantFields("a packet "+c.what, r.fields(copied), map[string]int{
			"stage": int(stage), "drop_reason": int(c.drop), "ingress_port": hostPort, "egress_port": c.out, "acl_rule": c.aclRule,
			"task": 1, "clashed": 0, "packet": firstSwitch<<20 | i, "length": len(sent),
		})
		if diff := cmp.Diff(seen[:min(len(seen), 192)], copied.GetPayload()); diff != "" {
			r.Errorf("the copy of a packet %s (-want +got):\n%s", c.what, diff)
		}
	}
	r.wantDropped(nil)
}

// framesSoFar waits for the ports to fall quiet.
func (r *rig) framesSoFar() (frames []emitted) {
	for {
		select {
		case got := <-r.out:
			frames = append(frames, got)
		case <-time.After(quiet):
			return frames
		}
	}
}

func policers(r *rig) {
	r.programTracing("acl src_port=1&0xffff @1 -> police rule=1 index=0", "acl src_port=2&0xffff @1 -> police rule=2 index=1")
	const frameBytes, burst, rate = 114, 5, 100
	small := func(sourcePort int) []byte { return r.sized(packetTo("10.2.0.1", sourcePort), frameBytes-14) }
	// A third frame would fit without the Ethernet headers.
	r.mustWrite(p4.Update_MODIFY, r.meterOf("policers", 1, 1, 3*frameBytes-30))
	r.cross(small(2))
	r.cross(small(2))
	r.wantDropped(map[string][]byte{"past the burst": small(2)})

	r.mustWrite(p4.Update_MODIFY, r.meterOf("policers", 0, rate*frameBytes, burst*frameBytes))
	began := time.Now()
	for range 100 {
		r.lab.Send(hostNIC, small(1))
		time.Sleep(3 * time.Millisecond)
	}
	// A switch that is kept waiting sees the packets closer together, or later.
	const least = burst + rate*0.3/2
	passed := float64(len(r.framesSoFar()))
	if most := burst + rate*(time.Since(began)-quiet).Seconds() + 2; passed < least || passed > most {
		r.Errorf("a policer passed %v of 100 packets, want from %v to %.0f", passed, least, most)
	}
}

func probesAreExempt(r *rig) {
	r.programTracing(sampleAll, "acl @1 -> deny rule=1", "mirror dscp=1&1 @1 -> watch", "mtu port=1 -> limit mtu=1000")
	r.mustWrite(p4.Update_MODIFY, r.entry("settings is_ethernet=1 -> configure gateway_mac=0x0200000000bb salt=1 probe_port=9000 mirror_mask=1 period_mask=4 survey_window=0"))
	datagram := func(message string) frame.Packet {
		p := packetTo("fd00:2::1", 1)
		p.Payload = frame.Datagram{To: 1}.Wrap([]byte(message))
		return p
	}
	for what, probe := range map[string]frame.Packet{"UDP": toPort(packetTo("10.2.0.1", 1), 9000), "RoCE": datagram("WEFT")} {
		probe = coloured(probe)
		r.wantFrame("a probe over "+what, r.cross(r.encode(probe)).frame, r.encode(routed(probe, gatewayMAC, gatewayMAC)))
		r.wantFields("a probe over "+what, r.fields(receive(r.T, r.primary.packets)), map[string]int{"drop_reason": 0, "task": 0, "clashed": 0, "packet": 0})
	}

	connected := datagram("WEFT")
	connected.Payload[0] = rcSendOnly
	r.wantDropped(map[string][]byte{
		"another datagram":       r.encode(datagram("WEFX")),
		"a connected queue pair": r.encode(connected),
	})
	r.cross(r.sized(toPort(packetTo("10.2.0.1", 1), 9000), 1001))
}

// tunnelled puts a frame into VXLAN.
func (r *rig) tunnelled(dst string, port uint16, vni uint32, inner []byte) []byte {
	p := toPort(packetTo(dst, 1), port)
	p.Payload = append(binary.BigEndian.AppendUint64(nil, 8<<56|uint64(vni)<<8), inner...)
	return r.encode(p)
}

// A policer that was never set passes everything, and the copy says which rule matched.
func filters(r *rig) {
	const (
		everyBit   = "&ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"
		innerPorts = " inner_protocol=17&0xff inner_src_port=77&0xffff inner_dst_port=4791&0xffff"
	)
	const (
		none = iota
		inner4
		inner6
		innerAddress
		vni7
		vni0
		queuePair9
		queuePair0
	)
	r.programTracing(sampleAll)
	for rule, key := range map[int]string{
		inner4:       "vni=0x1000007&0x1ffffff inner_src=::ffff:10.1.0.7" + everyBit + " inner_dst=::ffff:10.5.0.1" + everyBit + innerPorts,
		inner6:       "inner_src=fd00:1::7" + everyBit + " inner_dst=fd00:5::&ffff:ffff::" + innerPorts,
		innerAddress: "inner_dst=::ffff:10.5.0.1" + everyBit,
		vni7:         "vni=0x1000007&0x1ffffff",
		vni0:         "vni=0x1000000&0x1ffffff",
		queuePair9:   "queue_pair=0x1abcd09&0x1ffffff",
		queuePair0:   "queue_pair=0x1000000&0x1ffffff",
	} {
		r.insert(fmt.Sprintf("acl %s @%d -> police rule=%d index=0", key, 100-rule, rule))
	}
	in4, in6 := r.encode(packetTo("10.5.0.1", 77)), r.encode(packetTo("fd00:5::1", 77))
	changed := func(data []byte, at int, to byte) []byte {
		data = slices.Clone(data)
		data[at] = to
		return data
	}
	roce := func(port uint16, queuePair uint32, length int) []byte {
		p := toPort(packetTo("fd00:2::1", 1), port)
		p.Payload = append(binary.BigEndian.AppendUint64(nil, rcSendOnly<<56|0xff<<24|uint64(queuePair)), 1, 2, 3, 4)[:length]
		return r.encode(p)
	}
	const tunnel = 14 + 40 + 8
	whole := r.tunnelled("fd00:2::1", 4789, 7, in4)
	for _, c := range []struct {
		what string
		sent []byte
		want int
	}{
		{"IPv4 in IPv6", whole, inner4},
		{"IPv4 in IPv4, to Linux's port", r.tunnelled("10.2.0.1", 8472, 7, in4), inner4},
		{"IPv6 in IPv4", r.tunnelled("10.2.0.1", 4789, 8, in6), inner6},
		{"another tenant", r.tunnelled("10.2.0.1", 4789, 8, in4), innerAddress},
		{"an inner fragment", r.tunnelled("10.2.0.1", 4789, 7, changed(in4, 14+6, 0x20)), innerAddress},
		{"inner options", r.tunnelled("10.2.0.1", 4789, 7, changed(in4, 14, 0x46)), innerAddress},
		{"inner ARP", r.tunnelled("10.2.0.1", 4789, 7, changed(in4, 13, 6)), vni7},
		{"VNI 0", r.tunnelled("10.2.0.1", 4789, 0, nil), vni0},
		{"another port", r.tunnelled("10.2.0.1", 4790, 7, in4), none},
		{"cut after the inner ports", whole[:tunnel+8+14+20+4], inner4},
		{"cut in the inner ports", whole[:tunnel+8+14+20+3], innerAddress},
		{"cut in the inner IP header", whole[:tunnel+8+14+19], vni7},
		{"cut in the inner Ethernet header", whole[:tunnel+8+13], vni7},
		{"cut in VXLAN's header", whole[:tunnel+7], none},
		{"cut in the UDP header", whole[:tunnel-3], none},
		{"a queue pair", roce(4791, 0xabcd09, 12), queuePair9},
		{"queue pair 0", roce(4791, 0, 12), queuePair0},
		{"another queue pair", roce(4791, 0xabcd08, 12), none},
		{"cut in RoCE's header", roce(4791, 0xabcd09, 11), none},
		{"not to RoCE's port", roce(4792, 0xabcd09, 12), none},
	} {
		const pastIP = 14 + 40
		if got := r.cross(c.sent).frame; len(got) != len(c.sent) || !slices.Equal(got[pastIP:], c.sent[pastIP:]) {
			r.Errorf("%s went in as %x, and came out as %x", c.what, c.sent, got)
		}
		r.wantFields(c.what, r.fields(receive(r.T, r.primary.packets)), map[string]int{"acl_rule": c.want})
	}
}

func meterCells(r *rig) {
	r.takeOver()
	for name, size := range map[string]int{"policers": 64, "pace": 4, "copies": 5} {
		set, all, reset := r.meterOf(name, 2, 1250000, 3000), r.meterOf(name, 0, 0, 0), r.meterOf(name, 2, 0, 0)
		all.GetMeterEntry().Index, all.GetMeterEntry().Config, reset.GetMeterEntry().Config = nil, nil, nil
		for _, written := range []*p4.Entity{set, reset} {
			r.mustWrite(p4.Update_MODIFY, written)
			cells := r.read(all)
			if len(cells) != size {
				r.Errorf("%s has %d cells, want %d", name, len(cells), size)
			}
			for i, cell := range cells {
				want := r.meterOf(name, int64(i), 0, 0)
				if want.GetMeterEntry().Config = nil; i == 2 {
					want = written
				}
				if !proto.Equal(cell, want) {
					r.Errorf("%s reads as %v, want %v", name, cell, want)
				}
			}
		}
	}
}

func meterRounding(r *rig) {
	r.takeOver()
	for rate, want := range map[int64]int64{248: 248, 249: 248, 250: 250} {
		written := r.meterOf("policers", 0, rate, 1)
		r.mustWrite(p4.Update_MODIFY, written)
		if got := r.read(written)[0].GetMeterEntry().GetConfig(); got.GetCir() != want || got.GetPir() != want {
			r.Errorf("a rate of %d reads as %v, want %d", rate, got, want)
		}
	}
	if got := r.write(p4.Update_MODIFY, r.meterOf("policers", 0, 1, 1<<32))[0]; got != codes.Unimplemented {
		r.Errorf("a burst past 32 bits gets %v", got)
	}
}
