package nics

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"path"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"

	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// maxRemembered bounds the names of a host whose NICs keep coming and going.
const maxRemembered = 4096

// A Lister finds a host's fabric NICs, and remembers which have had a RoCE port. Several
// goroutines may use it at once.
type Lister struct {
	// Patterns are names with the wildcards of a shell.
	Patterns []string

	mu      sync.Mutex
	hadRoCE map[string]bool
}

// List returns the Ethernet interfaces that have a routable address and match one of
// the patterns. With no patterns it returns those that have a RoCE port, or have had
// one. To find none is an error.
func (l *Lister) List() ([]models.NIC, error) {
	all, err := ethernet()
	if err != nil {
		return nil, err
	}
	return l.pick(all)
}

// Explain tells the loss of an RDMA device from the lack of one, which is no fault. Other
// errors it returns as they are.
func (l *Lister) Explain(nic string, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, transport.ErrNoRDMA) && l.hadRoCE[nic] {
		return fmt.Errorf("%s: it has lost its RDMA device; see `rdma link` and the kernel's log", nic)
	}
	return err
}

func (l *Lister) pick(all []models.NIC) ([]models.NIC, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hadRoCE == nil {
		l.hadRoCE = map[string]bool{}
	}
	var c census
	hasHadRoCE := func(nic models.NIC) bool {
		had := l.hadRoCE[nic.Name] || c.hasRoCE(nic)
		if had && len(l.hadRoCE) < maxRemembered {
			l.hadRoCE[nic.Name] = true
		}
		return had
	}
	patterns := l.Patterns
	nics, err := matching(slices.DeleteFunc(all, func(nic models.NIC) bool { return len(nic.Addresses) == 0 }), patterns, hasHadRoCE)
	for _, nic := range nics {
		hasHadRoCE(nic) // to remember the named ones too
	}
	switch {
	case err != nil || len(nics) > 0:
		return nics, err
	case len(patterns) == 0:
		return nil, errors.New("no interface has both a RoCE port and an address; name the fabric NICs with --interfaces, or compare `rdma link` with `ip -brief address`")
	}
	return nil, fmt.Errorf("no Ethernet interface with an address matches %q; compare with `ip -brief address`", patterns)
}

func matching(all []models.NIC, patterns []string, byDefault func(models.NIC) bool) ([]models.NIC, error) {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("interface pattern %q: %w", pattern, err)
		}
	}
	return slices.DeleteFunc(all, func(nic models.NIC) bool {
		if len(patterns) == 0 {
			return !byDefault(nic)
		}
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, nic.Name) })
	}), nil
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

func (c *census) hasRoCE(nic models.NIC) bool { return shown(nic) && len(c.ports(stack(nic.Name))) > 0 }

// shown reports whether sysfs speaks of this NIC. It shows the network namespace in which
// it was mounted, where the name may be another's.
func shown(nic models.NIC) bool {
	return netdevDir(nic.Name).text("address") == net.HardwareAddr(nic.MAC[:]).String()
}

// ethernet returns every Ethernet interface, with its routable addresses.
func ethernet() ([]models.NIC, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing interfaces: %w", err)
	}
	addresses, err := routable()
	if err != nil {
		return nil, fmt.Errorf("listing addresses with Linux's netlink: %w", err)
	}
	var nics []models.NIC
	for _, ifc := range interfaces {
		if len(ifc.HardwareAddr) == len(models.MAC{}) {
			nics = append(nics, models.NIC{Name: ifc.Name, MAC: models.MAC(ifc.HardwareAddr), Addresses: addresses[ifc.Index], MTU: clampMTU(ifc.MTU)})
		}
	}
	return nics, nil
}

// MTU returns that of an interface, or zero if there is none.
func MTU(nic string) uint16 {
	link, err := netlink.LinkByName(nic)
	if err != nil {
		return 0
	}
	return clampMTU(link.Attrs().MTU)
}

func clampMTU(mtu int) uint16 { return uint16(min(max(mtu, 0), math.MaxUint16)) }

// routable returns the addresses by interface index. Package net would fetch all of them
// again for each interface, and a host of containers has hundreds.
func routable() (map[int][]netip.Prefix, error) {
	const anyFamily, retries = 0, 3
	addresses, err := netlink.AddrList(nil, anyFamily)
	// The kernel spoils a listing during which an address changes.
	for try := 0; err != nil && try < retries; try++ {
		addresses, err = netlink.AddrList(nil, anyFamily)
	}
	prefixes := map[int][]netip.Prefix{}
	for _, a := range addresses {
		if prefix, err := netip.ParsePrefix(a.IPNet.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			prefixes[a.LinkIndex] = append(prefixes[a.LinkIndex], prefix)
		}
	}
	return prefixes, err
}
