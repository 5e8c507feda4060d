package models

import "time"

// Memory is what the controller keeps across a restart, or a part of it.
type Memory struct {
	Switches  []SwitchRecord
	Hosts     []Host
	Incidents []Incident
	Watches   []Watch
	// Horizon is zero in a part that leaves it as it was.
	Horizon Horizon

	Plans    []Plan
	Holds    []Hold
	Windows  []Window
	Receipts []Receipt
	// Steering is nil in a part that leaves it as it was, and in what releases
	// without a guard's state have saved.
	Steering *Steering
	// Placement is nil in a part that leaves it as it was.
	Placement *Placement
}

// Expired names the records of a Memory that are no longer kept.
type Expired struct {
	Incidents, Plans, Holds, Windows, Receipts []uint64
}

// A Receipt remembers an Order by its RequestID.
type Receipt struct {
	ID               uint64
	Actor, RequestID string
	Time             time.Time
	// Digest stands for the rest of the order.
	Digest uint64
	// The ids of what its Outcome held, or zero.
	Plan, Incident, Window uint64
	Holds                  []uint64
}

// Steering is what the controller keeps out of use, apart from holds.
type Steering struct {
	Excluded []Exclusion
	// Written holds the links that the switches were last told to avoid, and Lingering
	// those that some switch may be avoiding.
	Written, Lingering []Link
	Freeze             Freeze
	Pause              Pause
	// The last ids that were given out.
	LastPlan, LastHold, LastWindow, LastReceipt uint64
}

// An Exclusion is a link that a plan has taken out of use.
type Exclusion struct {
	Link Link
	Plan uint64
	// Kind is that of the plan.
	Kind PlanKind
	// Down is set while the port that the link leaves is reported down.
	Down bool
}

// A Watch says when a host's NICs were being probed, oldest span first.
type Watch struct {
	Host  string
	Spans []Span
}

// A Span is a stretch of time. To is zero while it lasts.
type Span struct {
	From, To time.Time
}

// A Horizon bounds the time about which the controller can speak.
type Horizon struct {
	// Forgotten is the end of the latest incident that is no longer kept.
	Forgotten time.Time
	// Alive is when the controller was last known to be running.
	Alive time.Time
}

// A SwitchRecord is what is remembered of a switch.
type SwitchRecord struct {
	Name string
	// Programmed is set once the switch holds Weft's routes. Others send it
	// traffic only then.
	Programmed bool
	Ports      []CabledPort
}

// A CabledPort is a switch port with a known far end.
type CabledPort struct {
	Name   string
	Number PortNumber
	Peer   Port
}
