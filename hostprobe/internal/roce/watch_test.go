package roce

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

func TestItOpensInTroubleAndHeals(t *testing.T) {
	for words, spoil := range map[string]func(f *fakeNIC){
		"the port is down":            func(f *fakeNIC) { f.port.Active = false },
		"no RoCE v2 GID for 10.0.0.1": func(f *fakeNIC) { f.port.GID = -1 },
	} {
		withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
			well := f.port
			spoil(f)
			e := f.endpoint(Auto)
			for range 3 {
				sendFails(t, e, datagram(1), words)
				wantPoll(t, e, 0, true)
				time.Sleep(slowLook)
			}
			f.port = well // with no event
			send(t, e, datagram(1))
			wantPoll(t, e, 0, true)
			wantPoll(t, e, 0, false)
		})
	}
}

func TestItNeverSendsFromAnotherAddress(t *testing.T) {
	for _, told := range []bool{true, false} {
		withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
			e := f.endpoint(Auto)
			if told {
				send(t, e, datagram(1))
				f.portChanged()
			}
			f.gids, f.port.GID = map[int]netip.Addr{3: here.Next(), 5: here}, 5
			for range 20 {
				_, _ = e.Send(datagram(1))
				time.Sleep(slowLook / 10)
			}
			send(t, e, datagram(1))
			for _, sent := range f.wire {
				if sent.from != here {
					t.Fatalf("told %t: it sent from %s", told, sent.from)
				}
			}
		})
	}
}

func TestAFlapBetweenTwoPollsIsDoubt(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		time.Sleep(time.Second)
		f.events = []verbs.Event{{Kind: verbs.PortChanged, Port: 2}, {Kind: verbs.OtherEvent}}
		wantPoll(t, e, 0, false)
		f.portChanged()
		send(t, e, datagram(1))
		wantPoll(t, e, 0, true)
		wantPoll(t, e, 0, false)
	})
}

func TestLooksAreRationed(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		looksInTwoSeconds := func(each func()) int {
			before := f.locates
			for range 400 {
				time.Sleep(5 * time.Millisecond)
				each()
				poll(t, e)
			}
			return f.locates - before
		}
		if looks := looksInTwoSeconds(func() { send(t, e, datagram(1)) }); looks != 0 {
			t.Errorf("%d looks at a sound port", looks)
		}
		f.sendError = errFake
		if looks := looksInTwoSeconds(func() { sendFails(t, e, datagram(1), "refused") }); looks != 2 {
			t.Errorf("%d looks while sends fail", looks)
		}
		if looks := looksInTwoSeconds(f.portChanged); looks != int(2*time.Second/quickLook) {
			t.Errorf("%d looks in a storm of events", looks)
		}
	})
}

func TestAChangedMTUChangesNoTraits(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e, large := f.endpoint(Auto), datagram(1)
		large.Payload = make([]byte, 1024)
		send(t, e, large)
		f.linkMTU, f.port.MTU = 1000, 512
		sendFails(t, e, large, transport.ErrNotYet.Error())
		time.Sleep(quickLook)
		sendFails(t, e, large, "RDMA MTU of 512")

		f.linkMTU, f.port.MTU = 9000, 4096
		time.Sleep(quickLook)
		send(t, e, large)
		large.Payload = make([]byte, 1025)
		sendFails(t, e, large, "RDMA MTU of 1024")
	})
}

func TestWhatEndsAnEndpoint(t *testing.T) {
	for _, c := range []struct {
		words string
		spoil func(f *fakeNIC)
	}{
		{"removed or has failed", func(f *fakeNIC) { f.events = []verbs.Event{{Kind: verbs.DeviceFailed}} }},
		{"removed or has failed", func(f *fakeNIC) { f.refuse = "NextEvent" }},
		{"completion queue broke", func(f *fakeNIC) { f.events = []verbs.Event{{Kind: verbs.CompletionsLost}} }},
		{"the fake refuses", func(f *fakeNIC) { f.refuse = "Received" }},
		{"being removed", func(f *fakeNIC) { f.leaving = true }},
		{"was removed", func(f *fakeNIC) { f.gone = true; f.portChanged() }},
		{"now on fake1/1", func(f *fakeNIC) { f.port.Device = "fake1"; f.portChanged() }},
		{"TTL changed from 64 to 255", func(f *fakeNIC) { f.defaultTTL = 255 }},
	} {
		withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
			e := f.endpoint(Auto)
			send(t, e, datagram(1))
			c.spoil(f)
			time.Sleep(slowLook)
			if _, err := e.Poll(nil); err == nil || !strings.Contains(err.Error(), c.words) {
				t.Errorf("got %v, want %q", err, c.words)
			}
		})
	}
}

func TestAnIdlePollAllocatesNothing(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		if allocations := testing.AllocsPerRun(100, func() { _, _ = e.Poll(nil) }); allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}
