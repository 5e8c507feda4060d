package controller

import (
	"fmt"
	"hash/fnv"

	"github.com/weft-sdn/weft/models"
)

// A receipt lets a retried order be answered without being carried out again.

func digestOf(order models.Order) uint64 {
	digest := fnv.New64a()
	fmt.Fprintf(digest, "%q %q %d %q %q %d %d %d %q %t",
		order.Verb, order.Reason, order.ID, order.Targets, order.Owner, order.From.UnixMicro(), order.Until.UnixMicro(), order.For, order.Ticket, order.Force)
	for _, transfer := range order.Workload {
		fmt.Fprintf(digest, "%q %q %s", transfer.From, transfer.To, transfer.Match)
	}
	return digest.Sum64()
}

func receiptOf(order models.Order, outcome models.Outcome) models.Receipt {
	receipt := models.Receipt{Actor: order.Actor, RequestID: order.RequestID, Digest: digestOf(order)}
	if outcome.Plan != nil {
		receipt.Plan = outcome.Plan.ID
	}
	if outcome.Incident != nil {
		receipt.Incident = outcome.Incident.ID
	}
	if outcome.Window != nil {
		receipt.Window = outcome.Window.ID
	}
	for _, h := range outcome.Holds {
		receipt.Holds = append(receipt.Holds, h.ID)
	}
	return receipt
}

// fill gives an outcome copies of the records that a receipt names, as they are now.
func (c *Core) fill(outcome *models.Outcome, receipt models.Receipt) {
	outcome.Plan, outcome.Window, outcome.Holds = c.plans.copyOf(receipt.Plan), c.windows.copyOf(receipt.Window), nil
	for _, id := range receipt.Holds {
		if h := c.holds.find(id); h != nil {
			outcome.Holds = append(outcome.Holds, *h)
		}
	}
	if record := c.recordOf(receipt.Incident); record != nil {
		copied := *record
		outcome.Incident = &copied
	}
}
