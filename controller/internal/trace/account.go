package trace

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// An account says where the packets of a sheet ended. It balances: what entered was
// delivered, or is in one of the findings.
type account struct {
	entered, delivered uint64
	links              []linkCount
	findings           []finding
}

type linkCount struct {
	link fabric.LinkID
	tally
}

// A finding is a models.Finding before it has words.
type finding struct {
	cause models.Cause
	node  fabric.NodeID
	// link is the one that leaves the switch, or NoLink.
	link    fabric.LinkID
	aclRule uint16
	// packets ended here, of so many that came this far. reported had a copy that says so.
	packets, of, reported uint64
	// aside is a remark on how it is known.
	aside string
}

// These are the ways in which a cause can be unknown.
const (
	// dropped is that of a switch's own drops until copies give a better one.
	dropped models.Cause = "dropped"
	// unseen packets went to a switch that could not be read.
	unseen      models.Cause = "unseen"
	queueOrWire models.Cause = "queue or wire"
	// perhapsDelivered packets were sent to a host whose link came or went.
	perhapsDelivered models.Cause = "perhaps delivered"
)

func public(cause models.Cause) models.Cause {
	if slices.Contains([]models.Cause{dropped, unseen, queueOrWire, perhapsDelivered}, cause) {
		return models.CauseUnknown
	}
	return cause
}

const wasDown = "the link was down"

func less(a, b uint64) uint64 { return a - min(a, b) }

func (k *task) isTrunk(link fabric.LinkID) bool {
	return link != fabric.NoLink && k.graph.IsTrunk(link)
}

func (k *task) spotOf(port fabric.LinkID) spot {
	return spot{k.graph.From(port), k.graph.Ports[port].Number}
}

func (k *task) entered(s sheet) (packets uint64) {
	for at, t := range s {
		if !k.isTrunk(k.graph.Numbered(at.node, at.port)) {
			packets += t.received
		}
	}
	return packets
}

// reckon follows a sheet's packets through every queue, link and switch.
func (k *task) reckon(s sheet) account {
	g, a := k.graph, account{entered: k.entered(s)}
	// A switch's balance is what came in and what went on. A blind one's is taken at its neighbours.
	balances := map[fabric.NodeID]tally{}
	for _, at := range s.spots() {
		here, link := s[at], g.Numbered(at.node, at.port)
		balances[at.node] = balances[at.node].plus(here)
		a.lose(finding{cause: models.CauseQueue, node: at.node, link: link, packets: less(here.queued, here.sent), of: here.queued})
		switch {
		case !k.isTrunk(link):
			k.reckonEdge(&a, at.node, link, here)
		case k.blind[g.To(link)] != "":
			balances[g.To(link)] = balances[g.To(link)].plus(tally{received: here.sent, queued: here.received})
		case here.queued > 0:
			far := s[k.spotOf(g.Reverse(link))]
			a.links = append(a.links, linkCount{link, tally{received: far.received, queued: here.queued, sent: here.sent}})
			// What a loop sent back into this port was not lost.
			f := finding{cause: models.CauseWire, node: at.node, link: link, packets: less(less(here.sent, far.received), less(here.received, far.sent)), of: here.sent}
			if g.IsDown(link) || k.unsteady(link, k.since) {
				f.aside = wasDown
			}
			a.lose(f)
		}
	}
	if k.injecting() && k.blind[k.sources[0]] == "" {
		// They come in by the CPU's port, which is not read.
		b := balances[k.sources[0]]
		taken := min(uint64(k.injected), max(less(b.queued, b.received), uint64(len(k.packets.all))))
		balances[k.sources[0]], a.entered = b.plus(tally{received: taken}), a.entered+taken
	}
	for _, node := range slices.Sorted(maps.Keys(balances)) {
		b := balances[node]
		f := finding{cause: dropped, node: node, link: fabric.NoLink, packets: less(b.received, b.queued), of: b.received}
		// A count has no copies to show a loop. But a switch has then seen more packets than there were.
		if k.counting() && len(k.blind) == 0 && b.received > a.entered {
			f.cause, f.link, f.of = models.CauseLoop, busiest(a.links, node, g), a.entered
		}
		if k.blind[node] != "" {
			f.cause, a.entered = unseen, a.entered+less(b.queued, b.received)
		}
		a.lose(f)
	}
	return a
}

func busiest(links []linkCount, from fabric.NodeID, g *fabric.Graph) fabric.LinkID {
	best := linkCount{link: fabric.NoLink}
	for _, c := range links {
		if g.From(c.link) == from && c.sent > best.sent {
			best = c
		}
	}
	return best.link
}

func (k *task) reckonEdge(a *account, node fabric.NodeID, link fabric.LinkID, here tally) {
	if link != fabric.NoLink && here.received > 0 {
		a.links = append(a.links, linkCount{k.graph.Reverse(link), tally{here.received, here.received, here.received}})
	}
	if link != fabric.NoLink && here.queued > 0 {
		a.links = append(a.links, linkCount{link, tally{received: here.sent, queued: here.queued, sent: here.sent}})
	}
	f := finding{cause: models.CauseDelivered, node: node, link: link, packets: here.sent, of: here.sent}
	switch {
	case k.unsteady(link, k.since):
		f.cause = perhapsDelivered
	case link != fabric.NoLink && k.graph.IsDown(link):
		f.cause, f.aside = models.CauseWire, wasDown
	default:
		a.delivered += here.sent
	}
	a.lose(f)
}

// lose adds a finding that has packets, or adds them to one that is alike.
func (a *account) lose(f finding) {
	if f.packets == 0 {
		return
	}
	// Each place comes once in a sheet, and a switch's findings together.
	for i := len(a.findings) - 1; i >= 0 && a.findings[i].node == f.node; i-- {
		if old := &a.findings[i]; old.cause == f.cause && old.link == f.link && old.aclRule == f.aclRule {
			old.packets, old.reported = old.packets+f.packets, old.reported+f.reported
			return
		}
	}
	a.findings = append(a.findings, f)
}

// rank puts first the packets that are known to be lost, then those that may be, each by number.
func (a *account) rank() {
	classes := map[models.Cause]int{unseen: 1, perhapsDelivered: 1, models.CauseDelivered: 2}
	slices.SortStableFunc(a.findings, func(f, g finding) int {
		return cmp.Or(classes[f.cause]-classes[g.cause], cmp.Compare(g.packets, f.packets))
	})
}

// linkCounts names links, in the order in which packets first reach them from a host.
func (k *task) linkCounts(counts []linkCount) (named []models.LinkCount) {
	g, hops := k.graph, map[fabric.NodeID]int{}
	for hop, reached := 1, true; reached; hop++ {
		reached = false
		for _, c := range counts {
			from, to := g.From(c.link), g.To(c.link)
			if hops[to] == 0 && !g.Nodes[to].IsHost && hops[from] == hop-1 && (hop > 1 || g.Nodes[from].IsHost || k.injecting() && from == k.sources[0]) {
				hops[to], reached = hop, true
			}
		}
	}
	place := func(c linkCount) int {
		if g.Nodes[g.To(c.link)].IsHost {
			return len(g.Nodes)
		}
		return hops[g.From(c.link)]
	}
	for _, c := range slices.SortedStableFunc(slices.Values(counts), func(a, b linkCount) int { return place(a) - place(b) }) {
		named = append(named, models.LinkCount{Link: k.graph.Name(c.link), Queued: c.queued, Sent: c.sent, Received: c.received})
	}
	return named
}
