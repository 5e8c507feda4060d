package models

import "time"

// A Mode says how far the controller may act by itself.
type Mode string

// The modes.
const (
	// ModeObserve writes nothing to any switch, and records what it would have done.
	ModeObserve Mode = "observe"
	// ModeApprove routes, and goes round ports that are down. Other plans wait for a person.
	ModeApprove Mode = "approve"
	// ModeAuto acts without asking, within its Policy.
	ModeAuto Mode = "auto"
)

// A Policy bounds what the controller does by itself. A zero sets no limit.
type Policy struct {
	// Mode is ModeAuto if it is empty.
	Mode Mode
	// MaxDrains is the most incidents that may have links drained at a time, and
	// MaxChanges the most plans in a minute. Neither counts ports that are down, or
	// stops what a person asks for.
	MaxDrains, MaxChanges int
	// HoldDown is how long a link must stay clean after its first relapse. Each
	// further one doubles it.
	HoldDown time.Duration
	// Silence is the share of the switches, or of the agents, whose falling silent
	// together freezes the controller.
	Silence Share
	// Retention is how long plans, holds and windows are kept after they end.
	Retention time.Duration
}

// A PlanKind says what a plan does. Later releases may add kinds.
type PlanKind string

// The kinds of plan.
const (
	// PlanDrain takes traffic off the links of an incident.
	PlanDrain PlanKind = "drain"
	// PlanDown routes around ports that are reported down.
	PlanDown PlanKind = "down"
	// PlanHold takes traffic off the links of a hold.
	PlanHold PlanKind = "hold"
	// PlanRestore gives links their traffic back.
	PlanRestore PlanKind = "restore"
	// PlanRoutes follows a change of cabling or prefixes. It lists no Changes.
	PlanRoutes PlanKind = "routes"
	// PlanPins places large flows, and PlanWeights shares out the rest by capacity and load.
	// Neither takes a link out of use.
	PlanPins    PlanKind = "pins"
	PlanWeights PlanKind = "weights"
)

// A PlanState says what has become of a plan. Later releases may add states.
type PlanState string

// The states of a plan.
const (
	// PlanPending waits for approval, a limit, or the end of a freeze.
	PlanPending PlanState = "pending"
	// PlanObserved is what the controller would have done, had it not been observing.
	PlanObserved PlanState = "observed"
	PlanApplied  PlanState = "applied"
	PlanRejected PlanState = "rejected"
	// PlanStale was overtaken by events while it was pending.
	PlanStale PlanState = "stale"
	// PlanRolledBack was taken back by a person, and PlanUndone by the controller.
	PlanRolledBack PlanState = "rolled-back"
	PlanUndone     PlanState = "undone"
)

// A Plan is an intended change of weights, with its reason and predicted effect.
// Its effect never changes. While it is pending, its Reason and Loss follow the fault.
type Plan struct {
	// ID is 0 for the answer to a dry run.
	ID    uint64
	Kind  PlanKind
	State PlanState
	// Incident or Hold is the id of what called for it, if anything did.
	Incident, Hold uint64
	Reason         string
	// Links are those that it takes out of use, or gives back.
	Links []Link
	// Loss is what they were losing.
	Loss Share

	// Changes holds the first of the next hops that change, and leaves out Omitted
	// more. They are on this many Switches.
	Changes           []Change
	Omitted, Switches int
	// Moves stand in for Changes in a plan of pins.
	Moves []PinnedFlow
	// Narrowest is the worst off, afterwards, of the pairs of leaves whose capacity
	// changes. It is zero if there are none.
	Narrowest Bottleneck
	// Digest stands for the whole effect. A pending plan is stale once that differs.
	Digest uint64

	// Decided is zero while it is pending or being observed. By is who decided.
	Created, Decided time.Time
	By               string
	// Note says what it waits for, or why it has its state.
	Note string
}

// A Change is a next hop's new weight, towards some leaves.
type Change struct {
	Link          Link
	Before, After uint16
	// Towards names the first of the leaves, and leaves out More.
	Towards []string
	More    int
}

// A Bottleneck is the share of its capacity that one leaf has Left towards another.
type Bottleneck struct {
	From, To string
	Left     Share
}
