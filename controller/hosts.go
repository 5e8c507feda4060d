package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// An agent reports every second. What its silence means, the switches say: if they
// still hear the host's NICs, only the agent has stopped.

const (
	// An agent is quiet after quietTime, and stalled after stallTime.
	quietTime = 2500 * time.Millisecond
	stallTime = 5 * time.Second

	// hushTime is how long a NIC whose link is up must send nothing to count as dead.
	hushTime = 10 * time.Second

	// absence is how long a host's incident waits for an agent that does not return.
	absence = 10 * time.Minute
)

func (a *agentState) quiet(now time.Time) bool { return !a.Connected || now.Sub(a.heard) > quietTime }

// nicsOut counts a host's cabled NICs, and those that are down or have stopped
// sending anything at all, LLDP included.
func (c *Core) nicsOut(host fabric.NodeID) (nics, out int) {
	g := c.graph
	for _, nic := range g.Nodes[host].Ports {
		if port := g.Reverse(nic); port != fabric.NoLink {
			if nics++; g.IsDown(nic) || g.Ports[port].Heard && !g.Ports[port].Hears && c.book.Hushed(port, hushTime) {
				out++
			}
		}
	}
	return nics, out
}

// mayBeDead reports whether it is too soon to say if a host went down with its NIC.
func (c *Core) mayBeDead(host fabric.NodeID, since time.Duration) bool {
	nics, out := c.nicsOut(host)
	return out == nics && c.agents[c.graph.Nodes[host].Name] != nil && since < quietTime+time.Second
}

func (c *Core) reviewHosts() {
	for host := range fabric.NodeID(len(c.graph.Nodes)) {
		node := &c.graph.Nodes[host]
		agent := c.agents[node.Name]
		if !node.IsHost || agent == nil {
			continue
		}
		quiet := agent.quiet(c.now)
		if watched := !quiet && slices.ContainsFunc(node.Ports, c.lanes.Probed); watched != agent.watched {
			agent.watched = watched
			c.history.Watch(node.Name, watched, agent.heard)
		}
		// Other NICs' lanes must cover for one that has stalled.
		if stalled := agent.Connected && c.now.Sub(agent.heard) >= stallTime; stalled != agent.stalled {
			agent.stalled, c.rollout.respread = stalled, true
			c.graph.Stall(host, stalled)
		}
		if quiet || agent.troubled {
			c.reviewHost(host, agent)
		}
	}
}

func (c *Core) reviewHost(host fabric.NodeID, agent *agentState) {
	open := c.find(func(i *incident) bool { return i.node == host && !i.Kind.OfHost() })
	nics, out := c.nicsOut(host)
	silence, dead := c.now.Sub(agent.heard).Round(time.Second), nics > 0 && out == nics
	record := models.Incident{Node: agent.Host, Began: agent.heard, Confidence: 0.99}
	agent.troubled = open != nil
	switch {
	case open != nil && !agent.quiet(c.now):
		c.close(open, "the agent is reporting again")
	case !agent.quiet(c.now):
	case dead && c.now.Sub(agent.heard) < quietTime, dead && agent.Transport == "" && c.now.Sub(agent.heard) < 2*stallTime:
		// It may be about to attach, as after a restart of either end.
	case dead && (open == nil || open.Kind != models.KindDeadHost):
		record.Kind, record.Loss, record.Interval = models.KindDeadHost, 1, interval(1, 0)
		record.Action = "not steered: there is no other way to a host"
		record.Testimony = models.Testimony{
			Hosts: "its agent has stopped reporting", Copies: notAsked, Rival: "that all its cables and its agent failed at once",
			Counters: fmt.Sprintf("each of its %s is down, or sends nothing", names.Count(nics, "NIC", "NICs")),
		}
		c.open(record, open, "its agent and all its NICs are silent")
		agent.troubled = true
	case open == nil && agent.stalled:
		record.Kind, record.Action = models.KindStalledAgent, "not steered: silence is not loss"
		record.Testimony = models.Testimony{
			Hosts: fmt.Sprintf("its agent is attached, and has not reported for %s", silence), Copies: notAsked, Rival: "that the host hangs with its links up",
			Counters: fmt.Sprintf("%d of its %s are up", nics-out, names.Count(nics, "NIC", "NICs")),
		}
		c.open(record, nil, "its agent has stopped reporting")
		agent.troubled = true
	case open != nil && (dead || agent.Connected):
		open.lastSign = c.now
	case open != nil && c.now.Sub(open.lastSign) > absence:
		c.close(open, "its NICs are up, and it has no agent; see weft status")
	}
}
