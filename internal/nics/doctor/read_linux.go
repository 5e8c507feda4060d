package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/weft-sdn/weft/internal/nics"
)

// Read asks the kernel about the NICs that the patterns name, as for a nics.Lister. It sends
// no packet and changes nothing.
func Read(patterns []string) (Host, error) {
	entries, missing, err := nics.Inventory(patterns)
	if err != nil {
		return Host{}, err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err != nil {
		return Host{}, fmt.Errorf("reading the limit on locked memory: %w", err)
	}
	host := Host{Missing: missing, LockedMemory: limit.Cur}
	gateways, err := host.readTables()
	if err != nil {
		return Host{}, fmt.Errorf("reading the routing tables: %w", err)
	}
	for _, entry := range entries {
		nic := NIC{Entry: entry, Gateways: gateways[entry.Index]}
		if entry.Port != nil {
			nic.VerbsFile = entry.Port.VerbsFile()
			nic.Access = unix.Access(nic.VerbsFile, unix.R_OK|unix.W_OK)
		}
		if err := errors.Join(nic.readSettings(), nic.readRoutes(entries)); err != nil {
			return Host{}, fmt.Errorf("%s: %w", entry.Name, err)
		}
		host.NICs = append(host.NICs, nic)
	}
	return host, nil
}

// readTables notes the tables in use, and returns the gateways by interface index.
func (h *Host) readTables() (map[int][]netip.Addr, error) {
	gateways, tables := map[int][]netip.Addr{}, map[int]bool{}
	err := netlink.RouteListFilteredIter(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE, func(r netlink.Route) bool {
		tables[r.Table] = true
		if gateway := gatewayOf(r); gateway.IsValid() && !slices.Contains(gateways[r.LinkIndex], gateway) {
			gateways[r.LinkIndex] = append(gateways[r.LinkIndex], gateway)
		}
		return true
	})
	// A kernel without policy routing has no rules to list.
	rules, _ := netlink.RuleList(netlink.FAMILY_ALL)
	for _, rule := range rules {
		tables[rule.Table] = true
		h.LocalFirst = h.LocalFirst || rule.Family == netlink.FAMILY_V6 && rule.Table == unix.RT_TABLE_LOCAL && rule.Priority <= 0
	}
	for table := range tables {
		h.Tables = append(h.Tables, table)
	}
	if errors.Is(err, netlink.ErrDumpInterrupted) {
		err = nil // these only shape the advice
	}
	return gateways, err
}

func gatewayOf(r netlink.Route) netip.Addr {
	if via, ok := r.Via.(*netlink.Via); ok {
		r.Gw = via.Addr
	}
	gateway, _ := netip.AddrFromSlice(r.Gw)
	return gateway.Unmap()
}

func (n *NIC) readSettings() (err error) {
	if !n.hasIPv4() {
		return nil
	}
	read := func(nic, name string) int {
		text, readErr := os.ReadFile("/proc/sys/net/ipv4/conf/" + nic + "/" + name)
		value, parseErr := strconv.Atoi(strings.TrimSpace(string(text)))
		err = cmp.Or(err, readErr, parseErr)
		return value
	}
	for name, setting := range map[string]*Setting{"rp_filter": &n.RPFilter, "accept_local": &n.AcceptLocal, "arp_ignore": &n.ARPIgnore, "arp_announce": &n.ARPAnnounce} {
		*setting = Setting{All: read("all", name), Own: read(n.Name, name)}
	}
	return err
}

func (n *NIC) readRoutes(all []nics.Entry) error {
	if !n.Up {
		return nil
	}
	for _, from := range n.Addresses {
		for _, sibling := range all {
			i := slices.IndexFunc(sibling.Addresses, func(to netip.Prefix) bool { return to.Addr().Is4() == from.Addr().Is4() })
			if i < 0 || sibling.Name == n.Name {
				continue
			}
			route := Route{From: from, To: sibling.Addresses[i].Addr(), Sibling: sibling.Name}
			if err := route.lookUp(n.Index, all); err != nil {
				return fmt.Errorf("asking for the route from %s to %s: %w", from.Addr(), route.To, err)
			}
			route.Loops = nics.LoopsBack(n.Name, from.Addr(), route.To)
			n.Routes = append(n.Routes, route)
		}
	}
	return nil
}

// lookUp asks what a socket that is bound to the address and the NIC would do.
func (r *Route) lookUp(index int, all []nics.Entry) error {
	from := r.From.Addr()
	if from.Is4() {
		return r.ask(from, r.To, index)
	}
	// For IPv6, netlink holds to the interface only if it is given no source, and then no
	// rule about sources applies. So those are asked about the first address after
	// the sibling's that the host does not own.
	near := r.To
	owns := func(e nics.Entry) bool {
		return slices.ContainsFunc(e.Addresses, func(a netip.Prefix) bool { return a.Addr() == near })
	}
	for slices.ContainsFunc(all, owns) {
		near = near.Next()
	}
	if err := r.ask(from, near, index); err != nil || r.Leaves {
		return err
	}
	return r.ask(netip.Addr{}, r.To, index)
}

func (r *Route) ask(from, to netip.Addr, index int) error {
	routes, err := netlink.RouteGetWithOptions(to.AsSlice(), &netlink.RouteGetOptions{SrcAddr: from.AsSlice(), OifIndex: index})
	// These are the answers of no route, and of unreachable, prohibit and blackhole routes.
	for _, refusal := range []error{unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL} {
		if errors.Is(err, refusal) {
			return nil
		}
	}
	if len(routes) > 0 {
		r.Leaves, r.Gateway = routes[0].Type == unix.RTN_UNICAST && routes[0].LinkIndex == index, gatewayOf(routes[0])
	}
	return err
}
