package roce

import (
	"bytes"
	"errors"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/transport"
)

var (
	here, there = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.1.1")
	errFake     = errors.New("the fake refuses")
)

// A fakeNIC is a host and its device. It fails the test on any use that would
// harm a real one. Tests change it between calls, while its lookups are at rest.
type fakeNIC struct {
	t *testing.T

	port                nics.Port
	gone, leaving       bool
	linkMTU             int
	defaultTTL          uint8
	gids                map[int]netip.Addr
	events              []verbs.Event
	clock               verbs.Clock
	born                time.Time
	firstTick           uint64
	clockLag            time.Duration
	refuse              string // the method that fails
	silent              map[netip.Addr]bool
	sibling             netip.Addr // routed over the loopback
	gateway             string
	paused, keepBuffers bool
	resume              time.Time // if set, when a pause ends
	sendError           error

	room           room
	memory         []byte
	posted         []int
	deaf           bool
	received, sent []verbs.Completion
	waiting        []fakeSend
	wire           []fakeSend
	locates        int

	mu                              sync.Mutex
	open, senders, handles, lookups int
	busy, mostBusy                  int
}

type fakeSend struct {
	id      uint64
	queue   *fakeSender
	via     *fakeHandle
	from    netip.Addr
	payload []byte
	to      transport.Queue
}

// port is that of a NIC that honours labels.
func (s fakeSend) port() uint32 { return 0xC000 | (s.via.FlowLabel&0x3FFF ^ s.via.FlowLabel>>14) }

// withFake runs a test in virtual time, and checks that it leaves nothing open.
func withFake(t *testing.T, driver string, test func(t *testing.T, f *fakeNIC)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fakeNIC{
			t: t, port: nics.Port{Device: "fake0", Number: 1, Driver: driver, GID: 3, MTU: 1024, Active: true},
			linkMTU: 1500, defaultTTL: 64, gids: map[int]netip.Addr{3: here}, born: time.Now(), silent: map[netip.Addr]bool{},
		}
		t.Cleanup(func() {
			if f.open != 0 || f.handles != 0 {
				t.Errorf("%d objects and %d handles are left", f.open, f.handles)
			}
		})
		test(t, f)
	})
}

func (f *fakeNIC) endpoint(lanes Lanes) transport.Endpoint {
	f.t.Helper()
	e, err := open(f, "eth0", here, lanes)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() {
		if err := e.Close(); err != nil {
			f.t.Error(err)
		}
	})
	return e
}

func (f *fakeNIC) fails(method string) error {
	if f.refuse == method {
		return errFake
	}
	return nil
}

func (f *fakeNIC) opens(method string) error {
	err := f.fails(method)
	if err == nil {
		f.open++
	}
	return err
}

func (f *fakeNIC) Locate() (nics.Port, error) {
	if f.locates++; f.gone {
		return nics.Port{}, transport.ErrNoRDMA
	}
	return f.port, f.fails("Locate")
}

func (f *fakeNIC) Leaving() bool                { return f.leaving }
func (f *fakeNIC) LoopsBack(to netip.Addr) bool { return to == f.sibling }
func (*fakeNIC) Yield()                         {}
func (f *fakeNIC) LinkMTU() int                 { return f.linkMTU }
func (f *fakeNIC) DefaultHopLimit() uint8       { return f.defaultTTL }
func (*fakeNIC) Lockable() uint64               { return math.MaxUint64 }
func (f *fakeNIC) Clock() verbs.Clock           { return f.clock }

func (f *fakeNIC) Open(_ nics.Port, room room) (device, error) {
	f.room, f.memory = room, bytes.Repeat([]byte{0x66}, (room.buffers+1)*room.bufferBytes)
	return f, f.opens("Open")
}

func (f *fakeNIC) Close() error {
	if f.open--; f.open != 0 || f.handles != 0 || f.busy != 0 {
		f.t.Error("the device was closed before its queues, handles or lookups")
	}
	return nil
}

func (f *fakeNIC) Buffer(number int) []byte {
	return f.memory[number*f.room.bufferBytes:][:f.room.bufferBytes]
}

func (f *fakeNIC) GID(index int) (netip.Addr, error) { return f.gids[index], nil }

func (f *fakeNIC) ticks(at time.Time) uint64 {
	return (f.firstTick + uint64(at.Sub(f.born))*f.clock.KiloHertz/1e6) & f.clock.Mask
}

func (f *fakeNIC) ReadClock() (uint64, error) {
	time.Sleep(f.clockLag)
	return f.ticks(time.Now()), f.fails("ReadClock")
}

func (f *fakeNIC) NextEvent() (event verbs.Event, _ error) {
	if len(f.events) > 0 {
		event, f.events = f.events[0], f.events[1:]
	}
	return event, f.fails("NextEvent")
}

func (f *fakeNIC) portChanged() {
	f.events = append(f.events, verbs.Event{Kind: verbs.PortChanged, Port: 1})
}

func drain(queue *[]verbs.Completion, into []verbs.Completion) int {
	count := copy(into, *queue)
	*queue = (*queue)[count:]
	return count
}

func (f *fakeNIC) Received(into []verbs.Completion) (int, error) {
	return drain(&f.received, into), f.fails("Received")
}

func (f *fakeNIC) Sent(into []verbs.Completion) (int, error) {
	if f.paused && !f.resume.IsZero() && !time.Now().Before(f.resume) {
		f.pause(false)
		f.sent[len(f.sent)-1].Ticks = f.ticks(f.resume)
	}
	return drain(&f.sent, into), nil
}

// header returns the 40 bytes that a NIC writes.
func header(from, to netip.Addr, ttl, class uint8) []byte {
	var ip gopacket.SerializableLayer = &layers.IPv6{
		Version: 6, TrafficClass: class, FlowLabel: 0xFFFFF, NextHeader: layers.IPProtocolUDP, HopLimit: ttl, SrcIP: from.AsSlice(), DstIP: to.AsSlice(),
	}
	if to.Is4() {
		ip = &layers.IPv4{Version: 4, IHL: 5, TOS: class, TTL: ttl, Protocol: layers.IPProtocolUDP, SrcIP: from.AsSlice(), DstIP: to.AsSlice()}
	}
	out := gopacket.NewSerializeBuffer()
	if err := ip.SerializeTo(out, gopacket.SerializeOptions{}); err != nil {
		panic(err)
	}
	return append(bytes.Repeat([]byte{0x66}, verbs.HeaderBytes-len(out.Bytes())), out.Bytes()...)
}

func datagram(key uint16) transport.Datagram {
	return transport.Datagram{
		SourcePort: key, To: netip.AddrPortFrom(there, 0), Queue: transport.Queue{Number: 99, Key: 7, MaxPayload: 4096}, DSCP: 26, Payload: []byte("probe"),
	}
}

func send(t *testing.T, e transport.Endpoint, d transport.Datagram) time.Time {
	t.Helper()
	left, err := e.Send(d)
	if err != nil {
		t.Fatal(err)
	}
	return left
}

func sendFails(t *testing.T, e transport.Endpoint, d transport.Datagram, words string) {
	t.Helper()
	if _, err := e.Send(d); err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("Send gave %v, want %q", err, words)
	}
}

func poll(t *testing.T, e transport.Endpoint) (arrivals []transport.Arrival, doubt bool) {
	t.Helper()
	doubt, err := e.Poll(func(arrival transport.Arrival) {
		arrival.Payload = slices.Clone(arrival.Payload)
		arrivals = append(arrivals, arrival)
	})
	if err != nil {
		t.Fatal(err)
	}
	return arrivals, doubt
}

func wantPoll(t *testing.T, e transport.Endpoint, count int, doubt bool) {
	t.Helper()
	if arrivals, got := poll(t, e); len(arrivals) != count || got != doubt {
		t.Fatalf("Poll gave %d arrivals and doubt %t, want %d and %t", len(arrivals), got, count, doubt)
	}
}
