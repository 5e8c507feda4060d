package hostprobe

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/internal/mesh"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/nics/doctor"
	"github.com/weft-sdn/weft/models"
)

// A roster parts the NICs that can be probed from those that cannot.
type roster struct {
	usable            []models.NIC
	faults, obstacles []mesh.Fault
	notes             []string
}

func (r *roster) inspect(patterns []string, wants doctor.Wants) error {
	host, err := doctor.Read(patterns)
	if err != nil {
		return err
	}
	for _, f := range doctor.Obstacles(host, wants) {
		r.obstacles = append(r.obstacles, mesh.Fault{NIC: f.NIC, Text: fmt.Sprintf("%s on %s: %s: %s", f.Check, f.NIC, f.Text, f.Fix)})
	}
	for _, nic := range host.NICs {
		e := nic.Entry
		fault, found := nics.LinkFault(e)
		if !found {
			fault, found = nics.AddressFault(e)
		}
		switch {
		case e.Spare:
			r.notes = append(r.notes, e.Name+" has no address and was left out; name it in --interfaces if it should have one")
		case found:
			r.faults = append(r.faults, mesh.Fault{NIC: e.Name, Text: fault.String()})
		case e.Carries == "":
			r.usable = append(r.usable, e.NIC)
		}
	}
	return nil
}

// confine keeps only the addresses that may be probed.
func (r *roster) confine(prefixes []netip.Prefix) error {
	if len(prefixes) == 0 {
		return nil
	}
	r.usable = slices.Clone(r.usable)
	for i, nic := range r.usable {
		r.usable[i].Addresses = slices.DeleteFunc(slices.Clone(nic.Addresses), func(a netip.Prefix) bool {
			return !slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(a.Addr()) })
		})
		if len(r.usable[i].Addresses) == 0 {
			return fmt.Errorf("%s has no address inside --prefixes %v; widen them, or leave it out with --interfaces", nic.Name, prefixes)
		}
	}
	return nil
}
