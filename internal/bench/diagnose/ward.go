package diagnose

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

const (
	// warmUp lets the lanes show their paths.
	warmUp = 30 * time.Second

	// A fault that is not named within deadline is missed.
	deadline = 180 * time.Second

	// A verdict on a fault that has just ended is still right.
	afterglow = 10 * time.Second

	// A cable that went down again within quarantine would rightly be said to flap.
	quarantine = 11 * time.Minute
)

// A ward is one simulated fabric, with the truth about its faults.
type ward struct {
	*sim.Fabric
	rand *rand.Rand
	// queues are the links that leave a switch.
	trunks, queues []*sim.Link
	agenda         []appointment
	// A fault that is named stays for aftermath, in which its kind may settle and other
	// places may be blamed for it.
	aftermath time.Duration

	// faults are to be found. noise is as true, and is not scored.
	faults, noise   []*ailment
	injected        int
	open            map[uint64]bool
	judged, drained map[verdict]bool
	score           score
}

type appointment struct {
	at time.Duration
	do func()
}

type verdict struct {
	id    uint64
	place models.Place
}

// A score is what one or more wards found.
type score struct {
	done []*ailment
	// right and wrong count verdicts, and falseDrains the wrong ones that moved traffic.
	right, wrong, falseDrains int
	// premature counts the incidents that closed while their fault went on.
	premature int
	// mistakes describes the wrong verdicts, the wrong kinds and the misses.
	mistakes []string
	linkDays float64
	elapsed  float64 // seconds
	usage    sim.Usage
}

func (s *score) add(more score) {
	s.done, s.mistakes = append(s.done, more.done...), append(s.mistakes, more.mistakes...)
	s.right, s.wrong, s.falseDrains = s.right+more.right, s.wrong+more.wrong, s.falseDrains+more.falseDrains
	s.premature += more.premature
	s.linkDays, s.elapsed = s.linkDays+more.linkDays, s.elapsed+more.elapsed
	s.usage.Probes += more.usage.Probes
	s.usage.Copies += more.usage.Copies
}

func newWard(config sim.Config) *ward {
	w := &ward{Fabric: sim.New(config), rand: rand.New(rand.NewPCG(config.Seed, 1)), open: map[uint64]bool{}, judged: map[verdict]bool{}, drained: map[verdict]bool{}, aftermath: 10 * time.Second}
	for _, link := range w.Links {
		if link.IsTrunk() {
			w.trunks = append(w.trunks, link)
		}
		if !link.From.IsHost() {
			w.queues = append(w.queues, link)
		}
	}
	for w.Now() < warmUp {
		w.step()
	}
	w.disturb(20*time.Second, w.stalled, time.Second, 30*time.Second)
	w.disturb(time.Minute, w.restarted, time.Second, 5*time.Second)
	w.disturb(2*time.Second, func() *ailment { return w.congested(w.between(0.001, 0.5)) }, 50*time.Millisecond, 5*time.Second)
	return w
}

// span draws a duration, log-uniformly.
func (w *ward) span(least, most time.Duration) time.Duration {
	return time.Duration(w.between(models.Share(least), models.Share(most)))
}

func (w *ward) after(wait time.Duration, do func()) {
	at, _ := slices.BinarySearchFunc(w.agenda, w.Now()+wait, func(a appointment, at time.Duration) int { return int(a.at - at - 1) })
	w.agenda = slices.Insert(w.agenda, at, appointment{at: w.Now() + wait, do: do})
}

// disturb has something go wrong for a while, at random moments so far apart on average.
func (w *ward) disturb(apart time.Duration, draw func() *ailment, least, most time.Duration) {
	w.after(time.Duration(w.rand.ExpFloat64()*float64(apart)), func() {
		w.noise = slices.DeleteFunc(w.noise, func(a *ailment) bool { return a.over && w.Now()-a.ended > afterglow })
		// Incast spares no link for having a fault, unless that is congestion too.
		a := draw()
		if !slices.ContainsFunc(slices.Concat(w.noise, w.faults), func(b *ailment) bool {
			return a.clashes(b) && (a.link == nil || b.kind == models.KindCongestion || b.kind == models.KindPauseStorm)
		}) {
			w.noise = append(w.noise, w.start(a))
			w.after(w.span(least, most), func() { w.end(a) })
		}
		w.disturb(apart, draw, least, most)
	})
}

func (w *ward) start(a *ailment) *ailment {
	a.began = w.Now()
	a.set(true)
	return a
}

func (w *ward) end(a *ailment) {
	a.over, a.ended = true, w.Now()
	a.set(false)
}

func (w *ward) step() {
	for len(w.agenda) > 0 && w.agenda[0].at <= w.Now() {
		do := w.agenda[0].do
		w.agenda = w.agenda[1:]
		do()
	}
	for _, news := range w.Step() {
		if news.Incident != nil {
			w.judge(news.Incident)
		}
	}
}

// judge scores each place that an incident names, once. A second incident for one
// fault is as wrong as one for none.
func (w *ward) judge(i *models.Incident) {
	w.open[i.ID] = i.Open()
	v := verdict{id: i.ID, place: i.Place()}
	if at := slices.IndexFunc(w.faults, func(a *ailment) bool { return a.incident.ID == i.ID && !a.over }); at >= 0 && !i.Open() && i.Kind != models.KindDown {
		w.score.premature++
		w.complain("closed the incident of %s: %s", w.faults[at], i.Action)
	}
	if i.Kind == models.KindUnresolved || !i.Open() {
		return
	}
	there := func(a *ailment) bool { return a.isAt(v.place) && (!a.over || w.Now()-a.ended < afterglow) }
	if slices.ContainsFunc(w.noise, func(a *ailment) bool { return there(a) && a.kind == i.Kind }) {
		return
	}
	if at := slices.IndexFunc(w.faults, there); at >= 0 && !w.faults[at].named() {
		w.faults[at].incident, w.faults[at].found, w.judged[v] = *i, w.Now(), true
		w.score.right++
	}
	right, seen := w.judged[v]
	if !seen {
		w.judged[v] = false
		w.score.wrong++
		w.complain("wrongly blamed %s for %s, of %s; %s; nearby were %s", v.place, i.Kind, i.Loss, i.Testimony.Hosts, w.near(v.place))
	}
	if !right && i.Drained && !w.drained[v] {
		w.drained[v] = true
		w.score.falseDrains++
	}
}

// near lists what has lately been wrong at the nodes of a place, or with any switch.
func (w *ward) near(place models.Place) []*ailment {
	nodes := []string{place.Node, place.Link.From.Node, place.Link.To.Node}
	return slices.DeleteFunc(slices.Concat(w.faults, w.noise), func(a *ailment) bool {
		if a.over && w.Now()-a.ended > 2*afterglow {
			return true
		}
		if a.node != nil {
			return a.node.IsHost() && !slices.Contains(nodes, a.node.Name)
		}
		return !slices.Contains(nodes, a.link.From.Name) && !slices.Contains(nodes, a.link.To.Name)
	})
}

func (w *ward) complain(format string, args ...any) {
	w.score.mistakes = append(w.score.mistakes, fmt.Sprintf("at %s: ", w.Now())+fmt.Sprintf(format, args...))
}

// treat injects count faults, so many at a time, and follows each to its end.
func (w *ward) treat(ctx context.Context, count, atOnce int, draw func() *ailment) {
	for ctx.Err() == nil && len(w.score.done) < count {
		w.faults = slices.DeleteFunc(w.faults, func(a *ailment) bool {
			return a.over && !w.open[a.incident.ID] && (!a.cable && w.Now()-a.ended > 2*afterglow || w.Now()-a.ended > quarantine)
		})
		var busy, going int
		for _, a := range w.faults {
			if !a.over {
				going++
				w.follow(a)
			}
			// A link that is proving itself takes probes, so its bed is not yet free.
			if !a.over || w.open[a.incident.ID] && w.Now()-a.ended < time.Minute {
				busy++
			}
		}
		if busy < atOnce && len(w.score.done)+going < count && w.rand.IntN(int(time.Second/sim.Tick)) == 0 {
			w.inject(draw)
		}
		w.step()
	}
}

func (w *ward) inject(draw func() *ailment) {
	a := draw()
	// Drawing again would favour the kinds that have many places.
	for kind := a.kind; a.kind != kind || slices.ContainsFunc(slices.Concat(w.faults, w.noise), a.clashes); {
		if a = draw(); w.rand.IntN(1000) == 0 {
			return // the fabric may have no room for it just now
		}
	}
	w.faults, w.injected = append(w.faults, w.start(a)), w.injected+1
}

func (w *ward) follow(a *ailment) {
	if a.link != nil && a.steered == 0 && !a.link.Carries() {
		a.steered = w.Now()
	}
	if a.named() && w.Now()-a.found < w.aftermath || !a.named() && w.Now()-a.began < deadline {
		return
	}
	incidents := w.Core.Incidents()
	if at := slices.IndexFunc(incidents, func(i models.Incident) bool { return i.ID == a.incident.ID }); at < 0 {
		w.complain("missed %s", a)
	} else if a.incident = incidents[at]; a.incident.Kind != a.kind {
		w.complain("took %s for %s", a, a.incident.Kind)
	}
	w.end(a)
	w.score.done = append(w.score.done, a)
}

// idle lets a healthy fabric run.
func (w *ward) idle(ctx context.Context, linkDays float64) {
	const day = 24 * time.Hour
	span := time.Duration(linkDays/float64(len(w.trunks))*float64(day)).Truncate(time.Second) + time.Second
	for end := w.Now() + span; ctx.Err() == nil && w.Now() < end; {
		w.step()
	}
	w.score.linkDays = float64(len(w.trunks)) * float64(span) / float64(day)
}
