// Package udp carries probes in UDP datagrams through the host's own stack.
package udp

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"path"
	"slices"

	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// Transport probes from the interfaces that its patterns name.
type Transport struct {
	// Patterns are interface names, with the wildcards of a shell.
	Patterns []string
}

// Name returns "udp".
func (Transport) Name() string { return "udp" }

// OpenRoCE fails.
func (Transport) OpenRoCE(string, netip.Addr) (transport.Endpoint, error) {
	return nil, transport.ErrNoRDMA
}

// Examine finds nothing.
func (Transport) Examine([]models.NIC) models.Health { return models.Health{} }

// NICs returns the matching Ethernet interfaces that have a routable address.
func (t Transport) NICs() ([]models.NIC, error) {
	for _, pattern := range t.Patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, fmt.Errorf("interface pattern %q: %w", pattern, err)
		}
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing interfaces: %w", err)
	}
	var nics []models.NIC
	for _, ifc := range interfaces {
		if len(ifc.HardwareAddr) != len(models.MAC{}) || !t.matches(ifc.Name) {
			continue
		}
		addresses, err := routable(ifc)
		if err != nil {
			return nil, fmt.Errorf("listing the addresses of %s: %w", ifc.Name, err)
		}
		if len(addresses) > 0 {
			mtu := uint16(min(max(ifc.MTU, 0), math.MaxUint16))
			nics = append(nics, models.NIC{Name: ifc.Name, MAC: models.MAC(ifc.HardwareAddr), Addresses: addresses, MTU: mtu})
		}
	}
	if len(nics) == 0 {
		return nil, fmt.Errorf("no Ethernet interface with an address matches %q; compare with `ip -brief address`", t.Patterns)
	}
	return nics, nil
}

func (t Transport) matches(name string) bool {
	return slices.ContainsFunc(t.Patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func routable(ifc net.Interface) ([]netip.Prefix, error) {
	addresses, err := ifc.Addrs()
	var prefixes []netip.Prefix
	for _, address := range addresses {
		prefix, parseErr := netip.ParsePrefix(address.String())
		err = errors.Join(err, parseErr)
		if prefix.Addr().IsGlobalUnicast() {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, err
}
