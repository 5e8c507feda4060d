package roce

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
	"github.com/weft-sdn/weft/internal/transport"
)

func TestOpenRefuses(t *testing.T) {
	if _, err := Open("no-such-nic", here, ""); !errors.Is(err, transport.ErrNoRDMA) {
		t.Errorf("a NIC without RDMA gave %v", err)
	}
	if _, err := Open("no-such-nic", here, "ports"); err == nil || !strings.Contains(err.Error(), "queue-pairs") {
		t.Errorf("unknown lanes gave %v", err)
	}
}

func TestAFailedOpenFreesEverything(t *testing.T) {
	for _, method := range []string{"Locate", "Open", "NewReceiver", "Post"} {
		withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
			f.refuse = method
			if _, err := open(f, "eth0", here, Auto); !errors.Is(err, errFake) {
				t.Errorf("a failure of %s gave %v", method, err)
			}
		})
	}
}

func TestSixteenEndpointsFitTheUsualLimitOfLockedMemory(t *testing.T) {
	const usual = 8 << 20
	for _, mtu := range []int{1024, 4096} {
		if r := roomFor(mtu, usual); 16*(r.buffers+1)*r.bufferBytes > usual*3/4 || r.buffers < 64 || r.bufferBytes != verbs.HeaderBytes+mtu {
			t.Errorf("MTU %d gets %+v", mtu, r)
		}
	}
	if most, least := roomFor(4096, math.MaxUint64), roomFor(0, 0); most.buffers != maxBuffers || least.buffers != minBuffers {
		t.Errorf("from %+v to %+v", least, most)
	}
}

func TestKeysDifferAndAreNotRoots(t *testing.T) {
	seen := map[uint32]bool{}
	for range 100 {
		key := newKey()
		if seen[key] = true; key == 0 || key>>31 != 0 {
			t.Fatalf("key %#x", key)
		}
	}
	if len(seen) < 90 {
		t.Errorf("%d different keys in 100", len(seen))
	}
}

func TestHopLimitIsWhatLeaves(t *testing.T) {
	for _, c := range []struct {
		driver       string
		sysctl, want uint8
	}{{"mlx5_core", 255, 64}, {"rxe", 255, 255}, {"bnxt_en", 32, 32}, {"rxe", 0, 64}} {
		withFake(t, c.driver, func(t *testing.T, f *fakeNIC) {
			f.defaultTTL = c.sysctl
			if got := f.endpoint(Auto).Traits().HopLimit; got != c.want {
				t.Errorf("%+v: got %d", c, got)
			}
		})
	}
}

func TestArrivals(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		f.arrive(here.Next(), "for another address")
		f.arrive(here, "probe")
		got, doubt := poll(t, e)
		if len(got) != 1 || doubt || string(got[0].Payload) != "probe" || got[0].From != there || got[0].HopLimit != 61 || got[0].DSCP != 26 || !got[0].At.IsZero() {
			t.Errorf("got %+v, doubt %t", got, doubt)
		}
		if len(f.wire) != 0 || len(f.posted) != maxBuffers {
			t.Errorf("it sent %d and has %d buffers posted", len(f.wire), len(f.posted))
		}
	})
}

func TestRunningOutOfBuffersIsDoubt(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		for _, count := range []int{maxBuffers - 1, maxBuffers, 3 * maxBuffers, 0} {
			for range count {
				f.arrive(here, "probe")
			}
			wantPoll(t, e, min(count, maxBuffers), count >= maxBuffers)
		}

		// A flood that starts during a Poll, and never ends.
		f.arrive(here, "probe")
		doubt, err := e.Poll(func(transport.Arrival) {
			for f.arrive(here, "flood") {
				continue
			}
		})
		if !doubt || err != nil {
			t.Errorf("doubt %t, %v", doubt, err)
		}
	})
}

func TestAnOversizedArrivalCostsOnlyDoubt(t *testing.T) {
	withFake(t, "rxe", func(t *testing.T, f *fakeNIC) {
		e := f.endpoint(Auto)
		f.arrive(here, "probe")
		f.arrive(here, strings.Repeat("x", 1025))
		wantPoll(t, e, 1, true)
		poll(t, e)
		f.arrive(here, strings.Repeat("x", 1024))
		wantPoll(t, e, 1, false)
		if len(f.posted) != maxBuffers {
			t.Errorf("%d buffers are posted", len(f.posted))
		}

		f.keepBuffers = true
		f.arrive(here, strings.Repeat("x", 1025))
		wantPoll(t, e, 0, true)
		time.Sleep(flushTimeout)
		wantPoll(t, e, 0, true)
		time.Sleep(time.Millisecond)
		if _, err := e.Poll(nil); err == nil {
			t.Error("a queue pair that cannot be mended is kept")
		}
	})
}

func TestTimestampsCrossClocksAsAges(t *testing.T) {
	const kiloHertz, mask = 156_250, 1<<48 - 1
	// The second clock wraps between the arrival and the Poll.
	for _, first := range []uint64{12345, mask - 4*kiloHertz} {
		withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
			f.clock, f.firstTick = verbs.Clock{KiloHertz: kiloHertz, Mask: mask}, first
			e := f.endpoint(Auto)
			f.pause(true)
			start := time.Now()
			f.resume = start.Add(200 * time.Microsecond)
			if left := send(t, e, datagram(1)); left.Sub(start) != 200*time.Microsecond || !left.Before(time.Now()) {
				t.Errorf("it left after %v, and Send took %v", left.Sub(start), time.Since(start))
			}

			came := time.Now()
			f.arrive(here, "probe")
			time.Sleep(2 * time.Second)
			if got, _ := poll(t, e); got[0].At.Sub(came).Abs() > 10*time.Nanosecond {
				t.Errorf("the time of arrival is off by %v", got[0].At.Sub(came))
			}
		})
	}
}

func TestATimestampThatCannotBeTrustedIsZero(t *testing.T) {
	for name, spoil := range map[string]func(f *fakeNIC){
		"from the future":       func(f *fakeNIC) { f.received[0].Ticks += 1000 },
		"from another clock":    func(f *fakeNIC) { f.firstTick = 1 << 60 },
		"an unreadable clock":   func(f *fakeNIC) { f.refuse = "ReadClock" },
		"held up while reading": func(f *fakeNIC) { f.clockLag = time.Millisecond },
	} {
		withFake(t, "mlx5_core", func(t *testing.T, f *fakeNIC) {
			f.clock = verbs.Clock{KiloHertz: 1_000_000, Mask: math.MaxInt64}
			e := f.endpoint(Auto)
			f.arrive(here, "probe")
			spoil(f)
			if got, _ := poll(t, e); !got[0].At.IsZero() {
				t.Errorf("%s: it came at %v", name, got[0].At)
			}
		})
	}
}
