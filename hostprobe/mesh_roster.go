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

func newRoster(host doctor.Host, wants doctor.Wants) (r roster) {
	for _, f := range doctor.Obstacles(host, wants) {
		r.obstacles = append(r.obstacles, faultOf(f))
	}
	noVerbs := map[string]bool{}
	for _, f := range doctor.Defects(host, wants) {
		r.faults, noVerbs[f.NIC] = append(r.faults, faultOf(f)), noVerbs[f.NIC] || f.Check == "rdma"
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
		case wants.OnlyVerbs && noVerbs[e.Name]:
			// It would fail to open, and then there would be no verdict.
		case e.Carries == "":
			r.usable = append(r.usable, e.NIC)
		}
	}
	return r
}

func faultOf(f doctor.Finding) mesh.Fault {
	check := f.Check
	if f.NIC != "" {
		check += " on " + f.NIC
	}
	return mesh.Fault{NIC: f.NIC, Text: fmt.Sprintf("%s: %s: %s", check, f.Text, f.Fix)}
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
