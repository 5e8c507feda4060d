package trace

import (
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A hazard is a finding that lies on a way.
type hazard struct {
	*finding
	// after is the number of hops that can have copied a packet which ended there.
	after int
}

// settleFates marks the failing hops, and gives each packet the one fate that its copies
// and the counts allow.
func (k *task) settleFates(a *account, ways []*way) {
	byNode := map[fabric.NodeID][]*finding{}
	for i, f := range a.findings {
		if f.cause != models.CauseDelivered {
			byNode[f.node] = append(byNode[f.node], &a.findings[i])
		}
	}
	hazards := make([][]hazard, len(ways))
	for i, w := range ways {
		hazards[i] = w.mark(byNode)
	}
	// open returns the findings that have packets which no copy accounts for, and may have this one.
	open := func(traced *models.TracedPacket) (found []*finding) {
		for _, h := range hazards[traced.Path] {
			if traced.Reached <= h.after && h.packets > h.reported {
				found = append(found, h.finding)
			}
		}
		return found
	}

	var undecided []*models.TracedPacket
	candidates := map[*finding]uint64{}
	for i := range k.Packets {
		traced, p := &k.Packets[i], &k.packets.all[i]
		switch last, threats := p.last(), open(traced); {
		case last.drop == models.DropTTLExpired && k.packets.looping[p.flow]:
			traced.Cause = models.CauseLoop
		case last.drop != models.NotDropped:
			traced.Cause = causeOf(last.drop)
		case len(threats) == 0 && (k.delivers(last) || k.arrives(ways[traced.Path])):
			traced.Cause = models.CauseDelivered
		default:
			traced.Cause, undecided = models.CauseUnknown, append(undecided, traced)
			for _, f := range threats {
				candidates[f]++
			}
		}
	}
	// If there are no more candidates than losses, each is one. That takes knowing every candidate.
	uncopied := less(a.entered, uint64(len(k.Packets)))
	for _, traced := range undecided {
		if legs := ways[traced.Path].legs; legs[len(legs)-1].out == fabric.NoLink && len(open(traced)) == 0 {
			uncopied++
		}
	}
	for _, traced := range undecided {
		if threats := open(traced); len(threats) == 1 && candidates[threats[0]]+uncopied <= threats[0].packets-threats[0].reported {
			traced.Cause = public(threats[0].cause)
		}
	}
}

// arrives reports whether a way is known to its end at a host, through switches that were all counted.
func (k *task) arrives(w *way) bool {
	out := w.legs[len(w.legs)-1].out
	return out != fabric.NoLink && !k.graph.IsTrunk(out) && !slices.ContainsFunc(w.legs, func(l leg) bool { return l.node == fabric.NoNode || k.blind[l.node] != "" })
}

// mark returns the findings that can have struck the way's packets, and notes at each hop
// those that are known to have struck there.
func (w *way) mark(byNode map[fabric.NodeID][]*finding) (hazards []hazard) {
	for i, l := range w.legs {
		for _, f := range byNode[l.node] {
			h, shown, ends := hazard{f, i}, true, i == len(w.legs)-1
			switch {
			case f.cause == models.CauseLoop:
				h.after, shown = len(w.legs), f.link == l.out
			case f.reported > 0 || f.link == fabric.NoLink: // by the switch's own rules
				shown = ends && l.out == fabric.NoLink || f.reported == 0
			case f.link != l.out && l.out != fabric.NoLink:
				continue
			case f.cause == models.CauseQueue && f.aside == "":
			default: // after the copy was taken
				h.after++
			}
			hazards = append(hazards, h)
			if hop, cause := &w.path.Hops[i], public(f.cause); shown && !slices.Contains(hop.Causes, cause) {
				hop.Causes = append(hop.Causes, cause)
			}
		}
	}
	return hazards
}
