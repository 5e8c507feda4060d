package models

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

// A BitRate is a number of bits a second.
type BitRate float64

var bitRateForm = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([kKMGT]?)(?:bit/s|bps)$`)

// ParseBitRate reads a rate such as "10Mbit/s". It minds case, since MBps and Mbps differ eightfold.
func ParseBitRate(s string) (BitRate, error) {
	const least, most = 1e3, 10e12
	var bits float64
	if match := bitRateForm.FindStringSubmatch(s); match != nil {
		bits, _ = strconv.ParseFloat(match[1], 64)
		bits = math.Round(bits * map[string]float64{"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}[match[2]])
	}
	if bits < least || bits > most {
		return 0, fmt.Errorf("%q is not a rate from 1kbit/s to 10Tbit/s, written with its unit, such as 10Mbit/s or 2.5Gbit/s", s)
	}
	return BitRate(bits), nil
}

// String returns three significant digits and a unit, as in "12.5 Gb/s".
func (r BitRate) String() string {
	value, units := float64(r), []string{"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"}
	for len(units) > 1 && math.Abs(value) >= 999.5 {
		value, units = value/1000, units[1:]
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return fmt.Sprint(strconv.FormatFloat(rounded, 'f', -1, 64), " ", units[0])
}

// BalanceSettings say how flows are found and spread.
type BalanceSettings struct {
	// SampleRate is the number of packets that each switch samples in a second. With
	// zero, no flow is found.
	SampleRate Rate
	// Large is the share of its NIC's speed from which a flow counts as large.
	Large Share
	// Linger is how long a large flow, and its pins, outlast its last packet.
	Linger time.Duration
	// Pins is the most flow pins on one switch. With zero, no flow is placed.
	Pins int
	// Weights allows next hops to be weighted by capacity and load.
	Weights bool
}

// MaxWorkload is the most lines that a workload may have.
const MaxWorkload = 20_000

// A Transfer is a line of a workload: the flows between two hosts, two NICs or two addresses.
type Transfer struct {
	// From and To are NICs, or hosts if they have no Name. They are zero where the Match has an address.
	From, To Port
	// With single addresses and both ports it is one flow, whose path a survey can find while it is idle.
	Match Match
}

// A FlowQuery selects flows. The zero query selects all the large ones.
type FlowQuery struct {
	// Workload selects its own flows, of any size, in place of those.
	Workload []Transfer
	// Through keeps those that cross a port's cable in either direction, or with no Name a node.
	Through Port
}

// A LargeFlow is one that is followed by itself.
type LargeFlow struct {
	Flow Flow
	// From and To are its NICs, as far as they are known.
	From, To Port
	// Rate is what it has lately sent. Demand is what it would send if no link between switches held it back.
	Rate, Demand BitRate
	// Path leads from NIC to NIC. Unless it is Located, it is only the part that has been seen from the start.
	Path    []Link
	Located bool
	Pinned  bool
	// Seen is when a packet of it was last sampled, and zero for one that is known only from a survey.
	Seen time.Time
}

// A FlowList answers a FlowQuery.
type FlowList struct {
	// Flows come by falling rate.
	Flows []LargeFlow
	// Unmatched are the indices of the workload's lines that have no flow.
	Unmatched []int
	// Surveying is set while a survey is looking for paths.
	Surveying bool
	Notes     []string
}
