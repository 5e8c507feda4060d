package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// The defaults of a request.
const (
	samplePackets = 50
	sampleTime    = 5 * time.Second
	countTime     = time.Minute

	injectPackets = 5
	injectSize    = 160 // room for the longest headers
	injectTTL     = 64
	injectSrcPort = 0xc000
	injectDstPort = 9 // discard
	maxInjectSize = 9216
)

func refuse(ground models.Ground, format string, args ...any) *models.Refusal {
	return &models.Refusal{Ground: ground, Text: fmt.Sprintf(format, args...)}
}

// complete checks a request, and fills in its defaults.
func (t *Tracer) complete(r models.TraceRequest) (models.TraceRequest, *models.Refusal) {
	r.Mode = cmp.Or(r.Mode, models.TraceSample)
	if problem := t.objection(r); problem != "" {
		return r, refuse(models.GroundInvalid, "%s", problem)
	}
	switch r.Mode {
	case models.TraceCount:
		r.For = cmp.Or(r.For, countTime)
	case models.TraceInject:
		r.Packets, r.Size, r.TTL = cmp.Or(r.Packets, injectPackets), cmp.Or(r.Size, injectSize), cmp.Or(r.TTL, injectTTL)
		r.For, r.Filter = cmp.Or(r.For, sampleTime), specify(r.Filter)
	default:
		r.Packets, r.For = cmp.Or(r.Packets, samplePackets), cmp.Or(r.For, sampleTime)
	}
	return r, nil
}

func (t *Tracer) objection(r models.TraceRequest) string {
	if err := r.Filter.Check(); err != nil {
		return err.Error()
	}
	f, counting, injecting := r.Filter, r.Mode == models.TraceCount, r.Mode == models.TraceInject
	switch {
	case !counting && !injecting && r.Mode != models.TraceSample:
		return "the mode must be sample, count or inject"
	case r.Packets < 0 || r.Packets > models.MaxTracePackets:
		return fmt.Sprintf("a trace follows from 1 to %d packets; to watch more, count them", models.MaxTracePackets)
	case r.For != 0 && (r.For < models.MinTraceTime || r.For > models.MaxTraceTime):
		return fmt.Sprintf("a trace lasts from %s to %.0fh, not %s", models.MinTraceTime, models.MaxTraceTime.Hours(), r.For)
	case counting && r.Packets != 0:
		return "counting takes every packet, so it has no budget; limit its time"
	case counting && r.Capture:
		return "counting makes no copies, so there is nothing to capture"
	case counting && t.config.Settings.PeriodMask == 0:
		return "counting needs a DSCP bit that is clear in probes.dscp besides probes.mirror_bit, and there is none"
	case r.Payload && !r.Capture:
		return "payloads are only for a capture"
	case !injecting && (r.Size != 0 || r.TTL != 0):
		return "a size and a TTL are only for injected packets"
	case f.DstPort == t.config.Probes.Port && cmp.Or(f.Protocol, models.ProtocolUDP) == models.ProtocolUDP:
		return fmt.Sprintf("UDP to port %d is Weft's probes, which traces leave alone", f.DstPort)
	case injecting:
		return t.injectionObjection(r)
	}
	return ""
}

func (t *Tracer) injectionObjection(r models.TraceRequest) string {
	const leastSize = 28
	f := r.Filter
	single := func(m models.Match) bool { return m.Src.IsSingleIP() && m.Dst.IsSingleIP() }
	switch {
	case !single(f.Match):
		return "an injected packet needs one source address and one destination address"
	case (f.Inner.Src.IsValid() || f.Inner.Dst.IsValid()) && !single(f.Inner):
		return "an injected packet needs one inner source address and one inner destination address, or neither"
	case r.Size != 0 && (r.Size < leastSize || r.Size > maxInjectSize):
		return fmt.Sprintf("an injected packet has from %d to %d bytes", leastSize, maxInjectSize)
	case len(t.owners(f.Src)) == 0:
		return fmt.Sprintf("no leaf owns %s, so there is nowhere to inject it; see weft topology", f.Src.Addr())
	}
	return ""
}

// specify narrows a filter of single addresses to one packet.
func specify(f models.Filter) models.Filter {
	fill := func(m *models.Match, dstPort uint16) {
		if m.Protocol = cmp.Or(m.Protocol, models.ProtocolUDP); m.Protocol == models.ProtocolUDP || m.Protocol == models.ProtocolTCP {
			m.SrcPort, m.DstPort = cmp.Or(m.SrcPort, injectSrcPort), cmp.Or(m.DstPort, dstPort)
		}
	}
	switch {
	case f.Tunnelled() || f.Protocol != models.ProtocolTCP && (f.DstPort == models.PortVXLAN || f.DstPort == models.PortVXLANLinux):
		f.VNI.Set, f.Inner.Src, f.Inner.Dst = true, cmp.Or(f.Inner.Src, f.Src), cmp.Or(f.Inner.Dst, f.Dst)
		fill(&f.Match, models.PortVXLAN)
		fill(&f.Inner, injectDstPort)
	case f.QueuePair.Set:
		fill(&f.Match, models.PortRoCE)
	default:
		fill(&f.Match, injectDstPort)
	}
	return f
}

// owners returns the leaves at which packets from a prefix should come in.
func (t *Tracer) owners(src netip.Prefix) []fabric.NodeID {
	g := t.graph
	if port := t.accessPort(src.Addr()); src.IsSingleIP() && port != fabric.NoLink {
		return []fabric.NodeID{g.From(port)}
	}
	return slices.DeleteFunc(slices.Clone(g.Leaves), func(leaf fabric.NodeID) bool {
		return src.IsValid() && !slices.ContainsFunc(g.Nodes[leaf].Prefixes, src.Overlaps)
	})
}

// accessPort returns the switch port of the NIC that has an address, or NoLink.
func (t *Tracer) accessPort(address netip.Addr) fabric.LinkID {
	if nic := t.graph.NIC(address); nic != fabric.NoLink {
		return t.graph.Reverse(nic)
	}
	return fabric.NoLink
}
