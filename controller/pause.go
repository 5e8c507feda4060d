package controller

import (
	"fmt"
	"time"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// stopProbing ends every lane, and with them the probe pins. Drains stay as they are.
func (c *Core) stopProbing(order models.Order) models.Outcome {
	if c.pause.On() {
		return models.Outcome{Repeated: true}
	}
	c.setPause(models.Pause{Since: c.now, By: order.Actor, Reason: order.Reason})
	c.announce(models.NewsProbing, fmt.Sprintf("all probing was stopped by %s: %s", order.Actor, names.Printable(order.Reason)))
	return models.Outcome{}
}

func (c *Core) startProbing(order models.Order) models.Outcome {
	if !c.pause.On() {
		return models.Outcome{Repeated: true}
	}
	c.setPause(models.Pause{})
	c.announce(models.NewsProbing, "probing was started by "+order.Actor)
	return models.Outcome{}
}

func (c *Core) setPause(to models.Pause) {
	c.pause, c.memory.unsaved, c.rollout.respread = to, true, true
	c.lanes.Pause(to.On())
	for _, i := range c.incidents.open {
		if !i.restsOnProbes() || i.Drained {
			continue
		}
		if to.On() {
			i.spare(c.now)
		} else {
			i.expose(c.now)
		}
		c.save(i)
	}
}

// restsOnProbes reports whether nothing else would show that the fault goes on.
func (i *incident) restsOnProbes() bool {
	return !i.outage() && i.is(models.KindLoss, models.KindNIC, models.KindSwitch, models.KindPrefixHole, models.KindFlowHole,
		models.KindMTU, models.KindLoop, models.KindPayload, models.KindUnresolved)
}

// exposeIfSeen leaves out the time in which probing is stopped, for a fault that may have
// been repaired unseen.
func (c *Core) exposeIfSeen(i *incident, since time.Time) {
	switch {
	case !c.pause.On() || !i.restsOnProbes():
		i.expose(since)
	case since.Before(c.pause.Since):
		i.expose(since)
		i.spare(c.pause.Since)
	default:
		i.spare(c.now)
	}
}
