package balance

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

const (
	// A flow's samples fade with this time constant. It takes leastSamples to call one large.
	fading       = 5 * time.Second
	leastSamples = 5

	// maxFlows are followed at a time. A small one is forgotten after smallLife, or after
	// crowdedLife when there are half as many as that.
	maxFlows    = 1 << 17
	smallLife   = 10 * time.Second
	crowdedLife = 2 * time.Second

	// A flow is idle once it has missed so many of its usual samples, and leastIdle.
	missedSamples = 10
	leastIdle     = 3 * time.Second

	// writeLag is how long copies may still show the way that a flow took before a write.
	writeLag = 300 * time.Millisecond
)

// A tally is a sum that fades.
type tally struct {
	value float64
	at    time.Time
}

func (t *tally) now(now time.Time) float64 {
	if t.value == 0 {
		return 0
	}
	return t.value * math.Exp(-float64(now.Sub(t.at))/float64(fading))
}

func (t *tally) add(amount float64, now time.Time) { t.value, t.at = t.now(now)+amount, now }

// A flow is one that has been sampled, pinned or surveyed.
type flow struct {
	models.Flow
	// from and to are its leaves, or NoLeaf. entry and exit are its links from and to a NIC, or NoLink.
	from, to    fabric.LeafID
	entry, exit fabric.LinkID
	// exits are the links by which it has been seen to leave switches, at most one for each.
	exits []fabric.LinkID
	// trusted is the time from which its copies show where it goes now.
	trusted time.Time

	// bits are those that its samples stand for, at all its switches together.
	bits        tally
	samples     int
	first, seen time.Time
	// gap is the usual time between its samples.
	gap time.Duration

	// A large flow stays so until Linger after it was last found to be.
	large     bool
	lastLarge time.Time
	// These are as of the last look at it. A flow is sharing its NICs for a little longer than it is active.
	active, sharing, greedy bool
	pin                     []fabric.LinkID
	// declared is until when a workload's flow is kept.
	declared time.Time
}

func (f *flow) crosses() bool {
	return f.from != fabric.NoLeaf && f.to != fabric.NoLeaf && f.from != f.to
}

// flows are all that are followed.
type flows struct {
	byKey map[models.Flow]*flow
	// large is in order of discovery.
	large []*flow
	// leaving and reaching hold, by leaf, the sampled bits of all flows between leaves.
	leaving, reaching map[fabric.LeafID]*tally
	// swept is when small flows were last forgotten.
	swept time.Time
}

// follow returns nil if there is no room.
func (b *Balancer) follow(key models.Flow) *flow {
	f := b.flows.byKey[key]
	if f == nil && len(b.flows.byKey) < maxFlows {
		f = &flow{Flow: key}
		b.attach(f)
		b.flows.byKey[key] = f
	}
	return f
}

// attach finds a flow's ends by its addresses.
func (b *Balancer) attach(f *flow) {
	f.from, f.entry = b.owner(f.Src.Addr())
	if f.to, f.exit = b.owner(f.Dst.Addr()); f.exit != fabric.NoLink {
		f.exit = b.graph.Reverse(f.exit)
	}
}

// owner returns the leaf of an address, and the link to that from its NIC.
func (b *Balancer) owner(address netip.Addr) (fabric.LeafID, fabric.LinkID) {
	g := b.graph
	if nic := g.NIC(address); nic != fabric.NoLink && g.Reverse(nic) != fabric.NoLink {
		return g.Nodes[g.To(nic)].Leaf, nic
	}
	owner, bits := fabric.NoLeaf, -1
	for leaf, node := range g.Leaves {
		if prefix := g.PrefixOf(node, address); prefix.Bits() > bits {
			owner, bits = fabric.LeafID(leaf), prefix.Bits()
		}
	}
	return owner, fabric.NoLink
}

// Copy takes in a random sample, or the copy of a survey's packet.
func (b *Balancer) Copy(node fabric.NodeID, copied *models.Copy, now time.Time) {
	f := b.flows.byKey[copied.Flow]
	if f == nil && !copied.Surveyed {
		f = b.follow(copied.Flow)
	}
	if f == nil || b.net == nil || copied.Drop != models.NotDropped {
		return
	}
	if !now.Before(f.trusted) {
		b.locate(f, node, copied)
	}
	if copied.Surveyed {
		return
	}
	bits := 8 * copied.Stands * float64(copied.Length)
	if f.samples++; f.samples == 1 {
		f.first = now
	} else {
		// A pause is no gap between samples.
		f.gap += (min(now.Sub(f.seen), max(leastIdle, missedSamples*f.gap)) - f.gap) / time.Duration(min(f.samples-1, 16))
	}
	f.seen = now
	if f.bits.add(bits, now); f.crosses() {
		tallyOf(b.flows.leaving, f.from).add(bits, now)
		tallyOf(b.flows.reaching, f.to).add(bits, now)
	}
	if f.samples >= leastSamples {
		b.weigh(f, now)
	}
}

func tallyOf(tallies map[fabric.LeafID]*tally, leaf fabric.LeafID) *tally {
	if tallies[leaf] == nil {
		tallies[leaf] = &tally{}
	}
	return tallies[leaf]
}

// weigh finds whether a flow is large. One that is stays so at half the rate.
func (b *Balancer) weigh(f *flow, now time.Time) {
	least := float64(b.settings.Large) * b.speedAt(f.entry)
	if rate := b.sampledRate(f, now); rate >= least || f.large && rate >= least/2 {
		b.promote(f, now)
	}
}

func (b *Balancer) promote(f *flow, now time.Time) {
	if f.lastLarge = now; !f.large {
		f.large, b.flows.large = true, append(b.flows.large, f)
	}
}

// speedAt takes a link that is not known for one between switches.
func (b *Balancer) speedAt(link fabric.LinkID) float64 {
	switch {
	case link != fabric.NoLink && int(link) < len(b.net.speed):
		return b.net.speed[link]
	case len(b.net.trunks) > 0:
		return b.net.speed[b.net.trunks[0]]
	}
	return 1
}

func (b *Balancer) sampledRate(f *flow, now time.Time) float64 {
	switches := 1
	if f.crosses() && max(f.from, f.to) < b.net.Routes.Leaves() {
		switches += b.net.Routes.Distance(b.graph.Leaves[f.from], f.to)
	}
	age := max(now.Sub(f.first), time.Second)
	return f.bits.now(now) / float64(switches) / (fading.Seconds() * -math.Expm1(-float64(age)/float64(fading)))
}

// locate learns two hops from a copy: the way out, and the way in.
func (b *Balancer) locate(f *flow, node fabric.NodeID, copied *models.Copy) {
	g := b.graph
	if in := g.Numbered(node, copied.In); in != fabric.NoLink && g.IsTrunk(in) {
		b.learn(f, g.Reverse(in))
	} else if in != fabric.NoLink && g.Reverse(in) != f.entry && g.Nodes[node].Leaf != fabric.NoLeaf && f.pin == nil {
		f.from, f.entry = g.Nodes[node].Leaf, g.Reverse(in) // a host may send from any of its NICs
	}
	if out := g.Numbered(node, copied.Out); out != fabric.NoLink && g.IsTrunk(out) {
		b.learn(f, out)
	}
}

func (b *Balancer) learn(f *flow, link fabric.LinkID) {
	switch at := b.exitAt(f, b.graph.From(link)); {
	case at < 0:
		f.exits = append(f.exits, link)
	case f.exits[at] != link:
		f.exits[at] = link
	default:
		return
	}
	if f.large {
		b.stir()
	}
}

func (b *Balancer) exitAt(f *flow, node fabric.NodeID) int {
	return slices.IndexFunc(f.exits, func(link fabric.LinkID) bool { return b.graph.From(link) == node })
}

// pathOf returns a flow's links between switches, as far as they have been seen.
func (b *Balancer) pathOf(f *flow) (path []fabric.LinkID, located bool) {
	g := b.graph
	if min(f.from, f.to) == fabric.NoLeaf || max(f.from, f.to) >= b.net.Routes.Leaves() {
		return nil, false
	}
	for node := g.Leaves[f.from]; node != g.Leaves[f.to]; node = g.To(path[len(path)-1]) {
		at := b.exitAt(f, node)
		if at < 0 || !g.IsTrunk(f.exits[at]) || !b.net.Routes.Leads(f.exits[at], f.to) {
			return path, false
		}
		path = append(path, f.exits[at])
	}
	return path, true
}

// sweep forgets the flows that have ended, with their pins, and finds which are idle.
func (b *Balancer) sweep() {
	b.flows.large = slices.DeleteFunc(b.flows.large, func(f *flow) bool {
		if f.large = b.now.Sub(f.lastLarge) < b.settings.Linger; !f.large && f.pin != nil {
			b.setPin(f, nil)
		}
		overdue := b.now.Sub(f.seen) - max(leastIdle, missedSamples*f.gap)
		if active, sharing := f.large && overdue < 0, f.large && overdue < steadyTime; active != f.active || sharing != f.sharing {
			f.active, f.sharing = active, sharing
			b.stir()
		}
		return !f.large
	})
	// There can be far more small flows than large ones, and none is urgent.
	if b.now.Sub(b.flows.swept) < crowdedLife {
		return
	}
	b.flows.swept = b.now
	life := smallLife
	if len(b.flows.byKey) > maxFlows/2 {
		life = crowdedLife
	}
	maps.DeleteFunc(b.flows.byKey, func(_ models.Flow, f *flow) bool {
		return !f.large && b.now.Sub(f.seen) > life && b.now.After(f.declared)
	})
}
