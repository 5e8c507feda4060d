package models

import (
	"net/netip"
	"strings"
	"time"
)

// An IncidentKind says what sort of fault an incident is. Later releases may
// add kinds.
type IncidentKind string

// The kinds of incident.
const (
	// KindLoss is a link that loses packets, in one direction.
	KindLoss IncidentKind = "loss"
	// KindDown is a cable with a port that is reported down.
	KindDown IncidentKind = "down"
	// KindFlap is a cable that keeps going down and coming up.
	KindFlap IncidentKind = "flap"
	// KindCorruption is a link whose receiver counts frames with a bad FCS.
	KindCorruption IncidentKind = "corruption"
	// KindSwitch is a switch that loses packets on all its ports, or is off.
	KindSwitch IncidentKind = "switch"
	// KindPrefixHole loses all packets to one prefix, and no others.
	KindPrefixHole IncidentKind = "prefix-black-hole"
	// KindFlowHole loses all packets of some 5-tuples, and no others.
	KindFlowHole IncidentKind = "flow-black-hole"
	// KindMTU loses large packets only.
	KindMTU IncidentKind = "mtu"
	// KindLoop sends packets round until their TTL ends.
	KindLoop IncidentKind = "loop"
	// KindPayload delivers packets with changed bits and a good FCS.
	KindPayload IncidentKind = "payload"
	// KindCongestion is a link that is offered more than it can carry.
	KindCongestion IncidentKind = "congestion"
	// KindPauseStorm is a NIC or a switch whose PFC frames hold up the links to it.
	KindPauseStorm IncidentKind = "pause-storm"
	// KindNIC is a NIC, or its cable, that loses packets.
	KindNIC IncidentKind = "nic"
	// KindDeadHost is a host whose agent and NICs have all fallen silent.
	KindDeadHost IncidentKind = "dead-host"
	// KindStalledAgent is an agent that has stopped reporting, on a host whose NICs are up.
	KindStalledAgent IncidentKind = "stalled-agent"
	// KindNICFlap is a NIC whose host keeps seeing it go down and come up.
	KindNICFlap IncidentKind = "nic-flap"
	// KindGID is an RDMA NIC that has no RoCEv2 GID for an address of its own.
	KindGID IncidentKind = "gid"
	// KindNICMTU is a NIC whose RDMA MTU is below that of its peers.
	KindNICMTU IncidentKind = "nic-mtu"
	// KindPCIe is a NIC whose PCIe link is slower or narrower than it could be.
	KindPCIe IncidentKind = "pcie"
	// KindSlowHost is a host that keeps holding its agent up.
	KindSlowHost IncidentKind = "slow-host"
	// KindMiscabled is cabling that differs from what the config intends.
	KindMiscabled IncidentKind = "miscabled"
	// KindUnresolved is a loss that the evidence cannot yet pin on one of its
	// candidates. It takes another kind once it can.
	KindUnresolved IncidentKind = "unresolved"
)

// OfHost reports whether it is a kind that a host finds in itself, as an Ailment.
func (k IncidentKind) OfHost() bool {
	return k == KindNICFlap || k == KindGID || k == KindNICMTU || k == KindPCIe || k == KindSlowHost
}

// A Place is a link or a node, or what either does with one prefix.
type Place struct {
	Link   Link
	Node   string
	Prefix netip.Prefix
}

// String names the place.
func (p Place) String() string {
	name := p.Node
	if name == "" {
		name = p.Link.String()
	}
	if p.Prefix.IsValid() {
		name += ", to " + p.Prefix.String()
	}
	return name
}

// An Incident is a located fault with its evidence, its confidence and its
// history.
type Incident struct {
	ID uint64
	// Key never changes, and no other open incident has it. The same sort of fault
	// at the same place gets it again.
	Key  string
	Kind IncidentKind
	// Link is the faulty direction. For KindDown it stands for the whole cable,
	// and starts at the port that was reported down.
	// It is zero where the place is a Node, or is one of several Candidates.
	Link       Link
	Node       string
	Candidates []Place
	// Prefix is set if only packets to it suffer, and Flows holds some 5-tuples
	// that suffer where others do not.
	Prefix netip.Prefix
	Flows  []Flow
	// Began is the first sign of the fault, and Opened the verdict.
	Began, Opened time.Time
	// Exposed holds the latest spans in which traffic met the fault, oldest first.
	Exposed []Span
	// Closed is zero while the incident is open.
	Closed time.Time
	// Loss is the share lost of Probed probes, or of that many packets where
	// counters are the witness. A verdict comes at the first run of losses that
	// allows one, so it starts high, and settles as probing goes on.
	Loss     Share
	Interval Interval
	Probed   uint64
	// Confidence is the probability of this explanation against its best rival.
	Confidence Share
	Evidence   Evidence
	Testimony  Testimony
	// Drained is set while traffic is steered off the link.
	Drained bool
	// OnProbation is set while the link has traffic again so that counters can judge it.
	OnProbation bool
	// Relapses counts the times in a row that the place has failed soon after its return.
	Relapses int
	// Acknowledged is when AcknowledgedBy took it on, or zero.
	Acknowledged   time.Time
	AcknowledgedBy string
	Ticket         string
	// Window is the id of the maintenance window that silences it, or 0.
	Window uint64
	// Untold is set while all news of it has been silenced.
	Untold bool
	// Action says what the controller is doing about the fault, or why it is not.
	Action string
	// NextStep says what the operator should do.
	NextStep string
	// History holds the first entry and the latest ones, oldest first.
	History []Entry
}

// Open reports whether the fault is still there, as far as Weft knows.
func (i Incident) Open() bool { return i.Closed.IsZero() }

// Place returns where the fault is, which is zero while it is unresolved.
func (i Incident) Place() Place { return Place{Link: i.Link, Node: i.Node, Prefix: i.Prefix} }

// Where names the place, or the candidates for it.
func (i Incident) Where() string {
	if len(i.Candidates) == 0 {
		return i.Place().String()
	}
	var places []string
	for _, place := range i.Candidates {
		places = append(places, place.String())
	}
	return strings.Join(places, " or ")
}

// Testimony is what each source of evidence said about an incident, in words.
type Testimony struct {
	Hosts, Copies string
	// Counters covers all that came over gNMI, port state and LLDP too.
	Counters string
	// Rival is the next best explanation.
	Rival string
}

// Evidence is what a verdict of loss rests on.
type Evidence struct {
	// Lost of Sent probes were lost on the link, on this many Lanes.
	Sent, Lost uint64
	Lanes      int
	// Mirrored counts the lost probes whose last copy shows them leaving by the
	// link.
	Mirrored uint64
	// Rival is the link that explains the losses next best, or zero if that is
	// no link.
	Rival Link
}

// An Entry is a line in an incident's history.
type Entry struct {
	Time time.Time
	Text string
}

// A NewsKind says what a piece of news is about. Later releases may add kinds.
type NewsKind string

// The kinds of news.
const (
	NewsTopology       NewsKind = "topology"
	NewsSwitch         NewsKind = "switch"
	NewsAgent          NewsKind = "agent"
	NewsWeights        NewsKind = "weights"
	NewsIncidentOpened NewsKind = "incident-opened"
	NewsIncidentUpdate NewsKind = "incident-updated"
	NewsIncidentClosed NewsKind = "incident-closed"
	NewsPlan           NewsKind = "plan"
	NewsHold           NewsKind = "hold"
	// NewsHoldAlert is a hold that is overdue, or is carrying traffic.
	NewsHoldAlert NewsKind = "hold-alert"
	NewsFreeze    NewsKind = "freeze"
	NewsWindow    NewsKind = "window"
	// NewsProbing is the stop of all probing, or its start.
	NewsProbing NewsKind = "probing"
	// NewsController is about the controller itself: its config, store or leadership.
	NewsController NewsKind = "controller"
)

// News is something that the controller noticed or did.
type News struct {
	// Seq is given when the news is stored, and rises by one from 1.
	Seq  uint64
	Time time.Time
	Kind NewsKind
	Text string
	// Incident is set for the three kinds about incidents.
	Incident *Incident
	// Plan and Hold are the ids of what it is about, or 0.
	Plan, Hold uint64
	// Silenced news is of a place in a maintenance window. It is kept, and nobody is
	// notified of it.
	Silenced bool
}
