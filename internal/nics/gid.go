package nics

import (
	"iter"
	"net/netip"
	"strconv"

	"github.com/Mellanox/rdmamap"
)

const (
	// maxSlots is as many as an address handle can choose from, with an index of one byte.
	maxSlots = 256

	// The kernel puts a new GID in the lowest free slot, so one lies past shortGap empty
	// slots only if many before it were deleted.
	shortGap = 8
)

// slots yields the used slots of the GID table with their netdevs, until gap in a row are empty.
func (p Port) slots(gap int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		netdevs := p.dir().in(rdmamap.RdmaGidAttrDir, rdmamap.RdmaGidAttrNdevDir)
		for slot, empty := 0, 0; slot < maxSlots && empty < gap; slot++ {
			netdev := netdevs.text(strconv.Itoa(slot))
			if netdev == "" {
				empty++
				continue
			}
			if empty = 0; !yield(slot, netdev) {
				return
			}
		}
	}
}

// findGID returns the slot of an address's RoCE v2 GID, or -1.
func (p Port) findGID(nic string, address netip.Addr, gap int) int {
	if !address.IsValid() {
		return -1
	}
	for slot, netdev := range p.slots(gap) {
		if netdev == nic && p.holds(slot, nic, address) {
			return slot
		}
	}
	return -1
}

// holds reports whether a slot has the RoCE v2 GID of an address. The same address has
// another for RoCE v1, which no router forwards, and may have more on other VLANs.
func (p Port) holds(slot int, nic string, address netip.Addr) bool {
	name, attributes := strconv.Itoa(slot), p.dir().in(rdmamap.RdmaGidAttrDir)
	gid, err := netip.ParseAddr(p.dir().in("gids").text(name))
	return err == nil && gid.As16() == address.As16() &&
		attributes.in("types").text(name) == "RoCE v2" && attributes.in(rdmamap.RdmaGidAttrNdevDir).text(name) == nic
}
