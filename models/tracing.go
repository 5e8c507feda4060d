package models

// A TraceSlot is a trace's place in the switches, from 0 to MaxTraces-1.
type TraceSlot uint8

// TraceSlots is a set of slots, with bit 0 for the first.
type TraceSlots uint8

// Has reports whether a slot is in the set.
func (s TraceSlots) Has(slot TraceSlot) bool { return s>>slot&1 != 0 }

// A TraceRule has a leaf colour the packets that come to it from hosts and match a filter.
type TraceRule struct {
	Slot   TraceSlot
	Filter Filter
	// Budget is the most packets to sample, at no more than Pace. A new Run starts it afresh.
	Budget, Run uint32
	Pace        Rate
	// Origin is the leaf's number in the ids of those packets, up to MaxTraceOrigin.
	Origin uint16
	// With no Budget, all packets are counted, in the period that Odd says.
	Odd bool
}

// MaxTraceOrigin is the highest number that a leaf can have in a packet's id.
const MaxTraceOrigin = 1<<12 - 1

// Tracing is what one switch is to do for the traces. Like a Forwarding it is a state,
// and must not be changed. A switch that has been given none holds no rules.
type Tracing struct {
	Switch string
	// Revision grows with each Tracing, and comes back in Traced.
	Revision uint64
	Rules    []TraceRule
	// Read asks for the counts of some slots at the Ports, once the rules are in place.
	Read  TraceSlots
	Ports []PortNumber
}

// Traced answers a Tracing. If several come first, only the last is answered.
type Traced struct {
	Switch   string
	Revision uint64
	// Counts are running totals, and leave out those that are zero.
	Read   TraceSlots
	Counts []TraceTally
	// Failure is empty if the switch holds the rules. Counts are good even if it does not.
	Failure string
}

// A TraceTally is a running count of one slot's packets of one colour, at one port.
type TraceTally struct {
	Slot TraceSlot
	Odd  bool
	Port PortNumber
	// Received came in. Queued were routed to the port, and Sent got through its queue.
	Received, Queued, Sent uint64
}

// An Injection is a packet for a leaf to forward, as far as the port of its destination.
type Injection struct {
	Switch string
	Slot   TraceSlot
	Packet uint32
	// A Survey's packet is of no trace. Its copies are Surveyed.
	Survey bool
	// Filter names one flow, and in a tunnel one inner flow.
	Filter Filter
	Size   uint16
	TTL    uint8
}
