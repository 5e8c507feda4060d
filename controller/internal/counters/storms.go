package counters

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// PFC spreads against the flow of traffic: a switch that cannot send pauses those
// that send to it. So a storm is traced by following paused links downstream, to a
// node that pauses others and is not itself held up.

func (b *Book) paused(link fabric.LinkID) bool {
	e := b.links[link]
	return e != nil && e.pauses.samples > 0
}

// passesOn reports whether a node has a reason of its own to pause a link to it.
func (b *Book) passesOn(link fabric.LinkID) bool {
	g, held := b.graph, b.links[link]
	// Congestion slows a link and does not stop it, and comes before the pauses that it causes.
	stopped := held.drops.count > held.drops.lastPackets
	return !g.Nodes[g.To(link)].IsHost && slices.ContainsFunc(g.Nodes[g.To(link)].Ports, func(out fabric.LinkID) bool {
		e := b.links[out]
		return out != g.Reverse(link) && e != nil &&
			(e.pauses.samples > 0 || e.drops.samples > 0 && !stopped && e.drops.began.Sub(held.pauses.began) < pauseGap)
	})
}

// upstream adds the paused links that lead to a node, and so on from those.
func (b *Book) upstream(node fabric.NodeID, found map[fabric.LinkID]bool) {
	for _, link := range b.graph.Inlets(node) {
		if b.paused(link) && !found[link] {
			if found[link] = true; !b.graph.Nodes[b.graph.From(link)].IsHost {
				b.upstream(b.graph.From(link), found)
			}
		}
	}
}

// heldUp counts the paused links that wait for a node.
func (b *Book) heldUp(node fabric.NodeID) int {
	found := map[fabric.LinkID]bool{}
	b.upstream(node, found)
	return len(found)
}

// storms returns one paused link to each origin. It must still be paused: when a
// storm ends, the links upstream may be the last to be forgotten.
func (b *Book) storms(now time.Time) (storms []Finding) {
	g, traced := b.graph, map[fabric.LinkID]bool{}
	var paused []fabric.LinkID
	for _, link := range b.live {
		if b.paused(link) {
			paused = append(paused, link)
		} else if b.links[link].drops.samples > 0 {
			b.upstream(g.From(link), traced) // congestion, which a lossless fabric passes back
		}
	}
	slices.Sort(paused)
	trace := func(link fabric.LinkID) {
		e, found := b.links[link], map[fabric.LinkID]bool{link: true}
		if !g.Nodes[g.To(link)].IsHost {
			b.upstream(g.To(link), found)
		}
		b.upstream(g.From(link), found)
		for link := range found {
			traced[link] = true
		}
		if f := e.pauses.finding(models.KindPauseStorm, link); f.Samples >= lasting && now.Sub(f.Last) < pauseGap/2 {
			f.Lost, f.Packets, f.Paused = e.drops.count, e.drops.count+e.drops.lastPackets, len(found)
			storms = append(storms, f)
		}
	}
	var origins []fabric.NodeID
	for _, link := range paused {
		if !b.passesOn(link) && (g.Nodes[g.To(link)].IsHost || !slices.Contains(origins, g.To(link))) {
			origins = append(origins, g.To(link))
			trace(link)
		}
	}
	// What is left waits on itself in a ring, which is a deadlock.
	for _, link := range paused {
		if !traced[link] {
			trace(link)
		}
	}
	return storms
}
