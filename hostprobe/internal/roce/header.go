package roce

import (
	"net/netip"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

// parse reads a filled receive buffer. A queue pair takes datagrams for every
// address of its port, so it refuses those that are not RoCE v2 for local.
//
// An IPv4 header is in the last 20 bytes of the room, and the first 20 may hold
// anything, such as half of an earlier header. So local decides which is read.
func parse(buffer []byte, local netip.Addr) (transport.Arrival, bool) {
	const udp, plainIPv4 = 17, 0x45
	if len(buffer) < verbs.HeaderBytes {
		return transport.Arrival{}, false
	}
	header, payload := buffer[:verbs.HeaderBytes], buffer[verbs.HeaderBytes:]
	if local.Is4() {
		ip := header[20:] // RFC 791, section 3.1
		arrival := transport.Arrival{Payload: payload, From: netip.AddrFrom4([4]byte(ip[12:])), HopLimit: ip[8], DSCP: ip[1] >> 2}
		return arrival, ip[0] == plainIPv4 && ip[9] == udp && netip.AddrFrom4([4]byte(ip[16:])) == local
	}
	ip := header // RFC 8200, section 3
	arrival := transport.Arrival{Payload: payload, From: netip.AddrFrom16([16]byte(ip[8:])), HopLimit: ip[7], DSCP: ip[0]&0x0F<<2 | ip[1]>>6}
	return arrival, ip[0]>>4 == 6 && ip[6] == udp && netip.AddrFrom16([16]byte(ip[24:])) == local
}
