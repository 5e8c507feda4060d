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
	if !p.tunnelled() {
		return headers
	}
	if inner, err := Decode(p.Payload[vxlanBytes:]); err == nil {
		return headers + vxlanBytes + inner.ownHeaders()
	}
	return headers + vxlanBytes
}

// tunnelled does not go by the port alone, since anything may be sent there.
func (p Packet) tunnelled() bool {
	const hasVNI = 0x08
	port := p.Flow.Dst.Port()
	return (port == models.PortVXLAN || port == models.PortVXLANLinux) && len(p.Payload) >= vxlanBytes && p.Payload[0]&hasVNI != 0 && p.Payload[vxlanBytes-1] == 0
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
