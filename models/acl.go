package models

// The most that one switch's ACL may have.
const (
	MaxACLRules = 256
	MaxPolicers = 64
)

// An ACLAction is what an ACLRule does to a packet.
type ACLAction string

// The actions.
const (
	ACLPermit ACLAction = "permit"
	ACLDeny   ACLAction = "deny"
	ACLPolice ACLAction = "police"
)

// An ACLRule is one line of a switch's ACL. The first that matches decides, and a packet
// that matches none passes. So do Weft's probes.
type ACLRule struct {
	Name   string
	Filter Filter
	Action ACLAction
	// A policer passes so many bytes of whole frames a second, and so many at once.
	BytesPerSecond, Burst uint64
}
