package models

import "time"

// Health is what a host says of itself.
type Health struct {
	NICs     []NICHealth
	Ailments []Ailment
}

// NICHealth is what a host says of one NIC.
type NICHealth struct {
	Name string
	// Device is its RDMA device and port, as in "mlx5_0/1", or empty.
	Device string
	// MTU is its RDMA MTU in bytes, or zero if it has no RoCE port.
	MTU int
	// Unusable is set while it can carry no RoCE, as when it lacks a GID.
	Unusable bool
	// Counters count all of its RDMA traffic since the agent started.
	Counters RDMACounters
	// SendTime is how long probes have lately taken from the agent to the wire, or zero
	// if the NIC does not say when they leave.
	SendTime time.Duration
}

// RDMACounters are what a NIC has seen of loss and congestion in the jobs' own traffic.
type RDMACounters struct {
	Retransmits, SequenceErrors uint64
	// CongestionNotices are those that it sent, for packets that came marked with ECN,
	// and those that it acted on.
	CongestionNotices uint64
}

// An Ailment is a fault that a host has found in itself, and still has.
type Ailment struct {
	// Kind is one for which IncidentKind.OfHost is true.
	Kind IncidentKind
	// NIC is empty if it concerns the whole host.
	NIC string
	// Text says what is wrong, and what to change.
	Text string
}

// A Pause says who stopped all probing, and why. It is zero while probes run.
type Pause struct {
	Since      time.Time
	By, Reason string
}

// On reports whether probing is stopped.
func (p Pause) On() bool { return !p.Since.IsZero() }

// NICStatus is what the controller knows of one NIC that has an agent.
type NICStatus struct {
	Host string
	NICHealth
	// Transport is "verbs" if it probes with RoCE.
	Transport string
	// Ailments holds the texts of its own.
	Ailments []string
}
