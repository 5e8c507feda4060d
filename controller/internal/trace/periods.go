package trace

import (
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
	// total is of the told ones.
	total   sheet
	excused map[excuse]uint64
	losses  map[fabric.LinkID]*Loss
}

// An excuse is what else than its wire a link's losses have been put down to.
type excuse struct {
	cause models.Cause
	link  fabric.LinkID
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
	for k.counting() && len(ps.pending) > 0 && k.portsRead(&ps.pending[0].account, ps.pending[0].Span) {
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
	if ps.total == nil {
		ps.total, ps.excused, ps.losses = sheet{}, map[excuse]uint64{}, map[fabric.LinkID]*Loss{}
	}
	for at, t := range p.sheet {
		ps.total[at] = ps.total[at].plus(t)
	}
	for _, f := range p.findings {
		if f.aside != "" {
			ps.excused[excuse{f.cause, f.link}] += f.packets
		}
	}
	k.Entered, k.Delivered = k.Entered+p.entered, k.Delivered+p.delivered
}

// weigh offers what a period lost on wires to the steering loop.
func (k *task) weigh(p period) {
	wires := map[fabric.LinkID]uint64{}
	for _, f := range p.findings {
		// A remark means that something else may account for it.
		if discarded, _ := k.discarded(f, p.Span); f.cause == models.CauseWire && f.aside == "" && discarded == 0 {
			wires[f.link] = f.packets
		}
	}
	for _, c := range p.links {
		loss, lost := k.periods.losses[c.link], wires[c.link]
		if k.config.Fabric.Incident(c.link) != nil || lost == 0 && (loss == nil || p.To.Sub(loss.Latest.To) > lossMemory) {
			delete(k.periods.losses, c.link)
			continue
		}
		if loss == nil {
			loss = &Loss{Trace: k.ID, Link: c.link, Began: p.From}
			k.periods.losses[c.link] = loss
		}
		// A packet that was held up for long is lost in one period, and found in another.
		if loss.Sent, loss.Lost = loss.Sent+c.sent, less(loss.Lost+lost, less(c.received, c.sent)); lost > 0 {
			loss.Periods, loss.Latest, loss.Rate = loss.Periods+1, p.Span, models.Share(lost)/models.Share(c.sent)
			k.effects.Losses = append(k.effects.Losses, *loss)
		}
	}
}
