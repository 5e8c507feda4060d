package lab

import (
	"math"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-sdn/weft/hostprobe"
	"github.com/weft-sdn/weft/internal/frame"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
	"github.com/weft-sdn/weft/models"
)

// inLab runs a test on an emulated lab in virtual time.
func inLab(t *testing.T, options Options, test func(*testing.T, *Lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options.Dir, options.Seed, options.Network = t.TempDir(), 1, &socket.Memory{}
		l, err := Start(t.Context(), options)
		must(t, err)
		defer func() { must(t, l.Close()) }()
		test(t, l)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func port(name string) models.Port {
	node, name, _ := strings.Cut(name, ":")
	return models.Port{Node: node, Name: name}
}

func TestStormPausesShortestPathsToItsOrigin(t *testing.T) {
	rail, fatTree := blueprint.Spec{Spines: 2, Leaves: 3, Hosts: 1}, blueprint.Spec{Shape: "fat-tree", Spines: 2, Hosts: 1}
	for _, c := range []struct {
		spec         blueprint.Spec
		origin, want string
	}{
		{rail, "host1:nic1", "leaf1>host1 leaf2>spine1 leaf2>spine2 leaf3>spine1 leaf3>spine2 spine1>leaf1 spine2>leaf1"},
		{rail, "leaf1:eth1", "leaf2>spine1 leaf3>spine1 spine1>leaf1"},
		{rail, "leaf1:eth3", "host1>leaf1"},
		{fatTree, "host1:nic1", "core1>spine1 core2>spine1 leaf1>host1 leaf2>spine1 spine1>leaf1"},
	} {
		inLab(t, Options{Spec: c.spec, NoAgents: true}, func(t *testing.T, l *Lab) {
			must(t, l.Storm(port(c.origin), true))
			time.Sleep(time.Second)
			must(t, l.Clear())
			time.Sleep(time.Second)
			var paused []string
			for _, link := range l.Links() {
				in, out := l.Counters(link.From).InPauses, l.Counters(link.To).OutPauses
				if in != out || in != 0 && in != 5000 {
					t.Errorf("%s: %d pauses sent, %d received", link, out, in)
				}
				if in > 0 {
					paused = append(paused, link.From.Node+">"+link.To.Node)
				}
			}
			if slices.Sort(paused); strings.Join(paused, " ") != c.want {
				t.Errorf("from %s: got %v, want %s", c.origin, paused, c.want)
			}
		})
	}
}

func TestCableIsOutWhileAnythingPullsIt(t *testing.T) {
	inLab(t, Options{NoAgents: true}, func(t *testing.T, l *Lab) {
		link := models.Link{From: port("host1:nic1"), To: port("leaf1:eth5")}
		for i, step := range []struct {
			do   func() error
			wait time.Duration
			up   bool
		}{
			{func() error { return l.SetHost("host1", HostDead) }, 0, false},
			{func() error { return l.InjectSwitch("leaf1", Fault{Down: true}) }, 0, false},
			{func() error { return l.SetHost("host1", HostWell) }, 0, false},
			{func() error { return l.Inject(link, Fault{Flap: 2 * time.Second}) }, time.Second, false},
			{func() error { return l.ClearNode("leaf1") }, 0, true},
			{func() error { return nil }, 1100 * time.Millisecond, false},
			{func() error { return l.Inject(link.Reverse(), Fault{}) }, 2 * time.Second, true},
			{func() error { return l.Inject(link, Fault{Flap: time.Second}) }, 0, false}, // which must end with the lab
		} {
			must(t, step.do())
			time.Sleep(step.wait)
			before := l.Counters(link.To).InPackets
			l.Send(link.From, make([]byte, 60))
			if up := l.Counters(link.To).InPackets > before; up != step.up {
				t.Errorf("step %d: up is %v", i, up)
			}
		}
	})
}

func TestCongestedPortDelaysByAMillisecond(t *testing.T) {
	inLab(t, Options{NoAgents: true}, func(t *testing.T, l *Lab) {
		link, arrived := l.Links()[0], make(chan time.Time, 1)
		must(t, l.Inject(link, Fault{Congest: 1e-9}))
		l.Tap(func(models.Port, []byte) { arrived <- time.Now() })
		data, err := frame.Packet{Flow: l.Flows(1)[0], HopLimit: 64}.EncodeUDP()
		must(t, err)
		sent := time.Now()
		l.Send(link.From, data)
		if delay := (<-arrived).Sub(sent); delay != time.Millisecond {
			t.Errorf("took %s", delay)
		}
	})
}

func TestAgentThatStaysStalledIsCutOffAndComesBack(t *testing.T) {
	inLab(t, Options{Spec: blueprint.Spec{Spines: 1, Leaves: 2, Hosts: 1}}, func(t *testing.T, l *Lab) {
		events := make(chan models.Event, 1<<10)
		listener, err := l.options.Network.Listen(t.Context(), l.socket("agents"))
		must(t, err)
		hub := hostprobe.NewHub(models.ProbeSettings{Port: blueprint.ProbePort, Timeout: time.Second}, events)
		go func() { _ = hub.Serve(t.Context(), listener) }()
		for _, step := range []struct {
			state HostState
			wait  time.Duration
			want  string
		}{
			{HostWell, 5 * time.Second, "came"}, {HostStalled, 10 * time.Second, ""}, {HostWell, 5 * time.Second, ""},
			{HostStalled, time.Minute, "went"}, {HostWell, 5 * time.Second, "came"},
			{HostDead, 5 * time.Second, ""}, {HostWell, 5 * time.Second, "wentcame"},
			{HostStalled, time.Second, ""}, // which must end with the lab
		} {
			must(t, l.SetHost("host1", step.state))
			time.Sleep(step.wait)
			var got string
			for len(events) > 0 {
				switch (<-events).(type) {
				case models.Registration:
					got += "came"
				case models.Departure:
					got += "went"
				}
			}
			if got != step.want {
				t.Errorf("%+v: got %q", step, got)
			}
		}
	})
}

func TestClearUndoesSwapsOfAnyOrder(t *testing.T) {
	inLab(t, Options{NoAgents: true, Intended: true}, func(t *testing.T, l *Lab) {
		must(t, l.Swap(port("leaf1:eth1"), port("leaf2:eth2")))
		must(t, l.Swap(port("leaf1:eth1"), port("spine3:eth4")))
		if l.Inject(l.Fabric.Cables[0], Fault{Loss: 1}) == nil {
			t.Error("a link that is no more took a fault")
		}
		must(t, l.Clear())
		if !slices.Equal(l.Links(), l.Fabric.Links()) {
			t.Errorf("got %v", l.Links())
		}
		config, err := os.ReadFile(l.ConfigPath())
		if err != nil || !strings.Contains(string(config), "\ncables:\n  - [\"leaf1:eth1\", \"spine1:eth1\"]\n") {
			t.Errorf("%v:\n%s", err, config)
		}
	})
}

func TestFaultsThatCannotBeAreRefused(t *testing.T) {
	for want, fault := range map[string]Fault{
		"--corrupt": {Corrupt: models.Share(math.NaN())}, "--flows": {Flows: 1.5}, "--mtu": {MTU: -1}, "--flap": {Flap: time.Nanosecond},
		"--prefix": {Prefix: netip.MustParsePrefix("::ffff:10.0.0.0/104")},
	} {
		if err := fault.check(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
