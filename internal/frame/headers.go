package frame

import "github.com/weft-sdn/weft/models"

const (
	ethernetBytes = 14
	icmpBytes     = 8
	vxlanBytes    = 8
	bthBytes      = 12

	tcpOffsetByte = 12
)

// Headers returns how many of a decoded frame's bytes are headers: up to the end of
// TCP's, UDP's, ICMP's or RoCE's, and in VXLAN up to the same point of the inner packet.
func (p Packet) Headers() int {
	headers := p.ownHeaders()
	if port := p.Flow.Dst.Port(); len(p.Payload) == 0 || port != models.PortVXLAN && port != models.PortVXLANLinux {
		return headers
	}
	tunnel := min(len(p.Payload), vxlanBytes)
	if inner, err := Decode(p.Payload[tunnel:]); err == nil {
		return headers + tunnel + inner.ownHeaders()
	}
	return headers + min(len(p.Payload), vxlanBytes+ethernetBytes)
}

func (p Packet) ownHeaders() int {
	var transport int
	switch _, datagram := p.Datagram(); {
	case p.fragment:
	case datagram:
		transport = udpHeaderBytes + roceHeaderBytes
	case p.Flow.Protocol == models.ProtocolUDP && p.Flow.Dst.Port() == models.PortRoCE:
		transport = udpHeaderBytes + bthBytes
	case p.Flow.Protocol == models.ProtocolUDP:
		transport = udpHeaderBytes
	case p.Flow.Protocol == models.ProtocolTCP && len(p.transport) > tcpOffsetByte:
		transport = 4 * int(p.transport[tcpOffsetByte]>>4)
	case p.Flow.Protocol == models.ProtocolICMP || p.Flow.Protocol == models.ProtocolICMPv6:
		transport = icmpBytes
	}
	return ethernetBytes + p.ipBytes + min(transport, len(p.transport))
}
