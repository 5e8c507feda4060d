package hostprobe

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/models"
)

var quiet = slog.New(slog.DiscardHandler)

// A diary is a log that can be read while it is written.
type diary struct {
	mu   sync.Mutex
	text strings.Builder
}

func (d *diary) Write(b []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.text.Write(b)
}

func (d *diary) log() *slog.Logger { return slog.New(slog.NewTextHandler(d, nil)) }

func (d *diary) has(part string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Contains(d.text.String(), part)
}

func TestFallbackToUDPIsLoudOnlyOnAHostWithRDMA(t *testing.T) {
	locked := errors.New("no locked memory")
	for _, c := range []struct {
		rdma                map[string]error
		transport, fallback string
	}{
		{nil, "fake", ""},
		{map[string]error{"1": nil, "2": nil}, "verbs", ""},
		{map[string]error{"1": nil}, "verbs+fake", "2: it has no RDMA device"},
		{map[string]error{"1": locked, "2": locked}, "fake", "1, 2: no locked memory"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, log := newRig(t), &diary{}
			r.medium.rdma = c.rdma
			r.agent(t.Context(), "one", log.log(), 1, 2)
			time.Sleep(20 * time.Second)
			got := r.totals().registration
			if got.Transport != c.transport || got.Fallback != c.fallback || log.has("falling back to UDP") != (c.fallback != "") || log.has("not probing") {
				t.Errorf("%v: got %+v", c.rdma, got)
			}

			r.medium.set(func() { r.medium.rdma = map[string]error{"1": nil, "2": nil} })
			time.Sleep(2 * rescanInterval)
			if again := r.totals().registration; (again.Transport == "verbs") != (c.transport != "verbs") || again.Fallback != "" {
				t.Errorf("%v: with verbs to be had, it registered %+v", c.rdma, again)
			}
		})
	}
}

func TestAgentThatInsistsOnVerbsSendsNoUDP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := newRig(t), &diary{}
		r.flags.Via, r.medium.rdma = "verbs", map[string]error{"1": nil}
		r.agent(t.Context(), "one", log.log(), 1, 2)
		time.Sleep(10 * time.Second)
		if len(r.events) > 0 || !log.has("verbs are required, and cannot be had on 2: it has no RDMA device") {
			t.Errorf("%d events", len(r.events))
		}
	})
}

func TestLoweredMTUIsNoLossAndIsToldAtOnce(t *testing.T) {
	for _, lane := range []models.Lane{laneTo(2, false), laneTo(3, false), laneTo(2, true), laneTo(3, true)} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.medium.rdma = map[string]error{"1": nil, "2": nil, "3": nil}
			r.agent(t.Context(), "one", quiet, 1, 2)
			r.agent(t.Context(), "two", quiet, 3)
			time.Sleep(time.Second)
			for _, host := range []string{"two", "one"} {
				r.hub.Send(models.ProbePlan{Host: host, Set: []models.Lane{lane}})
			}
			r.medium.set(func() { r.medium.pathMTU, r.medium.gauged = 1000, 0 })
			time.Sleep(time.Second)
			r.medium.set(func() {
				if got := r.totals(); got.lost < 20 || r.medium.gauged > 25 {
					t.Errorf("the path lost %d large probes, for which the MTU was read %d times", got.lost, r.medium.gauged)
				}
				r.medium.pathMTU = 0
			})
			time.Sleep(500 * time.Millisecond)
			r.totals()

			nic := map[string]string{"one": "2", "two": "3"}[lane.To.Node]
			r.medium.set(func() { r.medium.pathMTU, r.medium.mtus = 1000, map[string]uint16{nic: 1000} })
			time.Sleep(time.Second)
			got := r.totals()
			if got.lost > 0 || !slices.ContainsFunc(got.registration.Host.NICs, func(n models.NIC) bool { return n.MTU == 1000 }) {
				t.Errorf("%+v: got %+v", lane, got)
			}
		})
	}
}

func TestOnlyTheFabricIsProbed(t *testing.T) {
	for name, c := range map[string]struct {
		prefix  string
		spoil   func(*models.Lane)
		refused int
	}{
		"outside the prefixes":         {"10.1.0.0/16", func(*models.Lane) {}, 1},
		"another port":                 {"10.0.0.0/8", func(l *models.Lane) { l.Flow.Dst = netip.AddrPortFrom(address(3), 53) }, 1},
		"an address that no agent has": {"10.0.0.0/8", func(l *models.Lane) { l.Flow.Dst = netip.AddrPortFrom(address(4), 9602) }, 0},
		"a host that has no agent":     {"10.0.0.0/8", func(l *models.Lane) { l.To.Node = "three" }, 0},
		"a NIC that has no queue pair": {"10.0.0.0/8", func(l *models.Lane) { l.RoCE = true }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.flags.Prefixes, r.medium.rdma = []netip.Prefix{netip.MustParsePrefix(c.prefix)}, map[string]error{"1": nil}
			r.agent(t.Context(), "one", quiet, 1)
			r.agent(t.Context(), "two", quiet, 3)
			time.Sleep(time.Second)
			lane := laneTo(3, false)
			c.spoil(&lane)
			r.hub.Send(models.ProbePlan{Host: "one", Set: []models.Lane{lane}})
			time.Sleep(3 * time.Second)
			r.medium.set(func() {
				if got := r.totals(); r.medium.sent > 0 || got.refused != c.refused {
					t.Errorf("%s: %d probes were sent, and %d lanes refused", name, r.medium.sent, got.refused)
				}
			})
		})
	}
}

func TestTimeOnTheWireLeavesOutTimeInTheHost(t *testing.T) {
	const wire, inHost = 7 * time.Microsecond, 300 * time.Microsecond
	for _, unstamped := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.medium.rdma, r.medium.trouble = map[string]error{"1": nil, "2": nil}, trouble{delay: wire, sendTime: inHost, unstamped: unstamped}
			r.agent(t.Context(), "one", quiet, 1, 2)
			time.Sleep(time.Second)
			r.hub.Send(models.ProbePlan{Host: "one", Set: []models.Lane{laneTo(2, true)}})
			time.Sleep(5 * time.Second)
			want := [2]time.Duration{wire, inHost}
			if unstamped {
				want = [2]time.Duration{}
			}
			if got := r.totals(); [2]time.Duration{got.delay, got.health.NICs[0].SendTime} != want || got.health.NICs[0].MTU != 1024 || got.arrived < 300 {
				t.Errorf("unstamped %v: got %+v", unstamped, got)
			}
		})
	}
}

func TestHostThatKeepsHoldingItsAgentUpIsSlowAndOneStopIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.agent(t.Context(), "one", quiet, 1, 2)
		time.Sleep(time.Second)
		r.hub.Send(models.ProbePlan{Host: "one", Set: []models.Lane{laneTo(2, false)}})
		for _, phase := range []struct {
			stall, lasts time.Duration
			slow         bool
		}{{15 * time.Second, time.Second, false}, {0, 18 * time.Second, false}, {200 * time.Millisecond, 10 * time.Second, true}, {0, 10 * time.Second, true}, {0, 15 * time.Second, false}} {
			r.medium.set(func() { r.medium.stall = phase.stall })
			time.Sleep(phase.lasts)
			got := r.totals()
			if slow := slices.ContainsFunc(got.health.Ailments, func(a models.Ailment) bool { return a.Kind == models.KindSlowHost }); slow != phase.slow || got.lost > 0 {
				t.Errorf("after %+v: %+v", phase, got)
			}
		}
	})
}

// A gate lets a hub read one message for each pass.
type gate struct {
	grpc.ServerStream
	opened <-chan struct{}
}

func (g gate) RecvMsg(m any) error {
	select {
	case <-g.opened:
	case <-g.Context().Done():
	}
	return g.ServerStream.RecvMsg(m)
}

func TestAgentStopsProbingForAControllerThatStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passes := make(chan struct{}, 3) // Hello, Ready and one report
		for range cap(passes) {
			passes <- struct{}{}
		}
		r := newRig(t, grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return handle(server, gate{stream, passes})
		}))
		r.medium.dropEvery = 1
		r.agent(t.Context(), "one", quiet, 1, 2)
		time.Sleep(time.Second)
		lane := laneTo(2, false)
		lane.Rate = 2000
		r.hub.Send(models.ProbePlan{Host: "one", Set: []models.Lane{lane}})
		var sent [2]int
		for i := range sent {
			time.Sleep(30 * time.Second)
			r.medium.set(func() { sent[i] = r.medium.sent })
		}
		close(passes)
		time.Sleep(3 * time.Second)
		if got := r.totals(); sent[0] != sent[1] || sent[0] == 0 || got.lost <= sent[1] || len(got.health.Ailments) > 0 {
			t.Errorf("it had sent %v, and then reported %d lost and %v", sent, got.lost, got.health.Ailments)
		}
	})
}

func TestFaultFoundWithNoControllerIsLoggedAndToldLaterAndNothingLeaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := newRig(t), &diary{}
		r.medium.rdma = map[string]error{"1": nil, "2": errors.New("busy")}
		twin, stopTwin := context.WithCancel(t.Context())
		life, stop := context.WithCancel(t.Context())
		r.agent(twin, "one", quiet, 3)
		time.Sleep(time.Second)
		r.agent(life, "one", log.log(), 1, 2)
		r.medium.set(func() { r.medium.health.Ailments = []models.Ailment{{Kind: models.KindPCIe, NIC: "1", Text: "x4"}} })
		time.Sleep(time.Minute)
		if !log.has("this host has a fault") {
			t.Error("it logged nothing")
		}
		stopTwin()
		synctest.Wait()
		r.totals()
		time.Sleep(time.Minute)
		if got := r.totals().health.Ailments; len(got) != 1 {
			t.Errorf("it told of %v", got)
		}
		stop()
		synctest.Wait()
		r.medium.set(func() {
			if r.medium.open != 0 {
				t.Errorf("%d endpoints are left open", r.medium.open)
			}
		})
	})
}
