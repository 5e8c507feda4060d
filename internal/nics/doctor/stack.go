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
	bad := slices.DeleteFunc(slices.Clone(nic.Routes), func(r Route) bool { return r.Leaves && r.Gateway.IsValid() && !e.loops(nic, r) })
	if len(bad) == 0 {
		return fine("its siblings are reached through %s", nic.Routes[0].Gateway)
	}
	fix, caution := e.reroute(nic, bad)
	if i := slices.IndexFunc(bad, func(r Route) bool { return e.loops(nic, r) }); i >= 0 {
		return Problem.with(fix, "RoCE from %s to %s on %s takes the loopback%s", bad[i].From.Addr(), bad[i].To, bad[i].Sibling, caution)
	}
	if i := slices.IndexFunc(bad, func(r Route) bool { return !onLink(r) }); i >= 0 {
		return Problem.with(fix, "a packet from %s to %s on %s does not leave by %s through a gateway%s", bad[i].From.Addr(), bad[i].To, bad[i].Sibling, nic.Name, caution)
	}
	return Warning.with(fix, "%s is in the same subnet and is reached with no gateway, so probes to it may count as bypassed%s", bad[0].Sibling, caution)
}

// loops reports whether RoCE probes would never leave by a route, as with IPv6 by default.
func (e exam) loops(nic NIC, r Route) bool {
	return r.Loops && r.To.Is6() && nic.Port != nil && !e.wants.OnlyUDP
}

// loopback makes room for the rules that routing advises.
func (e exam) loopback() Finding {
	if !e.LocalFirst || !slices.ContainsFunc(e.fabric, func(n NIC) bool {
		return slices.ContainsFunc(n.Routes, func(r Route) bool { return e.loops(n, r) })
	}) {
		return Finding{}
	}
	return Problem.with("ip -6 rule add pref 2 table local && ip -6 rule del pref 0 table local",
		"the local table comes before every other IPv6 rule, so RoCE between this host's NICs cannot leave it")
}

// reroute returns the commands that give the routes' sources a table of their NIC's own,
// and a caution for each gateway in them that is a guess.
func (e exam) reroute(nic NIC, routes []Route) (fix, caution string) {
	// Each NIC gets a different table, and none that is in use.
	table := firstTable - 1
	for range slices.IndexFunc(e.fabric, func(n NIC) bool { return n.Name == nic.Name }) + 1 {
		for table++; slices.Contains(e.Tables, table); {
			table++
		}
	}
	var commands, cautions []string
	routed := map[string]bool{}
	for _, r := range slices.CompactFunc(slices.Clone(routes), func(a, b Route) bool { return a.From == b.From }) {
		ip := "ip"
		if r.To.Is6() {
			ip = "ip -6"
		}
		if !routed[ip] {
			gateway, known := nic.gateway(r.From)
			if routed[ip] = true; !known {
				cautions = append(cautions, fmt.Sprintf("; check that %s is its gateway", gateway))
			}
			commands = append(commands, fmt.Sprintf("%s route add default via %s dev %s table %d", ip, gateway, nics.Quote(nic.Name), table))
		}
		selector := "from " + r.From.Addr().String()
		if e.loops(nic, r) {
			selector = "pref 1 " + selector + " iif lo" // what comes back in must still find the local table
		}
		commands = append(commands, fmt.Sprintf("%s rule add %s table %d", ip, selector, table))
	}
	return strings.Join(commands, " && "), strings.Join(cautions, "")
}

// gateway returns one that the NIC already uses, or else the first other address of its subnet.
func (n NIC) gateway(from netip.Prefix) (gateway netip.Addr, known bool) {
	if i := slices.IndexFunc(n.Gateways, func(g netip.Addr) bool { return g.Is4() == from.Addr().Is4() }); i >= 0 {
		return n.Gateways[i], true
	}
	if gateway = from.Masked().Addr().Next(); gateway == from.Addr() {
		if gateway = gateway.Next(); !from.Contains(gateway) {
			gateway = from.Masked().Addr()
		}
	}
	return gateway, false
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
