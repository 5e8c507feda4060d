package controller

import (
	"slices"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/guard"
	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// Holds and windows lie on places: nodes, and links that stand for their cables.

// resolve turns an order's targets into places, in an order that does not depend on
// how they were asked for. No targets are no places, and never all of them.
func (c *Core) resolve(targets []models.Port) ([]models.Place, *models.Refusal) {
	g := c.graph
	if len(targets) == 0 {
		return nil, refuse(models.GroundInvalid, "nothing is selected; name a switch, or a cable by one of its ports, as in leaf1:eth1")
	}
	var places []models.Place
	for _, target := range targets {
		_, known := g.Node(target.Node)
		switch link := g.Find(target); {
		case target.Node == "":
			return nil, refuse(models.GroundInvalid, "a target has no node's name, and so selects nothing")
		case !known:
			return nil, refuse(models.GroundNotFound, "the fabric has no switch or host called %q; see weft topology", target.Node)
		case target.Name == "":
			places = append(places, models.Place{Node: target.Node})
		case link == fabric.NoLink:
			return nil, refuse(models.GroundNotFound, "%s has no port called %q; see weft topology", target.Node, target.Name)
		case g.Reverse(link) == fabric.NoLink:
			return nil, refuse(models.GroundNotFound, "%s has no cable that Weft knows of; see weft topology", target)
		default:
			places = append(places, models.Place{Link: cableOf(g.Name(link))})
		}
	}
	slices.SortFunc(places, func(a, b models.Place) int { return names.Compare(a.String(), b.String()) })
	return slices.Compact(places), nil
}

// cableOf returns the same one of a cable's two links, whichever it is given.
func cableOf(link models.Link) models.Link {
	if guard.CompareLinks(link, link.Reverse()) > 0 {
		return link.Reverse()
	}
	return link
}

func placesOfLinks(links []models.Link) (places []models.Place) {
	for _, link := range links {
		places = append(places, models.Place{Link: link})
	}
	return places
}

// linksOf returns both directions of every cable at some places. A cable that has
// been moved stands for whatever its ports have now.
func (c *Core) linksOf(places []models.Place) []fabric.LinkID {
	g := c.graph
	var links []fabric.LinkID
	for _, place := range places {
		ports := []fabric.LinkID{g.Find(place.Link.From), g.Find(place.Link.To)}
		if node, known := g.Node(place.Node); known {
			ports = g.Nodes[node].Ports
		}
		for _, port := range ports {
			if port != fabric.NoLink && g.Reverse(port) != fabric.NoLink {
				links = append(links, port, g.Reverse(port))
			}
		}
	}
	slices.Sort(links)
	return slices.Compact(links)
}

func (c *Core) trunksOf(places []models.Place) []fabric.LinkID {
	return slices.DeleteFunc(c.linksOf(places), func(link fabric.LinkID) bool { return !c.graph.IsTrunk(link) })
}

// within reports whether a place is one of some others, or is a cable of one.
func within(place models.Place, others []models.Place) bool {
	return slices.ContainsFunc(others, func(other models.Place) bool {
		if other.Node != "" {
			return other.Node == place.Node || other.Node == place.Link.From.Node || other.Node == place.Link.To.Node
		}
		ends := []models.Port{other.Link.From, other.Link.To}
		return slices.Contains(ends, place.Link.From) || slices.Contains(ends, place.Link.To)
	})
}

func describePlaces(places []models.Place) string {
	var texts []string
	for _, place := range places {
		if place.Node != "" {
			texts = append(texts, place.Node)
		} else {
			texts = append(texts, describeCable(place.Link))
		}
	}
	return listOf(texts)
}
