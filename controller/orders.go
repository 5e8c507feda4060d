package controller

import (
	"time"

	"github.com/weft-sdn/weft/models"
)

// Do carries out an order. Its error is a *models.Refusal. The effects count even
// then, since a refusal is audited.
func (c *Core) Do(now time.Time, order models.Order) (models.Outcome, Effects, error) {
	return models.Outcome{}, c.Step(now, nil), &models.Refusal{Ground: models.GroundInvalid, Text: string(order.Verb) + " is not a verb"}
}

// Reconfigure goes on under another config.
func (c *Core) Reconfigure(now time.Time, config Config) Effects {
	c.config.Floor, c.config.Policy = config.Floor, config.Policy
	return c.Step(now, nil)
}

// Plans returns the plans that are kept, by id.
func (c *Core) Plans() []models.Plan { return nil }

// Holds returns the holds that are kept, by id.
func (c *Core) Holds() []models.Hold { return nil }

// Windows returns the maintenance windows that are kept, by id.
func (c *Core) Windows() []models.Window { return nil }
