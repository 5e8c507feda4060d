package check

import (
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

// An exit is a switch and the number of one of its ports.
type exit struct {
	node string
	port uint64
}

// A target is an address of a NIC, and where its leaf must deliver it.
type target struct {
	address netip.Addr
	exit
}

// cabling is the fabric as the lab drew it.
type cabling struct {
	ports   map[string]int
	trunks  map[exit]models.Link
	leaves  []string
	targets []target
	// distance is in links, by leaf and then switch.
	distance map[string]map[string]int
}

func newCabling(fabric *blueprint.Fabric) *cabling {
	c := &cabling{ports: map[string]int{}, trunks: map[exit]models.Link{}, distance: map[string]map[string]int{}}
	exits := map[models.Port]exit{}
	for _, sw := range fabric.Switches {
		c.ports[sw.Name] = len(sw.Ports)
		for i, name := range sw.Ports {
			exits[models.Port{Node: sw.Name, Name: name}] = exit{sw.Name, uint64(i + 1)}
		}
	}
	for _, link := range fabric.Trunks() {
		c.trunks[exits[link.From]] = link
	}
	for _, host := range fabric.Hosts {
		for _, nic := range host.NICs {
			for _, address := range nic.Addresses {
				c.targets = append(c.targets, target{address.Addr(), exits[nic.Peer]})
			}
			if leaf := nic.Peer.Node; !slices.Contains(c.leaves, leaf) {
				c.leaves, c.distance[leaf] = append(c.leaves, leaf), c.measure(leaf)
			}
		}
	}
	return c
}

func (c *cabling) measure(leaf string) map[string]int {
	distance := map[string]int{leaf: 0}
	for queue := []string{leaf}; len(queue) > 0; queue = queue[1:] {
		for _, link := range c.trunks {
			if _, seen := distance[link.From.Node]; !seen && link.To.Node == queue[0] {
				distance[link.From.Node], queue = distance[queue[0]]+1, append(queue, link.From.Node)
			}
		}
	}
	return distance
}

// nearer reports whether a port is on a shortest path to a leaf.
func (c *cabling) nearer(e exit, leaf string) bool {
	link, isTrunk := c.trunks[e]
	return isTrunk && c.distance[leaf][link.To.Node] < c.distance[leaf][e.node]
}

// shares returns the part of one leaf's traffic to another that each link carries
// when all is well: every switch splits it evenly over its shortest paths.
func (c *cabling) shares(from, to string) map[exit]float64 {
	shares := map[exit]float64{}
	for ring := map[string]float64{from: 1}; len(ring) > 0; {
		next := map[string]float64{}
		for node, share := range ring {
			var out []exit
			for port := range c.ports[node] {
				if e := (exit{node, uint64(port + 1)}); c.nearer(e, to) {
					out = append(out, e)
				}
			}
			for _, e := range out {
				shares[e] = share / float64(len(out))
				next[c.trunks[e].To.Node] += shares[e]
			}
		}
		ring = next
	}
	return shares
}
