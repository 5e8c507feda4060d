package cli

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// locateEnds gives each end that is a name the first of its NIC's addresses that suits the other end.
func locateEnds(topology *weftv1.GetTopologyResponse, src, dst *names.End) (remarks []string, err error) {
	ends, choices := [2]*names.End{src, dst}, [2][]netip.Addr{}
	for i, e := range ends {
		if e.Name != "" {
			if choices[i], err = addressesOf(e, topology); err != nil {
				return nil, err
			}
		} else if e.Prefix.IsValid() {
			choices[i] = []netip.Addr{e.Prefix.Addr()}
		}
	}
	for i, e := range ends {
		if e.Name == "" {
			continue
		}
		suiting := slices.DeleteFunc(slices.Clone(choices[i]), func(a netip.Addr) bool {
			return len(choices[1-i]) > 0 && !slices.ContainsFunc(choices[1-i], func(b netip.Addr) bool { return a.Is4() == b.Is4() })
		})
		if len(suiting) == 0 {
			return nil, fmt.Errorf("%s has no address of the other end's family; see weft topology", e.Name)
		}
		e.Prefix, choices[i] = netip.PrefixFrom(suiting[0], suiting[0].BitLen()), suiting[:1]
		if len(suiting) > 1 {
			remarks = append(remarks, fmt.Sprintf("Taking %s for %s, which also has %s.", suiting[0], e.Name, strings.Trim(fmt.Sprint(suiting[1:]), "[]")))
		}
	}
	return remarks, nil
}

// addressesOf finds the NIC of an end, and takes any port off its name.
func addressesOf(e *names.End, topology *weftv1.GetTopologyResponse) (addresses []netip.Addr, err error) {
	nic, err := findNIC(topology, e.Name)
	if i := strings.LastIndexByte(e.Name, ':'); err != nil && i >= 0 {
		if port, portErr := names.ParsePortNumber(e.Name[i+1:]); portErr == nil {
			e.Name, e.Port = e.Name[:i], port
			nic, err = findNIC(topology, e.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, text := range nic.GetAddresses() {
		if address, err := netip.ParsePrefix(text); err == nil {
			addresses = append(addresses, address.Addr())
		}
	}
	if len(addresses) == 0 {
		return nil, fmt.Errorf("%s has no address; see weft topology", e.Name)
	}
	return addresses, nil
}

func findNIC(topology *weftv1.GetTopologyResponse, name string) (*weftv1.Nic, error) {
	node, wanted, _ := strings.Cut(name, ":")
	i := slices.IndexFunc(topology.GetHosts(), func(h *weftv1.Host) bool { return h.GetName() == node })
	if i < 0 {
		return nil, fmt.Errorf("%q is not an address, and the fabric has no host called %q; weft topology lists them", name, node)
	}
	var all []string
	nics := topology.GetHosts()[i].GetNics()
	for _, nic := range nics {
		if nic.GetName() == wanted || wanted == "" && len(nics) == 1 {
			return nic, nil
		}
		all = append(all, node+":"+nic.GetName())
	}
	return nil, fmt.Errorf("%s is not one NIC; choose among %s", name, some(all, 0))
}
