package p4rt

import (
	"net/netip"
	"testing"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/models"
)

func soundCopy(tb testing.TB) (*copyDecoder, *p4.PacketIn) {
	tb.Helper()
	own, err := ownPipeline()
	if err != nil {
		tb.Fatal(err)
	}
	end := netip.MustParseAddrPort("10.0.0.1:9")
	packet := &p4.PacketIn{}
	packet.Payload, _ = frame.Packet{Flow: models.Flow{Src: end, Dst: end}, HopLimit: 61}.EncodeUDP()
	for i, value := range [][]byte{{2}, {0}, {0, 5}, {1, 0}, {2}, {0}, {3}, {1}, {60}} {
		packet.Metadata = append(packet.Metadata, &p4.PacketMetadata{MetadataId: uint32(i + 1), Value: value})
	}
	return newCopyDecoder("leaf1", own.GetP4Info()), packet
}

func TestMalformedCopiesAreRefused(t *testing.T) {
	decoder, sound := soundCopy(t)
	if got, err := decoder.decode(sound); err != nil || got.In != 5 || got.Out != 256 || got.QueueDepth != 3 || got.HopLimit != 61 || got.Flow.Dst.Port() != 9 {
		t.Fatalf("got %+v, %v", got, err)
	}
	for name, spoil := range map[string]func(*p4.PacketIn){
		"a field missing":       func(p *p4.PacketIn) { p.Metadata = p.GetMetadata()[1:] },
		"a field twice instead": func(p *p4.PacketIn) { p.Metadata[3] = p.GetMetadata()[2] },
		"a field too wide":      func(p *p4.PacketIn) { p.Metadata[2].Value = []byte{1, 0, 5} },
		"wider than any number": func(p *p4.PacketIn) { p.Metadata[2].Value = []byte{1, 0, 0, 0, 0, 0, 0, 0, 5} },
		"dropped at egress":     func(p *p4.PacketIn) { p.Metadata[1].Value = []byte{1} },
		"half a frame":          func(p *p4.PacketIn) { p.Payload = p.GetPayload()[:30] },
	} {
		packet := proto.CloneOf(sound)
		spoil(packet)
		if got, err := decoder.decode(packet); err == nil {
			t.Errorf("%s: accepted as %+v", name, got)
		}
	}
}

func TestCopiesAreShedAndCountedInsteadOfWaitedFor(t *testing.T) {
	decoder, sound := soundCopy(t)
	s := &session{Client: New(Config{Copies: make(chan models.Copy, 2)})}
	for range 5 {
		s.pass(decoder.decode(sound))
	}
	s.pass(decoder.decode(&p4.PacketIn{}))
	if s.shed.Load() != 3 || s.malformed.Load() != 1 {
		t.Errorf("%d shed, %d malformed", s.shed.Load(), s.malformed.Load())
	}
}

func FuzzDecode(f *testing.F) {
	decoder, sound := soundCopy(f)
	seed, _ := proto.Marshal(sound)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		packet := &p4.PacketIn{}
		_ = proto.Unmarshal(data, packet)
		if got, err := decoder.decode(packet); err == nil && (!got.Flow.Dst.IsValid() || (got.Stage == models.StageEgress) != (got.Drop == models.NotDropped)) {
			t.Errorf("accepted %+v", got)
		}
	})
}
