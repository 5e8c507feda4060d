package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// patience is how long a switch has to answer, and the counts to stand still.
	patience = 2 * time.Second

	// newsGap paces the news of progress, and the looks at a budget that may be spent.
	newsGap = 200 * time.Millisecond
)

// A phase is what a task waits for. Counting goes round following, turning and reading.
type phase int

const (
	baselining phase = iota // the counts from before it began
	arming                  // the leaves, to take its rule
	following               // its packets
	turning                 // the leaves, to change colour or to give up its rule
	reading                 // the counts, to stand still
	judging                 // stragglers, and the ports' own counters
)

type task struct {
	*Tracer
	models.Trace
	slot models.TraceSlot
	// sources are the leaves at which its packets should come in.
	sources  []fabric.NodeID
	favoured map[fabric.NodeID]int

	phase phase
	round round
	// armed is set while the leaves are to hold its rule, and stopping once it should end.
	armed, stopping bool
	// began is when it started to take packets, and since when the present period did.
	began, since time.Time
	polled       time.Time
	// blind says why some switches' counts cannot be used.
	blind map[fabric.NodeID]string

	books    books
	packets  packets
	injected int
	periods  periods

	news models.TraceNews
	told time.Time
}

func newTask(t *Tracer, slot models.TraceSlot, sources []fabric.NodeID, trace models.Trace) *task {
	k := &task{Tracer: t, Trace: trace, slot: slot, sources: sources, blind: map[fabric.NodeID]string{}}
	for _, node := range t.graph.Switches {
		if !t.config.Fabric.Ready(node) {
			k.blind[node] = "Weft cannot write to it"
		}
	}
	k.ask(t.graph.Switches, true)
	return k
}

func (k *task) counting() bool  { return k.Request.Mode == models.TraceCount }
func (k *task) injecting() bool { return k.Request.Mode == models.TraceInject }

// rule is given to every leaf, since a host may send from one NIC with another's address.
func (k *task) rule(node fabric.NodeID) (models.TraceRule, bool) {
	leaf := k.graph.Nodes[node].Leaf
	return models.TraceRule{
		Slot: k.slot, Filter: k.Request.Filter, Odd: k.counting() && k.odd, Origin: uint16(leaf + 1),
		// A leaf remembers the last run of each slot, even one of an earlier controller.
		Budget: uint32(k.Request.Packets), Run: uint32(k.Started.UnixMilli()) | 1<<31,
		Pace: k.pace(node),
	}, k.armed && leaf != fabric.NoLeaf && k.blind[node] == ""
}

// pace shares the rate among the sources. Those that turn out to have packets get half of it to themselves.
func (k *task) pace(leaf fabric.NodeID) models.Rate {
	rate := k.config.Settings.Rate
	share := rate / models.Rate(len(k.sources))
	if len(k.favoured) > 0 {
		if share /= 2; k.favoured[leaf] > 0 {
			share += rate / models.Rate(2*len(k.favoured))
		}
	}
	return max(1, share)
}

func (k *task) step() {
	for before := phase(-1); k.phase != before && !k.State.Final(); {
		if before = k.phase; k.answered() || k.phase == following {
			k.advance()
		}
	}
	k.publish()
	if k.news.Trace.State != k.State || len(k.news.Periods)+len(k.news.Frames) > 0 || k.news.Trace.Copies != k.Copies && k.now.Sub(k.told) >= newsGap {
		k.news.Trace, k.told = k.Trace, k.now
		k.effects.News = append(k.effects.News, k.news)
		k.news.Periods, k.news.Frames = nil, nil
	}
}

// advance does what follows from a phase's round having been answered.
func (k *task) advance() {
	switch k.phase {
	case baselining:
		k.books.base, k.phase, k.began, k.since = k.round.counts, arming, k.now, k.now
		if k.armed = !k.injecting() && k.Refusal == nil; k.armed {
			k.ask(k.graph.Leaves, false)
		}
	case arming:
		if k.round.failure != "" {
			k.refuse(refuse(models.GroundLimit, "%s", k.round.failure))
		}
		if k.phase, k.round = following, (round{}); k.Refusal == nil {
			k.State = models.TraceRunning
		}
	case following:
		k.follow()
	case turning:
		// A leaf that kept its colour would spoil every period from now on.
		if k.round.failure != "" && k.armed {
			k.refuse(refuse(models.GroundState, "%s", k.round.failure))
		}
		k.phase, k.books.last, k.books.turned, k.books.next = reading, nil, k.now, k.now.Add(k.config.Probes.Timeout/2)
		k.round = round{}
	case reading:
		k.read()
	case judging:
		k.conclude()
	}
}

func (k *task) follow() {
	elapsed := k.now.Sub(k.began)
	if k.injecting() && !k.stopping {
		k.inject(elapsed)
	}
	// A packet whose copies were all lost has been paid for too.
	if k.answered() && k.round.counts != nil {
		k.stopping = k.stopping || k.entered(k.books.risen(k.round.counts, true, true)) >= uint64(k.Request.Packets)
		k.round = round{}
	}
	switch spent := k.Request.Packets > 0 && max(len(k.packets.all), k.injected) >= k.Request.Packets; {
	case spent || k.stopping || elapsed >= k.Request.For:
		wasArmed := k.armed
		if k.armed, k.State, k.phase, k.round = false, models.TraceClosing, turning, (round{}); wasArmed {
			k.ask(k.graph.Leaves, false)
		}
	case !k.armed || k.counting() || !k.answered() || k.now.Sub(k.polled) < newsGap:
	case len(k.sources) > 1 && len(k.packets.origins) > len(k.favoured):
		k.favoured, k.polled = maps.Clone(k.packets.origins), k.now
		k.ask(k.graph.Leaves, false)
	case min(k.now.Sub(k.packets.heard), elapsed) >= newsGap:
		k.poll()
	}
}

// poll asks the leaves what they have taken, once copies have stopped coming.
func (k *task) poll() {
	const few = 8
	leaves := slices.Collect(maps.Keys(k.packets.origins))
	if len(k.sources) <= few {
		leaves = append(leaves, k.sources...)
	}
	k.ask(leaves, true)
	k.polled = k.now
}

// turn has the leaves change colour.
func (k *task) turn() {
	k.phase = turning
	k.ask(k.graph.Leaves, false)
}

func (k *task) inject(elapsed time.Duration) {
	r := &k.Request
	for due := min(r.Packets, 1+int(elapsed.Seconds()*float64(k.config.Settings.Rate))); k.injected < due; k.injected++ {
		// Its origin is no leaf's, and the trace's number keeps stragglers apart.
		id := uint32(k.ID%32)<<15 | uint32(k.injected+1)
		k.effects.Injections = append(k.effects.Injections, models.Injection{Switch: k.name(k.sources[0]), Slot: k.slot, Packet: id, Filter: r.Filter, Size: r.Size, TTL: r.TTL})
	}
}

// refuse ends the task with no verdict, once its rules are gone.
func (k *task) refuse(refusal *models.Refusal) {
	k.Refusal, k.stopping = cmp.Or(k.Refusal, refusal), true
}

func (k *task) clash(node fabric.NodeID, copied *models.Copy) {
	mask, key := k.config.Probes.MirrorMask, "probes.mirror_bit"
	if k.counting() {
		mask, key = k.config.Settings.PeriodMask, "trace.period_bit"
	}
	k.refuse(refuse(models.GroundState, "%s comes to %s with DSCP %d, whose bit %d is the colour that this trace would set; narrow the filter, or move the colour with %s",
		copied.Flow, k.name(node), copied.DSCP, bits.TrailingZeros8(mask), key))
}

// lose stops using a switch's counts. A leaf that it was counting from ends it.
func (k *task) lose(node fabric.NodeID, why string) {
	if k.blind[node] == "" && k.phase != judging {
		k.blind[node] = why
		k.stopping = k.stopping || k.counting() && slices.Contains(k.sources, node)
		if delete(k.round.awaited, node); k.peer(node).given.Has(k.slot) {
			k.owe(node)
		}
	}
}

func (k *task) conclude() {
	if k.Refusal == nil {
		if !k.counting() && k.now.Sub(k.packets.heard) < k.config.Probes.Timeout && k.now.Sub(k.books.turned) < patience || !k.judge() {
			return
		}
		k.State = models.TraceDone
	} else {
		k.State = models.TraceRefused
	}
	k.Ended = k.now
	var holding []fabric.NodeID
	for _, node := range k.graph.Switches {
		if k.peer(node).holds.Has(k.slot) {
			holding = append(holding, node)
		}
	}
	if len(holding) == 0 {
		return
	}
	left := fmt.Sprintf("The trace's rule may still be on %s; Weft removes it as soon as it can.", k.nameAll(holding))
	if k.Notes = append(k.Notes, left); k.Refusal != nil {
		k.Refusal.Text += ". " + left
	}
}
