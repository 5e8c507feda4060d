package frame

import (
	"encoding/binary"
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/weft-sdn/weft/models"
)

const opcodeSendConnected = 0x04

// Specimen returns a frame that a filter of single addresses matches, with the packet's
// MACs, DSCP and hop limit. Zeros fill it to an IP packet of the size, if it is smaller.
func (p Packet) Specimen(filter models.Filter, size int) ([]byte, error) {
	stack := p.layers(filter.Match)
	switch {
	case filter.Tunnelled():
		stack = append(stack, &layers.VXLAN{ValidIDFlag: true, VNI: filter.VNI.Number})
		stack = append(stack, Packet{SrcMAC: p.DstMAC, DstMAC: p.DstMAC, HopLimit: p.HopLimit}.layers(filter.Inner)...)
	case filter.Protocol == models.ProtocolUDP && filter.DstPort == models.PortRoCE:
		header := binary.BigEndian.AppendUint32([]byte{opcodeSendConnected, 0, 0xff, 0xff}, filter.QueuePair.Number)
		stack = append(stack, gopacket.Payload(append(header, make([]byte, bthBytes+roceChecksumBytes-len(header))...)))
	}
	// Ethernet pads a short frame, which would hide the size of the headers.
	const ample = 64
	probe, err := Serialise(append(stack, gopacket.Payload(make([]byte, ample)))...)
	if err != nil {
		return nil, err
	}
	return Serialise(append(stack, gopacket.Payload(make([]byte, max(0, size+ethernetBytes+ample-len(probe)))))...)
}

// layers returns the headers of a match, down to TCP's or UDP's.
func (p Packet) layers(m models.Match) []gopacket.SerializableLayer {
	ethernet, ip := p.network(m.Src.Addr(), m.Dst.Addr(), m.Protocol)
	switch m.Protocol {
	case models.ProtocolUDP:
		udp := &layers.UDP{SrcPort: layers.UDPPort(m.SrcPort), DstPort: layers.UDPPort(m.DstPort)}
		_ = udp.SetNetworkLayerForChecksum(ip) // it refuses only what is not IP
		return []gopacket.SerializableLayer{ethernet, ip, udp}
	case models.ProtocolTCP:
		tcp := &layers.TCP{SrcPort: layers.TCPPort(m.SrcPort), DstPort: layers.TCPPort(m.DstPort), ACK: true}
		_ = tcp.SetNetworkLayerForChecksum(ip) // likewise
		return []gopacket.SerializableLayer{ethernet, ip, tcp}
	default:
		return []gopacket.SerializableLayer{ethernet, ip, gopacket.Payload(make([]byte, icmpBytes))}
	}
}

type ipLayer interface {
	gopacket.NetworkLayer
	gopacket.SerializableLayer
}

func (p Packet) network(src, dst netip.Addr, protocol uint8) (*layers.Ethernet, ipLayer) {
	ethernet := &layers.Ethernet{SrcMAC: p.SrcMAC[:], DstMAC: p.DstMAC[:], EthernetType: layers.EthernetTypeIPv6}
	if src.Is4() {
		ethernet.EthernetType = layers.EthernetTypeIPv4
		return ethernet, &layers.IPv4{
			Version: 4, TOS: p.DSCP << 2, TTL: p.HopLimit, Protocol: layers.IPProtocol(protocol), Flags: layers.IPv4DontFragment,
			SrcIP: src.AsSlice(), DstIP: dst.AsSlice(),
		}
	}
	return ethernet, &layers.IPv6{
		Version: 6, TrafficClass: p.DSCP << 2, HopLimit: p.HopLimit, NextHeader: layers.IPProtocol(protocol), SrcIP: src.AsSlice(), DstIP: dst.AsSlice(),
	}
}
