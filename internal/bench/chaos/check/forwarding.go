package check

import (
	"net/netip"
	"slices"
)

// wholeShare is one more than the greatest share_hash.
const wholeShare = 256

// A flow is all the traffic to an address, or the one 5-tuple that a pin matches.
type flow struct {
	to  netip.Addr
	pin string
}

// forwarding is what a switch does with a set of entries. It follows weft.p4 and
// routing.p4, and takes every hash to be able to have any value.
type forwarding struct {
	entries entries
	tables  map[string][]*entry
	pins    []flow
	// worked holds the answers of ports.
	worked map[flow][]uint64
}

func newForwarding(all entries) *forwarding {
	f := &forwarding{entries: all, tables: map[string][]*entry{}, worked: map[flow][]uint64{}}
	for _, e := range all {
		f.tables[e.table] = append(f.tables[e.table], e)
		if e.table == flowPin || e.table == probePin {
			f.pins = append(f.pins, flow{to: netip.AddrFrom16(e.fields["dst"].value).Unmap(), pin: e.match})
		}
	}
	return f
}

type key map[string]word

// lookup returns the calls of the best entry, and none for a miss.
func (f *forwarding) lookup(table string, k key) []call {
	var best *entry
entries:
	for _, e := range f.tables[table] {
		for name, value := range k {
			if !e.fields[name].matches(value) {
				continue entries
			}
		}
		if best == nil || e.rank > best.rank || e.rank == best.rank && e.key < best.key {
			best = e
		}
	}
	if best == nil {
		return nil
	}
	return best.calls
}

func (f *forwarding) pinned(table string, fl flow) []call {
	if e := f.entries[table+"["+fl.pin+"]"]; e != nil {
		return e.calls
	}
	return nil
}

// ports returns every port by which some of a flow leaves.
func (f *forwarding) ports(fl flow) []uint64 {
	ports, known := f.worked[fl]
	if !known {
		for _, c := range f.route(fl) {
			ports = append(ports, c.params["port"].number())
		}
		slices.Sort(ports)
		ports = slices.Compact(ports)
		f.worked[fl] = ports
	}
	return ports
}

func (f *forwarding) route(fl flow) []call {
	table := routeV6
	if fl.to.Is4() {
		table = routeV4
	}
	route := f.lookup(table, key{"dst": wordOf(fl.to.AsSlice())})
	switch {
	case len(route) == 0 || len(f.lookup(settings, key{"is_ethernet": wordOf([]byte{1})})) == 0:
		return nil
	case route[0].name == toHost:
		return route
	case route[0].name != toLeaf || route[0].params["group"] == word{}:
		return nil
	}
	group := route[0].params["group"]
	chosen := f.lookup(selector, key{"group": group})
	if len(chosen) == 0 {
		return nil
	}
	if pin := f.pinned(probePin, fl); pin != nil {
		return pin
	}
	if pin := f.pinned(flowPin, fl); pin != nil {
		chosen = pin
	}

	var out []call
	for _, member := range chosen {
		var share uint64
		var others []call
		if d := f.lookup(divert, key{"group": group, "port": member.params["port"], "destination": route[0].params["destination"]}); len(d) > 0 {
			share, others = d[0].params["share"].number(), f.lookup(detour, key{"detour": d[0].params["detour"]})
		}
		if share > 0 {
			out = append(out, others...)
		}
		if share < wholeShare || len(others) == 0 {
			out = append(out, member)
		}
	}
	return out
}

// dangling returns the entries that have no action, or point at a group or a port
// that the switch lacks.
func (f *forwarding) dangling(ports int) map[string]bool {
	found := map[string]bool{}
	for _, e := range f.entries {
		lost := func(c call) bool {
			port, hasPort := c.params["port"]
			return hasPort && (port.number() < 1 || port.number() > uint64(ports)) ||
				c.name == toLeaf && len(f.lookup(selector, key{"group": c.params["group"]})) == 0 ||
				c.params["share"] != word{} && len(f.lookup(detour, key{"detour": c.params["detour"]})) == 0
		}
		if len(e.calls) == 0 || slices.ContainsFunc(e.calls, lost) {
			found[e.String()] = true
		}
	}
	return found
}
