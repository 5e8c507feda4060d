package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// When much of the fabric falls silent at once, the controller's own connections are
// the likeliest fault, and what little it still hears is no basis for a change.

const (
	// Those that fall silent within atOnce do so together.
	atOnce = 30 * time.Second

	// It takes this many, however small the fabric, unless they are all that there are.
	minSilent = 3

	// thawTime is how long enough of them must have been back.
	thawTime = 10 * time.Second
)

type freeze struct {
	models.Freeze
	// lastSilence is when too many were last silent.
	lastSilence time.Time
	// lostStore is set if it is for want of a store.
	lostStore bool
}

// A voice is a switch or an agent, as far as its silence goes.
type voice struct {
	heard bool
	// fell is when it fell silent. It is zero if it has not, or has never been heard, or
	// a person has accepted its silence.
	fell time.Time
}

// A chorus counts the switches, or the agents.
type chorus struct {
	one, many string
	members   int
	silent    []string
}

func (ch *chorus) hushed(share models.Share) bool {
	n := len(ch.silent)
	return share > 0 && models.Share(n) >= share*models.Share(ch.members) && (n >= minSilent || n > 1 && n == ch.members)
}

func (c *Core) listen(ch *chorus, name string, v *voice, speaks bool) {
	ch.members++
	switch {
	case speaks:
		*v = voice{heard: true}
		return
	case v.heard:
		*v = voice{fell: c.now}
	}
	place := []models.Place{{Node: name}}
	expected := c.windowOver(place) != nil || slices.ContainsFunc(c.holds.live, func(h *hold) bool { return within(place[0], h.Places) })
	if !expected && (c.now.Sub(v.fell) < atOnce || slices.Contains(c.freeze.Silent, name)) {
		ch.silent = append(ch.silent, name)
	}
}

func (c *Core) reviewSilence() {
	switches, agents := &chorus{one: "switch", many: "switches"}, &chorus{one: "agent", many: "agents"}
	for _, sw := range c.switches {
		states := []models.SessionState{sw.status.GNMI.State, sw.status.P4Runtime.State}
		c.listen(switches, sw.status.Name, &sw.voice, !slices.Contains(states, models.SessionUnreachable) && !slices.Contains(states, models.SessionConnecting))
	}
	for host, agent := range c.agents {
		c.listen(agents, host, &agent.voice, !agent.quiet(c.now))
	}

	f := &c.freeze
	for _, ch := range []*chorus{switches, agents} {
		if !ch.hushed(c.config.Policy.Silence) {
			continue
		}
		f.lastSilence = c.now
		slices.SortFunc(ch.silent, names.Compare)
		if !f.On() {
			reason := fmt.Sprintf("%d of %s fell silent at once (%s), so what Weft still hears may mislead it",
				len(ch.silent), names.Count(ch.members, ch.one, ch.many), listOf(ch.silent))
			c.setFreeze(models.Freeze{Since: c.now, By: models.Weft, Reason: reason, Silent: ch.silent}, "frozen: "+reason)
			c.audit(models.AuditEntry{Actor: models.Weft, Action: string(models.VerbFreeze), Subject: "automatic change", Reason: reason})
		} else if more := slices.DeleteFunc(ch.silent, func(name string) bool { return slices.Contains(f.Silent, name) }); len(f.Silent) > 0 && len(more) > 0 {
			f.Silent, c.memory.unsaved = slices.Concat(f.Silent, more), true
		}
	}
	if len(f.Silent) > 0 && c.now.Sub(f.lastSilence) >= thawTime {
		reason := fmt.Sprintf("enough of the silent have been back for %s", thawTime)
		c.setFreeze(models.Freeze{}, "the freeze is over: "+reason)
		c.audit(models.AuditEntry{Actor: models.Weft, Action: string(models.VerbUnfreeze), Subject: "automatic change", Reason: reason})
	}
}

// storeIsLost freezes a controller whose store is empty while the switches hold weights:
// its first write would undo drains that it knows nothing of.
func (c *Core) storeIsLost() bool {
	var steering []string
	for _, node := range c.graph.Switches {
		if status := &c.switches[node].status; status.P4Runtime.Steering {
			steering = append(steering, status.Name)
		}
	}
	if !c.discovery.blank || c.observing() || len(steering) == 0 {
		return false
	}
	reason := fmt.Sprintf("the store is empty, but links are drained on %s, so Weft writes nothing; "+
		"stop it and restore a backup with --force, or run weft unfreeze to give every working link its traffic back", listOf(steering))
	if !c.freeze.lostStore {
		c.setFreeze(models.Freeze{Since: c.now, By: models.Weft, Reason: reason}, "frozen: "+reason)
		c.audit(models.AuditEntry{Actor: models.Weft, Action: string(models.VerbFreeze), Subject: "all change", Reason: reason})
	}
	c.freeze.lostStore = true
	return true
}

func (c *Core) setFreeze(to models.Freeze, text string) {
	c.freeze.Freeze, c.memory.unsaved = to, true
	c.announce(models.NewsFreeze, text)
	c.reconsider(false)
	c.rediscover()
}

// freezeByOrder takes over a freeze of the controller's own, which would thaw.
func (c *Core) freezeByOrder(order models.Order) models.Outcome {
	if c.freeze.On() && len(c.freeze.Silent) == 0 {
		return models.Outcome{Repeated: true}
	}
	c.setFreeze(models.Freeze{Since: c.now, By: order.Actor, Reason: order.Reason}, fmt.Sprintf("frozen by %s: %s", order.Actor, names.Printable(order.Reason)))
	return models.Outcome{}
}

// unfreeze accepts the silence of whatever is silent now.
func (c *Core) unfreeze(order models.Order) models.Outcome {
	if !c.freeze.On() {
		return models.Outcome{Repeated: true}
	}
	c.discovery.blank = c.discovery.blank && !c.freeze.lostStore
	for _, sw := range c.switches {
		sw.voice.fell = time.Time{}
	}
	for _, agent := range c.agents {
		agent.voice.fell = time.Time{}
	}
	c.setFreeze(models.Freeze{}, "the freeze was ended by "+order.Actor)
	return models.Outcome{}
}
