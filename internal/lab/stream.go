package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

const (
	// MaxStreamRate is what one emulated port can send.
	MaxStreamRate = 50_000

	maxStreamSizes = 64
	maxDSCP        = 63
	// maxCatchUp is the most packets that a stream which has been held up sends at once: half a queue.
	maxCatchUp = 32
)

// A Stream is the packets of one flow, from a NIC to any address. Nothing answers them,
// but for a Linux host that finds its port closed.
type Stream struct {
	// Flow needs only its addresses. It is UDP unless it is TCP, from port 49152 to the
	// discard port, or to VXLAN's or RoCE's.
	Flow models.Flow `json:"flow"`
	DSCP uint8       `json:"dscp"`
	// TTL is 64 by default.
	TTL uint8 `json:"ttl"`
	// Sizes are those of the IP packets, taken in turn. The default is 256 bytes.
	Sizes []int `json:"sizes"`
	// A VNI or an Inner flow makes it VXLAN, by default with VNI 1 and from 192.168.0.1 to
	// 192.168.0.2. A QueuePair makes it RoCE, to a connected queue pair.
	VNI       models.Label `json:"vni"`
	QueuePair models.Label `json:"queue_pair"`
	Inner     models.Flow  `json:"inner"`
	// Rate is 100 a second by default.
	Rate models.Rate `json:"rate"`
	// With no number of Packets, it goes on until its context ends.
	Packets int `json:"packets"`
}

// A StreamCount is what became of a Stream.
type StreamCount struct {
	Sent      int `json:"sent"`
	Delivered int `json:"delivered"`
	// Changed counts those of the Delivered that differ from what was sent in any byte of
	// the IP packet, besides the TTL and the header checksum.
	Changed int `json:"changed"`
}

// WithDefaults returns the stream as it will be sent.
func (s Stream) WithDefaults() Stream {
	port := uint16(trafficPort)
	if s.VNI.Set || s.Inner != (models.Flow{}) {
		port, s.VNI = models.PortVXLAN, cmp.Or(s.VNI, models.Label{Number: 1, Set: true})
		if !s.Inner.Src.Addr().IsValid() && !s.Inner.Dst.Addr().IsValid() {
			s.Inner.Src = netip.AddrPortFrom(netip.MustParseAddr("192.168.0.1"), s.Inner.Src.Port())
			s.Inner.Dst = netip.AddrPortFrom(netip.MustParseAddr("192.168.0.2"), s.Inner.Dst.Port())
		}
		s.Inner = completed(s.Inner, trafficPort)
	} else if s.QueuePair.Set {
		port = models.PortRoCE
	}
	s.Flow, s.TTL, s.Rate = completed(s.Flow, port), cmp.Or(s.TTL, 64), cmp.Or(s.Rate, 100)
	if len(s.Sizes) == 0 {
		s.Sizes = []int{256}
	}
	return s
}

func completed(f models.Flow, port uint16) models.Flow {
	return models.Flow{
		Src:      netip.AddrPortFrom(f.Src.Addr(), cmp.Or(f.Src.Port(), firstSourcePort)),
		Dst:      netip.AddrPortFrom(f.Dst.Addr(), cmp.Or(f.Dst.Port(), port)),
		Protocol: cmp.Or(f.Protocol, models.ProtocolUDP),
	}
}

// Filter matches the stream's packets as closely as a filter can.
func (s Stream) Filter() models.Filter {
	match := func(f models.Flow) models.Match {
		only := func(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, a.BitLen()) }
		return models.Match{Src: only(f.Src.Addr()), Dst: only(f.Dst.Addr()), Protocol: f.Protocol, SrcPort: f.Src.Port(), DstPort: f.Dst.Port()}
	}
	s = s.WithDefaults()
	filter := models.Filter{Match: match(s.Flow), VNI: s.VNI, QueuePair: s.QueuePair}
	if s.VNI.Set {
		filter.Inner = match(s.Inner)
	}
	return filter
}

// check is for a stream that has its defaults.
func (s Stream) check() error {
	flows := []models.Flow{s.Flow}
	if s.VNI.Set {
		flows = append(flows, s.Inner)
	}
	for _, f := range flows {
		if !f.Src.IsValid() || !f.Dst.IsValid() {
			return errors.New("a flow needs both a source and a destination address")
		}
		if f.Protocol != models.ProtocolUDP && f.Protocol != models.ProtocolTCP {
			return fmt.Errorf("the lab sends only udp and tcp, not %s", models.ProtocolName(f.Protocol))
		}
	}
	switch {
	case !(s.Rate >= 1 && s.Rate <= MaxStreamRate):
		return fmt.Errorf("--rate must be from 1 to %d packets a second, not %g", MaxStreamRate, float64(s.Rate))
	case s.Packets < 0:
		return fmt.Errorf("--packets cannot be %d", s.Packets)
	case s.DSCP > maxDSCP:
		return fmt.Errorf("--dscp must be from 0 to %d, not %d", maxDSCP, s.DSCP)
	case len(s.Sizes) > maxStreamSizes:
		return fmt.Errorf("--size takes at most %d sizes, not %d", maxStreamSizes, len(s.Sizes))
	case s.Flow.Protocol == models.ProtocolUDP && s.Flow.Dst.Port() == blueprint.ProbePort:
		return fmt.Errorf("UDP port %d is the probes'; choose another", blueprint.ProbePort)
	}
	return s.Filter().Check()
}

// A flight is a stream that is under way.
type flight struct {
	from, to           end
	frames             stencils
	delivered, changed atomic.Int64
	// receipts are kept for a job's flow.
	receipts *receipts
}

// streams holds the flights by the number that is in each of their packets.
type streams struct {
	last    atomic.Uint32
	flights sync.Map
}

func (l *Lab) prepare(s Stream, number uint32) (*flight, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	f := &flight{from: l.traffic.byAddr[s.Flow.Src.Addr()], to: l.traffic.byAddr[s.Flow.Dst.Addr()]}
	if f.from.Name == "" {
		return nil, fmt.Errorf("no NIC of the lab has the address %s; the first has %s", s.Flow.Src.Addr(), l.traffic.nics[0].Addresses[0].Addr())
	}
	var err error
	f.frames, err = cutStencils(s, f.from.MAC, number)
	return f, err
}

// Stream sends packets until there are no more or ctx ends, which is no error, and then
// gives the last of them time to arrive. Calls may overlap.
func (l *Lab) Stream(ctx context.Context, s Stream) (StreamCount, error) {
	s, number := s.WithDefaults(), l.streams.last.Add(1)
	f, err := l.prepare(s, number)
	if err != nil {
		return StreamCount{}, err
	}
	l.streams.flights.Store(number, f)
	defer l.streams.flights.Delete(number)

	// A stream that has been held up makes good a tenth of a second, at twice its rate and with
	// what is due in 2 ms at once, since a sleep may take that long.
	mean, peak := bucket(s.Rate, int(s.Rate/10)), bucket(min(2*s.Rate, MaxStreamRate), min(int(s.Rate/250), maxCatchUp))
	sent := 0
	for ; (s.Packets == 0 || sent < s.Packets) && ctx.Err() == nil; sent++ {
		if draw(ctx, mean) != nil || draw(ctx, peak) != nil {
			break
		}
		l.Send(f.from.port, f.frames.print(uint32(sent)))
	}
	for deadline := time.Now().Add(straggling); int(f.delivered.Load()) < sent && time.Now().Before(deadline); {
		time.Sleep(straggling / 30)
	}
	return StreamCount{Sent: sent, Delivered: int(f.delivered.Load()), Changed: int(f.changed.Load())}, nil
}

// bucket starts with one packet in it.
func bucket(perSecond models.Rate, room int) *rate.Limiter {
	room = max(1, room)
	b := rate.NewLimiter(rate.Limit(perSecond), room)
	b.AllowN(time.Now(), room-1)
	return b
}

// draw is not Limiter.Wait, which gives up ahead of a deadline.
func draw(ctx context.Context, from *rate.Limiter) error {
	if wait := from.Reserve().Delay(); wait > 0 {
		return Sleep(ctx, wait)
	}
	return nil
}

// arrived reports whether a frame is a stream's.
func (s *streams) arrived(at models.Port, data []byte) bool {
	number, serial, stamped := readStamp(data)
	if !stamped {
		return false
	}
	held, _ := s.flights.Load(number)
	f, flying := held.(*flight)
	delivered := flying && at == f.to.port && models.MAC(data) == f.to.MAC
	if flying && f.receipts != nil {
		f.receipts.note(at, data, serial, delivered)
	} else if delivered {
		if !samePacket(f.frames.print(serial), data) {
			f.changed.Add(1)
		}
		f.delivered.Add(1)
	}
	return flying
}

// Aim gives a stream its addresses and its defaults, and checks it. Each end is an address, a
// NIC as "host:nic", or a host with one NIC. Between two NICs it takes IPv4 if there is a choice.
func (l *Lab) Aim(s Stream, from, to string) (Stream, error) {
	sources, errFrom := l.addresses(from)
	destinations, errTo := l.addresses(to)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return Stream{}, err
	}
	for _, src := range sources {
		for _, dst := range destinations {
			if src.Is4() == dst.Is4() {
				s.Flow.Src, s.Flow.Dst = netip.AddrPortFrom(src, s.Flow.Src.Port()), netip.AddrPortFrom(dst, s.Flow.Dst.Port())
				s = s.WithDefaults()
				_, err := l.prepare(s, 0)
				return s, err
			}
		}
	}
	return Stream{}, fmt.Errorf("%s and %s have no address family in common", from, to)
}

func (l *Lab) addresses(name string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address.WithZone("")}, nil
	}
	if node, _, _ := strings.Cut(name, ":"); l.isSwitch(node) {
		return nil, fmt.Errorf("%s is a switch; name a NIC, such as %s, or an address", node, l.traffic.nics[0].port)
	}
	port, err := l.FindPort(name)
	var addresses []netip.Addr
	for _, nic := range l.traffic.nics {
		for _, address := range nic.Addresses {
			if nic.port == port {
				addresses = append(addresses, address.Addr())
			}
		}
	}
	return addresses, err
}
