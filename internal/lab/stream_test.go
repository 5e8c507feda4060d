package lab

import (
	"context"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/weft-sdn/weft/models"
)

func TestWiresShowAndLoseAStreamsPackets(t *testing.T) {
	inLab(t, smallLab(), func(t *testing.T, l *Lab) {
		stream, err := l.Aim(Stream{Rate: 20000, Sizes: []int{100, 200}}, "host1:nic1", "10.9.0.1")
		must(t, err)
		first, err := l.Find("host1", "leaf1")
		must(t, err)
		var seen int
		var lost []uint32
		must(t, l.TapWires(func(link models.Link, frame []byte, gone bool) {
			if _, serial, stamped := readStamp(frame); stamped && link == first {
				if seen++; gone {
					lost = append(lost, serial)
				}
			}
		}))
		must(t, l.LoseNext(first, 3, func(frame []byte) bool { return len(frame) == ethernetBytes+200 }))

		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		count, err := l.Stream(ctx, stream)
		if err != nil || count.Sent < 2000 || count.Sent > 2001 || seen != count.Sent || !slices.Equal(lost, []uint32{1, 3, 5}) {
			t.Errorf("%+v, %v; the tap saw %d, and the loss of %v", count, err, seen, lost)
		}
		if l.LoseNext(models.Link{From: first.From}, 1, nil) == nil {
			t.Error("a link that the lab lacks can lose packets")
		}
	})
}

func TestAnyChangedByteIsNoticed(t *testing.T) {
	for address, routed := range map[string][]int{"10.0.0.1": {8, 10, 11}, "fd00::1": {7}} {
		end := netip.AddrPortFrom(netip.MustParseAddr(address), 0)
		frames, err := cutStencils(Stream{Flow: models.Flow{Src: end, Dst: end}}.WithDefaults(), models.MAC{}, 1)
		must(t, err)
		for i := range 256 {
			arrived := frames.print(7)
			arrived[ethernetBytes+i] ^= 1
			if same := samePacket(frames.print(7), arrived); same != slices.Contains(routed, i) {
				t.Errorf("%s: with byte %d changed, same is %t", address, i, same)
			}
		}
	}
}
