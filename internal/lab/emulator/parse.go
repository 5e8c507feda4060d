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
	bthBytes      = 12
	dethBytes     = 8
	vxlanBytes    = 8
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
	probeMagic    = 0x57454654

	udpVXLAN      = 4789
	udpVXLANLinux = 8472

	// present is set in a queue pair or a VNI that a packet has.
	present = 1 << 24

	ndSolicitation  = 135
	ndAdvertisement = 136
)

type tuple struct {
	src, dst         [16]byte
	protocol         uint8
	srcPort, dstPort uint16
}

// key lays the fields end to end, as a table has them.
func (t tuple) key() []byte {
	key := append(append(append(make([]byte, 0, 37), t.src[:]...), t.dst[:]...), t.protocol)
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(key, t.srcPort), t.dstPort)
}

// ipv4 and ipv6 read a whole header, and report whether ports follow it.
func (t *tuple) ipv4(ip []byte) bool {
	t.src, t.dst, t.protocol = mapped(ip[12:]), mapped(ip[16:]), ip[9]
	return t.hasPorts() && binary.BigEndian.Uint16(ip[6:])&0x3fff == 0
}

func (t *tuple) ipv6(ip []byte) bool {
	t.src, t.dst, t.protocol = [16]byte(ip[8:]), [16]byte(ip[24:]), ip[6]
	return t.hasPorts()
}

func (t tuple) hasPorts() bool { return t.protocol == protocolTCP || t.protocol == protocolUDP }

// ports reports whether they are there to read.
func (t *tuple) ports(rest []byte) bool {
	if len(rest) < 4 {
		return false
	}
	t.srcPort, t.dstPort = binary.BigEndian.Uint16(rest), binary.BigEndian.Uint16(rest[2:])
	return true
}

// A parsed frame is the outcome of parser.p4.
type parsed struct {
	etherType uint16
	// broken stands for a parser error or a checksum error.
	broken       bool
	solicitation bool
	// unpinnable is set for a packet to RoCE's port that cannot be a probe.
	unpinnable bool

	tuple
	inner                 tuple
	queuePair, vni, magic uint32
	dscp, ttl             uint8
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
	if p.protocol != protocolUDP {
		return 0
	}
	return p.transportAt() + udpBytes
}

func (p parsed) transportAt() int {
	if p.etherType == etherIPv4 {
		return ethernetBytes + ipv4Bytes
	}
	return ethernetBytes + ipv6Bytes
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
		p.dscp, p.ttl = ip[1]>>2, ip[8]
		p.length = int(binary.BigEndian.Uint16(ip[2:]))
		p.broken = ipv4Checksum(ip) != binary.BigEndian.Uint16(ip[10:])
		if p.ipv4(ip) {
			p.transport(ip[ipv4Bytes:])
		}
	case p.etherType == etherIPv6 && len(ip) >= ipv6Bytes:
		p.dscp, p.ttl = uint8(binary.BigEndian.Uint16(ip)>>6&0x3f), ip[7]
		p.length = ipv6Bytes + int(binary.BigEndian.Uint16(ip[4:]))
		if p.ipv6(ip) {
			p.transport(ip[ipv6Bytes:])
		} else if p.protocol == protocolICMPv6 {
			p.icmpv6(ip[ipv6Bytes:], int(binary.BigEndian.Uint16(ip[4:])))
		}
	default:
		p.broken = p.etherType == etherIPv4 || p.etherType == etherIPv6 || p.etherType == etherARP && len(ip) < arpBytes
	}
	return p
}

// transport leaves zero what a packet that ends past its ports lacks.
func (p *parsed) transport(rest []byte) {
	switch {
	case !p.ports(rest):
		p.broken = true
	case p.protocol != protocolUDP:
	case p.dstPort == udpRoCE:
		p.roce(rest[min(udpBytes, len(rest)):])
	case p.dstPort == udpVXLAN || p.dstPort == udpVXLANLinux:
		p.vxlan(rest[min(udpBytes, len(rest)):])
	}
}

func (p *parsed) roce(bth []byte) {
	if p.unpinnable = true; len(bth) < bthBytes {
		return
	}
	p.queuePair, p.unpinnable = present|uint32(number(bth[5:8])), bth[0] != bthUDSendOnly
	if !p.unpinnable && len(bth) >= bthBytes+dethBytes+4 {
		p.magic = binary.BigEndian.Uint32(bth[bthBytes+dethBytes:])
	}
}

func (p *parsed) vxlan(header []byte) {
	if len(header) < vxlanBytes {
		return
	}
	p.vni = present | uint32(number(header[4:7]))
	frame := header[vxlanBytes:]
	if len(frame) < ethernetBytes {
		return
	}
	switch etherType, ip := binary.BigEndian.Uint16(frame[12:]), frame[ethernetBytes:]; {
	case etherType == etherIPv4 && len(ip) >= ipv4Bytes && p.inner.ipv4(ip) && ip[0]&0xf == 5:
		p.inner.ports(ip[ipv4Bytes:])
	case etherType == etherIPv6 && len(ip) >= ipv6Bytes && p.inner.ipv6(ip):
		p.inner.ports(ip[ipv6Bytes:])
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
