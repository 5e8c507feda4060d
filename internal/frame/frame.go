// Package frame reads and writes the Ethernet frames that carry IP.
package frame

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/weft-sdn/weft/models"
)

const (
	udpHeaderBytes    = 8
	udpLengthOffset   = 4
	udpChecksumOffset = 6
)

// A Packet is an IP packet in its frame.
type Packet struct {
	SrcMAC, DstMAC models.MAC
	// Flow has ports only for TCP and UDP, and not for a fragment.
	Flow     models.Flow
	DSCP     uint8
	HopLimit uint8
	// Payload is what follows a UDP header.
	Payload []byte
	// NoChecksum says that the UDP checksum is zero, as RoCEv2 has it.
	NoChecksum bool

	// cut counts the bytes of the payload that the frame no longer has.
	cut int
	// transport is what follows the IP header, of ipBytes.
	transport []byte
	ipBytes   int
	fragment  bool
}

// Decode reads a frame, which may have been cut short after the ports. The
// payload is a part of the frame, not a copy.
func Decode(data []byte) (Packet, error) {
	var ethernet layers.Ethernet
	if err := ethernet.DecodeFromBytes(data, gopacket.NilDecodeFeedback); err != nil {
		return Packet{}, err
	}
	p := Packet{SrcMAC: models.MAC(ethernet.SrcMAC), DstMAC: models.MAC(ethernet.DstMAC)}
	var src, dst netip.Addr
	var rest []byte

	switch ethernet.EthernetType {
	case layers.EthernetTypeIPv4:
		var ip layers.IPv4
		if err := ip.DecodeFromBytes(ethernet.Payload, gopacket.NilDecodeFeedback); err != nil {
			return Packet{}, err
		}
		src, dst, rest = netip.AddrFrom4([4]byte(ip.SrcIP)), netip.AddrFrom4([4]byte(ip.DstIP)), ip.Payload
		p.Flow.Protocol, p.DSCP, p.HopLimit = uint8(ip.Protocol), ip.TOS>>2, ip.TTL
		p.ipBytes, p.fragment = len(ip.Contents), ip.FragOffset != 0 || ip.Flags&layers.IPv4MoreFragments != 0
	case layers.EthernetTypeIPv6:
		var ip layers.IPv6
		if err := ip.DecodeFromBytes(ethernet.Payload, gopacket.NilDecodeFeedback); err != nil {
			return Packet{}, err
		}
		src, dst, rest = netip.AddrFrom16([16]byte(ip.SrcIP)), netip.AddrFrom16([16]byte(ip.DstIP)), ip.Payload
		p.Flow.Protocol, p.DSCP, p.HopLimit, p.ipBytes = uint8(ip.NextHeader), ip.TrafficClass>>2, ip.HopLimit, len(ip.Contents)
	default:
		return Packet{}, fmt.Errorf("EtherType %#04x is not IP", uint16(ethernet.EthernetType))
	}

	p.transport = rest
	var srcPort, dstPort uint16
	if protocol := layers.IPProtocol(p.Flow.Protocol); !p.fragment && (protocol == layers.IPProtocolUDP || protocol == layers.IPProtocolTCP) {
		if len(rest) < udpHeaderBytes {
			return Packet{}, fmt.Errorf("the %s header has only %d bytes", protocol, len(rest))
		}
		srcPort, dstPort = binary.BigEndian.Uint16(rest), binary.BigEndian.Uint16(rest[2:])
		if protocol == layers.IPProtocolUDP {
			p.Payload, p.NoChecksum = rest[udpHeaderBytes:], binary.BigEndian.Uint16(rest[udpChecksumOffset:]) == 0
			p.cut = max(0, int(binary.BigEndian.Uint16(rest[udpLengthOffset:]))-len(rest))
		}
	}
	p.Flow.Src, p.Flow.Dst = netip.AddrPortFrom(src, srcPort), netip.AddrPortFrom(dst, dstPort)
	return p, nil
}

// EncodeUDP returns the frame of a UDP packet, whatever its flow's protocol.
func (p Packet) EncodeUDP() ([]byte, error) {
	src, dst := p.Flow.Src, p.Flow.Dst
	ethernet, ip := p.network(src.Addr(), dst.Addr(), models.ProtocolUDP)
	udp := &layers.UDP{SrcPort: layers.UDPPort(src.Port()), DstPort: layers.UDPPort(dst.Port())}
	if p.NoChecksum {
		header := gopacket.NewSerializeBuffer()
		udp.Length = uint16(udpHeaderBytes + len(p.Payload))
		if err := udp.SerializeTo(header, gopacket.SerializeOptions{}); err != nil {
			return nil, err
		}
		return Serialise(ethernet, ip, gopacket.Payload(header.Bytes()), gopacket.Payload(p.Payload))
	}
	if err := udp.SetNetworkLayerForChecksum(ip); err != nil {
		return nil, err
	}
	return Serialise(ethernet, ip, udp, gopacket.Payload(p.Payload))
}

// Serialise joins layers into a frame, with their lengths and checksums filled in.
func Serialise(stack ...gopacket.SerializableLayer) ([]byte, error) {
	const usualBytes = 128
	buffer := gopacket.NewSerializeBufferExpectedSize(usualBytes, 0)
	err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, stack...)
	return buffer.Bytes(), err
}
