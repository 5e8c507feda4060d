package emulator

import (
	"net/netip"
	"testing"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/models"
)

// Where both accept a frame, the emulator's parser and gopacket see one flow.
func FuzzParse(f *testing.F) {
	for _, end := range []string{"10.0.0.1:9", "[fd00::1]:9"} {
		data, _ := frame.Packet{Flow: models.Flow{Src: netip.MustParseAddrPort(end), Dst: netip.MustParseAddrPort(end)}}.EncodeUDP()
		f.Add(data)
		// The payload passes for VXLAN and for a RoCE datagram, and is cut at every length.
		for _, port := range []uint16{udpVXLAN, udpRoCE} {
			to := netip.AddrPortFrom(netip.MustParseAddrPort(end).Addr(), port)
			wrapped, _ := frame.Packet{Flow: models.Flow{Src: to, Dst: to}, Payload: append([]byte{bthUDSendOnly, 0, 0, 0, 0, 0, 7, 0}, data...)}.EncodeUDP()
			for length := range len(wrapped) + 1 {
				f.Add(wrapped[:length])
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := parse(data)
		want, err := frame.Decode(data)
		if err != nil || got.broken || got.etherType == etherIPv4 && data[ethernetBytes]&0xf != 5 {
			return
		}
		if got.dst != want.Flow.Dst.Addr().As16() || got.srcPort != want.Flow.Src.Port() || got.dscp != want.DSCP || got.ttl != want.HopLimit {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
