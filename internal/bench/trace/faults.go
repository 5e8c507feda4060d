package trace

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

// A kind is a way for a flow to fare.
type kind int

const (
	denied kind = iota
	policed
	unrouted
	expired
	looped
	overLimit
	overWire
	congested
	lostOnWire
	shutOut
	delivered
	kinds
)

const (
	firstPort = 20000
	// A limited port passes the probes, and the packets of every other kind of fault.
	portLimit = 1400
)

// A fault is a flow, and what is to happen to it.
type fault struct {
	kind   kind
	stream lab.Stream
	// rule is in the ACL of the switches.
	rule     models.ACLRule
	switches []string
}

// A dealer draws faults, and writes into the config what they need.
type dealer struct {
	*rand.Rand
	nics    []models.NIC
	limited map[models.Port]bool
}

func newDealer(fabric *blueprint.Fabric, cfg *config.Config, seed uint64) *dealer {
	d := &dealer{Rand: rand.New(rand.NewPCG(seed, 6)), limited: map[models.Port]bool{}}
	cfg.Large = portLimit
	for _, host := range fabric.Hosts {
		d.nics = append(d.nics, host.NICs...)
	}
	for i, sw := range fabric.Switches {
		cfg.Switches[i].MTUs = map[string]uint16{}
		for _, port := range sw.Ports {
			if d.IntN(4) == 0 {
				cfg.Switches[i].MTUs[port], d.limited[models.Port{Node: sw.Name, Name: port}] = portLimit, true
			}
		}
	}
	return d
}

// ends draws two NICs on different leaves, and a flow between them of any sort.
func (d *dealer) ends(port uint16) (s lab.Stream, from, to models.NIC) {
	for from.Peer.Node == to.Peer.Node {
		from, to = d.nics[d.IntN(len(d.nics))], d.nics[d.IntN(len(d.nics))]
	}
	family := d.IntN(len(from.Addresses))
	s.Flow = models.Flow{Src: netip.AddrPortFrom(from.Addresses[family].Addr(), port), Dst: netip.AddrPortFrom(to.Addresses[family].Addr(), 0)}
	switch label := (models.Label{Number: d.Uint32N(models.MaxLabel), Set: true}); d.IntN(4) {
	case 0:
		s.Flow.Protocol = models.ProtocolTCP
	case 1:
		s.VNI = label
	case 2:
		s.QueuePair = label
	}
	s.DSCP = []uint8{0, 26, 46}[d.IntN(3)]
	return s.WithDefaults(), from, to
}

// deal returns every kind in turn, shuffled.
func (d *dealer) deal(count int, cfg *config.Config) []fault {
	faults := make([]fault, count)
	for i, turn := range d.Perm(count) {
		f := &faults[i]
		stream, from, to := d.ends(uint16(firstPort + i))
		f.kind, f.stream = kind(turn)%kinds, stream
		if f.kind != denied && f.kind != policed {
			continue
		}
		f.rule = models.ACLRule{Name: fmt.Sprint("rule-", i), Filter: stream.Filter(), Action: models.ACLDeny}
		if f.kind == policed {
			const size, frames = 1400, 100
			f.stream.Sizes = []int{size}
			f.rule.Action, f.rule.BytesPerSecond, f.rule.Burst = models.ACLPolice, uint64(d.share(0.2, 0.7)*size*frames), 9234
		}
		at := []string{from.Peer.Node, to.Peer.Node, "spine"}[d.IntN(3)]
		for j := range cfg.Switches {
			if sw := &cfg.Switches[j]; strings.HasPrefix(sw.Name, at) {
				sw.ACL, f.switches = append(sw.ACL, f.rule), append(f.switches, sw.Name)
			}
		}
	}
	return faults
}

func (d *dealer) share(low, high float64) models.Share {
	return models.Share(low + d.Float64()*(high-low))
}

// A truth is the verdict that is due, with the harm to a link that brings it about.
type truth struct {
	cause models.Cause
	// node is the place, unless the link is.
	node, rule string
	link       models.Link
	harm       lab.Fault
}

// aim places a fault on the path that its flow was seen to take, from the host's link on.
// It fails if that has no place for it.
func (d *dealer) aim(f *fault, path []models.Link) (truth, bool) {
	last := path[len(path)-1]
	switch f.kind {
	case denied:
		return truth{cause: models.CauseDenied, node: last.To.Node, rule: f.rule.Name}, true
	case unrouted:
		return truth{cause: models.CauseNoRoute, node: last.To.Node}, true
	case policed:
		at := slices.IndexFunc(path, func(l models.Link) bool { return slices.Contains(f.switches, l.To.Node) })
		return truth{cause: models.CausePoliced, node: path[at].To.Node, rule: f.rule.Name}, true
	case expired:
		at := d.IntN(len(path) - 1)
		f.stream.TTL = uint8(at + 1)
		return truth{cause: models.CauseTTLExpired, node: path[at].To.Node}, true
	case overLimit:
		f.stream.Sizes = [][]int{{portLimit + 1}, {300, blueprint.MTU}}[d.IntN(2)]
		at := slices.IndexFunc(path, func(l models.Link) bool { return d.limited[l.From] })
		return truth{cause: models.CauseMTU, link: path[max(0, at)]}, at >= 0
	case shutOut:
		return truth{cause: models.CauseNeverEntered, link: path[0], harm: lab.Fault{Loss: 1}}, true
	case delivered:
		return truth{cause: models.CauseDelivered, link: last}, true
	default:
		return d.harm(f, path[1+d.IntN(len(path)-2)]), true
	}
}

func (d *dealer) harm(f *fault, trunk models.Link) truth {
	switch dst := f.stream.Flow.Dst.Addr(); f.kind {
	case looped:
		return truth{cause: models.CauseLoop, link: trunk, harm: lab.Fault{Loop: true, Prefix: netip.PrefixFrom(dst, dst.BitLen())}}
	case overWire:
		f.stream.Sizes = []int{200, 1400, 576, 1350}
		return truth{cause: models.CauseMTU, link: trunk, harm: lab.Fault{MTU: 600 + d.IntN(700)}}
	case congested:
		return truth{cause: models.CauseQueue, link: trunk, harm: lab.Fault{Congest: d.share(0.2, 1)}}
	default:
		return truth{cause: models.CauseWire, link: trunk, harm: lab.Fault{Loss: min(1, d.share(0.2, 1.2))}}
	}
}

// nowhere returns an address that no leaf owns, or one in the same subnet that no host has.
func (d *dealer) nowhere(near netip.Addr) netip.Addr {
	bytes := near.AsSlice()
	bytes[[]int{1, len(bytes) - 1}[d.IntN(2)]] = 200
	address, _ := netip.AddrFromSlice(bytes)
	return address
}
