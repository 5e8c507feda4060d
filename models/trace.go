package models

import "time"

// The limits of tracing.
const (
	// MaxTraces can run at a time.
	MaxTraces = 4
	// MaxTracePackets is the largest packet budget.
	MaxTracePackets = 10_000
	MinTraceTime    = 100 * time.Millisecond
	MaxTraceTime    = 24 * time.Hour
)

// TraceSettings hold for all the traces of a fabric.
type TraceSettings struct {
	// Rate is the most packets that one trace samples in a second.
	Rate Rate
	// PeriodMask is the one DSCP bit that alternates while packets are counted, and
	// Period how often.
	PeriodMask uint8
	Period     time.Duration
}

// A TraceMode says which packets a trace follows, and how closely.
type TraceMode string

// The modes.
const (
	// TraceSample has every switch report a limited number of the flow's packets.
	TraceSample TraceMode = "sample"
	// TraceCount counts all of them on every link, period by period (RFC 9341).
	TraceCount TraceMode = "count"
	// TraceInject follows packets of Weft's making, which no host receives.
	TraceInject TraceMode = "inject"
)

// A TraceRequest asks for a trace. Its zero fields take defaults.
type TraceRequest struct {
	Actor  string
	Mode   TraceMode
	Filter Filter
	// Packets is the budget, which counting does not have. The trace ends when that
	// is spent, or after For.
	Packets int
	For     time.Duration
	// Capture asks for the copies themselves, and Payload for more of each than its headers.
	Capture, Payload bool
	// Size, as an IP packet in bytes, and TTL are those of injected packets.
	Size uint16
	TTL  uint8
}

// A TraceState says how far a trace has come. Later releases may add states.
type TraceState string

// The states. The last two are final.
const (
	TraceStarting TraceState = "starting"
	TraceRunning  TraceState = "running"
	// TraceClosing takes no more packets, and waits for the switches' counts.
	TraceClosing TraceState = "closing"
	TraceDone    TraceState = "done"
	// TraceRefused has no verdict. What it had written is gone from every switch that answers.
	TraceRefused TraceState = "refused"
)

// Final reports whether a trace in this state is over.
func (s TraceState) Final() bool { return s == TraceDone || s == TraceRefused }

// A Cause is what became of traced packets. Later releases may add causes.
type Cause string

// The causes.
const (
	CauseDelivered    Cause = "delivered"
	CauseNeverEntered Cause = "never-entered"
	CauseDenied       Cause = "acl-deny"
	CauseNoRoute      Cause = "no-route"
	CauseTTLExpired   Cause = "ttl-expired"
	CauseLoop         Cause = "loop"
	CausePoliced      Cause = "policer"
	CauseMTU          Cause = "mtu"
	CauseQueue        Cause = "queue-drop"
	CauseWire         Cause = "lost-on-wire"
	CauseUnknown      Cause = "unknown"
)

// A Finding is where and why some of a trace's packets ended.
type Finding struct {
	Cause Cause
	// Switch is the one that dropped them, or sent them last. Link is the one that
	// they were leaving it by, if they got that far. For packets that never entered, it
	// is the source's link into the fabric, if the filter names a NIC.
	Switch string
	Link   Link
	// Rule names the ACL rule that denied or policed them.
	Rule    string
	Packets uint64
	// Text says all this in a sentence, with how it is known.
	Text string
}

// A TraceHop is one switch on a path.
type TraceHop struct {
	// Switch is empty for a stretch that no copy showed.
	Switch string
	// In and Out are ports. Out is empty where the packets were dropped before one was chosen.
	In, Out string
	// Copies is the number of the path's packets that the switch reported. With
	// none, the hop follows from the cabling and from other packets of the flow.
	Copies int
	Rule   Rule
	// QueueDepth is the most packets that one of them found ahead of it.
	QueueDepth uint32
	// Causes are those of the findings at this hop and on the link out of it.
	Causes []Cause
}

// A TracePath is a way that packets took. A loop shows each of its hops once.
type TracePath struct {
	// From is the NIC that they came from, and To the one that they were sent to, if known.
	From, To Port
	Hops     []TraceHop
	Packets  int
	// Flow is the first of the Flows different 5-tuples that went this way.
	Flow  Flow
	Flows int
}

// A TracedPacket is one that some switch reported.
type TracedPacket struct {
	// ID is that of its TraceFrames.
	ID     uint32
	Flow   Flow
	Length uint32
	// Path is an index into the trace's Paths. The packet is known to have got to
	// the first Reached of its hops.
	Path, Reached int
	// Cause is CauseUnknown where its own copies and the counts leave a choice.
	Cause Cause
}

// A LinkCount is what the switches at its ends counted of a trace's packets on a link.
type LinkCount struct {
	Link Link
	// Queued were put into its queue, and Sent came out. A host counts nothing, so on a
	// link to or from one Sent and Received are the same.
	Queued, Sent, Received uint64
}

// A TracePeriod is the count of the packets that were given one colour.
type TracePeriod struct {
	// Number rises by one from 1.
	Number             int
	From, To           time.Time
	Entered, Delivered uint64
	// Links are those that carried any, and Findings the losses.
	Links    []LinkCount
	Findings []Finding
}

// A TraceFrame is a copy, as a capture shows it.
type TraceFrame struct {
	// Time is when the controller took it in.
	Time time.Time
	// Port is where the packet left, or where it came in if it was Dropped.
	Port    Port
	Dropped Cause
	Packet  uint32
	// Data is the start of a frame of so many bytes.
	Data   []byte
	Length uint32
}

// A Trace is how one stands. It is shared, and must not be changed.
type Trace struct {
	ID uint64
	// Request has its defaults filled in.
	Request TraceRequest
	State   TraceState
	// Refusal is set in the state TraceRefused.
	Refusal        *Refusal
	Started, Ended time.Time

	// Entered and Delivered come from copies while packets are sampled, and from the
	// switches' counters in the end.
	Entered, Delivered uint64
	// Copies counts those that came, without repeats, and LostCopies those that
	// the counters say should have come too.
	Copies, LostCopies uint64

	// The rest is set once it is done. Verdict is the first of the Findings, which are
	// the losses by size and then the deliveries.
	Verdict  Finding
	Findings []Finding
	// Paths come by their number of packets, and Packets as they were first reported.
	Paths   []TracePath
	Packets []TracedPacket
	// Links add up all periods.
	Links []LinkCount
	// Notes say what limits the result, such as a switch that did not answer.
	Notes []string
}

// TraceNews is what a step has for whoever asked for a trace.
type TraceNews struct {
	Trace Trace
	// Periods and Frames are those since the last news.
	Periods []TracePeriod
	Frames  []TraceFrame
}
