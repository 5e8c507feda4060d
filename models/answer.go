package models

import "time"

// A Blame is the answer to "was it the network?".
type Blame string

// The answers.
const (
	BlameNetwork Blame = "network"
	BlameHost    Blame = "host"
	// BlameClean says that the hosts' paths were watched, and nothing happened.
	BlameClean Blame = "clean"
	// BlameNotCovered says that nothing was seen, and that this proves little.
	BlameNotCovered Blame = "not-covered"
)

// An Answer says what happened on the paths between some hosts in a span of time.
type Answer struct {
	Blame  Blame
	Reason string
	// Happenings come most harmful first.
	Happenings []Happening
	// Watched is the share of the hosts' time for which they were being probed.
	Watched Share
	// Gaps say what Weft could not see.
	Gaps []string
}

// A Happening is an incident, or something too brief to be one.
type Happening struct {
	// Incident is 0 for what was too brief.
	Incident uint64
	Kind     IncidentKind
	Where    string
	// Blame is BlameNetwork or BlameHost.
	Blame Blame
	// The hosts' traffic met it For so long, From one time To another.
	From, To time.Time
	For      time.Duration
	Loss     Share
	// Exposure is the share of the traffic among the hosts that ECMP sends its way.
	Exposure Share
	// Harm is the time for which all of that traffic would have to stop, to lose
	// as many packets.
	Harm time.Duration
}
