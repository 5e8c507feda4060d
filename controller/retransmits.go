package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/history"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// RDMA counters say whether the jobs feel a fault. They name no path, so they bear
// witness and never convict.

// countRDMA takes the rise since the host's last report, which an agent that has been away
// has gone on counting. Counters that have fallen are those of a new agent.
func (c *Core) countRDMA(agent *agentState, health models.Health) {
	var rise models.RDMACounters
	for _, nic := range health.NICs {
		i := slices.IndexFunc(agent.health.NICs, func(old models.NICHealth) bool { return old.Name == nic.Name })
		if i < 0 {
			continue
		}
		now, was := nic.Counters, agent.health.NICs[i].Counters
		rise = history.Sum(rise, models.RDMACounters{
			Retransmits:       now.Retransmits - min(now.Retransmits, was.Retransmits),
			SequenceErrors:    now.SequenceErrors - min(now.SequenceErrors, was.SequenceErrors),
			CongestionNotices: now.CongestionNotices - min(now.CongestionNotices, was.CongestionNotices),
		})
	}
	agent.rises.Add(models.Span{From: agent.examined, To: c.now}, rise)
	agent.examined = c.now
}

// rdmaSaid tells what some hosts' NICs counted, as a clause to add, or nothing if they
// counted nothing.
func rdmaSaid(agents []*agentState, window models.Span) string {
	var sum models.RDMACounters
	var worst string
	var most float64
	for _, agent := range agents {
		rise := agent.rises.Within(window)
		// Notices come by the thousand in a healthy fabric, and only break a tie.
		if weight := float64(rise.Retransmits) + float64(rise.SequenceErrors) + float64(rise.CongestionNotices)/(1<<64); weight > most {
			worst, most = agent.Host, weight
		}
		sum = history.Sum(sum, rise)
	}
	if worst == "" {
		return ""
	}
	return fmt.Sprintf("; their RDMA NICs counted %s, %s and %s meanwhile, most on %s", names.Count(sum.Retransmits, "retransmit", "retransmits"),
		names.Count(sum.SequenceErrors, "sequence error", "sequence errors"), names.Count(sum.CongestionNotices, "congestion notice", "congestion notices"), worst)
}

// jobsSaid is for a fault that began at some time.
func (c *Core) jobsSaid(began time.Time) string {
	return rdmaSaid(c.agentsByName(), models.Span{From: began, To: c.now})
}
