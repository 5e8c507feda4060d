package hostprobe

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-sdn/weft/internal/mesh"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// A loop is a host of three NICs whose datagrams come back after 2 ms, unless meddle
// changes the arrival, refuses it or loses it by clearing its payload.
type loop struct {
	meddle   func(transport.Datagram, *transport.Arrival) error
	ailments []models.Ailment
	roce     bool
	// doubts is how many polls of b end in doubt.
	doubts int
	ends   []*loopEnd
}

type loopEnd struct {
	*loop
	local  netip.Addr
	queue  transport.Queue
	inbox  []transport.Arrival
	closed bool
}

func loopAddress(n byte) netip.Addr { return netip.AddrFrom4([4]byte{10, n, 0, 2}) }

func (*loop) Name() string                         { return "loop" }
func (l *loop) Examine([]models.NIC) models.Health { return models.Health{Ailments: l.ailments} }

func (*loop) NICs() (nics []models.NIC, _ error) {
	for i, name := range []string{"a", "b", "c"} {
		nics = append(nics, models.NIC{Name: name, MTU: 1500, Addresses: []netip.Prefix{netip.PrefixFrom(loopAddress(byte(i)), 24)}})
	}
	return nics, nil
}

func (l *loop) Open(_ string, local netip.AddrPort) (transport.Endpoint, error) {
	l.ends = append(l.ends, &loopEnd{loop: l, local: local.Addr()})
	return l.ends[len(l.ends)-1], nil
}

func (l *loop) OpenRoCE(nic string, local netip.Addr) (transport.Endpoint, error) {
	if !l.roce || nic == "c" {
		return nil, transport.ErrNoRDMA
	}
	l.ends = append(l.ends, &loopEnd{loop: l, local: local, queue: transport.Queue{Number: 17, Key: 1, MaxPayload: 1024}})
	return l.ends[len(l.ends)-1], nil
}

func (e *loopEnd) Traits() transport.Traits {
	return transport.Traits{HopLimit: transport.HopLimit, Queue: e.queue}
}

func (e *loopEnd) Close() error {
	e.closed = true
	return nil
}

func (e *loopEnd) Send(d transport.Datagram) (time.Time, error) {
	arrival := transport.Arrival{Payload: append([]byte(nil), d.Payload...), From: e.local, DSCP: d.DSCP, HopLimit: transport.HopLimit - 3, At: time.Now().Add(2 * time.Millisecond)}
	var err error
	if e.meddle != nil {
		err = e.meddle(d, &arrival)
	}
	for _, to := range e.ends {
		if err == nil && arrival.Payload != nil && to.local == d.To.Addr() && to.queue == d.Queue {
			to.inbox = append(to.inbox, arrival)
		}
	}
	return time.Time{}, err
}

func (e *loopEnd) Poll(deliver func(transport.Arrival)) (bool, error) {
	for ; len(e.inbox) > 0 && !e.inbox[0].At.After(time.Now()); e.inbox = e.inbox[1:] {
		deliver(e.inbox[0])
	}
	if e.local != loopAddress(1) {
		return false, nil
	}
	e.doubts--
	return e.doubts >= 0, nil
}

func (l *loop) mesh(t *testing.T, agent Agent, limit time.Duration) (result mesh.Result, err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		options := mesh.Defaults()
		options.Duration, options.Timeout = 400*time.Millisecond, 20*time.Millisecond
		agent.Transport = l
		result, err = agent.Mesh(ctx, options)
	})
	for _, e := range l.ends {
		if !e.closed {
			t.Errorf("%s was left open", e.local)
		}
	}
	return result, err
}

func TestMesh(t *testing.T) {
	type (
		datagram = transport.Datagram
		arrival  = transport.Arrival
	)
	change := func(f func(datagram, *arrival)) loop {
		return loop{meddle: func(d datagram, a *arrival) error {
			f(d, a)
			return nil
		}}
	}
	lose := func(test func(datagram) bool) loop {
		return change(func(d datagram, a *arrival) {
			if test(d) {
				a.Payload = nil
			}
		})
	}
	for name, c := range map[string]struct {
		host loop
		want mesh.Kind
		says string
	}{
		"clean":      {loop{}, mesh.Healthy, "0 of 1"},
		"large to b": {lose(func(d datagram) bool { return d.To.Addr() == loopAddress(1) && len(d.Payload) > 1000 }), mesh.NIC, "were large ones"},
		"some ports": {lose(func(d datagram) bool { return d.SourcePort%4 == 0 }), mesh.Network, "10.0.0.2:99"},
		"remarked":   {change(func(_ datagram, a *arrival) { a.DSCP = 8 }), mesh.Healthy, "DSCP 26 and arrived with another, such as 8"},
		"late":       {change(func(_ datagram, a *arrival) { a.At = a.At.Add(50 * time.Millisecond) }), mesh.Healthy, "took longer than 20ms"},
		"bypassed":   {change(func(_ datagram, a *arrival) { a.HopLimit = transport.HopLimit }), mesh.Host, "without crossing"},
		"unsent":     {loop{meddle: func(datagram, *arrival) error { return errors.New("no route") }}, mesh.Host, "never left a (no route)"},
		"paused":     {loop{meddle: func(datagram, *arrival) error { return transport.ErrHeld }}, mesh.Unknown, "held up in a"},
		"paused and lossy": {loop{meddle: func(d datagram, a *arrival) error {
			if a.From == loopAddress(1) {
				return transport.ErrHeld
			}
			if d.To.Addr() == loopAddress(1) {
				a.Payload = nil
			}
			return nil
		}}, mesh.Unknown, "held up in b"},
		"unresolved":    {loop{meddle: func(datagram, *arrival) error { return transport.ErrNotYet }}, mesh.Unknown, "only 0 probes"},
		"ever in doubt": {loop{doubts: 1 << 30}, mesh.Unknown, "to b could be judged, since this host may have dropped"},
		"once in doubt": {loop{doubts: 1}, mesh.Healthy, "probes were not counted"},
		"with a flaw":   {loop{ailments: []models.Ailment{{NIC: "b", Text: "it is narrow"}}}, mesh.Host, "it is narrow"},
	} {
		r, err := c.host.mesh(t, Agent{}, time.Minute)
		if said := strings.Join(append(r.Reasons, r.Notes...), "\n"); err != nil || r.Kind != c.want || !strings.Contains(said, c.says) {
			t.Errorf("%s: got %s, %q, %v; want %s saying %q", name, r.Kind, said, err, c.want, c.says)
		}
	}
}

func TestMeshUsesRoCEWhereBothNICsCan(t *testing.T) {
	r, err := (&loop{roce: true}).mesh(t, Agent{}, time.Minute)
	if err != nil || r.Kind != mesh.Healthy || !strings.HasPrefix(r.Fallback, "c: ") || len(r.Pairs) != 6 {
		t.Fatalf("%+v, %v", r, err)
	}
	for _, p := range r.Pairs {
		if p.RoCE != (p.From != "c" && p.To != "c") || p.Wire != 2*time.Millisecond || p.Host > meshTick {
			t.Errorf("%+v", p)
		}
	}
}

func TestMeshGivesNoVerdictIfItCouldNotCheck(t *testing.T) {
	for want, c := range map[string]struct {
		host  loop
		agent Agent
		limit time.Duration
	}{
		"verbs are required":      {loop{roce: true}, Agent{Via: viaVerbs}, time.Minute},
		"c has no address inside": {loop{}, Agent{Prefixes: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/15")}}, time.Minute},
		"choose another --port":   {loop{meddle: func(transport.Datagram, *transport.Arrival) error { return syscall.EADDRINUSE }}, Agent{}, time.Minute},
		"deadline exceeded":       {loop{}, Agent{}, time.Millisecond},
	} {
		if r, err := c.host.mesh(t, c.agent, c.limit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %s, %v; want %s", r.Kind, err, want)
		}
	}
}
