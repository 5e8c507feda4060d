package lab

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

const (
	// The lab's traffic is the job's: uncoloured, and from the ports that RoCE
	// uses. It goes to the discard port.
	trafficDSCP     = 26
	trafficPort     = 9
	firstSourcePort = 0xc000
	sourcePorts     = 1 << 14

	// maxBatch is the most packets sent back to back, well within a queue.
	maxBatch = 16

	// straggling is how long the last packet gets to arrive.
	straggling = 300 * time.Millisecond

	// MaxPackets bounds one check.
	MaxPackets = 1_000_000
)

// A Journey is what became of one packet.
type Journey struct {
	Sent time.Time
	// Links are those that it got across, on BMv2 not always in order. Each turn
	// of a loop shows as the link back.
	Links []models.Link
	// Delivered says that it arrived as it was sent. Changed says that it arrived
	// with other bits, for which a RoCE NIC would throw it away.
	Delivered, Changed bool
}

// traffic follows the lab's own packets by the serial number in each. Before
// that comes a zero byte, which is the one that a Flip strikes.
type traffic struct {
	nics   []end
	byAddr map[netip.Addr]end

	mu       sync.Mutex
	into     map[models.Port]models.Link
	rand     *rand.Rand
	drawn    int
	serial   uint64
	underway map[uint64]*Journey
}

type end struct {
	port models.Port
	models.NIC
}

func newTraffic(fabric *blueprint.Fabric, seed uint64) *traffic {
	t := &traffic{
		byAddr: map[netip.Addr]end{}, into: map[models.Port]models.Link{},
		rand: rand.New(rand.NewPCG(seed, 1<<63)), underway: map[uint64]*Journey{},
	}
	t.follow(fabric.Links())
	for _, host := range fabric.Hosts {
		for _, nic := range host.NICs {
			e := end{port: models.Port{Node: host.Name, Name: nic.Name}, NIC: nic}
			t.nics = append(t.nics, e)
			for _, address := range nic.Addresses {
				t.byAddr[address.Addr()] = e
			}
		}
	}
	return t
}

// follow takes in how the cables lie.
func (t *traffic) follow(links []models.Link) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, link := range links {
		t.into[link.To] = link
	}
}

// Flows draws flows that take the pairs of NICs in turn, in every address family
// that they have. A pair uses each of its source ports before any comes again.
func (l *Lab) Flows(count int) []models.Flow {
	t := l.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	n := len(t.nics)
	flows := make([]models.Flow, count)
	for i := range flows {
		pair, round := t.drawn%(n*(n-1)), t.drawn/(n*(n-1))
		t.drawn++
		// Starting with a stride of half the NICs, a short check already crosses spines.
		src, stride := pair%n, 1+(pair/n+n/2)%(n-1)
		from, to := t.nics[src], t.nics[(src+stride)%n]
		family := t.rand.IntN(len(from.Addresses))
		flows[i] = models.Flow{
			Src:      netip.AddrPortFrom(from.Addresses[family].Addr(), uint16(firstSourcePort+round%sourcePorts)),
			Dst:      netip.AddrPortFrom(to.Addresses[family].Addr(), trafficPort),
			Protocol: models.ProtocolUDP,
		}
	}
	return flows
}

// Trace sends one packet of each flow, at a rate that the data plane can carry,
// and returns their journeys. Calls may overlap.
func (l *Lab) Trace(ctx context.Context, flows []models.Flow) ([]Journey, error) {
	t := l.traffic
	journeys := make([]Journey, len(flows))
	first := t.begin(journeys)
	defer t.finish(first, len(flows))

	gap := time.Duration(float64(time.Second) / float64(l.pace.traffic))
	batch := min(max(1, int(time.Millisecond/gap)), maxBatch)
	for i, flow := range flows {
		if i > 0 && i%batch == 0 {
			if err := Sleep(ctx, time.Duration(batch)*gap); err != nil {
				return nil, err
			}
		}
		from := t.byAddr[flow.Src.Addr()]
		data, err := frame.Packet{
			SrcMAC: from.MAC, DstMAC: blueprint.AnyGateway(), Flow: flow, DSCP: trafficDSCP, HopLimit: 64,
			Payload: binary.BigEndian.AppendUint64([]byte{0}, first+uint64(i)), NoChecksum: true,
		}.EncodeUDP()
		if err != nil || from.Name == "" {
			return nil, fmt.Errorf("the lab cannot send from %s to %s", flow.Src, flow.Dst)
		}
		journeys[i].Sent = time.Now()
		l.Send(from.port, data)
	}
	for deadline := time.Now().Add(straggling); !t.delivered(journeys) && time.Now().Before(deadline); {
		if err := Sleep(ctx, straggling/30); err != nil {
			return nil, err
		}
	}
	// Each port is watched apart, so an earlier hop may be told after the last.
	return journeys, Sleep(ctx, 8*gap)
}

func (t *traffic) begin(journeys []Journey) (first uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	first = t.serial
	for i := range journeys {
		t.underway[t.serial] = &journeys[i]
		t.serial++
	}
	return first
}

func (t *traffic) finish(first uint64, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range uint64(count) {
		delete(t.underway, first+i)
	}
}

func (t *traffic) delivered(journeys []Journey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(journeys, func(j Journey) bool { return !j.Delivered && !j.Changed })
}

func (t *traffic) arrived(at models.Port, data []byte) {
	packet, err := frame.Decode(data)
	if err != nil || packet.Flow.Dst.Port() != trafficPort || len(packet.Payload) != 1+8 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if journey := t.underway[binary.BigEndian.Uint64(packet.Payload[1:])]; journey != nil {
		to := t.byAddr[packet.Flow.Dst.Addr()]
		journey.Links = append(journey.Links, t.into[at])
		if at == to.port && packet.DstMAC == to.MAC {
			journey.Delivered, journey.Changed = packet.Payload[0] == 0, packet.Payload[0] != 0
		}
	}
}

// A Count is the outcome of a check.
type Count struct {
	Sent      int `json:"sent"`
	Delivered int `json:"delivered"`
}

// Check sends packets between all NICs, each of a new flow, and counts them.
func (l *Lab) Check(ctx context.Context, packets int) (Count, error) {
	if packets < 1 || packets > MaxPackets {
		return Count{}, fmt.Errorf("--packets must be from 1 to %d, not %d", MaxPackets, packets)
	}
	journeys, err := l.Trace(ctx, l.Flows(packets))
	count := Count{Sent: len(journeys)}
	for _, journey := range journeys {
		if journey.Delivered {
			count.Delivered++
		}
	}
	return count, err
}
