// Package fabrictest builds graphs for tests.
package fabrictest

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/weft-sdn/weft/controller/internal/fabric"
	"github.com/weft-sdn/weft/models"
)

// A Cable joins two switches, by name. Those whose names start with "leaf" own a prefix.
type Cable [2]string

// Clos returns the cables of pods in which every leaf is joined to every spine.
// With more than one pod, like-placed spines share some cores.
func Clos(pods, leaves, spines, cores, parallel int) []Cable {
	var cables []Cable
	for pod := range pods {
		for s := range spines {
			spine := fmt.Sprintf("spine%d.%d", pod, s)
			for l := range leaves * parallel {
				cables = append(cables, Cable{fmt.Sprintf("leaf%d.%d", pod, l%leaves), spine})
			}
			for c := 0; pods > 1 && c < cores*parallel; c++ {
				cables = append(cables, Cable{spine, fmt.Sprintf("core%d.%d", s, c%cores)})
			}
		}
	}
	return cables
}

// Graph lays out the ports of all the cables, and plugs in the first few of them.
// Graphs of the same cables thus number everything alike.
func Graph(cables []Cable, plugged int) *fabric.Graph {
	g := fabric.New()
	inventories := map[string]*models.Inventory{}
	var names []string
	for i, cable := range cables {
		for end, name := range cable {
			if inventories[name] == nil {
				var prefixes []netip.Prefix
				if n := len(names); strings.HasPrefix(name, "leaf") {
					prefixes = append(prefixes, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(n >> 8), byte(n), 0}), 24))
				}
				g.AddSwitch(name, prefixes)
				names, inventories[name] = append(names, name), &models.Inventory{Switch: name}
			}
			inventory := inventories[name]
			port := models.PortState{Name: fmt.Sprint("cable", i), Number: models.PortNumber(len(inventory.Ports) + 1), Numbered: true}
			if i < plugged {
				port.Neighbours = []models.Neighbour{{SystemName: cable[1-end], PortID: port.Name}}
			}
			inventory.Ports = append(inventory.Ports, port)
		}
	}
	for node, name := range names {
		g.Observe(fabric.NodeID(node), *inventories[name])
	}
	g.Discover(nil)
	g.AssignPrefixes()
	return g
}

// Link returns the first link from one switch to another.
func Link(g *fabric.Graph, from, to string) fabric.LinkID {
	node, _ := g.Node(from)
	for _, link := range g.Nodes[node].Ports {
		if g.IsTrunk(link) && g.Nodes[g.To(link)].Name == to {
			return link
		}
	}
	return fabric.NoLink
}
