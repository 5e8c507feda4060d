package controller

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/locate"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

const (
	// maxClosed and maxHistory bound what is kept of the past.
	maxClosed  = 1000
	maxHistory = 50

	// blackHole is the loss from which a link no longer counts as capacity.
	blackHole models.Share = 0.9
)

type incidents struct {
	lastID uint64
	open   []*incident
	closed []models.Incident
	// byLink holds the trials of the open incidents.
	byLink map[fabric.LinkID][]*trial
	// lost is, for each link, the probes that incidents have put down to it.
	lost map[fabric.LinkID]uint64
}

type incident struct {
	models.Incident
	// trials has one for each direction that must prove itself again.
	trials []*trial
}

func (i *incident) link() fabric.LinkID { return i.trials[0].link }

func (c *Core) recallIncidents(stored []models.Incident) {
	c.incidents = incidents{byLink: map[fabric.LinkID][]*trial{}, lost: map[fabric.LinkID]uint64{}}
	stored = slices.SortedFunc(slices.Values(stored), func(a, b models.Incident) int { return cmp.Compare(a.ID, b.ID) })
	for _, record := range stored {
		c.incidents.lastID = record.ID
		if !record.Open() {
			c.incidents.closed = append(c.incidents.closed, record)
			continue
		}
		link := c.graph.FindLink(record.Link)
		if link == fabric.NoLink {
			c.close(&incident{Incident: record}, "the cable is no longer part of the fabric")
			continue
		}
		if record.Kind == models.KindDown {
			c.graph.MarkDown(link)
		}
		c.track(record, link)
	}
}

func (c *Core) track(record models.Incident, link fabric.LinkID) *incident {
	i := &incident{Incident: record}
	links := []fabric.LinkID{link}
	if record.Kind == models.KindDown {
		links = append(links, c.graph.Reverse(link))
	}
	for _, link := range links {
		t := &trial{of: i, link: link, since: c.now, recentSince: c.now, testedAlone: c.now}
		t.add(record.Probed, uint64(math.Round(float64(record.Loss)*float64(record.Probed))))
		i.trials = append(i.trials, t)
		c.incidents.byLink[link] = append(c.incidents.byLink[link], t)
		c.locator.Explain(link)
	}
	c.incidents.open = append(c.incidents.open, i)
	c.reconsider(record.Kind == models.KindDown || record.Loss >= blackHole)
	return i
}

func (c *Core) open(record models.Incident, link fabric.LinkID, text string) {
	c.incidents.lastID++
	record.ID, record.Link, record.Opened = c.incidents.lastID, c.graph.Name(link), c.now
	c.note(c.track(record, link), models.NewsIncidentOpened, text)
}

func (c *Core) openLoss(verdict locate.Verdict) {
	evidence := verdict.Evidence
	evidence.Rival = c.graph.Name(verdict.Rival)
	loss := models.Share(evidence.Lost) / models.Share(evidence.Sent)
	c.incidents.lost[verdict.Link] += evidence.Lost
	c.open(models.Incident{Kind: models.KindLoss, Loss: loss, Probed: evidence.Sent, Confidence: verdict.Confidence, Evidence: evidence}, verdict.Link,
		fmt.Sprintf("lost %d of %d probes, on %s", evidence.Lost, evidence.Sent, names.Count(evidence.Lanes, "lane", "lanes")))
}

// onPortState follows a port's going down or coming up.
func (c *Core) onPortState(port fabric.LinkID) {
	g := c.graph
	if g.Reverse(port) == fabric.NoLink {
		return
	}
	c.reconsider(g.IsDown(port))
	c.rollout.respread = c.rollout.respread || !g.IsTrunk(port)
	for _, t := range slices.Concat(c.incidents.byLink[port], c.incidents.byLink[g.Reverse(port)]) {
		t.restart(c.now)
	}
	known := slices.ContainsFunc(c.incidents.open, func(i *incident) bool {
		return i.Kind == models.KindDown && (i.link() == port || i.link() == g.Reverse(port))
	})
	if g.Ports[port].Down && !known {
		c.open(models.Incident{Kind: models.KindDown, Loss: 1, Confidence: 1}, port, fmt.Sprintf("%s is reported down", g.PortName(port)))
	}
}

// closeRecabled ends the incidents of cables whose ports now lead elsewhere.
func (c *Core) closeRecabled() {
	for _, i := range slices.Clone(c.incidents.open) {
		if c.graph.FindLink(i.Link) == fabric.NoLink {
			c.close(i, "the cable was moved")
		}
	}
}

func (c *Core) close(i *incident, reason string) {
	all := &c.incidents
	all.open = slices.DeleteFunc(all.open, func(other *incident) bool { return other == i })
	for _, t := range i.trials {
		all.byLink[t.link] = slices.DeleteFunc(all.byLink[t.link], func(other *trial) bool { return other == t })
		if len(all.byLink[t.link]) == 0 {
			delete(all.byLink, t.link)
		}
	}
	i.Closed, i.Drained, i.Action = c.now, false, reason
	c.note(i, models.NewsIncidentClosed, reason)
	all.closed = append(all.closed, i.Incident)
	// The incident with the highest id stays, or a restart would use the id again.
	if len(all.closed) > maxClosed {
		oldest := slices.IndexFunc(all.closed, func(old models.Incident) bool { return old.ID != all.lastID })
		c.effects.Forget = append(c.effects.Forget, all.closed[oldest].ID)
		all.closed = slices.Delete(all.closed, oldest, oldest+1)
	}
	c.reconsider(false)
}

// act records what is being done about an incident, if that is news.
func (c *Core) act(i *incident, drained bool, action string) {
	if i.Drained != drained || i.Action != action {
		i.Drained, i.Action = drained, action
		c.note(i, models.NewsIncidentUpdate, action)
	}
}

// note adds to an incident's history, saves it and tells the world.
func (c *Core) note(i *incident, kind models.NewsKind, text string) {
	// Earlier copies of the incident share the old slice.
	i.History = append(slices.Clone(i.History), models.Entry{Time: c.now, Text: text})
	if len(i.History) > maxHistory {
		i.History = slices.Delete(i.History, 1, 2)
	}
	record := i.Incident
	c.effects.Save.Incidents = append(c.effects.Save.Incidents, record)
	c.effects.News = append(c.effects.News, models.News{
		Time: c.now, Kind: kind, Incident: &record, Text: fmt.Sprintf("incident %d, %s: %s", i.ID, i.Link, text),
	})
}
