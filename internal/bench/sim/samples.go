package sim

import (
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/internal/probe"
	"github.com/weft-sdn/weft/models"
)

// A sampler takes a switch's random samples. It is the pipeline's in a steady state: the
// samples that the pipeline takes besides, in the window in which traffic rises, are left out.
type sampler struct {
	sampleRate models.Rate
	// sources are all that the switch forwards, and sums their running total.
	sources []source
	sums    []models.BitRate
}

// A source is a flow, whose path leaves the switch at some hop, or else a fluid.
type source struct {
	flow  *Flow
	at    int
	fluid *fluid
}

func (f *Fabric) gather(sw *Node) {
	sw.sources, sw.sums = sw.sources[:0], sw.sums[:0]
	var sum models.BitRate
	add := func(s source, rate models.BitRate) {
		if rate > 0 {
			sum += rate
			sw.sources, sw.sums = append(sw.sources, s), append(sw.sums, sum)
		}
	}
	for _, link := range sw.Out {
		for _, flow := range link.flows {
			add(source{flow: flow, at: slices.IndexFunc(flow.path, func(h hop) bool { return h.Link == link })}, flow.rate)
		}
	}
	for _, fl := range f.fluids {
		if sw == fl.to || sw.next != nil && sw.next[fl.to.leaf].equal != nil {
			add(source{fluid: fl}, fl.through[sw.index])
		}
	}
}

// survey has the switches sample what they forwarded in the last tick.
func (f *Fabric) survey() {
	for _, sw := range f.Switches {
		if len(sw.sums) == 0 || sw.sampleRate == 0 {
			continue
		}
		total := sw.sums[len(sw.sums)-1]
		stands := max(1, packetRate(total)/float64(sw.sampleRate))
		for range int(poisson(f.draws, packetRate(total)/stands*Tick.Seconds())) {
			c := models.Copy{Switch: sw.Name, Stage: models.StageEgress, Stands: stands, Length: frameBytes, Time: f.now}
			i, _ := slices.BinarySearch(sw.sums, total*models.BitRate(f.draws.Float64()))
			if s := sw.sources[i]; s.flow != nil {
				out := s.flow.path[s.at]
				c.Flow, c.In, c.Out, c.Rule, c.HopLimit = s.flow.Flow, s.flow.path[s.at-1].Reverse.number, out.number, out.rule, uint8(probe.HopLimit-s.at)
			} else {
				f.drawFluid(&c, sw, s.fluid)
			}
			f.deliver(c)
		}
	}
}

func (f *Fabric) deliver(c models.Copy) {
	if f.draws.Float64() >= float64(f.config.LostCopies) {
		f.events = append(f.events, c)
	}
}

// drawFluid makes up a packet of a fluid at a switch, with a 5-tuple of its own.
func (f *Fabric) drawFluid(c *models.Copy, sw *Node, fl *fluid) {
	dst := fl.to.NICs[f.draws.IntN(len(fl.to.NICs))]
	out := hop{Link: dst.Reverse, rule: models.RuleHost}
	if sw != fl.to {
		out = sw.next[fl.to.leaf].choose(f.draws.Uint64(), nil)
	}
	in := f.drawOrigin(sw, fl)
	src, hops := in, 1
	for ; src.IsTrunk(); hops++ {
		src = f.drawOrigin(src.From, fl)
	}
	port := func() uint16 { return uint16(1<<14 + f.draws.IntN(3<<14)) }
	c.Flow = models.Flow{Src: netip.AddrPortFrom(src.Address, port()), Dst: netip.AddrPortFrom(dst.Address, port()), Protocol: models.ProtocolTCP}
	c.In, c.Out, c.Rule, c.HopLimit = in.Reverse.number, out.number, out.rule, uint8(probe.HopLimit-hops)
}

// drawOrigin returns the link by which a packet of a fluid came to a switch.
func (f *Fabric) drawOrigin(sw *Node, fl *fluid) (in *Link) {
	if sw.NICs != nil && fl.demand[sw.leaf] > 0 {
		return sw.NICs[f.draws.IntN(len(sw.NICs))]
	}
	draw := fl.through[sw.index] * models.BitRate(f.draws.Float64())
	for _, out := range sw.Out {
		if rate := fl.on(out.Reverse); rate > 0 {
			if in, draw = out.Reverse, draw-rate; draw < 0 {
				break
			}
		}
	}
	return in
}

// inject forwards a survey's packet, which each switch on its way copies. It comes in by no port.
func (f *Fabric) inject(injection models.Injection) {
	match := injection.Filter.Match
	flow := models.Flow{Src: netip.AddrPortFrom(match.Src.Addr(), match.SrcPort), Dst: netip.AddrPortFrom(match.Dst.Addr(), match.DstPort), Protocol: match.Protocol}
	sw, dst := f.nodes[injection.Switch], f.byAddress[flow.Dst.Addr()]
	if sw == nil || dst == nil {
		return
	}
	var in models.PortNumber
	for i, h := range dataPacket(flow).follow(nil, sw, dst) {
		f.deliver(models.Copy{
			Switch: h.From.Name, Stage: models.StageEgress, In: in, Out: h.number, Rule: h.rule, Surveyed: true, Packet: injection.Packet,
			Flow: flow, Length: uint32(injection.Size), Time: f.now, HopLimit: injection.TTL - min(injection.TTL, uint8(i+1)),
		})
		if in = h.Reverse.number; h.down {
			return
		}
	}
}
