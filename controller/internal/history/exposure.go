package history

import (
	"net/netip"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/controller/internal/steer"
	"github.com/weft-sdn/weft/models"
)

// exposure says how much of some hosts' traffic meets each place, if each of their
// NICs sends to every other alike. Of a job's true pattern Weft knows nothing.
type exposure struct {
	graph *fabric.Graph
	hosts map[fabric.NodeID]bool
	links []float64
	// routes holds what passes each switch, by the leaf that it is bound for.
	routes map[fabric.LeafID][]float64
}

func expose(g *fabric.Graph, routes *steer.Routes, hosts []fabric.NodeID) *exposure {
	e := &exposure{graph: g, hosts: map[fabric.NodeID]bool{}, links: make([]float64, len(g.Ports)), routes: map[fabric.LeafID][]float64{}}
	var nics []fabric.LinkID
	for _, host := range hosts {
		e.hosts[host] = true
		for _, nic := range g.Nodes[host].Ports {
			if g.Reverse(nic) != fabric.NoLink && g.Nodes[g.To(nic)].Leaf != fabric.NoLeaf {
				nics = append(nics, nic)
			}
		}
	}
	ours := make([]float64, len(g.Leaves))
	for _, nic := range nics {
		ours[g.Nodes[g.To(nic)].Leaf] += 1 / float64(len(nics))
		e.links[nic], e.links[g.Reverse(nic)] = 1/float64(len(nics)), 1/float64(len(nics))
	}

	for to := range routes.Leaves() {
		offered := make([]float64, len(g.Switches))
		for from, share := range ours {
			if offered[g.Leaves[from]] = share * ours[to]; len(hosts) == 1 { // whose peers may be anywhere
				offered[g.Leaves[from]] = (share + ours[to]) / float64(2*len(ours))
			}
		}
		if ours[to] > 0 || len(hosts) == 1 {
			routes.Spread(to, offered, func(link fabric.LinkID, share float64) { e.links[link] += share })
			e.routes[to] = offered
		}
	}
	return e
}

// of returns the share of the traffic that meets an incident, what that loses, and
// whose side it is on.
func (e *exposure) of(incident *models.Incident) (share float64, loss models.Share, blame models.Blame) {
	places := incident.Candidates
	if len(places) == 0 {
		places = []models.Place{incident.Place()}
	}
	blame = models.BlameHost
	for _, place := range places {
		met, ours := e.at(place, incident.Kind == models.KindDown || incident.Kind == models.KindFlap)
		if share += met / float64(len(places)); !ours || incident.Kind == models.KindCongestion {
			blame = models.BlameNetwork
		}
	}
	if incident.Kind == models.KindPauseStorm && share == 0 {
		// Another's storm holds up the switch that feeds it. What that loses is unknown.
		share, _ = e.at(models.Place{Node: incident.Link.From.Node}, false)
		return min(share, 1), 0, blame
	}
	return min(share, 1), incident.Loss, blame
}

// at also reports whether a place is one of the hosts, or a cable of theirs.
func (e *exposure) at(place models.Place, bothWays bool) (share float64, ours bool) {
	g := e.graph
	if node, ok := g.Node(place.Node); ok {
		if !g.Nodes[node].IsHost {
			return e.through(node, place.Prefix), false
		}
		if e.hosts[node] {
			share = min(1, 2/float64(len(e.hosts)))
		}
		return share, e.hosts[node]
	}
	link := g.Find(place.Link.From) // the cable may have been moved since
	if link == fabric.NoLink || g.Reverse(link) == fabric.NoLink {
		return 0, false
	}
	if share = e.links[link]; bothWays {
		share += e.links[g.Reverse(link)]
	}
	if place.Prefix.IsValid() && !g.Nodes[g.To(link)].IsHost {
		share = min(share, e.through(g.To(link), place.Prefix))
	}
	return share, e.hosts[g.From(link)] || e.hosts[g.To(link)]
}

func (e *exposure) through(node fabric.NodeID, prefix netip.Prefix) (share float64) {
	owner := e.graph.Owner(prefix)
	for leaf := range fabric.LeafID(len(e.graph.Leaves)) {
		if passing := e.routes[leaf]; passing != nil && (!prefix.IsValid() || leaf == owner) {
			share += passing[node]
		}
	}
	return share
}
