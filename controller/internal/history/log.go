// Package history remembers when hosts were being watched, and what happened too
// briefly to be an incident. With the incidents, that says whether it was the network.
package history

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// maxSpans bounds what is kept of each host, and maxBrief of the whole fabric.
	maxSpans = 32
	maxBrief = 4096

	// A gap shorter than a blink is not worth one of a host's spans.
	blink = time.Second

	// heartbeat is how often the store learns that the controller still runs.
	heartbeat = time.Minute
)

// A Log is the bounded past.
type Log struct {
	spans   map[string][]models.Span
	brief   []models.Incident
	horizon models.Horizon
	// unsaved is what the store has yet to get.
	unsaved models.Memory
}

// Recall goes on from an earlier run, which watched nothing once it had stopped.
func Recall(memory models.Memory) *Log {
	l := &Log{spans: map[string][]models.Span{}, horizon: memory.Horizon}
	for _, watch := range memory.Watches {
		l.spans[watch.Host] = watch.Spans
		l.Watch(watch.Host, false, memory.Horizon.Alive)
	}
	return l
}

// Watch records whether a host's NICs have been probed since a time.
func (l *Log) Watch(host string, watched bool, since time.Time) {
	spans := l.spans[host]
	last := len(spans) - 1
	if watched == (last >= 0 && spans[last].To.IsZero()) {
		return
	}
	if spans = slices.Clone(spans); watched && last >= 0 && since.Sub(spans[last].To) < blink {
		spans[last].To = time.Time{}
	} else if watched {
		spans = append(spans[max(0, len(spans)+1-maxSpans):], models.Span{From: since})
	} else if spans[last].To = since; !since.After(spans[last].From) {
		spans = spans[:last]
	}
	l.spans[host] = spans
	l.unsaved.Watches = append(l.unsaved.Watches, models.Watch{Host: host, Spans: spans})
}

// Brief records something that was over before it could be an incident. It is not
// stored.
func (l *Log) Brief(what models.Incident, from, to time.Time) {
	what.Exposed = []models.Span{{From: from, To: to}}
	if len(l.brief) == maxBrief {
		l.brief = slices.Delete(l.brief, 0, maxBrief/4)
	}
	l.brief = append(l.brief, what)
}

// Forget records that an incident is no longer kept.
func (l *Log) Forget(incident models.Incident) {
	if incident.Closed.After(l.horizon.Forgotten) {
		l.horizon.Forgotten = incident.Closed
		l.unsaved.Horizon = l.horizon
	}
}

// Save adds what has changed to the records of a step.
func (l *Log) Save(save *models.Memory, now time.Time) {
	if now.Sub(l.horizon.Alive) >= heartbeat || len(l.unsaved.Watches) > 0 {
		l.horizon.Alive = now
		l.unsaved.Horizon = l.horizon
	}
	save.Watches, save.Horizon, l.unsaved = l.unsaved.Watches, l.unsaved.Horizon, models.Memory{}
}

// watched returns for how much of a window a host was probed.
func (l *Log) watched(host string, window models.Span) (total time.Duration) {
	for _, span := range l.spans[host] {
		span = overlap(span, window)
		total += max(0, span.To.Sub(span.From))
	}
	return total
}

// overlap returns the part of a span that lies in a window. If there is none, it
// ends before it starts.
func overlap(span, window models.Span) models.Span {
	if span.From.Before(window.From) {
		span.From = window.From
	}
	if span.To.IsZero() || span.To.After(window.To) {
		span.To = window.To
	}
	return span
}
