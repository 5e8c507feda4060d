package emulator

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"time"
)

// This file follows weft.p4, gateway.p4 and routing.p4, table by table.

const (
	stageIngress = 1
	stageEgress  = 2

	dropNoRoute    = 1
	dropTTLExpired = 2

	ruleHost     = 1
	ruleSelector = 2
	ruleFlowPin  = 3
	ruleDivert   = 4
	ruleProbePin = 5
)

// A verdict is what ingress decides about a frame.
type verdict struct {
	// out is the frame to send, or nil.
	out  []byte
	port uint64

	watched          bool
	rule, drop, task uint64
}

func be16(n uint64) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

func (p *program) ingress(frame []byte, in uint64, now time.Time) verdict {
	packet := parse(frame)
	settings := p.lookup("weft_settings", []byte{1})
	if settings == nil || packet.broken {
		return verdict{}
	}
	gatewayMAC := settings.params["gateway_mac"]
	if packet.etherType == etherARP || packet.solicitation {
		return verdict{out: p.answer(frame, packet, gatewayMAC), port: in}
	}
	if packet.etherType != etherIPv6 && (packet.etherType != etherIPv4 || frame[ethernetBytes]&0xf != 5) {
		return verdict{}
	}

	flow := slices.Concat(packet.src[:], packet.dst[:], []byte{packet.protocol}, be16(uint64(packet.srcPort)), be16(uint64(packet.dstPort)))
	v, nextMAC := p.route(packet, flow, uint32(settings.number("salt")))
	if v.rule == 0 {
		v.drop = dropNoRoute
	} else if packet.ttl <= 1 {
		v.drop = dropTTLExpired
	}
	if watch := p.lookup("weft_mirror", []byte{packet.dscp}, flow); watch != nil {
		v.task = watch.number("task")
		v.watched = p.meter("weft_copies", v.task).green(now)
	}
	if v.drop != 0 {
		return v
	}

	v.out = bytes.Clone(frame)
	copy(v.out, gatewayMAC)
	copy(v.out, nextMAC)
	copy(v.out[6:], gatewayMAC)
	if ip := v.out[ethernetBytes:]; packet.etherType == etherIPv4 {
		ip[8]--
		binary.BigEndian.PutUint16(ip[10:], ipv4Checksum(ip))
	} else {
		ip[7]--
	}
	return v
}

func (p *program) route(packet parsed, flow []byte, salt uint32) (v verdict, nextMAC []byte) {
	var route *action
	if packet.etherType == etherIPv4 {
		route = p.lookup("weft_route_v4", packet.dst[12:])
	} else {
		route = p.lookup("weft_route_v6", packet.dst[:])
	}
	if route != nil && route.name == "weft_to_host" {
		return verdict{port: route.number("port"), rule: ruleHost}, route.params["mac"]
	}
	if route == nil || route.number("group") == 0 {
		return verdict{}, nil
	}

	selectorHash, detourHash, shareHash := hashes(flow, salt)
	group := route.params["group"]
	choose := func(chosen *action, rule uint64) {
		if chosen != nil {
			v.port, v.rule = chosen.number("port"), rule
		}
	}
	if choose(p.selector("weft_selector", selectorHash, group), ruleSelector); v.rule == 0 {
		return verdict{}, nil
	}
	choose(p.lookup("weft_flow_pin", flow), ruleFlowPin)
	if divert := p.lookup("weft_divert", group, be16(v.port), route.params["destination"]); divert != nil && uint64(shareHash) < divert.number("share") {
		choose(p.selector("weft_detour", detourHash, divert.params["detour"]), ruleDivert)
	}
	if !packet.unpinnable {
		choose(p.lookup("weft_probe_pin", flow), ruleProbePin)
	}
	return v, nil
}

func hashes(flow []byte, salt uint32) (selector, detour, share uint32) {
	h := (crc32.ChecksumIEEE(flow) ^ salt) * 0x9e3779b1
	h = (h ^ h>>15) * 0x85ebca6b
	selector = h >> 16
	h = (h ^ h>>13) * 0xc2b2ae35
	detour = h >> 16
	h = (h ^ h>>16) * 0x27d4eb2f
	return selector, detour, h >> 24
}

// answer returns the reply to an ARP request or a neighbour solicitation, or nil.
func (p *program) answer(frame []byte, packet parsed, gatewayMAC []byte) []byte {
	head := slices.Concat(frame[6:12], gatewayMAC, frame[12:ethernetBytes])
	if arp := frame[ethernetBytes:]; packet.etherType == etherARP {
		sender, target := arp[14:18], mapped(arp[24:28])
		asked := binary.BigEndian.Uint16(arp[6:]) == 1 && binary.BigEndian.Uint16(arp[2:]) == etherIPv4 &&
			[4]byte(sender) != [4]byte{} && mapped(sender) != target
		if !asked || p.lookup("weft_gateway", target[:]) == nil {
			return nil
		}
		return slices.Concat(head, arp[:6], be16(2), gatewayMAC, arp[24:28], arp[8:18], arp[arpBytes:])
	}

	ip, nd := frame[ethernetBytes:], frame[ethernetBytes+ipv6Bytes:]
	target := [16]byte(nd[8:])
	if packet.ttl != 255 || packet.src == [16]byte{} || packet.src == target || p.lookup("weft_gateway", target[:]) == nil {
		return nil
	}
	length := be16(ndBytes + ndOptionBytes)
	reply := slices.Concat([]byte{ndAdvertisement, nd[1], 0, 0, 0xe0, 0, 0, 0}, target[:], []byte{2, 1}, gatewayMAC)
	binary.BigEndian.PutUint16(reply[2:], checksum(target[:], packet.src[:], length, be16(protocolICMPv6), reply))
	return slices.Concat(head, ip[:4], length, ip[6:8], target[:], packet.src[:], reply, nd[binary.BigEndian.Uint16(ip[4:]):])
}
