package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/nics"
)

// firstTable is that of the first NIC in the manual.
const firstTable = 1001

func (e exam) routing(nic NIC) Finding {
	if len(nic.Routes) == 0 {
		return Finding{}
	}
	// A switch that answers for a whole subnet, as Weft's do, routes even what seems to be on the link.
	onLink := func(r Route) bool { return r.Leaves && r.From.Contains(r.To) }
	bad := slices.DeleteFunc(slices.Clone(nic.Routes), func(r Route) bool { return r.Leaves && r.Gateway.IsValid() })
	if len(bad) == 0 {
		return fine("its siblings are reached through %s", nic.Routes[0].Gateway)
	}
	if i := slices.IndexFunc(bad, func(r Route) bool { return !onLink(r) }); i >= 0 {
		fix, guess := e.reroute(nic, bad[i].From)
		return Problem.with(fix, "a packet from %s to %s on %s does not leave by %s through a gateway%s", bad[i].From.Addr(), bad[i].To, bad[i].Sibling, nic.Name, guess)
	}
	fix, guess := e.reroute(nic, bad[0].From)
	return Warning.with(fix, "%s is in the same subnet and is reached with no gateway, so probes to it may count as bypassed%s", bad[0].Sibling, guess)
}

// reroute returns the commands that give an address a routing table of its own, and what
// must be said if the gateway in them is a guess.
func (e exam) reroute(nic NIC, from netip.Prefix) (fix, guess string) {
	address := from.Addr()
	var gateway netip.Addr
	if i := slices.IndexFunc(nic.Gateways, func(g netip.Addr) bool { return g.Is4() == address.Is4() }); i >= 0 {
		gateway = nic.Gateways[i]
	} else {
		if gateway = from.Masked().Addr().Next(); gateway == address {
			if gateway = address.Next(); !from.Contains(gateway) {
				gateway = address.Prev()
			}
		}
		guess = fmt.Sprintf("; check that %s is its gateway", gateway)
	}

	// Each NIC gets a different table, and none that is in use.
	table := firstTable - 1
	for range slices.IndexFunc(e.fabric, func(n NIC) bool { return n.Name == nic.Name }) + 1 {
		for table++; slices.Contains(e.Tables, table); {
			table++
		}
	}
	ip := "ip"
	if address.Is6() {
		ip = "ip -6"
	}
	return fmt.Sprintf("%[1]s route add default via %[2]s dev %[3]s table %[4]d && %[1]s rule add from %[5]s table %[4]d", ip, gateway, nics.Quote(nic.Name), table, address), guess
}

// assign writes a setting with slashes, since the name of a VLAN holds a dot.
func assign(nic, name string, value int) string {
	return nics.Quote(fmt.Sprintf("net/ipv4/conf/%s/%s=%d", nic, name, value))
}

// filtering says how much it matters that the kernel drops the host's own packets. RoCE
// in hardware never passes through it.
func (e exam) filtering() Level {
	return problemIf(!e.wants.Built || e.wants.OnlyUDP || slices.ContainsFunc(e.fabric, func(n NIC) bool { return n.Port == nil || n.Port.Soft() }))
}

func (e exam) rpFilter(nic NIC) Finding {
	const strict, loose = 1, 2
	if nic.RPFilter.value() == strict {
		// The larger value wins, so this leaves the host's other interfaces as strict as they are.
		return e.filtering().with("sysctl -w "+assign(nic.Name, "rp_filter", loose),
			"strict (all %d, %s %d), so the kernel drops probes from the host's other NICs", nic.RPFilter.All, nic.Name, nic.RPFilter.Own)
	}
	if nic.RPFilter.value() == 0 {
		return fine("off")
	}
	return fine("loose")
}

func (e exam) acceptLocal(nic NIC) Finding {
	if nic.AcceptLocal == (Setting{}) {
		return e.filtering().with("sysctl -w "+assign(nic.Name, "accept_local", 1), "off, so the kernel drops probes from the host's other NICs")
	}
	return fine("on")
}

// arp wants each NIC to speak only for itself. It is sure to matter where two share a subnet.
func (e exam) arp(nic NIC) Finding {
	const ownAddresses, ownSubnet, never, bestAddress = 1, 2, 8, 2
	ignore, announce := nic.ARPIgnore.value(), nic.ARPAnnounce.value()
	state := fmt.Sprintf("arp_ignore %d, arp_announce %d", ignore, announce)
	var changes []string
	if ignore != ownAddresses && ignore != ownSubnet {
		if changes = append(changes, assign(nic.Name, "arp_ignore", ownAddresses)); nic.ARPIgnore.All > ownSubnet {
			changes = append(changes, assign("all", "arp_ignore", ownAddresses))
		}
	}
	if announce < bestAddress {
		changes = append(changes, assign(nic.Name, "arp_announce", bestAddress))
	}
	fix := "sysctl -w " + strings.Join(changes, " ")
	switch {
	case len(changes) == 0:
		return fine("%s", state)
	case ignore == never:
		return Problem.with(fix, "%s, so it answers no ARP request", state)
	}
	shared := slices.ContainsFunc(nic.Routes, func(r Route) bool { return r.To.Is4() && r.From.Contains(r.To) })
	return problemIf(shared).with(fix, "%s, so it may speak for the addresses of other NICs", state)
}
