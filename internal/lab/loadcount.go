package lab

import (
	"cmp"
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

// A LoadCount is what the lab saw of a job. Rates are of Ethernet frames, and are means
// over the whole time, rests included.
type LoadCount struct {
	Elapsed time.Duration
	// Flows come in the order in which they were drawn.
	Flows []FlowCount
	// Links are all those between switches.
	Links []LinkCount
	// Limit, if it is set, is the most that any flow could send, for the data plane's sake.
	Limit models.BitRate
}

// A FlowCount is what one flow delivered.
type FlowCount struct {
	Flow     models.Flow
	From, To models.Port
	Rate     models.BitRate
	// Path holds the links between switches that it took last.
	Path []models.Link
}

// A LinkCount is what got across a link.
type LinkCount struct {
	Link  models.Link
	Speed models.BitRate
	// Flows counts those in whose Path it is.
	Flows int
	Bytes uint64
}

// Slowest returns the flow that a job would wait for.
func (c LoadCount) Slowest() FlowCount {
	return slices.MinFunc(c.Flows, func(a, b FlowCount) int { return cmp.Compare(a.Rate, b.Rate) })
}

// Rate returns the mean rate of some bytes.
func (c LoadCount) Rate(bytes uint64) models.BitRate {
	return models.BitRate(8 * float64(bytes) / max(c.Elapsed, time.Millisecond).Seconds())
}

// Count returns what has arrived since it was last called, or since the job was made. It
// may be called while the job runs, by one goroutine at a time.
func (j *Job) Count() LoadCount {
	count := LoadCount{Elapsed: time.Since(j.since)}
	j.since = j.since.Add(count.Elapsed)
	into := map[models.Port]int{}
	for _, link := range j.lab.Links() {
		if j.lab.isSwitch(link.From.Node) && j.lab.isSwitch(link.To.Node) {
			into[link.To], count.Links = len(count.Links), append(count.Links, LinkCount{Link: link, Speed: j.lab.Speed(link.From)})
		}
	}
	for _, s := range j.senders {
		path, carried := s.receipts.take()
		flow := FlowCount{Flow: s.flow, From: s.flight.from.port, To: s.flight.to.port, Rate: count.Rate(carried[s.flight.to.port])}
		for _, port := range path {
			if i, trunk := into[port]; trunk {
				count.Links[i].Flows++
				flow.Path = append(flow.Path, count.Links[i].Link)
			}
		}
		for port, bytes := range carried {
			if i, trunk := into[port]; trunk {
				count.Links[i].Bytes += bytes
			}
		}
		if count.Flows = append(count.Flows, flow); j.limited {
			count.Limit = max(count.Limit, s.ceiling)
		}
	}
	return count
}
