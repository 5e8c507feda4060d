package roce

import (
	"errors"
	"math"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

func TestEachKeyHasItsOwnLabel(t *testing.T) {
	seen := map[uint32]bool{}
	for key := range math.MaxUint16 + 1 {
		l := label(uint16(key))
		port := fakeSend{via: &fakeHandle{Route: verbs.Route{FlowLabel: l}}}.port()
		if l == 0 || l >= 1<<20 || seen[l] || port != uint32(0xC000|key) {
			t.Fatalf("key %d has label %#x and port %d", key, l, port)
		}
		seen[l] = true
	}
}

func TestLanes(t *testing.T) {
	const keys = maxSendQueues + 50
	for _, c := range []struct {
		driver string
		lanes  Lanes
		queues int
	}{
		{"mlx5_core", "", 1}, {"mlx5_core", Auto, 1}, {"mlx5_core", QueuePairs, maxSendQueues},
		{"rxe", Auto, maxSendQueues}, {"", Auto, maxSendQueues}, {"bnxt_en", Labels, 1},
	} {
		withFake(t, c.driver, func(t *testing.T, f *fakeNIC) {
			e := f.endpoint(c.lanes)
			for round := range 2 {
				for key := range uint16(keys) {
					d := datagram(50000 + key)
					d.DSCP += uint8(round)
					if left := send(t, e, d); !left.IsZero() {
						t.Fatalf("a NIC with no clock sent at %v", left)
					}
				}
				f.portChanged()
				time.Sleep(quickLook)
			}
			queues := map[*fakeSender]bool{}
			for key, first := range f.wire[:keys] {
				again := f.wire[keys+key]
				if first.queue != again.queue || first.port() != uint32(50000+key) || again.port() != first.port() {
					t.Fatalf("%+v: key %d left as %+v and as %+v", c, key, first, again)
				}
				if first.via.TrafficClass != 104 || again.via.TrafficClass != 108 || first.via.To != there || first.to.Key != 7 || string(first.payload) != "probe" {
					t.Fatalf("%+v: it left as %+v by %+v", c, first, first.via)
				}
				queues[first.queue] = true
			}
			if len(queues) != c.queues || f.senders != c.queues {
				t.Errorf("%+v: it made %d queue pairs and used %d", c, f.senders, len(queues))
			}
		})
	}
}

func TestARefusedQueuePairIsAskedForAgainLater(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		send(t, e, datagram(1))
		f.refuse = "NewSender"
		sendFails(t, e, datagram(2), "eth0 (fake0/1): the fake refuses")
		f.refuse = ""
		sendFails(t, e, datagram(2), "the fake refuses")
		send(t, e, datagram(1))
		time.Sleep(failureMemory)
		send(t, e, datagram(2))
	})
}

func TestSendRefuses(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		f.sibling = here.Next()
		for words, spoil := range map[string]func(d *transport.Datagram){
			"over the loopback":         func(d *transport.Datagram) { d.To = netip.AddrPortFrom(f.sibling, 0) },
			"RDMA MTU of 1024":          func(d *transport.Datagram) { d.Payload = make([]byte, 1025) },
			"RDMA MTU of 10.0.1.1, 512": func(d *transport.Datagram) { d.Payload, d.Queue.MaxPayload = make([]byte, 513), 512 },
			"1 is not the number":       func(d *transport.Datagram) { d.Queue.Number = 1 },
			"16777215 is not":           func(d *transport.Datagram) { d.Queue.Number = 1<<24 - 1 },
			"DSCP 64":                   func(d *transport.Datagram) { d.DSCP = 64 },
			"send to fd00::1":           func(d *transport.Datagram) { d.To = netip.AddrPortFrom(here6, 0) },
			"send to 224.0.0.1":         func(d *transport.Datagram) { d.To = netip.MustParseAddrPort("224.0.0.1:0") },
			"send to invalid IP":        func(d *transport.Datagram) { d.To = netip.AddrPort{} },
		} {
			d := datagram(1)
			spoil(&d)
			sendFails(t, e, d, words)
		}
		if len(f.wire) != 0 {
			t.Errorf("it sent %+v", f.wire)
		}
	})
}

func TestAStuckSendQueue(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		time.Sleep(quickLook)
		f.pause(true)
		start := time.Now()
		sendFails(t, e, datagram(1), "pause frames")
		later := datagram(2)
		later.Payload = []byte("later")
		f.portChanged() // its handle must outlast the send
		wantPoll(t, e, 0, true)
		sendFails(t, e, later, "pause frames")
		if took := time.Since(start); took != time.Millisecond {
			t.Errorf("two Sends took %v", took)
		}

		f.pause(false)
		send(t, e, later)
		if len(f.wire) != 2 || string(f.wire[0].payload) != "probe" {
			t.Errorf("it sent %+v", f.wire)
		}

		// A send that never ends is thrown away, and its completion vouches for no other.
		f.pause(true)
		sendFails(t, e, datagram(1), "pause frames")
		time.Sleep(stuckTimeout)
		sendFails(t, e, later, "pause frames")
		f.pause(false)
		if len(f.wire) != 3 || string(f.wire[2].payload) != "later" || f.senders != 1 {
			t.Errorf("it sent %+v from %d queue pairs", f.wire, f.senders)
		}

		f.pause(true)
		for range 2 { // and Close follows
			if _, err := e.Send(later); !errors.Is(err, transport.ErrHeld) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestASoftwareDriverGetsTimeToComplete(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		f.pause(true)
		f.resume = time.Now().Add(20 * time.Millisecond)
		send(t, e, datagram(1))
	})
}

func TestABadCompletionRestartsTheQueuePairInPlace(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		send(t, e, datagram(1))
		f.sendError = errFake
		sendFails(t, e, datagram(1), "the NIC refused a send")
		f.sendError = nil
		send(t, e, datagram(1))
		if f.wire[0].queue != f.wire[1].queue || f.wire[0].via == f.wire[1].via {
			t.Errorf("want the same queue pair and a new handle: %+v", f.wire)
		}
	})
}

func TestSilentPeersHoldNobodyUp(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		const peers, keys = 2 * maxLookups, 10
		e := f.endpoint(Auto)
		send(t, e, datagram(0))
		sendAll := func(want error) {
			t.Helper()
			for i := range peers * keys {
				d := datagram(uint16(i % keys))
				d.To = netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 9, 9, byte(i / keys)}), 0)
				f.silence(d.To.Addr(), want != nil)
				if _, err := e.Send(d); !errors.Is(err, want) {
					t.Fatalf("got %v, want %v", err, want)
				}
			}
		}
		start := time.Now()
		sendAll(transport.ErrNotYet)
		send(t, e, datagram(0))
		if took := time.Since(start); took != lookupWait {
			t.Errorf("the Sends took %v", took)
		}

		time.Sleep(3 * time.Second)
		sendAll(errFake)
		sendAll(errFake)
		synctest.Wait()
		if f.lookups != 1+peers || f.mostBusy != maxLookups {
			t.Errorf("%d lookups, %d at once", f.lookups, f.mostBusy)
		}

		time.Sleep(failureMemory)
		sendAll(errFake)
		for peer := range byte(peers) {
			f.silence(netip.AddrFrom4([4]byte{10, 9, 9, peer}), false)
		}
		time.Sleep(3 * time.Second)
		sendAll(nil)
	})
}

func TestCloseFreesAHandleThatIsStillBeingMade(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		f.silence(there, true)
		for key := range uint16(5) {
			sendFails(t, e, datagram(key), transport.ErrNotYet.Error())
		}
		f.silence(there, false)
	})
}

func TestANewNextHopIsFoundWithoutAGap(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		send(t, e, datagram(1))
		f.gateway = "new"
		for range handleLife/time.Second + 1 {
			time.Sleep(time.Second)
			send(t, e, datagram(1))
			poll(t, e)
		}
		if via := f.wire[len(f.wire)-1].via; via.gateway != "new" || f.lookups != 2 || f.handles != 1 {
			t.Errorf("it goes by %+v, after %d lookups, with %d handles", via, f.lookups, f.handles)
		}
	})
}

func TestHandlesAreBounded(t *testing.T) {
	withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
		const keys = maxWays + 20
		e := f.endpoint(Auto)
		for key := range uint16(keys) {
			send(t, e, datagram(key))
			time.Sleep(time.Microsecond)
			send(t, e, datagram(0))
		}
		if poll(t, e); f.handles != maxWays || f.lookups != keys {
			t.Errorf("%d handles after %d lookups", f.handles, f.lookups)
		}
		time.Sleep(idleLife + time.Second)
		if poll(t, e); f.handles != 0 {
			t.Errorf("%d idle handles are kept", f.handles)
		}
	})
}
