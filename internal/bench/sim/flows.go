package sim

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// frameBytes is the length of every frame of flows and fluid.
	frameBytes = 4154

	longestPath = 6

	defaultSpeed models.BitRate = 400e9

	// Greedy is the limit of a flow that sends all that it can.
	Greedy models.BitRate = 1e30
)

func packetRate(rate models.BitRate) float64 { return float64(rate) / 8 / frameBytes }

type traffic struct {
	flows []*Flow
	// fluids holds the demand by the leaf that it is bound for.
	fluids []*fluid
	// stale is set if paths or rates may have changed, and loaded once there has been any traffic.
	stale, loaded bool
	accounts      Accounts
	// draws are apart from the probes', so that traffic does not change their luck.
	draws *rand.Rand
}

// A carriage is the traffic of a link.
type carriage struct {
	speed models.BitRate
	flows []*Flow
	// fluid would be offered if no link dropped any. Of what is in fact arriving, a share passes.
	fluid, arriving, passes models.BitRate
	// carried is what the ports count, flows included.
	carried models.BitRate
	// The unsettled flows share what is spare, while rates are worked out.
	spare     models.BitRate
	unsettled int
}

// Speed returns what the link can carry while it is up.
func (l *Link) Speed() models.BitRate { return cmp.Or(l.speed, defaultSpeed) }

// IsDown reports whether the link's cable is pulled.
func (l *Link) IsDown() bool { return l.down }

// A Flow is a large flow from NIC to NIC.
type Flow struct {
	models.Flow

	fabric      *Fabric
	src, dst    *Link
	limit, rate models.BitRate
	path        []hop
	moves       int
	settled     bool
}

// Start begins a RoCE flow between the NICs that two links leave.
func (f *Fabric) Start(from, to *Link, srcPort uint16, limit models.BitRate) *Flow {
	return f.StartFlow(models.Flow{
		Src: netip.AddrPortFrom(from.Address, srcPort), Dst: netip.AddrPortFrom(to.Address, models.PortRoCE), Protocol: models.ProtocolUDP,
	}, limit)
}

// StartFlow begins a flow of any 5-tuple whose addresses are NICs'.
func (f *Fabric) StartFlow(tuple models.Flow, limit models.BitRate) *Flow {
	flow := &Flow{Flow: tuple, fabric: f, src: f.byAddress[tuple.Src.Addr()], dst: f.byAddress[tuple.Dst.Addr()], limit: limit}
	f.flows, f.stale, f.loaded = append(f.flows, flow), true, true
	return flow
}

// Limit changes the most that a flow sends. With zero it is idle, and keeps a path.
func (flow *Flow) Limit(limit models.BitRate) { flow.limit, flow.fabric.stale = limit, true }

// Stop ends a flow for good.
func (flow *Flow) Stop() {
	f := flow.fabric
	f.flows, f.stale = slices.DeleteFunc(f.flows, func(other *Flow) bool { return other == flow }), true
	flow.rate, flow.path = 0, nil
}

// Rate returns what a flow gets.
func (flow *Flow) Rate() models.BitRate {
	flow.fabric.share()
	return flow.rate
}

// Path returns a flow's links, from its NIC and as far as the tables lead.
func (flow *Flow) Path() []*Link {
	flow.fabric.share()
	links := make([]*Link, len(flow.path))
	for i, h := range flow.path {
		links[i] = h.Link
	}
	return links
}

// Moves returns how often a flow has changed its path.
func (flow *Flow) Moves() int {
	flow.fabric.share()
	return flow.moves
}

func (flow *Flow) routed() bool {
	return len(flow.path) > 0 && flow.path[len(flow.path)-1].Link == flow.dst.Reverse
}

// FlowsOn returns the flows that cross a link, and are not idle.
func (f *Fabric) FlowsOn(link *Link) []*Flow {
	f.share()
	return slices.Clone(link.flows)
}

// LoadOn returns the rates of a link's flows plus the fluid that the weights would give it if
// none were dropped, which can be more than its speed.
func (f *Fabric) LoadOn(link *Link) models.BitRate {
	f.share()
	return link.fluid + link.flowing()
}

func (c *carriage) flowing() (load models.BitRate) {
	for _, flow := range c.flows {
		load += flow.rate
	}
	return load
}

// Accounts say what the controller has done to the traffic.
type Accounts struct {
	// Moved flows have changed their paths, Moves times in all, and last at LastMove.
	Moved, Moves int
	LastMove     time.Duration
	// These count the writes that changed a switch's flow pins, and its weights.
	PinWrites, WeightWrites int
	// Stranded is the fluid that now meets a dead link, or a switch with no route.
	Stranded models.BitRate
}

// Accounts returns the totals so far.
func (f *Fabric) Accounts() Accounts {
	f.share()
	return f.accounts
}

// share brings paths and rates up to date, if anything has changed.
func (f *Fabric) share() {
	if !f.stale || !f.loaded {
		return
	}
	f.stale = false
	for _, link := range f.Links {
		f.count(link)
		link.flows = link.flows[:0]
	}
	f.pour()
	var sending []*Flow
	for _, flow := range f.flows {
		f.steer(flow)
		if flow.rate = 0; flow.limit > 0 && flow.routed() && !slices.ContainsFunc(flow.path, func(h hop) bool { return h.down }) {
			sending = append(sending, flow)
			for _, h := range flow.path {
				h.flows = append(h.flows, flow)
			}
		}
	}
	fill(f.Links, sending)
	for _, link := range f.Links {
		link.carried = link.arriving*link.passes + link.flowing()
	}
	for _, sw := range f.Switches {
		f.gather(sw)
	}
}

// steer puts a flow on the path that the switches now give it.
func (f *Fabric) steer(flow *Flow) {
	path := dataPacket(flow.Flow).follow(append(make([]hop, 0, longestPath), hop{Link: flow.src}), flow.src.To, flow.dst)
	if flow.routed() && !slices.EqualFunc(path, flow.path, func(a, b hop) bool { return a.Link == b.Link }) {
		if flow.moves++; flow.moves == 1 {
			f.accounts.Moved++
		}
		f.accounts.Moves, f.accounts.LastMove = f.accounts.Moves+1, f.now
	}
	flow.path = path
}
