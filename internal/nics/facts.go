package nics

import (
	"net/netip"
	"slices"

	"github.com/weft-sdn/weft/models"
)

// Facts are what sysfs says of one NIC at one moment.
type Facts struct {
	models.NIC
	// Up says that it is enabled and has a carrier.
	Up bool
	// Speed is in Mb/s, or zero if unknown.
	Speed int
	// Port is nil if it has no RoCE port. Its GID is that of any one address.
	Port *Port
	// NoGID holds the addresses for which the port has no RoCE v2 GID.
	NoGID []netip.Prefix
	// PCIe holds the links of the hardware under it that say how they are.
	PCIe []PCIeLink

	// stack is the netdev and all that it is built on. It is empty if sysfs does not show the NIC.
	stack []string
}

// read gathers the facts of a NIC, and looks for its GIDs with findGID.
func (c *census) read(nic models.NIC, findGID func(Port, netip.Addr) int) Facts {
	f := Facts{NIC: nic}
	if !shown(nic) {
		return f
	}
	f.stack = stack(nic.Name)
	f.Up, f.Speed = carrier(nic.Name), netdevDir(nic.Name).number("speed")
	for _, netdev := range f.stack {
		if link, ok := readPCIe(netdev); ok {
			f.PCIe = append(f.PCIe, link)
		}
	}
	var found []netip.Prefix
	port, ok := choose(c.ports(f.stack), nic.Name, func(p Port) int {
		gid := -1
		for _, address := range nic.Addresses {
			if slot := findGID(p, address.Addr()); slot >= 0 {
				gid, found = slot, append(found, address)
			}
		}
		return gid
	})
	if ok {
		f.Port = &port
		f.NoGID = slices.DeleteFunc(slices.Clone(nic.Addresses), func(a netip.Prefix) bool { return slices.Contains(found, a) })
	}
	return f
}

func carrier(netdev string) bool { return netdevDir(netdev).text("carrier") == "1" }
