package frame

import (
	"net/netip"
	"reflect"
	"testing"

	"github.com/weft-sdn/weft/models"
)

func samples() []Packet {
	var packets []Packet
	for _, ends := range [][2]string{{"10.1.0.1:5", "10.2.0.1:4791"}, {"[fd00:1::1]:5", "[fd00:2::1]:4791"}} {
		packets = append(packets, Packet{
			SrcMAC: models.MAC{2, 1}, DstMAC: models.MAC{2, 2}, DSCP: 27, HopLimit: 9, Payload: make([]byte, 500),
			Flow: models.Flow{Src: netip.MustParseAddrPort(ends[0]), Dst: netip.MustParseAddrPort(ends[1]), Protocol: models.ProtocolUDP},
		})
		unchecked := packets[len(packets)-1]
		unchecked.NoChecksum = true
		packets = append(packets, unchecked)
	}
	return packets
}

func TestFrameReadsBackWholeOrCutShort(t *testing.T) {
	for _, packet := range samples() {
		data, err := packet.EncodeUDP()
		if err != nil {
			t.Fatal(err)
		}
		for _, cut := range []int{0, 400} {
			packet.Payload, packet.cut = packet.Payload[:len(packet.Payload)-cut], cut
			got, err := Decode(data[:len(data)-cut])
			if got.transport, got.ipBytes = nil, 0; err != nil || !reflect.DeepEqual(got, packet) {
				t.Errorf("cut by %d: got %+v, %v", cut, got, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, packet := range samples() {
		data, _ := packet.EncodeUDP()
		f.Add(data[:100])
		packet.Payload = Datagram{To: 1}.Wrap([]byte("probe"))
		data, _ = packet.EncodeUDP()
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := Decode(data); err == nil && (!got.Flow.Src.IsValid() || got.DSCP > 63 || len(got.Payload) >= len(data) || len(got.Message()) > len(got.Payload)) {
			t.Errorf("got %+v", got)
		}
	})
}
