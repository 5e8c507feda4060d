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
