package nics

import (
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// LoopsBack reports whether the kernel would keep a RoCE datagram inside the host. It
// asks what the kernel asks itself when it makes an address handle.
func LoopsBack(nic string, from, to netip.Addr) bool {
	routes, _ := netlink.RouteGetWithOptions(to.AsSlice(), &netlink.RouteGetOptions{Oif: nic, SrcAddr: from.AsSlice()})
	return len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL
}
