package models

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// The IP protocols that have names here, besides ProtocolUDP.
const (
	ProtocolICMP   = 1
	ProtocolTCP    = 6
	ProtocolICMPv6 = 58
)

// The UDP ports that VXLAN goes to: IANA's, and Linux's older default.
const (
	PortVXLAN      = 4789
	PortVXLANLinux = 8472
)

// A Match selects packets by their 5-tuple. A zero field matches anything.
type Match struct {
	Src, Dst         netip.Prefix
	Protocol         uint8
	SrcPort, DstPort uint16
}

// A Label is a number of 24 bits in a packet: a VNI or a queue pair. The zero Label
// asks for none.
type Label struct {
	Number uint32
	Set    bool
}

// MaxLabel is the highest number of a Label.
const MaxLabel = 1<<24 - 1

// A Filter selects packets for an ACL rule or a trace. The zero Filter matches all.
type Filter struct {
	Match
	// VNI and Inner match only VXLAN, and QueuePair, the destination's, only RoCEv2.
	VNI       Label
	Inner     Match
	QueuePair Label
}

var mappedIPv4 = netip.MustParsePrefix("::ffff:0:0/96")

var protocolNames = map[uint8]string{ProtocolICMP: "icmp", ProtocolTCP: "tcp", ProtocolUDP: "udp", ProtocolICMPv6: "icmpv6"}

// ParseProtocol reads the name or the number of an IP protocol.
func ParseProtocol(s string) (uint8, error) {
	for number, name := range protocolNames {
		if strings.EqualFold(s, name) {
			return number, nil
		}
	}
	number, err := strconv.ParseUint(s, 10, 8)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("%q is not tcp, udp, icmp, icmpv6 or a protocol number from 1 to 255", s)
	}
	return uint8(number), nil
}

// ProtocolName is the reverse of ParseProtocol.
func ProtocolName(protocol uint8) string {
	if name, known := protocolNames[protocol]; known {
		return name
	}
	return strconv.Itoa(int(protocol))
}

// ParsePrefix reads a prefix, or an address as the prefix that holds nothing else.
func ParsePrefix(s string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(s); err == nil && address.Zone() == "" {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an address or a prefix, such as 10.1.0.9 or 10.1.0.0/24", s)
	}
	return prefix, nil
}

// Contains reports whether a flow matches.
func (m Match) Contains(f Flow) bool {
	holds := func(p netip.Prefix, port uint16, end netip.AddrPort) bool {
		return (!p.IsValid() || p.Contains(end.Addr())) && (port == 0 || port == end.Port())
	}
	return (m.Protocol == 0 || m.Protocol == f.Protocol) && holds(m.Src, m.SrcPort, f.Src) && holds(m.Dst, m.DstPort, f.Dst)
}

// Tunnelled reports whether the filter looks into VXLAN.
func (f Filter) Tunnelled() bool { return f.VNI.Set || f.Inner != Match{} }

// Check says why a filter could match nothing, or is not what it seems.
func (f Filter) Check() error {
	if err := f.check(); err != nil {
		return err
	}
	if err := f.Inner.check(); err != nil {
		return fmt.Errorf("inside the tunnel, %w", err)
	}
	notUDP := f.Protocol != 0 && f.Protocol != ProtocolUDP
	switch {
	case max(f.VNI.Number, f.QueuePair.Number) > MaxLabel:
		return fmt.Errorf("a VNI or a queue pair is a number from 0 to %d", MaxLabel)
	case f.Tunnelled() && f.QueuePair.Set:
		return errors.New("a queue pair cannot be matched inside a tunnel; give one or the other")
	case f.Tunnelled() && (notUDP || f.DstPort != 0 && f.DstPort != PortVXLAN && f.DstPort != PortVXLANLinux):
		return fmt.Errorf("VXLAN is UDP to port %d or %d; the tenant's own protocol and ports belong to the inner header", PortVXLAN, PortVXLANLinux)
	case f.QueuePair.Set && (notUDP || f.DstPort != 0 && f.DstPort != PortRoCE):
		return fmt.Errorf("a queue pair's packets are UDP to port %d", PortRoCE)
	}
	return nil
}

func (m Match) check() error {
	for _, p := range []netip.Prefix{m.Src, m.Dst} {
		switch {
		case p.Addr().Is4In6():
			return fmt.Errorf("%s is an IPv4 address in IPv6's form; write it as IPv4", p)
		case p.Overlaps(mappedIPv4):
			return fmt.Errorf("%s holds %s, which is how a switch keeps IPv4, so it would match that too; for all of IPv6, give 2000::/3 and fc00::/7", p, mappedIPv4)
		case p.IsValid() && p != p.Masked():
			return fmt.Errorf("%s has bits set beyond its length; give %s for the prefix, or %s for the address", p, p.Masked(), p.Addr())
		}
	}
	switch {
	case m.Src.IsValid() && m.Dst.IsValid() && m.Src.Addr().Is4() != m.Dst.Addr().Is4():
		return fmt.Errorf("%s and %s are of different address families", m.Src, m.Dst)
	case m.SrcPort|m.DstPort != 0 && m.Protocol != 0 && m.Protocol != ProtocolTCP && m.Protocol != ProtocolUDP:
		return fmt.Errorf("only TCP and UDP have ports, and the protocol is %s", ProtocolName(m.Protocol))
	}
	return nil
}

// String returns something like "tcp 10.1.0.0/24 -> 10.2.0.9 port 443".
func (m Match) String() string {
	end := func(p netip.Prefix, port uint16) string {
		text := "any"
		if p.IsSingleIP() {
			text = p.Addr().String()
		} else if p.IsValid() {
			text = p.String()
		}
		if port != 0 {
			text += fmt.Sprintf(" port %d", port)
		}
		return text
	}
	text := end(m.Src, m.SrcPort) + " -> " + end(m.Dst, m.DstPort)
	if m.Protocol != 0 {
		return ProtocolName(m.Protocol) + " " + text
	}
	return text
}

// String adds the tunnel or the queue pair to the outer Match.
func (f Filter) String() string {
	text := f.Match.String()
	if f.VNI.Set {
		text += fmt.Sprintf(", VNI %d", f.VNI.Number)
	}
	if f.Inner != (Match{}) {
		text += ", inner " + f.Inner.String()
	}
	if f.QueuePair.Set {
		text += fmt.Sprintf(", queue pair %#x", f.QueuePair.Number)
	}
	return text
}
