package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// lossMemory is how long a link must be clean for its losses to be forgotten.
const lossMemory = 10 * time.Minute

// A Loss is what a counting trace has found of a link between switches, up to a period
// in which that lost packets.
type Loss struct {
	Trace uint64
	Link  fabric.LinkID
	// Sent and Lost are since the first of the Periods with a loss.
	Sent, Lost uint64
	Periods    int
	Began      time.Time
	// Latest is the last of them, which lost a share of Rate.
	Latest models.Span
	Rate   models.Share
}

// periods are a task's counts, from being read until they are told. A task that samples
// has only one.
type periods struct {
	pending []period
	told    int
	// These add up the told ones. A finding is keyed without its numbers.
	links    map[fabric.LinkID]tally
	received map[fabric.NodeID]uint64
	findings map[finding]uint64

	losses map[fabric.LinkID]*Loss
	// blamed holds, by the switch that it leads to, the link whose losses made an incident. It is
	// NoLink once they have followed the packets to another.
	blamed map[fabric.NodeID]fabric.LinkID
}

type period struct {
	models.Span
	sheet
	account
}

func (k *task) closePeriod(risen sheet) {
	k.periods.pending = append(k.periods.pending, period{models.Span{From: k.since, To: k.books.turned}, risen, k.reckon(risen)})
	k.since = k.books.turned
}

// publish tells of each period that has been counted, once the ports have been read.
func (k *task) publish() {
	ps := &k.periods
	for k.counting() && k.Refusal == nil && len(ps.pending) > 0 && k.portsRead(&ps.pending[0].account, ps.pending[0].Span) {
		p := ps.pending[0]
		ps.pending, ps.told = ps.pending[1:], ps.told+1
		k.explainWires(&p.account, p.Span)
		p.rank()
		k.addUp(p)
		k.weigh(p)
		losses := slices.DeleteFunc(p.findings, func(f finding) bool { return f.cause == models.CauseDelivered })
		k.news.Periods = append(k.news.Periods, models.TracePeriod{
			Number: ps.told, From: p.From, To: p.To, Entered: p.entered, Delivered: p.delivered, Links: k.linkCounts(p.links), Findings: k.describe(losses),
		})
	}
}

func (k *task) addUp(p period) {
	ps := &k.periods
	if ps.links == nil {
		ps.links, ps.received, ps.findings = map[fabric.LinkID]tally{}, map[fabric.NodeID]uint64{}, map[finding]uint64{}
		ps.losses, ps.blamed = map[fabric.LinkID]*Loss{}, map[fabric.NodeID]fabric.LinkID{}
	}
	for _, c := range p.links {
		ps.links[c.link] = ps.links[c.link].plus(c.tally)
		ps.received[k.graph.To(c.link)] += c.received
	}
	for _, f := range p.findings {
		ps.findings[finding{cause: f.cause, node: f.node, link: f.link}] += f.packets
		// Every period from now on would say the same.
		k.stopping = k.stopping || f.cause == unseen
	}
	k.Entered, k.Delivered = k.Entered+p.entered, k.Delivered+p.delivered
}

// totals adds up the periods.
func (k *task) totals() (whole account) {
	ps := &k.periods
	for _, link := range slices.Sorted(maps.Keys(ps.links)) {
		whole.links = append(whole.links, linkCount{link, ps.links[link]})
	}
	for _, f := range slices.SortedFunc(maps.Keys(ps.findings), func(f, g finding) int {
		return cmp.Or(cmp.Compare(f.node, g.node), cmp.Compare(f.link, g.link), cmp.Compare(f.cause, g.cause))
	}) {
		count := ps.links[f.link]
		if f.packets, f.of = ps.findings[f], count.queued; f.link == fabric.NoLink || f.cause == models.CauseLoop {
			f.of = min(ps.received[f.node], k.Entered)
		}
		// A packet that was held up for long is lost in one period, and found in another.
		if f.cause == models.CauseWire && k.isTrunk(f.link) {
			f.packets, f.of = min(f.packets, less(count.sent, count.received)), count.sent
		}
		f.of = max(f.of, f.packets)
		whole.lose(f)
	}
	return whole
}

// weigh offers what a period lost on wires to the steering loop.
func (k *task) weigh(p period) {
	wires := map[fabric.LinkID]uint64{}
	for _, f := range p.findings {
		// A remark means that something else may account for it.
		if f.cause == models.CauseWire && f.aside == "" && !slices.ContainsFunc(k.ports.discards[f.link], func(d discards) bool { return d.overlaps(p.Span) }) {
			wires[f.link] = f.packets
		}
	}
	for _, c := range p.links {
		loss, lost := k.periods.losses[c.link], wires[c.link]
		known := k.config.Fabric.Incident(c.link) != nil
		if _, has := k.periods.blamed[k.graph.To(c.link)]; known && loss != nil && !has {
			k.periods.blamed[k.graph.To(c.link)] = c.link
		}
		if known || lost > 0 && k.follows(c.link) || lost == 0 && (loss == nil || p.To.Sub(loss.Latest.To) > lossMemory) {
			delete(k.periods.losses, c.link)
			continue
		}
		if loss == nil {
			loss = &Loss{Trace: k.ID, Link: c.link, Began: p.From}
			k.periods.losses[c.link] = loss
		}
		if loss.Sent, loss.Lost = loss.Sent+c.sent, less(loss.Lost+lost, less(c.received, c.sent)); lost > 0 {
			loss.Periods, loss.Latest, loss.Rate = loss.Periods+1, p.Span, models.Share(lost)/models.Share(c.sent)
			k.effects.Losses = append(k.effects.Losses, *loss)
		}
	}
}

// follows reports whether the loss has moved with the packets, from one link into a switch to another.
// Draining those in turn would only take the switch's capacity.
func (k *task) follows(link fabric.LinkID) bool {
	node := k.graph.To(link)
	first, has := k.periods.blamed[node]
	if has && first != link && first != fabric.NoLink {
		k.periods.blamed[node] = fabric.NoLink
		k.Notes = append(k.Notes, fmt.Sprintf("The loss has followed the packets from %s to %s, so it may be %s that loses them. This count blames no further link into it.",
			k.graph.Name(first), k.graph.Name(link), k.name(node)))
	}
	return has && first != link
}
