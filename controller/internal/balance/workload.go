package balance

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// maxBroad lines of a workload may have prefixes, since each of those is held against every flow.
	maxBroad = 256

	// A survey sends surveyRate packets a second, and tries a flow so many times, retryGap apart.
	// What it finds is kept for surveyLife.
	surveyRate  = 200
	surveyTries = 3
	retryGap    = 500 * time.Millisecond
	surveyLife  = 10 * time.Minute
)

func refuse(ground models.Ground, format string, args ...any) *models.Refusal {
	return &models.Refusal{Ground: ground, Text: fmt.Sprintf(format, args...)}
}

// An end is one side of a transfer: a host, a NIC or an address.
type end struct {
	node    fabric.NodeID
	nic     fabric.LinkID
	address netip.Addr
}

var anyEnd = end{node: fabric.NoNode, nic: fabric.NoLink}

func (b *Balancer) endOf(port models.Port, prefix netip.Prefix) (end, *models.Refusal) {
	g, e := b.graph, anyEnd
	node, known := g.Node(port.Node)
	switch {
	case port.Node == "" && prefix.IsSingleIP():
		e.address = prefix.Addr()
	case port.Node == "":
	case !known || !g.Nodes[node].IsHost:
		return e, refuse(models.GroundNotFound, "the workload names %q, and the fabric has no such host; see weft topology", port.Node)
	case port.Name == "":
		e.node = node
	default:
		if e.nic = g.Find(port); e.nic == fabric.NoLink {
			return e, refuse(models.GroundNotFound, "the workload names %q, and %s has no such NIC; see weft topology", port.Name, port.Node)
		}
	}
	return e, nil
}

// endsAt returns all that can stand for one side of a flow.
func (b *Balancer) endsAt(nic fabric.LinkID, address netip.Addr) []end {
	ends := []end{anyEnd, {fabric.NoNode, fabric.NoLink, address}}
	if nic != fabric.NoLink {
		ends = append(ends, end{node: fabric.NoNode, nic: nic}, end{node: b.graph.From(nic), nic: fabric.NoLink})
	}
	return ends
}

// index sorts a workload's lines by their ends.
func (b *Balancer) index(workload []models.Transfer) (map[[2]end][]int, *models.Refusal) {
	if len(workload) > models.MaxWorkload {
		return nil, refuse(models.GroundLimit, "a workload may have %d lines, not %d", models.MaxWorkload, len(workload))
	}
	lines := map[[2]end][]int{}
	for i, t := range workload {
		if err := (models.Filter{Match: t.Match}).Check(); err != nil {
			return nil, refuse(models.GroundInvalid, "transfer %d of the workload: %v", i+1, err)
		}
		from, refusal := b.endOf(t.From, t.Match.Src)
		if refusal != nil {
			return nil, refusal
		}
		to, refusal := b.endOf(t.To, t.Match.Dst)
		if refusal != nil {
			return nil, refusal
		}
		lines[[2]end{from, to}] = append(lines[[2]end{from, to}], i)
	}
	if len(lines[[2]end{anyEnd, anyEnd}]) > maxBroad {
		return nil, refuse(models.GroundLimit, "a workload may have %d lines with a prefix at both ends", maxBroad)
	}
	return lines, nil
}

// selected returns the loads of a workload's flows, or of the large ones, and the lines that have none.
func (b *Balancer) selected(workload []models.Transfer) (loads []load, unmatched []int, _ *models.Refusal) {
	if len(workload) == 0 {
		return b.present(), nil, nil
	}
	lines, refusal := b.index(workload)
	if refusal != nil {
		return nil, nil, refusal
	}
	var flows []*flow
	matched := make([]bool, len(workload))
	for _, f := range b.flows.byKey {
		if _, located := b.pathOf(f); !located && f.samples == 0 {
			continue // a survey has yet to find it, or has to again
		}
		receiver := f.exit
		if receiver != fabric.NoLink {
			receiver = b.graph.Reverse(receiver)
		}
		wanted := false
		for _, from := range b.endsAt(f.entry, f.Src.Addr()) {
			for _, to := range b.endsAt(receiver, f.Dst.Addr()) {
				for _, i := range lines[[2]end{from, to}] {
					if workload[i].Match.Contains(f.Flow) {
						matched[i], wanted = true, true
					}
				}
			}
		}
		if wanted {
			flows = append(flows, f)
		}
	}
	for i, found := range matched {
		if !found {
			unmatched = append(unmatched, i)
		}
	}
	slices.SortFunc(flows, func(f, g *flow) int { return compareFlows(f.Flow, g.Flow) })
	loads = b.measure(flows)
	b.share(loads)
	return loads, unmatched, nil
}

// surveys are the flows whose paths are to be found by injected packets.
type surveys struct {
	waiting []inquiry
	sent    time.Time
}

type inquiry struct {
	*flow
	tries int
	due   time.Time
}

// Survey starts to find the paths of a workload's 5-tuples.
func (b *Balancer) Survey(workload []models.Transfer, now time.Time) *models.Refusal {
	if _, refusal := b.index(workload); refusal != nil {
		return refusal
	}
	var keys []models.Flow
	for _, t := range workload {
		if m := t.Match; m.Src.IsSingleIP() && m.Dst.IsSingleIP() && m.SrcPort != 0 && m.DstPort != 0 {
			protocol := m.Protocol
			if protocol == 0 {
				protocol = models.ProtocolUDP
			}
			keys = append(keys, models.Flow{Src: netip.AddrPortFrom(m.Src.Addr(), m.SrcPort), Dst: netip.AddrPortFrom(m.Dst.Addr(), m.DstPort), Protocol: protocol})
		}
	}
	switch {
	case len(keys) == 0:
		return refuse(models.GroundInvalid, "only a flow with two addresses and two ports can be surveyed, and the workload has none")
	case len(b.surveys.waiting)+len(keys) > models.MaxWorkload || len(b.flows.byKey)+len(keys) > maxFlows:
		return refuse(models.GroundLimit, "too many flows are being surveyed or followed; try again in a minute")
	}
	for _, key := range keys {
		if f := b.follow(key); f.from != fabric.NoLeaf && f.to != fabric.NoLeaf {
			f.declared, b.surveys.waiting = now.Add(surveyLife), append(b.surveys.waiting, inquiry{flow: f})
		}
	}
	return nil
}

// Injections returns the packets that surveys send now.
func (b *Balancer) Injections(now time.Time) (injections []models.Injection) {
	s := &b.surveys
	b.now = now
	const burst = 100 * time.Millisecond
	for allowed := int(min(now.Sub(s.sent), burst).Seconds() * surveyRate); len(s.waiting) > 0 && b.net != nil && allowed > 0 && !now.Before(s.waiting[0].due); {
		next := s.waiting[0]
		s.waiting = s.waiting[1:]
		if _, located := b.pathOf(next.flow); located || next.tries == surveyTries {
			continue
		}
		only := func(a netip.AddrPort) netip.Prefix { return netip.PrefixFrom(a.Addr(), a.Addr().BitLen()) }
		injections = append(injections, models.Injection{Switch: b.graph.Nodes[b.graph.Leaves[next.from]].Name, Survey: true, TTL: 64, Filter: models.Filter{
			Match: models.Match{Src: only(next.Src), Dst: only(next.Dst), Protocol: next.Protocol, SrcPort: next.Src.Port(), DstPort: next.Dst.Port()},
		}})
		s.waiting, s.sent, allowed = append(s.waiting, inquiry{next.flow, next.tries + 1, now.Add(retryGap)}), now, allowed-1
	}
	return injections
}
