package fabric

import (
	"slices"

	"github.com/weft-sdn/weft/models"
)

// Recall restores the hosts and cables of an earlier run, after the config's
// switches and hosts were added. Cables to nodes that are gone are passed over.
func (g *Graph) Recall(memory models.Memory) {
	for _, host := range memory.Hosts {
		// The config has the last word on the NICs that it lists.
		host.NICs = slices.DeleteFunc(slices.Clone(host.NICs), func(nic models.NIC) bool {
			return g.Find(models.Port{Node: host.Name, Name: nic.Name}) != NoLink
		})
		if _, err := g.Register(host); err == nil {
			g.Depart(g.byName[host.Name])
		}
	}
	for _, record := range memory.Switches {
		if node, ok := g.Switch(record.Name); ok {
			for _, port := range record.Ports {
				g.number(g.port(node, port.Name), port.Number)
			}
		}
	}
	for _, record := range memory.Switches {
		for _, port := range record.Ports {
			a, b := g.Find(models.Port{Node: record.Name, Name: port.Name}), g.Find(port.Peer)
			if a != NoLink && b != NoLink && g.Ports[a].Numbered {
				g.connect(a, b)
			}
		}
	}
}

// Cabled lists a switch's ports that have a far end.
func (g *Graph) Cabled(node NodeID) []models.CabledPort {
	var ports []models.CabledPort
	for _, id := range g.Nodes[node].Ports {
		if p := g.Ports[id]; p.Peer != NoLink {
			ports = append(ports, models.CabledPort{Name: p.Name, Number: p.Number, Peer: g.PortName(p.Peer)})
		}
	}
	return ports
}

// Host describes a host.
func (g *Graph) Host(node NodeID) models.Host {
	host := models.Host{Name: g.Nodes[node].Name}
	for _, id := range g.Nodes[node].Ports {
		p := g.Ports[id]
		host.NICs = append(host.NICs, models.NIC{Name: p.Name, MAC: p.MAC, MTU: p.MTU, Addresses: p.Addresses, Peer: g.PortName(p.Peer)})
	}
	return host
}

// MarkDown restores the knowledge that a port is down, until its switch says
// otherwise.
func (g *Graph) MarkDown(port LinkID) { g.Ports[port].Down = true }
