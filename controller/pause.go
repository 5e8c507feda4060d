package controller

import (
	"fmt"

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
}
