package nics

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/Mellanox/rdmamap"

	"github.com/weft-sdn/weft/internal/names"
)

// An Entry is a NIC in whatever state.
type Entry struct {
	Facts
	Index int
	// Enabled says that it has been set up, with a carrier or without.
	Enabled bool
	// Hidden says that sysfs does not show it, so that nothing is known of its hardware.
	Hidden bool
	// Carries names the VLAN or bond that is built on it and has the address that it lacks.
	Carries string
	// Spare is set if it has no address and nobody named it, like the unused port of a card.
	Spare bool
}

// Inventory is a List with the NICs that have no address, and with all that is known of each.
// It also returns the patterns that match nothing. That none matches is an error.
func Inventory(patterns []string) (entries []Entry, unmatched []string, _ error) {
	var c census
	all, err := ethernet()
	if err == nil {
		all, err = matching(all, patterns, c.hasRoCE)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case len(all) == 0 && len(patterns) == 0:
		return nil, nil, errors.New("no interface has a RoCE port; name the fabric NICs with --interfaces, or see `rdma link`")
	case len(all) == 0:
		return nil, nil, fmt.Errorf("no Ethernet interface matches %q; compare with `ip -brief link`", patterns)
	}
	for _, nic := range all {
		ifc, err := net.InterfaceByName(nic.Name)
		if err != nil {
			return nil, nil, fmt.Errorf("reading the state of %s: %w", nic.Name, err)
		}
		f := c.read(nic, func(p Port, address netip.Addr) int { return p.findGID(nic.Name, address, maxSlots) })
		f.Up = ifc.Flags&net.FlagRunning != 0
		entries = append(entries, Entry{Facts: f, Index: ifc.Index, Enabled: ifc.Flags&net.FlagUp != 0, Hidden: f.stack == nil})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return names.Compare(a.Name, b.Name) })
	explainBare(entries, len(patterns) > 0)
	for _, pattern := range patterns {
		if !slices.ContainsFunc(entries, func(e Entry) bool { return matches(pattern, e.Name) }) {
			unmatched = append(unmatched, pattern)
		}
	}
	return entries, unmatched, nil
}

// explainBare finds the good reasons for a NIC to have no address.
func explainBare(entries []Entry, named bool) {
	for i := range entries {
		e := &entries[i]
		if len(e.Addresses) > 0 {
			continue
		}
		if upper := slices.IndexFunc(entries, func(u Entry) bool { return len(u.Addresses) > 0 && slices.Contains(u.stack, e.Name) }); upper >= 0 {
			e.Carries = entries[upper].Name
		}
		e.Spare = !named && e.Carries == ""
	}
}

// LinkFault judges whether a NIC is up.
func LinkFault(e Entry) (Fault, bool) {
	if !e.Enabled {
		return Fault{Text: e.Name + " is set down", Fix: "ip link set dev " + Quote(e.Name) + " up"}, true
	}
	return Fault{Text: e.Name + " has no carrier; check its cable and its switch port", Fix: "ethtool " + Quote(e.Name)}, !e.Up
}

// AddressFault judges whether a NIC has an address, or needs none.
func AddressFault(e Entry) (Fault, bool) {
	return Fault{
		Text: e.Name + " has no routable address; give it one, or leave it out with --interfaces",
		Fix:  "ip address show dev " + Quote(e.Name),
	}, len(e.Addresses) == 0 && e.Carries == ""
}

// VerbsFile returns the device file by which programs use the port, or nothing if the
// kernel offers none.
func (p Port) VerbsFile() string {
	for _, file := range rdmamap.GetRdmaCharDevices(p.Device) {
		if strings.Contains(file, "/"+rdmamap.RdmaUverbsFilxPrefix) {
			return file
		}
	}
	return ""
}

// Soft reports whether the kernel's own stack carries the port's packets.
func (p Port) Soft() bool { return p.Driver == softRoCE }
