package models

import "time"

// A Verb says what an Order asks for. Later releases may add verbs.
type Verb string

// The verbs, and the fields of an Order that each reads besides Actor, RequestID
// and Reason.
const (
	// VerbDrain places a hold: Targets, Owner, Until or For, Force, DryRun.
	VerbDrain Verb = "drain"
	// VerbUndrain releases the hold with an ID, or those of an Owner that are on
	// nothing but the Targets. DryRun, and Force, which does not wait for probes.
	VerbUndrain Verb = "undrain"
	// These decide the plan with an ID.
	VerbApprove  Verb = "approve"
	VerbReject   Verb = "reject"
	VerbRollBack Verb = "roll-back"

	VerbFreeze   Verb = "freeze"
	VerbUnfreeze Verb = "unfreeze"
	// VerbStopProbing ends every lane, until VerbStartProbing.
	VerbStopProbing  Verb = "stop-probing"
	VerbStartProbing Verb = "start-probing"
	// VerbSurvey finds the paths of a Workload's 5-tuples, by packets that no host receives.
	VerbSurvey Verb = "survey"
	// VerbAcknowledge takes on the incident with an ID, and may set its Ticket.
	VerbAcknowledge Verb = "acknowledge"
	// VerbOpenWindow: Targets, Owner, From, Until or For. VerbCloseWindow: ID.
	VerbOpenWindow  Verb = "open-window"
	VerbCloseWindow Verb = "close-window"
)

// An Order is what a person, or a program of theirs, asks of the controller.
type Order struct {
	Verb Verb
	// Actor is who asks, as far as that is known.
	Actor string
	// RequestID may be empty. An order that repeats the actor's id within a day is
	// answered, and not carried out again.
	RequestID string
	// Reason is required to drain, to freeze, to stop probing and to open a window.
	Reason string

	ID uint64
	// Targets are ports, which stand for their cables, and nodes, which have no Name.
	Targets []Port
	// Owner defaults to the Actor.
	Owner string
	// From defaults to now. For counts from there, where Until is zero.
	From, Until time.Time
	For         time.Duration
	Ticket      string
	Workload    []Transfer
	// A DryRun changes nothing. It is refused as the order would be, except that a
	// need for Force is an Outcome.
	Force, DryRun bool
}

// An Outcome is what an Order did. Fields that do not concern its verb are zero.
type Outcome struct {
	Plan     *Plan
	Holds    []Hold
	Incident *Incident
	Window   *Window
	Freeze   Freeze
	Pause    Pause
	// CutOff lists the NICs that have no other way to some or all of the rest.
	CutOff []Port
	// Risk says why a drain needs to be forced, and is empty if it does not.
	Risk string
	// Repeated is set if all this had been done already.
	Repeated bool
}

// A Ground says why an Order was refused. Later releases may add grounds.
type Ground string

// The grounds.
const (
	GroundInvalid  Ground = "invalid"
	GroundNotFound Ground = "not-found"
	// GroundStale is a plan that events have overtaken.
	GroundStale Ground = "stale"
	// GroundUnsafe needs Force.
	GroundUnsafe Ground = "unsafe"
	// GroundState is an order that makes no sense in the present state or mode.
	GroundState Ground = "wrong-state"
	GroundLimit Ground = "limit"
)

// A Refusal is the error of an Order that changed nothing.
type Refusal struct {
	Ground Ground
	Text   string
	// CutOff is as in an Outcome.
	CutOff []Port
}

func (r *Refusal) Error() string { return r.Text }

// Weft is the actor of what the controller does by itself.
const Weft = "weft"

// An AuditEntry says who did what, and why.
type AuditEntry struct {
	// Seq is given when the entry is stored, and rises by one from 1.
	Seq   uint64
	Time  time.Time
	Actor string
	// Action is a Verb, or another word such as "apply" or "reload".
	Action string
	// Subject says what was acted on, as in "plan 7: drain leaf1:eth1 -> spine1:eth1".
	Subject string
	Reason  string
	// Refused is why it was not done, or empty if it was.
	Refused string
}
