package models

import "time"

// A HoldState says how far a hold has got. Later releases may add states.
type HoldState string

// The states of a hold.
const (
	// HoldDraining waits for the switches, and then for the counters to fall.
	HoldDraining HoldState = "draining"
	// HoldDrained has had its traffic go. What a forced hold cuts off must stop by itself.
	HoldDrained HoldState = "drained"
	// HoldInUse carries traffic after all, because there is no other way.
	HoldInUse HoldState = "in-use"
	// HoldReturning has been released, and its links wait for clean probes.
	HoldReturning HoldState = "returning"
	// HoldEnded keeps nothing out of use any more, though another hold or an
	// incident may.
	HoldEnded HoldState = "ended"
)

// A Hold keeps traffic off some cables and switches until it is released.
type Hold struct {
	ID    uint64
	State HoldState
	// Places are switches, and links that stand for their cables.
	Places        []Place
	Owner, Reason string
	// Forced is set if it may cut off NICs or breach the floor.
	Forced bool
	// Due is when it should have been released, or zero. Nothing happens then but
	// that it becomes Overdue.
	Created, Due time.Time
	Overdue      bool
	Released     time.Time
	// Note adds to the State, in words.
	Note string
}

// A Window is a time of maintenance, in which news of some places is silenced.
type Window struct {
	ID uint64
	// Places are switches, hosts, and links that stand for their cables.
	Places        []Place
	Owner, Reason string
	From, Until   time.Time
}

// A Freeze stops automatic change. Its zero value is no freeze.
type Freeze struct {
	Since      time.Time
	By, Reason string
	// Silent names the switches and hosts whose silence caused it. It is empty if a
	// person asked for the freeze, which only a person can then end.
	Silent []string
}

// On reports whether there is a freeze.
func (f Freeze) On() bool { return !f.Since.IsZero() }
