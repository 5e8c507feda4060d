package frame

import (
	"net/netip"
	"testing"

	"github.com/weft-sdn/weft/models"
)

func TestSpecimensMatchAndShowOnlyHeaders(t *testing.T) {
	match := func(src, dst string, protocol uint8, port uint16) models.Match {
		return models.Match{Src: netip.MustParsePrefix(src), Dst: netip.MustParsePrefix(dst), Protocol: protocol, SrcPort: min(port, 7), DstPort: port}
	}
	v4 := func(protocol uint8, port uint16) models.Match {
		return match("10.0.0.1/32", "10.0.0.2/32", protocol, port)
	}
	v6 := match("fd00::1/128", "fd00::2/128", models.ProtocolTCP, 443)
	label := models.Label{Number: 77, Set: true}
	for _, c := range []struct {
		filter  models.Filter
		headers int
	}{
		{models.Filter{Match: v4(models.ProtocolUDP, 9)}, 14 + 20 + 8},
		{models.Filter{Match: v4(models.ProtocolUDP, models.PortVXLANLinux)}, 14 + 20 + 8},
		{models.Filter{Match: v6}, 14 + 40 + 20},
		{models.Filter{Match: v4(models.ProtocolICMP, 0)}, 14 + 20 + 8},
		{models.Filter{Match: v4(47, 0)}, 14 + 20},
		{models.Filter{Match: v4(models.ProtocolUDP, models.PortRoCE), QueuePair: label}, 14 + 20 + 8 + 12},
		{models.Filter{Match: v4(models.ProtocolUDP, models.PortVXLAN), VNI: label, Inner: v6}, 14 + 20 + 8 + 8 + 14 + 40 + 20},
	} {
		for _, size := range []int{150, 1500} {
			data, err := Packet{HopLimit: 9}.Specimen(c.filter, size)
			if err != nil || len(data) != 14+size {
				t.Fatalf("%s: %d bytes for a packet of %d, %v", c.filter, len(data), size, err)
			}
			for kept := min(192, len(data)); kept >= 0; kept-- {
				got, err := Decode(data[:kept])
				if whole := kept >= c.headers; whole && (err != nil || !c.filter.Contains(got.Flow) || got.Headers() != c.headers) || got.Headers() > min(max(kept, 14), c.headers) {
					t.Fatalf("%s, cut to %d: %s with %d bytes of headers, %v", c.filter, kept, got.Flow, got.Headers(), err)
				}
			}
		}
	}
}
