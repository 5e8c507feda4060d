package models

import "time"

// An IncidentKind says what sort of fault an incident is. Later releases may
// add kinds.
type IncidentKind string

// The kinds of incident.
const (
	// KindLoss is a link that loses packets, in one direction.
	KindLoss IncidentKind = "loss"
	// KindDown is a cable with a port that is reported down.
	KindDown IncidentKind = "down"
)

// An Incident is a located fault with its evidence, its confidence and its
// history.
type Incident struct {
	ID   uint64
	Kind IncidentKind
	// Link is the faulty direction. For KindDown it stands for the whole cable,
	// and starts at the port that was reported down.
	Link   Link
	Opened time.Time
	// Closed is zero while the incident is open.
	Closed time.Time
	// Loss is the share lost of Probed probes. A verdict comes at the first run of
	// losses that allows one, so it starts high, and settles as probing goes on.
	Loss   Share
	Probed uint64
	// Confidence is the probability of this explanation against its best rival.
	Confidence Share
	Evidence   Evidence
	// Drained is set while traffic is steered off the link.
	Drained bool
	// Action says what the controller is doing about the fault, or why it is not.
	Action string
	// History holds the first entry and the latest ones, oldest first.
	History []Entry
}

// Open reports whether the fault is still there, as far as Weft knows.
func (i Incident) Open() bool { return i.Closed.IsZero() }

// Evidence is what a verdict of loss rests on.
type Evidence struct {
	// Lost of Sent probes were lost on the link, on this many Lanes.
	Sent, Lost uint64
	Lanes      int
	// Mirrored counts the lost probes whose last copy shows them leaving by the
	// link.
	Mirrored uint64
	// Rival is the link that explains the losses next best, or zero if that is
	// chance or congestion.
	Rival Link
}

// An Entry is a line in an incident's history.
type Entry struct {
	Time time.Time
	Text string
}

// A NewsKind says what a piece of news is about. Later releases may add kinds.
type NewsKind string

// The kinds of news.
const (
	NewsTopology       NewsKind = "topology"
	NewsSwitch         NewsKind = "switch"
	NewsAgent          NewsKind = "agent"
	NewsWeights        NewsKind = "weights"
	NewsIncidentOpened NewsKind = "incident-opened"
	NewsIncidentUpdate NewsKind = "incident-updated"
	NewsIncidentClosed NewsKind = "incident-closed"
)

// News is something that the controller noticed or did.
type News struct {
	Time time.Time
	Kind NewsKind
	Text string
	// Incident is set for the three kinds about incidents.
	Incident *Incident
}
