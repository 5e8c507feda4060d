package frame

import (
	"bytes"
	"testing"
)

func TestMessageIsWhatAFrameStillHasOfIt(t *testing.T) {
	header := Datagram{To: 0x123456, Key: 7}
	for _, packet := range samples() {
		for length := range 9 {
			message := bytes.Repeat([]byte{0xab}, length)
			packet.Payload = header.Wrap(message)
			data, err := packet.EncodeUDP()
			if err != nil {
				t.Fatal(err)
			}
			for cut := range len(packet.Payload) - roceHeaderBytes + 1 {
				got, err := Decode(data[:len(data)-cut])
				kept := min(length, len(packet.Payload)-roceHeaderBytes-cut)
				if read, is := got.Datagram(); err != nil || !is || read != header || !bytes.Equal(got.Message(), message[:kept]) {
					t.Errorf("%d bytes, cut by %d: got %+v with %x, %v", length, cut, read, got.Message(), err)
				}
			}
		}
	}
}
