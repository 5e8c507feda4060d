// Package trace follows a flow's own packets, after VTrace (Fang et al., SIGCOMM 2020),
// and counts them by alternate marking (RFC 9341).
//
// Copies say which way a packet went and why a switch dropped it. Only the switches'
// counters say that one was lost, so a missing copy never is a loss.
package trace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// Config is what a Tracer needs besides the graph.
type Config struct {
	Settings models.TraceSettings
	Probes   models.ProbeSettings
	Fabric   Fabric
}

// Fabric is what the rest of the core knows.
type Fabric interface {
	// Ready reports whether a switch holds Weft's tables and can be written to.
	Ready(fabric.NodeID) bool
	ACL(fabric.NodeID) []models.ACLRule
	// Incident returns the open one of a link, or nil.
	Incident(fabric.LinkID) *models.Incident
}

// Effects are what a step asks for.
type Effects struct {
	Tracings   []models.Tracing
	Injections []models.Injection
	News       []models.TraceNews
	Losses     []Loss
}

// A Tracer runs the traces of a fabric.
type Tracer struct {
	graph  *fabric.Graph
	config Config
	tasks  [models.MaxTraces]*task
	// Slots are taken in turn, so that a late copy seldom finds another trace in its slot.
	lastID   uint64
	lastSlot models.TraceSlot

	switches map[fabric.NodeID]*peer
	// owed is set while any of them is due a Tracing, which will have the next revision.
	owed     bool
	revision uint64
	// odd is the colour that all counting tasks give, and has been since flipped.
	odd     bool
	flipped time.Time
	ports   ports

	now     time.Time
	effects Effects
}

// A peer is a switch as the tracer has left it.
type peer struct {
	// due is set while it needs a new Tracing.
	due      bool
	revision uint64
	// given are the slots with a rule in its last Tracing, and holds those in which it may have one.
	given, holds models.TraceSlots
}

// New returns a tracer with nothing to do.
func New(g *fabric.Graph, config Config) *Tracer {
	return &Tracer{graph: g, config: config, switches: map[fabric.NodeID]*peer{}}
}

func (t *Tracer) peer(node fabric.NodeID) *peer {
	if t.switches[node] == nil {
		t.switches[node] = &peer{}
	}
	return t.switches[node]
}

// Start begins a trace, and returns it as it stands.
func (t *Tracer) Start(request models.TraceRequest, now time.Time) (models.Trace, *models.Refusal) {
	t.now = now
	request, refusal := t.complete(request)
	if refusal != nil {
		return models.Trace{}, refusal
	}
	g, sources := t.graph, t.owners(request.Filter.Src)
	if len(sources) == 0 {
		sources = g.Leaves // a host may send from any address
	}
	switch {
	case len(g.Leaves) > models.MaxTraceOrigin:
		return models.Trace{}, refuse(models.GroundLimit, "a fabric of more than %d leaves cannot be traced", models.MaxTraceOrigin)
	case !slices.ContainsFunc(sources, t.config.Fabric.Ready):
		return models.Trace{}, refuse(models.GroundState, "Weft cannot write to %s, where these packets come in; see weft status", t.nameAll(sources))
	}
	slot, refusal := t.freeSlot()
	if refusal != nil {
		return models.Trace{}, refusal
	}
	t.lastID, t.lastSlot = t.lastID+1, slot
	t.tasks[slot] = newTask(t, slot, sources, models.Trace{ID: t.lastID, Request: request, State: models.TraceStarting, Started: now})
	return t.tasks[slot].Trace, nil
}

func (t *Tracer) freeSlot() (models.TraceSlot, *models.Refusal) {
	var taken []string
	for i := range models.TraceSlot(models.MaxTraces) {
		slot := (t.lastSlot + 1 + i) % models.MaxTraces
		soiled := slices.IndexFunc(t.graph.Switches, func(node fabric.NodeID) bool { return t.peer(node).holds.Has(slot) })
		switch k := t.tasks[slot]; {
		case k != nil:
			taken = append(taken, fmt.Sprintf("trace %d (%s)", k.ID, k.Request.Filter))
		case soiled >= 0:
			taken = append(taken, fmt.Sprintf("an old rule that %s has not removed", t.name(t.graph.Switches[soiled])))
		default:
			return slot, nil
		}
	}
	return 0, refuse(models.GroundLimit, "the switches have room for %d traces at a time, and it is taken by %s; try again when one has ended", models.MaxTraces, strings.Join(taken, ", "))
}

// Stop ends a trace early. With a reason to give it up, it gets no verdict.
func (t *Tracer) Stop(id uint64, giveUp string) {
	for k := range t.running {
		if k.ID == id && giveUp != "" {
			k.refuse(refuse(models.GroundState, "%s", giveUp))
		} else if k.ID == id {
			k.stopping = true
		}
	}
}

// Busy reports whether any trace is under way.
func (t *Tracer) Busy() bool { return t.tasks != [models.MaxTraces]*task{} }

func (t *Tracer) running(yield func(*task) bool) {
	for _, k := range t.tasks {
		if k != nil && !yield(k) {
			return
		}
	}
}

// Copy takes in a copy that a trace asked for, or that clashed with one.
func (t *Tracer) Copy(node fabric.NodeID, copied *models.Copy, now time.Time) {
	t.now = now
	for k := range t.running {
		if k.phase == baselining || !k.Request.Filter.Contains(copied.Flow) {
			continue // it is a straggler of the slot's last trace
		}
		if copied.Clashed.Has(k.slot) {
			k.clash(node, copied)
		} else if models.TraceSlots(copied.Task).Has(k.slot) && !k.counting() {
			k.onCopy(node, copied)
		}
	}
}

// Traced takes in a switch's answer.
func (t *Tracer) Traced(node fabric.NodeID, answer models.Traced) {
	if p := t.peer(node); answer.Revision == p.revision && answer.Failure == "" {
		p.holds = p.given
	}
	for k := range t.running {
		k.onAnswer(node, answer)
	}
}

// Lost says that the connection to a switch has broken or is new, so that it may have
// restarted, and lost its counts.
func (t *Tracer) Lost(node fabric.NodeID) {
	if t.peer(node).holds != 0 {
		t.owe(node) // its client may be a new one
	}
	for k := range t.running {
		k.lose(node, "its connection broke")
	}
}

// Step moves every trace on as far as it can go.
func (t *Tracer) Step(now time.Time) Effects {
	t.now = now
	t.alternate()
	for k := range t.running {
		if k.step(); k.State.Final() {
			t.tasks[k.slot] = nil
		}
	}
	if !t.Busy() {
		t.ports = ports{}
	}
	t.send()
	effects := t.effects
	t.effects = Effects{}
	return effects
}

// alternate starts a new period, once every counting task has read the last but one.
func (t *Tracer) alternate() {
	var counting []*task
	for k := range t.running {
		if k.counting() && k.armed {
			counting = append(counting, k)
		}
	}
	switch {
	case len(counting) == 0:
		t.flipped = t.now
	case t.now.Sub(t.flipped) >= t.config.Settings.Period && !slices.ContainsFunc(counting, func(k *task) bool { return k.phase != following }):
		t.odd, t.flipped = !t.odd, t.now
		for _, k := range counting {
			k.turn()
		}
	}
}

// send gives a new Tracing to each switch that is due one.
func (t *Tracer) send() {
	if !t.owed {
		return
	}
	t.owed = false
	t.revision++
	g := t.graph
	for _, node := range g.Switches {
		p := t.peer(node)
		if !p.due {
			continue
		}
		tracing := models.Tracing{Switch: t.name(node), Revision: t.revision}
		p.due, p.revision, p.given = false, t.revision, 0
		for k := range t.running {
			if rule, has := k.rule(node); has {
				tracing.Rules, p.given = append(tracing.Rules, rule), p.given|1<<k.slot
			}
			if k.round.wants(node) {
				tracing.Read |= 1 << k.slot
			}
		}
		if p.holds |= p.given; tracing.Read != 0 {
			for _, port := range g.Nodes[node].Ports {
				if g.Ports[port].Numbered {
					tracing.Ports = append(tracing.Ports, g.Ports[port].Number)
				}
			}
		}
		t.effects.Tracings = append(t.effects.Tracings, tracing)
	}
}

// owe has a switch given a new Tracing in this step, or the next.
func (t *Tracer) owe(node fabric.NodeID) { t.peer(node).due, t.owed = true, true }

// Recabled gives up on every trace, since their counts no longer lie where they did.
func (t *Tracer) Recabled() {
	for k := range t.running {
		k.refuse(refuse(models.GroundState, "a cable between switches was added or moved meanwhile; trace again"))
	}
}

// Reconfigure gives up on every trace, and goes on with another graph. The switches that
// stay are told to hold no rules.
func (t *Tracer) Reconfigure(g *fabric.Graph, config Config, now time.Time) {
	next := New(g, config)
	next.lastID, next.lastSlot, next.revision = t.lastID, t.lastSlot, t.revision
	for k := range t.running {
		k.State, k.Ended, k.Refusal = models.TraceRefused, now, refuse(models.GroundState, "the config was reloaded meanwhile; trace again")
		next.effects.News = append(next.effects.News, models.TraceNews{Trace: k.Trace})
	}
	for old, p := range t.switches {
		if node, stays := g.Switch(t.name(old)); stays && p.holds != 0 {
			next.peer(node).holds = p.holds
			next.owe(node)
		}
	}
	*t = *next
}

func (t *Tracer) name(node fabric.NodeID) string { return t.graph.Nodes[node].Name }

func (t *Tracer) nameAll(nodes []fabric.NodeID) string {
	const most = 3
	var named []string
	for _, node := range nodes[:min(len(nodes), most)] {
		named = append(named, t.name(node))
	}
	switch {
	case len(nodes) == 0:
		return "any leaf"
	case len(nodes) > most:
		named = append(named, fmt.Sprintf("%d more", len(nodes)-most))
	}
	return strings.Join(named, ", ")
}
