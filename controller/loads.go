package controller

import "github.com/weft-sdn/weft/models"

// Flows returns the large flows, or a workload's. Its error is a *models.Refusal.
func (c *Core) Flows(models.FlowQuery) (models.FlowList, error) { return models.FlowList{}, nil }

// Balance says how evenly the large flows, or a workload's, are spread. Its error is a *models.Refusal.
func (c *Core) Balance([]models.Transfer) (models.Balance, error) { return models.Balance{}, nil }

// Forecast predicts the links' loads, and changes nothing. Its error is a *models.Refusal.
func (c *Core) Forecast(models.Scenario) (models.Forecast, error) { return models.Forecast{}, nil }
