package models

import "net/netip"

// Forwarding is everything that one switch is meant to hold. It is a state and
// not a command: each replaces the one before, and whoever applies it works out
// the difference. It is shared between goroutines and must not be changed.
type Forwarding struct {
	Switch string
	// Revision grows with each Forwarding, and comes back in Written.
	Revision uint64
	// Prefixes are the switch's own. It answers ARP and neighbour solicitation
	// for them, and drops what is addressed to them and has no host route.
	Prefixes []netip.Prefix
	Hosts    []HostRoute
	Groups   []Group
	// FlowPins yield only to a weight of zero, and ProbePins to none.
	FlowPins  []Pin
	ProbePins []Pin
	// Trunks are the ports that lead to other switches.
	Trunks []PortNumber
	ACL    []ACLRule
	MTUs   []PortMTU
	Trace  TraceSettings
	// SampleRate is the number of forwarded packets to sample in a second.
	SampleRate Rate
}

// A PortMTU is the largest IP packet, in bytes, that may leave by a port.
type PortMTU struct {
	Port PortNumber
	MTU  uint16
}

// A HostRoute delivers one address to the NIC on a port.
type HostRoute struct {
	Address netip.Addr
	Port    PortNumber
	MAC     MAC
}

// A Destination names a leaf and its pod. Neither number is zero for a real
// leaf. As a pattern, a zero field matches anything.
type Destination struct {
	Pod, Leaf uint16
}

// A Route sends a prefix towards the leaf that owns it.
type Route struct {
	Prefix netip.Prefix
	To     Destination
}

// A Group is a set of equal-cost next hops and the routes that use it.
type Group struct {
	// Ports follow the cabling, in rising order, whatever the health of the links.
	Ports  []PortNumber
	Routes []Route
	// Weightings are defaults and exceptions: the most specific that matches a
	// route applies, and with none the ports share its traffic equally.
	Weightings []Weighting
}

// A Weighting splits the traffic to some destinations over a group's ports.
type Weighting struct {
	// Match is every destination, one pod or one leaf.
	Match Destination
	// Weights run parallel to the group's ports, and are not all zero.
	Weights []uint16
}

// A Pin sends one flow out of one port.
type Pin struct {
	Flow Flow
	Port PortNumber
}

// Written reports the outcome of bringing a switch to a Forwarding.
type Written struct {
	Switch   string
	Revision uint64
	// Updates counts the entries that were inserted, changed or deleted.
	Updates int
	// Repaired is set if the switch had strayed from what it was last given, or
	// might have, so that flows may have moved without the controller's asking.
	Repaired bool
	// Failure is empty if the switch now holds the revision.
	Failure string
}
