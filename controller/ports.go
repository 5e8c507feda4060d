package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// Traffic leaves a port at once when it is reported down. Its incident waits a
// moment, to see whether the rest of its switch or host goes down with it.

const (
	trunkGathering = 200 * time.Millisecond
	nicGathering   = time.Second

	// A cable flaps once it has gone down flapDowns times, each within flapWindow of
	// the last. Both ends report, so what comes within sameFall is one fall.
	flapDowns  = 3
	flapWindow = 10 * time.Minute
	sameFall   = 100 * time.Millisecond

	// It must then stay up for twice its usual gap, and at least minFlapHold.
	minFlapHold = 10 * time.Second
)

type ports struct {
	// down and falls are by cable. falls holds the latest times that it went down.
	down  map[fabric.LinkID]bool
	falls map[fabric.LinkID][]time.Time
	// pending holds the ports that have gone down and have no incident yet.
	pending []fall
}

type fall struct {
	port fabric.LinkID
	at   time.Time
}

// onPortState follows a port's going down or coming up.
func (c *Core) onPortState(port fabric.LinkID) {
	g, p := c.graph, &c.ports
	if g.Reverse(port) == fabric.NoLink {
		return
	}
	cable, down := g.Cable(port), g.IsDown(port)
	c.reconsider(down)
	c.rollout.respread = c.rollout.respread || !g.IsTrunk(port)
	for _, link := range []fabric.LinkID{port, g.Reverse(port)} {
		c.locator.ExplainLink(link)
		for _, t := range c.incidents.byLink[link] {
			if t.of.link != fabric.NoLink {
				t.restart(c.now)
			}
		}
	}
	was := p.down[cable]
	if p.down[cable] = down; down != was {
		c.book.Flipped(port, c.now)
	}
	if !down || was {
		return
	}

	falls := p.falls[cable]
	if len(falls) > 0 && c.now.Sub(falls[len(falls)-1]) > flapWindow {
		falls = nil
	}
	if len(falls) == 0 || c.now.Sub(falls[len(falls)-1]) > sameFall {
		p.falls[cable] = append(falls[max(0, len(falls)-maxHistory):], c.now)
	}
	if !slices.ContainsFunc(p.pending, func(f fall) bool { return g.Cable(f.port) == cable }) {
		if !g.Ports[port].Down {
			port = g.Reverse(port)
		}
		p.pending = append(p.pending, fall{port: port, at: c.now})
	}
}

// forgetCable drops what was known of a port's last cable.
func (c *Core) forgetCable(port fabric.LinkID) {
	delete(c.ports.down, port)
	delete(c.ports.falls, port)
	c.ports.pending = slices.DeleteFunc(c.ports.pending, func(f fall) bool { return f.port == port })
}

// reviewPorts gives each port that has gone down its incident, or that of its switch
// or host.
func (c *Core) reviewPorts() {
	g, p := c.graph, &c.ports
	if len(p.pending) == 0 {
		return
	}
	p.pending = slices.DeleteFunc(slices.Clone(p.pending), func(f fall) bool {
		ends := []fabric.NodeID{g.To(f.port), g.From(f.port)}
		if c.find(func(i *incident) bool {
			return slices.Contains(ends, i.node) && (i.Kind == models.KindDeadHost || i.outage())
		}) != nil {
			// It is news only if it is still down when the rest has come back.
			delete(p.falls, g.Cable(f.port))
			return !g.IsDown(f.port)
		}
		age := c.now.Sub(f.at)
		switch {
		case age < trunkGathering || !g.IsTrunk(f.port) && (age < nicGathering || c.mayBeDead(ends[0], age)):
			return false
		case g.IsTrunk(f.port) && (c.openSwitchOff(ends[0]) || c.openSwitchOff(ends[1])):
			return false
		}
		c.openDown(f)
		return true
	})
}

// openSwitchOff opens one incident for a switch whose cables have all just gone down.
func (c *Core) openSwitchOff(node fabric.NodeID) bool {
	g, trunks := c.graph, c.routes.Trunks(node)
	fell := slices.DeleteFunc(slices.Clone(c.ports.pending), func(f fall) bool { return g.From(f.port) != node && g.To(f.port) != node })
	if len(fell) < 2 || slices.ContainsFunc(trunks, func(link fabric.LinkID) bool { return !g.IsDown(link) }) {
		return false
	}
	said := fmt.Sprintf("its %d cables to other switches are all reported down", len(trunks))
	c.open(reported(models.Incident{Kind: models.KindSwitch, Node: g.Nodes[node].Name, Began: fell[0].at}, said), nil, said)
	return true
}

// outage reports whether port state, and not loss, is what the incident is about.
func (i *incident) outage() bool {
	return i.is(models.KindDown, models.KindFlap) || i.Kind == models.KindSwitch && i.Probed == 0
}

// reported completes the record of an outage that needs no measuring.
func reported(record models.Incident, said string) models.Incident {
	record.Loss, record.Interval, record.Confidence = 1, interval(1, 0), 1
	record.Testimony = models.Testimony{Hosts: notAsked, Copies: notAsked, Counters: said}
	return record
}

func (c *Core) openDown(f fall) {
	g := c.graph
	falls := c.ports.falls[g.Cable(f.port)]
	record, said := models.Incident{Kind: models.KindDown, Link: g.Name(f.port), Began: f.at}, fmt.Sprintf("%s is reported down", g.PortName(f.port))
	if len(falls) >= flapDowns {
		record.Kind = models.KindFlap
		said = fmt.Sprintf("%s has gone down %s in %s", g.PortName(f.port), names.Count(len(falls), "time", "times"), f.at.Sub(falls[0]).Round(time.Second))
	}
	record = reported(record, said)

	was := c.find(func(i *incident) bool { return c.onCable(i, f.port) && i.is(models.KindDown, models.KindFlap) })
	switch {
	case was != nil && (was.Kind == record.Kind || was.Kind == models.KindFlap):
		if record.Kind == models.KindFlap {
			was.Testimony = record.Testimony
			c.save(was)
		}
	case was != nil:
		c.open(record, was, said)
	default:
		c.open(record, c.reopen(record.Link), said)
	}
}

// reopen takes back the incident of a cable that was down a short while ago.
func (c *Core) reopen(link models.Link) *incident {
	closed := &c.incidents.closed
	for at, old := range slices.Backward(*closed) {
		if (old.Link == link || old.Link == link.Reverse()) && (old.Kind == models.KindDown || old.Kind == models.KindFlap) && c.now.Sub(old.Closed) < flapWindow {
			*closed = slices.Delete(*closed, at, at+1)
			return &incident{Incident: old}
		}
	}
	return nil
}

// flapHold returns how long a flapping cable must stay up.
func (c *Core) flapHold(i *incident) time.Duration {
	falls := c.ports.falls[c.graph.Cable(i.link)]
	if len(falls) < 2 {
		return minFlapHold
	}
	gaps := make([]time.Duration, len(falls)-1)
	for n := range gaps {
		gaps[n] = falls[n+1].Sub(falls[n])
	}
	slices.Sort(gaps)
	return min(max(2*gaps[len(gaps)/2], minFlapHold), flapWindow)
}
