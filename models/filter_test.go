package models

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

var prefix = netip.MustParsePrefix

func TestEveryProtocolReadsBackFromItsName(t *testing.T) {
	for n := 1; n < 256; n++ {
		if got, err := ParseProtocol(strings.ToUpper(ProtocolName(uint8(n)))); err != nil || int(got) != n {
			t.Errorf("%d gives %d, %v", n, got, err)
		}
	}
	for _, text := range []string{"", "0", "256", "262", "-6", "0x6", "sctp", "tcp "} {
		if got, err := ParseProtocol(text); err == nil {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

func TestParsePrefix(t *testing.T) {
	for text, want := range map[string]string{"10.1.0.9": "10.1.0.9/32", "fd00::1": "fd00::1/128", "0.0.0.0/0": "0.0.0.0/0", "10.1.0.9/24": "10.1.0.9/24"} {
		if got, err := ParsePrefix(text); err != nil || got != prefix(want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "10.1", "010.1.0.9", "10.1.0.9/33", "10.1.0.9:443", "fe80::1%eth0", "fe80::1%eth0/64", "host1"} {
		if got, err := ParsePrefix(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestCheckRefusesWhatCannotMatch(t *testing.T) {
	one := Label{Number: 1, Set: true}
	for filter, want := range map[Filter]string{
		{}: "",
		{Match: Match{Src: prefix("10.0.0.0/8"), DstPort: 443}}:                                                                           "",
		{Match: Match{Dst: prefix("fd00::/8"), DstPort: PortVXLANLinux}, Inner: Match{Dst: prefix("10.0.0.0/8"), Protocol: ProtocolICMP}}: "",
		{Match: Match{Protocol: ProtocolUDP, DstPort: PortRoCE}, QueuePair: Label{Number: MaxLabel, Set: true}}:                           "",
		{Match: Match{Src: prefix("10.1.0.9/24")}}:                                                                                        "give 10.1.0.0/24 for the prefix, or 10.1.0.9 for the address",
		{Match: Match{Dst: prefix("::ffff:10.1.0.9/128")}}:                                                                                "write it as IPv4",
		{Match: Match{Src: prefix("10.0.0.0/8"), Dst: prefix("fd00::/8")}}:                                                                "different address families",
		{Inner: Match{Protocol: ProtocolICMP, SrcPort: 1}}:                                                                                "inside the tunnel, only TCP and UDP have ports",
		{VNI: Label{Number: MaxLabel + 1, Set: true}}:                                                                                     "from 0 to 16777215",
		{VNI: one, QueuePair: one}:                                                                                                        "one or the other",
		{Match: Match{Protocol: ProtocolTCP}, VNI: one}:                                                                                   "VXLAN is UDP",
		{Match: Match{DstPort: 443}, Inner: Match{SrcPort: 1}}:                                                                            "VXLAN is UDP",
		{Match: Match{DstPort: 443}, QueuePair: one}:                                                                                      "UDP to port 4791",
	} {
		if err := filter.Check(); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", filter, err, want)
		}
	}
}

func TestFilterInWords(t *testing.T) {
	filter := Filter{Match: Match{Src: prefix("10.1.0.0/24")}, VNI: Label{Set: true}, Inner: Match{Dst: prefix("fd00::1/128"), Protocol: ProtocolTCP, DstPort: 443}}
	if got := filter.String(); got != "10.1.0.0/24 -> any, VNI 0, inner tcp any -> fd00::1 port 443" {
		t.Errorf("got %s", got)
	}
}

// A filter that passes Check matches some flow, and none that differs in what it names.
func FuzzFilter(f *testing.F) {
	f.Add("10.1.0.0/24", "10.2.0.9", "tcp", uint16(443))
	f.Add("fd00::/8", "::ffff:1.2.3.4", "58", uint16(0))
	f.Add("", "fe80::1%a", "", uint16(1))
	f.Fuzz(func(t *testing.T, src, dst, protocol string, port uint16) {
		m := Match{DstPort: port}
		var err error
		if m.Src, err = ParsePrefix(src); m.Src.IsValid() != (err == nil) {
			t.Fatalf("%q gives %v, %v", src, m.Src, err)
		}
		if m.Protocol, err = ParseProtocol(protocol); (m.Protocol != 0) != (err == nil) {
			t.Fatalf("%q gives %v, %v", protocol, m.Protocol, err)
		}
		m.Dst, _ = ParsePrefix(dst)
		outer, inner := Filter{Match: m}.Check(), Filter{Inner: m}.Check()
		if (outer == nil) != (inner == nil) {
			t.Fatalf("%v: %v outside a tunnel, and %v inside", m, outer, inner)
		}
		flow := Flow{Src: netip.AddrPortFrom(m.Src.Addr(), 1), Dst: netip.AddrPortFrom(m.Dst.Addr(), port), Protocol: m.Protocol}
		other := flow
		other.Dst = netip.AddrPortFrom(m.Dst.Addr(), port+1)
		if outer == nil && (!m.Contains(flow) || m.Contains(other) != (port == 0)) {
			t.Errorf("%v is wrong about %v or %v", m, flow, other)
		}
	})
}
