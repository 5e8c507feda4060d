package trace

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"

	p4config "github.com/p4lang/p4runtime/go/p4/config/v1"
	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/packetin"
	"github.com/weft-sdn/weft/models"
)

const (
	recordedFlows = 1000
	// Copies come in any order within a window.
	window = 256
)

// A recording is what the switches send for one trace with the largest budget.
type recording struct {
	messages []message
	counts   map[string][]models.TraceTally
	// packets is the number of which some copy is there.
	packets int
}

type message struct {
	decoder *packetin.Decoder
	data    []byte
}

// record sends packets of many flows over three switches each. Of the copies, 5% are lost
// and 5% come twice.
func (r *replay) record(info *p4config.P4Info, random *rand.Rand) error {
	decoders := map[*sim.Node]*packetin.Decoder{}
	r.counts = map[string][]models.TraceTally{}
	for _, sw := range r.Switches {
		decoders[sw], r.counts[sw.Name] = packetin.NewDecoder(sw.Name, info), make([]models.TraceTally, len(sw.Out))
		for i := range sw.Out {
			r.counts[sw.Name][i].Port = models.PortNumber(i + 1)
		}
	}
	for serial := range uint32(models.MaxTracePackets) {
		flow, origin, path := r.route(serial % recordedFlows)
		before := len(r.messages)
		for hop, out := range path[1:] {
			sw := out.From
			in, left := &r.counts[sw.Name][slices.Index(sw.Out, path[hop].Reverse)], &r.counts[sw.Name][slices.Index(sw.Out, out)]
			in.Received, left.Queued, left.Sent = in.Received+1, left.Queued+1, left.Sent+1
			rule := models.RuleSelector
			if out.To.IsHost() {
				rule = models.RuleHost
			}
			data, err := serialise(info, frame.Packet{Flow: flow, HopLimit: uint8(63 - hop), Payload: make([]byte, 150)}, map[string]uint64{
				"stage": uint64(models.StageEgress), "ingress_port": uint64(in.Port), "egress_port": uint64(left.Port), "rule": uint64(rule),
				"task": 1<<models.MaxTraces - 1, "packet": uint64(origin<<20 | serial), "timestamp": random.Uint64N(1 << 40), "length": 1500,
			})
			if err != nil {
				return err
			}
			r.messages = append(r.messages, slices.Repeat([]message{{decoders[sw], data}}, timesOf(random))...)
		}
		if len(r.messages) > before {
			r.packets++
		}
	}
	for some := range slices.Chunk(r.messages, window) {
		random.Shuffle(len(some), func(i, j int) { some[i], some[j] = some[j], some[i] })
	}
	return nil
}

func timesOf(random *rand.Rand) int {
	switch random.IntN(20) {
	case 0:
		return 0
	case 1:
		return 2
	}
	return 1
}

// route returns a flow, its leaf's number in the pipeline, and its links from host to host.
func (r *replay) route(number uint32) (flow models.Flow, origin uint32, path []*sim.Link) {
	random := rand.New(rand.NewPCG(uint64(number), 0))
	rails, hosts := random.Perm(len(r.Leaves))[:2], random.Perm(len(r.Hosts))[:2]
	from, to := r.Hosts[hosts[0]].Out[rails[0]], r.Hosts[hosts[1]].Out[rails[1]].Reverse
	spine := r.Switches[len(r.Leaves)+random.IntN(len(r.Switches)-len(r.Leaves))]
	towards := func(a, b *sim.Node) *sim.Link {
		return a.Out[slices.IndexFunc(a.Out, func(l *sim.Link) bool { return l.To == b })]
	}
	address := func(end int) netip.Addr {
		return netip.AddrFrom4([4]byte{10, 0, byte(rails[end]), byte(hosts[end] + 2)})
	}
	flow = models.Flow{Src: netip.AddrPortFrom(address(0), uint16(firstPort+number)), Dst: netip.AddrPortFrom(address(1), models.PortRoCE), Protocol: models.ProtocolUDP}
	return flow, uint32(rails[0] + 1), []*sim.Link{from, towards(from.To, spine), towards(spine, to.From), to}
}

func serialise(info *p4config.P4Info, packet frame.Packet, fields map[string]uint64) ([]byte, error) {
	data, err := packet.EncodeUDP()
	if err != nil {
		return nil, err
	}
	copied := &p4.PacketIn{Payload: data}
	for _, field := range info.GetControllerPacketMetadata()[0].GetMetadata() {
		value := binary.BigEndian.AppendUint64(nil, fields[field.GetName()])
		copied.Metadata = append(copied.Metadata, &p4.PacketMetadata{MetadataId: field.GetId(), Value: value[8-field.GetBitwidth()/8:]})
	}
	return proto.Marshal(&p4.StreamMessageResponse{Update: &p4.StreamMessageResponse_Packet{Packet: copied}})
}
