package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// missingAfter is how long LLDP gets to show an intended cable. It speaks every 30 s.
	missingAfter = time.Minute

	// recabling gathers the cables that are moved together.
	recabling = time.Second
)

// reviewCabling compares the cables with the intended ones, when either may have changed.
func (c *Core) reviewCabling() {
	d := &c.discovery
	missing := c.now.Sub(d.started) > missingAfter
	if d.compared && missing == d.comparedMissing || c.now.Sub(d.recabled) < recabling {
		return
	}
	d.compared, d.comparedMissing = true, missing

	mismatches := c.graph.Mismatches(c.config.Cables, missing)
	var current []*incident
	for _, m := range mismatches {
		current = append(current, c.openMismatch(m, current))
	}
	for _, i := range slices.Clone(c.incidents.open) {
		// After a restart, a cable that was missing is given the same time to show.
		waiting := !missing && slices.Contains(c.config.Cables, i.Link) && c.graph.FindLink(i.Link) == fabric.NoLink
		if i.Kind == models.KindMiscabled && !slices.Contains(current, i) && !waiting {
			c.close(i, "the cabling is as intended")
		}
	}
}

func (c *Core) openMismatch(m fabric.Mismatch, taken []*incident) *incident {
	list := func(cables []models.Link) string {
		var texts []string
		for _, cable := range cables {
			texts = append(texts, fmt.Sprintf("%s to %s", cable.From, cable.To))
		}
		return strings.Join(texts, ", ")
	}
	record := models.Incident{
		Kind: models.KindMiscabled, Link: m.Intended[0], Began: c.now, Confidence: 1,
		Action: "not steered: routes follow the cables as they are",
	}
	said := fmt.Sprintf("LLDP shows no cable where the config intends %s", list(m.Intended))
	if len(m.Found) > 0 {
		record.Link, said = m.Found[0], fmt.Sprintf("LLDP shows %s, where the config intends %s", list(m.Found), list(m.Intended))
	}
	record.Testimony = models.Testimony{Hosts: notAsked, Copies: notAsked, Counters: said}

	was := c.find(func(i *incident) bool {
		return i.Kind == models.KindMiscabled && m.Involves(i.Link.From) && !slices.Contains(taken, i)
	})
	if was != nil && was.Testimony == record.Testimony {
		return was
	}
	return c.open(record, was, said)
}
