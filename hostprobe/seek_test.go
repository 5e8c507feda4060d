package hostprobe

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// A peerController is a hub that can stand by, or fall silent as a dead machine does.
type peerController struct {
	net.Listener
	events chan models.Event
	// hint is nil while it leads.
	hint   atomic.Pointer[string]
	silent atomic.Bool
}

type muffled struct {
	net.Conn
	silent *atomic.Bool
}

func (c *peerController) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	return muffled{conn, &c.silent}, err
}

func (m muffled) Write(data []byte) (int, error) {
	if m.silent.Load() {
		return len(data), nil
	}
	return m.Conn.Write(data)
}

func (r *rig) controller(t *testing.T, address string, hint *string) *peerController {
	t.Helper()
	listener, err := r.network.Listen(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	c := &peerController{Listener: listener, events: make(chan models.Event, 1<<10)}
	c.hint.Store(hint)
	standby := grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if hint := c.hint.Load(); hint != nil {
			return socket.NotLeader(*hint)
		}
		return handle(server, stream)
	})
	r.running.Go(func() { _ = NewHub(r.hub.settings, c.events).Serve(t.Context(), c, standby) })
	return c
}

func (r *rig) follower(t *testing.T, addresses ...string) {
	nic := models.NIC{Name: "eth0", MAC: models.MAC{2, 1}, Addresses: []netip.Prefix{netip.PrefixFrom(address(1), 24)}}
	agent := Agent{
		Name: "one", Controller: addresses[0], Others: addresses[1:], Log: slog.New(slog.DiscardHandler),
		Transport: fakeHost{r.medium, []models.NIC{nic}}, Network: r.network,
	}
	r.running.Go(func() { _ = agent.Run(t.Context()) })
}

// story returns the comings and goings since it was last called.
func story(events chan models.Event) string {
	var told []string
	for len(events) > 0 {
		switch event := (<-events).(type) {
		case models.Registration:
			told = append(told, "+"+event.Host.Name)
		case models.Departure:
			told = append(told, "-"+event.Host)
		}
	}
	return strings.Join(told, " ")
}

func wantStory(t *testing.T, events chan models.Event, after time.Duration, want string) {
	t.Helper()
	time.Sleep(after)
	if got := story(events); got != want {
		t.Errorf("after %s the hub has seen %q, want %q", after, got, want)
	}
}

func TestAgentLeavesASilentLeaderForTheNext(t *testing.T) {
	for _, election := range []time.Duration{time.Second, 3 * time.Second, 25 * time.Second, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			first, second := r.controller(t, "first:1", nil), r.controller(t, "second:1", new("first:1"))
			r.follower(t, "absent:1", "second:1", "first:1")
			wantStory(t, first.events, 3*time.Second, "+one")
			first.silent.Store(true)
			wantStory(t, second.events, election, "")
			second.hint.Store(nil)
			wantStory(t, second.events, 600*time.Millisecond, "+one")
		})
	}
}

func TestControllerThatWasHeldUpKeepsItsAgents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		leader := r.controller(t, "first:1", nil)
		r.follower(t, "first:1")
		wantStory(t, leader.events, time.Second, "+one")
		leader.silent.Store(true)
		time.Sleep(4 * time.Second)
		leader.silent.Store(false)
		wantStory(t, leader.events, 20*time.Second, "")
	})
}

func TestWhichHintsAreFollowed(t *testing.T) {
	for _, c := range []struct{ standby, leader, want string }{
		{"standby:1", "leader:1", "+one"},
		{"localhost:1", "localhost:2", "+one"},
		{"localhost:1", "leader:1", ""},
		{"standby:1", "localhost:2", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			leader := r.controller(t, c.leader, nil)
			r.controller(t, c.standby, &c.leader)
			r.follower(t, c.standby)
			wantStory(t, leader.events, time.Second, c.want)
		})
	}
}

func TestAgentRemembersALeaderThatItWasNotGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		hinted, given := r.controller(t, "hinted:1", nil), r.controller(t, "given:1", new("hinted:1"))
		r.follower(t, "given:1")
		wantStory(t, hinted.events, time.Second, "+one")
		hinted.silent.Store(true)
		given.hint.Store(nil)
		wantStory(t, given.events, 2*time.Second, "+one")
		story(hinted.events)
		hinted.silent.Store(false)
		given.silent.Store(true)
		wantStory(t, hinted.events, 2*time.Second, "+one")
	})
}

type provedStream struct {
	grpc.ServerStream
	host string
}

func (s provedStream) Context() context.Context {
	return socket.WithHost(s.ServerStream.Context(), s.host)
}

func TestAgentSpeaksOnlyForItsOwnHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var proved atomic.Pointer[string]
		r := newRig(t, grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return handle(server, provedStream{stream, *proved.Load()})
		}))
		try := func(credential, name string, nic byte, want, wantLogged string) {
			t.Helper()
			var log strings.Builder
			ctx, stop := context.WithCancel(t.Context())
			proved.Store(&credential)
			r.agent(ctx, name, slog.New(slog.NewTextHandler(&log, nil)), nic)
			time.Sleep(time.Second)
			if nic == 1 {
				r.hub.Send(models.ProbePlan{Host: name, Set: []models.Lane{{ID: 1, Flow: models.Flow{
					Src: netip.AddrPortFrom(address(1), 1), Dst: netip.AddrPortFrom(address(2), 1),
				}}}})
			}
			stop()
			wantStory(t, r.events, time.Second, want)
			if !strings.Contains(log.String(), wantLogged) {
				t.Errorf("the log lacks %q:\n%s", wantLogged, log.String())
			}
		}
		try("two", "one", 1, "", "is for two, and it calls itself one")
		try("one", "one", 1, "+one -one", "attached")
		try("two", "two", 1, "", "belongs to one")
		time.Sleep(claimMemory)
		try("two", "two", 1, "+two -two", "attached")

		// A registration that the controller never acted on binds nobody.
		try("one", "one", 2, "+one -one", "attached")
		try("two", "two", 2, "+two -two", "attached")
	})
}
