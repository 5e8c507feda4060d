package check

import (
	"maps"
	"time"

	"github.com/weft-sdn/weft/models"
)

// How long a controller gets to learn of a change. The time counts only while it
// has the connections that it would learn by, and starts over when it loses one.
const (
	// ReportTime is for what a switch tells: a port's state, that it is empty, or that
	// it has taken its first tables.
	ReportTime = 500 * time.Millisecond
	// ProbeTime is for what only probes can show.
	ProbeTime = 5 * time.Second
	// AuditTime is for an edit, which shows when the tables are next read.
	AuditTime = 16 * time.Second
)

// Sight says what a controller is connected to.
type Sight struct {
	GNMI, P4Runtime map[string]bool
	// Probes is set if it has every switch and agent, and no switch is failing writes.
	Probes bool
}

// A belief is something that was true, and that a controller may still hold.
type belief struct {
	kind beliefKind
	link models.Link
	node string
}

type beliefKind uint8

const (
	portUp beliefKind = iota
	portDown
	linkDelivers
	linkSwallows
	switchKeepsTables
	switchUnedited
	switchMisroutes
	switchUnprogrammed
)

func (b belief) String() string {
	subject := b.node
	if subject == "" {
		subject = b.link.String()
	}
	return subject + " " + [...]string{
		portUp: "is up", portDown: "is down", linkDelivers: "delivers", linkSwallows: "is a black hole", switchKeepsTables: "has not rebooted",
		switchUnedited: "is unedited", switchMisroutes: "misroutes", switchUnprogrammed: "is unprogrammed",
	}[b.kind]
}

func (b belief) allowance() time.Duration {
	switch b.kind {
	case portUp, portDown, switchKeepsTables, switchUnprogrammed:
		return ReportTime
	case switchUnedited:
		return AuditTime
	default:
		return ProbeTime
	}
}

// testable reports whether a controller can be finding out that it is wrong.
func (b belief) testable(s Sight) bool {
	switch b.kind {
	case portUp:
		return s.GNMI[b.link.From.Node] || s.GNMI[b.link.To.Node]
	case portDown:
		return s.GNMI[b.link.From.Node] && s.GNMI[b.link.To.Node]
	case switchKeepsTables, switchUnedited, switchUnprogrammed:
		return s.P4Runtime[b.node]
	default:
		return s.Probes
	}
}

func (c *Checker) allow(b belief) { c.beliefs[b] = b.allowance() }

func (c *Checker) mayBelieve(b belief) bool { return c.beliefs[b] > 0 }

// Pass says that some time has gone by, with this sight.
func (c *Checker) Pass(d time.Duration, sight Sight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for b, left := range c.beliefs {
		c.beliefs[b] = left - d
		if !b.testable(sight) || (b.kind == switchMisroutes || b.kind == switchUnprogrammed) && c.real().misroutes(b.node) {
			c.allow(b)
		}
		if c.beliefs[b] > 0 {
			continue
		}
		if delete(c.beliefs, b); b.kind == switchUnedited {
			clear(c.switches[b.node].unedited)
		}
	}
}

// SetDown says that a cable was pulled, or put back.
func (c *Checker) SetDown(cable models.Link, down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, link := range []models.Link{cable, cable.Reverse()} {
		c.flip(c.down, link, down, portUp, portDown)
	}
}

// SetBlackHole says that a link began to lose everything in silence, or stopped.
func (c *Checker) SetBlackHole(link models.Link, hole bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flip(c.holes, link, hole, linkDelivers, linkSwallows)
}

func (c *Checker) flip(broken map[models.Link]bool, link models.Link, now bool, well, ill beliefKind) {
	switch was := broken[link]; {
	case now && !was:
		c.allow(belief{kind: well, link: link})
	case was && !now:
		c.allow(belief{kind: ill, link: link})
	}
	broken[link] = now
}

// Rebooted says that a switch has just lost its tables.
func (c *Checker) Rebooted(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sw, keeps := c.switches[name], belief{kind: switchKeepsTables, node: name}
	if !c.mayBelieve(keeps) {
		sw.lost = sw.asWritten()
	}
	clear(sw.unedited)
	c.reread(name)
	c.allow(keeps)
	c.allow(belief{kind: switchMisroutes, node: name})
}

// Edited says that someone other than a controller has just changed a switch.
func (c *Checker) Edited(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sw := c.switches[name]
	before := sw.actual.entries
	c.reread(name)
	either := maps.Clone(before)
	maps.Copy(either, sw.actual.entries)
	for k := range either {
		if _, already := sw.unedited[k]; !already && before[k] != sw.actual.entries[k] {
			sw.unedited[k] = before[k]
		}
	}
	c.allow(belief{kind: switchUnedited, node: name})
	if c.real().misroutes(name) {
		c.allow(belief{kind: switchMisroutes, node: name})
	}
}

func (c *Checker) world(of func(name string, sw *device) *forwarding, works func(models.Link) bool) world {
	w := world{cabling: c.cabling, switches: map[string]*forwarding{}, works: works}
	for name, sw := range c.switches {
		w.switches[name] = of(name, sw)
	}
	return w
}

func (c *Checker) real() world {
	return c.world(func(_ string, sw *device) *forwarding { return sw.actual },
		func(link models.Link) bool { return !c.down[link] && !c.holes[link] })
}

// unedited is the world without the edits that may not have been seen.
func (c *Checker) unedited() world {
	return c.world(func(_ string, sw *device) *forwarding { return sw.asWritten() }, c.real().works)
}

// hopeful is the world without any of the bad news that may be on its way.
func (c *Checker) hopeful() world {
	return c.world(func(name string, sw *device) *forwarding {
		if c.mayBelieve(belief{kind: switchKeepsTables, node: name}) {
			return sw.lost
		}
		return sw.asWritten()
	}, func(link models.Link) bool {
		return (!c.down[link] || c.mayBelieve(belief{kind: portUp, link: link})) &&
			(!c.holes[link] || c.mayBelieve(belief{kind: linkDelivers, link: link}))
	})
}

// fearful is the world without any of the good news that may be on its way.
func (c *Checker) fearful() world {
	w := c.real()
	works := w.works
	doubted := func(name string) bool {
		return c.mayBelieve(belief{kind: switchMisroutes, node: name}) || c.mayBelieve(belief{kind: switchUnprogrammed, node: name})
	}
	w.works = func(link models.Link) bool {
		return works(link) && !c.mayBelieve(belief{kind: portDown, link: link}) && !c.mayBelieve(belief{kind: linkSwallows, link: link}) &&
			!doubted(link.From.Node) && !doubted(link.To.Node)
	}
	return w
}
