package roce

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"pgregory.net/rapid"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
)

var here6 = netip.MustParseAddr("fd00::1")

func TestParseReadsWhatAnotherLibraryWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		local := rapid.SampledFrom([]netip.Addr{here, here6}).Draw(t, "local")
		from, _ := netip.AddrFromSlice(rapid.SliceOfN(rapid.ByteRange(1, 255), local.BitLen()/8, local.BitLen()/8).Draw(t, "from"))
		ttl, class, payload := rapid.Byte().Draw(t, "ttl"), rapid.Byte().Draw(t, "class"), rapid.SliceOf(rapid.Byte()).Draw(t, "payload")
		got, ok := parse(append(header(from, local, ttl, class), payload...), local)
		if !ok || got.From != from || got.HopLimit != ttl || got.DSCP != class>>2 || !bytes.Equal(got.Payload, payload) {
			t.Fatalf("got %+v, %t", got, ok)
		}
	})
}

func TestParseRefusesWhatIsNotRoCEv2ForThisAddress(t *testing.T) {
	v1 := header(here6.Next(), here6, 64, 0)
	v1[6] = 0x1B
	for name, buffer := range map[string][]byte{
		"short":                header(there, here, 64, 0)[:39],
		"another IPv4 address": header(there, here.Next(), 64, 0),
		"another IPv6 address": header(here6, here6.Next(), 64, 0),
		"RoCE v1":              v1,
		"IPv4 over half of an earlier IPv6 header": append(header(here6.Next(), here6, 64, 0)[:20], header(there, here.Next(), 64, 0)[20:]...),
	} {
		for _, local := range []netip.Addr{here, here6} {
			if got, ok := parse(buffer, local); ok {
				t.Errorf("%s: %s took %+v", name, local, got)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(append(header(there, here, 63, 0x6A), "probe"...), true)
	f.Add(append(header(here6.Next(), here6, 63, 0x6A), "probe"...), false)
	f.Add([]byte{0x45}, true)
	f.Fuzz(func(t *testing.T, buffer []byte, four bool) {
		local := here6
		if four {
			local = here
		}
		got, ok := parse(buffer, local)
		if !ok {
			return
		}
		// IPv4 gets a length that fits. The IPv6 decoder sets these fields before it looks at that.
		var v4 layers.IPv4
		var v6 layers.IPv6
		_ = v4.DecodeFromBytes(append([]byte{buffer[20], buffer[21], 0, 20}, buffer[24:verbs.HeaderBytes]...), gopacket.NilDecodeFeedback)
		_ = v6.DecodeFromBytes(buffer, gopacket.NilDecodeFeedback)
		from, to, ttl, class := v6.SrcIP, v6.DstIP, v6.HopLimit, v6.TrafficClass
		if four {
			from, to, ttl, class = v4.SrcIP, v4.DstIP, v4.TTL, v4.TOS
		}
		if !bytes.Equal(got.From.AsSlice(), from) || !bytes.Equal(local.AsSlice(), to) || got.HopLimit != ttl || got.DSCP != class>>2 ||
			!bytes.Equal(got.Payload, buffer[verbs.HeaderBytes:]) {
			t.Errorf("%x gave %+v", buffer, got)
		}
	})
}
