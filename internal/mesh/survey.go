package mesh

import (
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

// maxSamples bounds the delays kept for each lane.
const maxSamples = 64

// A Survey is all that is known of a host.
type Survey struct {
	// NICs are those that were probed, and Lanes run between them.
	NICs  []string
	Lanes []Lane
	// Faults are what the host found in itself, such as a NIC that is down.
	Faults []Fault
	// Obstacles are settings of the host that may stop a NIC's probes. They are faults
	// once nothing passes between it and some other.
	Obstacles []Fault
	// Remarked counts the probes that arrived in another class, the last of them with the DSCP in Class.
	Remarked uint64
	Class    uint8
}

// A Fault needs no probe to show it. Its NIC is empty if it is the whole host's.
type Fault struct{ NIC, Text string }

// A Lane is one 5-tuple from NIC to NIC, and what became of its probes.
type Lane struct {
	From, To string
	Src, Dst netip.AddrPort
	// RoCE says that the NIC chose the ports on the wire.
	RoCE bool
	// Large is the size of every fourth probe, as an IP packet.
	Large uint16

	// Late is a part of Arrived, and LostLarge of Lost.
	Arrived, Late, Lost, LostLarge int
	// Unsent probes never left, the last of them for Cause. Bypassed ones crossed no switch.
	Unsent, Bypassed int
	Cause            string
	// Held ones were not sent in time, which the network can cause. They are not among the unsent.
	Held int
	// Voided ones count for nothing, since the receiver may have dropped some of them itself.
	Voided int

	whole, wire []time.Duration
	timed       int
}

// Time records a probe's delay from program to program, and the part of it between
// timestamps, which is zero where there are none.
func (l *Lane) Time(whole, wire time.Duration) {
	if len(l.whole) < maxSamples {
		l.whole, l.wire = append(l.whole, whole), append(l.wire, wire)
	} else {
		l.whole[l.timed%maxSamples], l.wire[l.timed%maxSamples] = whole, wire
	}
	l.timed++
}

// Plan lays lanes each way between every two NICs, on their first addresses of a family
// that they share. A pair keeps to one family, or a fault in the other would look like
// one of some 5-tuples.
func Plan(nics []models.NIC, roce []string, o Options) Survey {
	var s Survey
	for _, from := range nics {
		s.NICs = append(s.NICs, from.Name)
		for _, to := range nics {
			src, dst, ok := addresses(from, to)
			for i := 1; ok && from.Name != to.Name && i <= o.LanesPerPair; i++ {
				s.Lanes = append(s.Lanes, Lane{
					From: from.Name, To: to.Name, Src: netip.AddrPortFrom(src, o.Port+uint16(i)), Dst: netip.AddrPortFrom(dst, o.Port),
					RoCE: slices.Contains(roce, from.Name) && slices.Contains(roce, to.Name), Large: min(from.MTU, to.MTU),
				})
			}
		}
	}
	return s
}

func addresses(from, to models.NIC) (src, dst netip.Addr, ok bool) {
	for _, a := range from.Addresses {
		for _, b := range to.Addresses {
			if a.Addr().Is4() == b.Addr().Is4() {
				return a.Addr(), b.Addr(), true
			}
		}
	}
	return src, dst, false
}
