package telemetry

import (
	"strconv"

	"github.com/openconfig/gnmi/proto/gnmi"

	"github.com/weft-sdn/weft/models"
)

// counterPath recognises /interfaces/interface[name=port]/state/counters/leaf.
func counterPath(elems []*gnmi.PathElem) (port, leaf string, ok bool) {
	if len(elems) != 5 || elems[3].GetName() != "counters" || elems[2].GetName() != "state" ||
		elems[1].GetName() != "interface" || elems[0].GetName() != "interfaces" {
		return "", "", false
	}
	return elems[1].GetKey()["name"], elems[4].GetName(), true
}

// portCounters are the latest totals of a port.
type portCounters struct {
	totals models.Counters
	// parts are what each queue and priority adds to them.
	parts map[part]uint64
}

// countersOf returns nil for a port that there is no room for.
func (s *state) countersOf(port string) *portCounters {
	if s.counters[port] == nil && len(s.counters) < maxPorts {
		s.counters[port] = &portCounters{}
	}
	return s.counters[port]
}

// count records a counter, and reports whether it was one that Weft reads.
func (s *state) count(port, leaf string, value *gnmi.TypedValue) bool {
	total, ok := counterValue(value)
	counters := s.countersOf(port)
	if !ok || counters == nil {
		return false
	}
	slot := counterSlot(&counters.totals, leaf)
	if slot != nil {
		*slot = total
	}
	return slot != nil
}

func counterSlot(c *models.Counters, leaf string) *uint64 {
	switch leaf {
	case "in-octets":
		return &c.InOctets
	case "in-pkts":
		return &c.InPackets
	case "in-errors":
		return &c.InErrors
	case "in-fcs-errors":
		return &c.InFCSErrors
	case "in-discards":
		return &c.InDiscards
	case "out-octets":
		return &c.OutOctets
	case "out-pkts":
		return &c.OutPackets
	case "out-discards":
		return &c.OutDiscards
	default:
		return nil
	}
}

// counterValue takes a counter in any of the types that switches use for one,
// and never through a float, which would round a large one.
func counterValue(value *gnmi.TypedValue) (uint64, bool) {
	switch v := value.GetValue().(type) {
	case *gnmi.TypedValue_UintVal:
		return v.UintVal, true
	case *gnmi.TypedValue_IntVal:
		return uint64(v.IntVal), v.IntVal >= 0
	case *gnmi.TypedValue_StringVal:
		n, err := strconv.ParseUint(v.StringVal, 10, 64)
		return n, err == nil
	default:
		return 0, false
	}
}
