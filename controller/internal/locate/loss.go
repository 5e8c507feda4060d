// Package locate names the place that loses probes.
//
// Each cause that may have lost a probe is scored by how much likelier the
// observations are if it began to lose packets at some moment, at some rate,
// than if all loss were background. It is convicted when its score passes a
// threshold that holds false alarms to a budget for the whole fabric and day,
// and no explanation without it comes close. Until then it is a lead, and more
// probes are the answer.
package locate

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A Scope is a sort of thing that can lose packets.
type Scope uint8

// The scopes.
const (
	// Wire is a link, from the sender's serialiser to the receiver's.
	Wire Scope = iota + 1
	// Queue is the buffer in front of a link. It is never convicted: it stands as
	// a rival until its counters have been read.
	Queue
	// Switch is a whole switch.
	Switch
	// Route is what one switch does with one prefix. It loses all or nothing.
	Route
)

// A Cause is one thing that can lose packets. The zero Cause is chance.
type Cause struct {
	Scope  Scope
	Link   fabric.LinkID // of a Wire or a Queue
	Node   fabric.NodeID // of a Switch or a Route
	Prefix netip.Prefix  // of a Route
}

func (c Cause) compare(d Cause) int {
	return cmp.Or(cmp.Compare(c.Scope, d.Scope), cmp.Compare(c.Link, d.Link), cmp.Compare(c.Node, d.Node), c.Prefix.Compare(d.Prefix))
}

// A Suspect is a cause that can have lost a probe.
type Suspect struct {
	Cause
	// Doubt is how likely the copies are to be as they were, had it done so.
	Doubt float64
}

// A Loss is a probe that did not arrive whole.
type Loss struct {
	Time     time.Time
	Lane     models.LaneID
	Seq      uint64
	Suspects []Suspect
	// Known is the loss that open incidents already put down to some of them.
	Known models.Share
	// LastSeen is the link by which its last copy shows it leaving, or NoLink.
	LastSeen fabric.LinkID
	// Symptoms describes this one loss.
	Symptoms Symptoms
}

// Blames reports whether a cause is among the suspects.
func (l *Loss) Blames(cause Cause) bool {
	return slices.ContainsFunc(l.Suspects, func(s Suspect) bool { return s.Cause == cause })
}

// Symptoms count lost probes by how they were lost.
type Symptoms struct {
	Lost uint64
	// Large probes were the full size. Changed ones arrived with other bits.
	Large, Changed uint64
	// Coloured probes asked for copies, which showed the Looped ones going round,
	// and the Refused ones being dropped for want of a route.
	Coloured, Looped, Refused uint64
}

// Add counts more losses.
func (s *Symptoms) Add(more Symptoms) {
	s.Lost += more.Lost
	s.Large += more.Large
	s.Changed += more.Changed
	s.Coloured += more.Coloured
	s.Looped += more.Looped
	s.Refused += more.Refused
}

// A Census sorts the lanes that meet a cause by their latest probes.
type Census struct {
	// Dark lanes lost their last probe, and Alive ones have delivered several in a
	// row since the time that was asked about.
	Lanes, Dark, Alive int
	// Inlets is the number of links by which the lanes reach it.
	Inlets int
}

// Total reports whether next to nothing gets through.
func (c Census) Total() bool { return 10*c.Dark >= 6*c.Lanes && 8*c.Alive <= c.Dark }

// Lanes answers for the present state of the lanes.
type Lanes interface {
	Census(cause Cause, since time.Time) Census
	// Recovered reports whether a later probe of the lane has arrived.
	Recovered(lane models.LaneID, seq uint64) bool
}
