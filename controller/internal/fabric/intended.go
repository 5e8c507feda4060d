package fabric

import (
	"slices"

	"github.com/weft-sdn/weft/models"
)

// A Mismatch is some intended cables, and the cables found on their ports instead.
// Cables that were swapped with each other make one mismatch.
type Mismatch struct {
	Intended, Found []models.Link
}

// Mismatches compares the cabling with what was intended. A cable of which nothing
// has been seen counts only if missing says so, and its switches have reported.
func (g *Graph) Mismatches(intended []models.Link, missing bool) []Mismatch {
	var all []Mismatch
	for _, cable := range intended {
		if g.FindLink(cable) != NoLink {
			continue
		}
		m, heard := Mismatch{Intended: []models.Link{cable}}, true
		for _, end := range []models.Port{cable.From, cable.To} {
			node, known := g.byName[end.Node]
			heard = heard && known && (g.Nodes[node].IsHost || g.Nodes[node].inventory.Switch != "")
			if id := g.Find(end); id != NoLink && g.Reverse(id) != NoLink {
				m.Found = append(m.Found, g.Name(id))
			}
		}
		if len(m.Found) == 0 && (!missing || !heard) {
			continue
		}
		all = slices.DeleteFunc(all, func(other Mismatch) bool {
			shared := slices.ContainsFunc(other.Found, func(link models.Link) bool { return holds(m.Found, link) })
			if shared {
				m.Intended = slices.Concat(other.Intended, m.Intended)
				m.Found = slices.Concat(other.Found, slices.DeleteFunc(m.Found, func(link models.Link) bool { return holds(other.Found, link) }))
			}
			return shared
		})
		all = append(all, m)
	}
	return all
}

func holds(cables []models.Link, cable models.Link) bool {
	return slices.Contains(cables, cable) || slices.Contains(cables, cable.Reverse())
}

// Involves reports whether a port is an end of one of the mismatch's cables.
func (m Mismatch) Involves(port models.Port) bool {
	return slices.ContainsFunc(slices.Concat(m.Intended, m.Found), func(cable models.Link) bool { return cable.From == port || cable.To == port })
}
