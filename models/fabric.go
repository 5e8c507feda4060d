// Package models is Weft's vocabulary: what a fabric is made of, what switches
// and hosts say about it, and what the controller tells them.
//
// Structs here gain fields from release to release, so write them with field
// names.
package models

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// A Port is a switch port or a host's NIC.
type Port struct {
	Node string
	Name string
}

// String returns "node:name".
func (p Port) String() string { return p.Node + ":" + p.Name }

// Compare orders ports by node, then by name.
func (p Port) Compare(q Port) int {
	return cmp.Or(strings.Compare(p.Node, q.Node), strings.Compare(p.Name, q.Name))
}

// A PortNumber is a switch port as P4Runtime knows it.
type PortNumber uint32

// A Link is one direction of a cable. Parallel cables are different links.
type Link struct {
	From, To Port
}

// String returns "from -> to".
func (l Link) String() string { return l.From.String() + " -> " + l.To.String() }

// Reverse returns the other direction of the cable.
func (l Link) Reverse() Link { return Link{From: l.To, To: l.From} }

// A MAC is an Ethernet address.
type MAC [6]byte

// ParseMAC reads an Ethernet address in any of its usual spellings.
func ParseMAC(s string) (MAC, error) {
	hw, err := net.ParseMAC(s)
	if err != nil || len(hw) != len(MAC{}) {
		return MAC{}, fmt.Errorf("%q is not a MAC address such as 02:00:00:00:00:01", s)
	}
	return MAC(hw), nil
}

// String returns the address in lower case, with colons.
func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// A NIC is a host's interface to the fabric.
type NIC struct {
	Name string
	MAC  MAC
	// Addresses carry the length of their subnet, as in 10.1.0.2/24.
	Addresses []netip.Prefix
	// MTU is the largest IP packet that the NIC sends, or zero if unknown.
	MTU uint16
	// Peer is the switch port that the NIC is cabled to, or zero if unknown.
	Peer Port
}

// A Host is a machine and its NICs.
type Host struct {
	Name string
	NICs []NIC
}

// ProtocolUDP is the IP protocol number of probes.
const ProtocolUDP = 17

// A Flow is a 5-tuple: all that a switch hashes to choose a path.
type Flow struct {
	Src, Dst netip.AddrPort
	Protocol uint8
}

// String returns "source -> destination".
func (f Flow) String() string { return f.Src.String() + " -> " + f.Dst.String() }

// A Share is a part of a whole, from 0 to 1, such as a loss rate.
type Share float64

// ParseShare reads a percentage such as "2%" or "0.05%". The sign is required,
// since a bare 0.5 could mean a half or half a percent.
func ParseShare(s string) (Share, error) {
	number, marked := strings.CutSuffix(strings.TrimSpace(s), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !marked || err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
		return 0, fmt.Errorf("%q is not a percentage from 0%% to 100%%, such as 2%% or 0.5%%", s)
	}
	return Share(percent / 100), nil
}

// String returns a percentage with three significant digits.
func (s Share) String() string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(s)*100, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}
