package emulator

import (
	"encoding/binary"
	"net/netip"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
)

// Offsets and numbers of the headers in headers.p4.
const (
	ethernetBytes = 14
	arpBytes      = 28
	ipv4Bytes     = 20
	ipv6Bytes     = 40
	udpBytes      = 8
	ndBytes       = 24
	ndOptionBytes = 8

	etherIPv4 = 0x0800
	etherARP  = 0x0806
	etherIPv6 = 0x86dd

	protocolTCP    = 6
	protocolUDP    = 17
	protocolICMPv6 = 58

	udpRoCE       = 4791
	bthUDSendOnly = 0x64

	ndSolicitation  = 135
	ndAdvertisement = 136
)

// A parsed frame is the outcome of parser.p4.
type parsed struct {
	etherType uint16
	// broken stands for a parser error or a checksum error.
	broken       bool
	solicitation bool
	// unpinnable is set for a packet to RoCE's port that cannot be a probe.
	unpinnable bool

	src, dst         [16]byte
	protocol         uint8
	srcPort, dstPort uint16
	dscp, ttl        uint8
	// length is that of the IP packet by its header, and zero for any other frame.
	length int
}

// impairable reports whether the faults of IP apply: see blueprint.Impairment.
func (p parsed) impairable() bool {
	return p.length > 0 && (p.etherType == etherIPv4 || p.ttl != blueprint.NeighbourHopLimit)
}

func (p parsed) destination() netip.Addr {
	if p.etherType == etherIPv4 {
		return netip.AddrFrom4([4]byte(p.dst[12:]))
	}
	return netip.AddrFrom16(p.dst)
}

// udpPayload returns where in the frame that begins, or zero if it is not UDP.
func (p parsed) udpPayload() int {
	switch {
	case p.protocol != protocolUDP:
		return 0
	case p.etherType == etherIPv4:
		return ethernetBytes + ipv4Bytes + udpBytes
	}
	return ethernetBytes + ipv6Bytes + udpBytes
}

func mapped(ipv4 []byte) [16]byte {
	return [16]byte{10: 0xff, 11: 0xff, 12: ipv4[0], 13: ipv4[1], 14: ipv4[2], 15: ipv4[3]}
}

func parse(frame []byte) (p parsed) {
	if len(frame) < ethernetBytes {
		return parsed{broken: true}
	}
	p.etherType = binary.BigEndian.Uint16(frame[12:])
	switch ip := frame[ethernetBytes:]; {
	case p.etherType == etherIPv4 && len(ip) >= ipv4Bytes:
		p.src, p.dst, p.protocol, p.dscp, p.ttl = mapped(ip[12:]), mapped(ip[16:]), ip[9], ip[1]>>2, ip[8]
		p.length = int(binary.BigEndian.Uint16(ip[2:]))
		p.broken = ipv4Checksum(ip) != binary.BigEndian.Uint16(ip[10:])
		if fragment := binary.BigEndian.Uint16(ip[6:])&0x3fff != 0; !fragment {
			p.ports(ip[ipv4Bytes:])
		}
	case p.etherType == etherIPv6 && len(ip) >= ipv6Bytes:
		p.src, p.dst, p.protocol, p.ttl = [16]byte(ip[8:]), [16]byte(ip[24:]), ip[6], ip[7]
		p.dscp = uint8(binary.BigEndian.Uint16(ip) >> 6 & 0x3f)
		p.length = ipv6Bytes + int(binary.BigEndian.Uint16(ip[4:]))
		p.ports(ip[ipv6Bytes:])
		if p.protocol == protocolICMPv6 {
			p.icmpv6(ip[ipv6Bytes:], int(binary.BigEndian.Uint16(ip[4:])))
		}
	default:
		p.broken = p.etherType == etherIPv4 || p.etherType == etherIPv6 || p.etherType == etherARP && len(ip) < arpBytes
	}
	return p
}

func (p *parsed) ports(rest []byte) {
	switch {
	case p.protocol != protocolTCP && p.protocol != protocolUDP:
	case len(rest) < 4:
		p.broken = true
	default:
		p.srcPort, p.dstPort = binary.BigEndian.Uint16(rest), binary.BigEndian.Uint16(rest[2:])
		p.unpinnable = p.protocol == protocolUDP && p.dstPort == udpRoCE && (len(rest) <= udpBytes || rest[udpBytes] != bthUDSendOnly)
	}
}

func (p *parsed) icmpv6(rest []byte, length int) {
	p.solicitation = len(rest) > 0 && rest[0] == ndSolicitation && (length == ndBytes || length == ndBytes+ndOptionBytes)
	p.broken = len(rest) == 0 || p.solicitation && len(rest) < length
}

func ipv4Checksum(ip []byte) uint16 { return checksum(ip[:10], ip[12:ipv4Bytes]) }

// checksum is that of RFC 1071, over parts of even length.
func checksum(parts ...[]byte) uint16 {
	var sum uint32
	for _, part := range parts {
		for i := 0; i < len(part); i += 2 {
			sum += uint32(binary.BigEndian.Uint16(part[i:]))
		}
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return ^uint16(sum)
}
