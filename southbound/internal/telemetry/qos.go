package telemetry

import (
	"cmp"
	"slices"

	"github.com/openconfig/gnmi/proto/gnmi"

	"github.com/weft-sdn/weft/models"
)

// maxParts is the most that is kept of one port: two counters each for 64 queues
// and 8 priorities.
const maxParts = 2 * (64 + 8)

// A part is one counter of one queue or priority.
type part struct{ of, leaf string }

func queuesPath() []string {
	return []string{"qos", "interfaces", "interface", "output", "queues", "queue", "state"}
}

func pausesPath() []string {
	return []string{"qos", "interfaces", "interface", "switch-priority", "state", "counters"}
}

func isQoS(elems []*gnmi.PathElem) bool { return len(elems) > 0 && elems[0].GetName() == "qos" }

// partPath recognises the counters of weft-qos.yang.
func partPath(elems []*gnmi.PathElem) (port string, p part, ok bool) {
	last := len(elems) - 1
	in := func(container []string) bool {
		return slices.EqualFunc(elems[:last], container, func(elem *gnmi.PathElem, name string) bool { return elem.GetName() == name })
	}
	switch p.leaf = elems[last].GetName(); {
	case (p.leaf == "dropped-pkts" || p.leaf == "ecn-marked-pkts") && in(queuesPath()):
		p.of = elems[5].GetKey()["name"]
	case (p.leaf == "in-pause-pkts" || p.leaf == "out-pause-pkts") && in(pausesPath()):
		p.of = elems[3].GetKey()["priority"]
	default:
		return "", part{}, false
	}
	keys := elems[2].GetKey()
	return cmp.Or(keys["interface-id"], keys["name"]), p, true // Stratum's key is "name"
}

func (p part) sum(c *models.Counters) *uint64 {
	switch p.leaf {
	case "dropped-pkts":
		return &c.QueueDrops
	case "ecn-marked-pkts":
		return &c.ECNMarks
	case "in-pause-pkts":
		return &c.InPauses
	default:
		return &c.OutPauses
	}
}

// countPart takes any update under /qos, and reports whether it changed a port's
// totals. Most samples of most queues do not, and are worth no event.
func (s *state) countPart(elems []*gnmi.PathElem, value *gnmi.TypedValue) (port string, changed bool) {
	port, p, known := partPath(elems)
	total, ok := counterValue(value)
	if !known || !ok {
		return "", false
	}
	counters := s.countersOf(port)
	if counters == nil {
		return "", false
	}
	before, kept := counters.parts[p]
	if total == before || !kept && len(counters.parts) >= maxParts {
		return "", false
	}
	if counters.parts == nil {
		counters.parts = map[part]uint64{}
	}
	counters.parts[p] = total
	*p.sum(&counters.totals) += total - before
	return port, true
}
