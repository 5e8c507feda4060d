package cli

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

// An end is one of a flow's, as it was typed. The zero end matches anything.
type end struct {
	prefix netip.Prefix
	port   uint32
	// name is a host or a NIC, perhaps with a port. Only the topology can tell, since a NIC may be called 1.
	name string
}

func parseEnd(text string) (end, error) {
	e, err := parseAddressEnd(text)
	node, _, _ := strings.Cut(text, ":")
	numeric := strings.Trim(node, "0123456789./") == "" && strings.Contains(node, ".")
	if err == nil || numeric || node == "any" || strings.HasPrefix(text, "[") || strings.Contains(text, "::") {
		return e, err
	}
	if names.CheckNode(node) != nil || names.CheckPort(text) != nil || strings.HasSuffix(text, ":") {
		return end{}, fmt.Errorf("%q is neither an address nor a NIC such as host1:nic1", text)
	}
	return end{name: text}, nil
}

// parseAddressEnd takes all of fd00::1:443 for an address, as everything else does.
func parseAddressEnd(text string) (e end, err error) {
	read := func(text string) bool {
		if inside, opened := strings.CutPrefix(text, "["); opened && strings.HasSuffix(inside, "]") {
			text = strings.TrimSuffix(inside, "]")
		}
		e.prefix, err = models.ParsePrefix(text)
		return err == nil || text == "any"
	}
	if read(text) {
		return e, nil
	}
	// Without brackets, nothing would say where an IPv6 address ends.
	address, port, found := cutLast(text)
	if !found || !read(address) || e.prefix.Addr().Is6() && !strings.ContainsAny(address, "[/") {
		return end{}, fmt.Errorf("%q is not an address or a prefix with an optional port, such as 10.1.0.0/24, 10.1.0.9:443 or [fd00::1]:443", text)
	}
	if e.port, err = parseUpTo(math.MaxUint16)(port); err != nil {
		return end{}, fmt.Errorf("the port of %q: %w", text, err)
	}
	return e, nil
}

func cutLast(text string) (before, after string, found bool) {
	i := strings.LastIndexByte(text, ':')
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+1:], true
}

// locateEnds gives each end that is a name the first of its NIC's addresses that suits the other end.
func locateEnds(topology *weftv1.GetTopologyResponse, src, dst *end) (remarks []string, err error) {
	ends, choices := [2]*end{src, dst}, [2][]netip.Addr{}
	for i, e := range ends {
		if e.name != "" {
			if choices[i], err = e.addresses(topology); err != nil {
				return nil, err
			}
		} else if e.prefix.IsValid() {
			choices[i] = []netip.Addr{e.prefix.Addr()}
		}
	}
	for i, e := range ends {
		if e.name == "" {
			continue
		}
		suiting := slices.DeleteFunc(slices.Clone(choices[i]), func(a netip.Addr) bool {
			return len(choices[1-i]) > 0 && !slices.ContainsFunc(choices[1-i], func(b netip.Addr) bool { return a.Is4() == b.Is4() })
		})
		if len(suiting) == 0 {
			return nil, fmt.Errorf("%s has no address of the other end's family; see weft topology", e.name)
		}
		e.prefix, choices[i] = netip.PrefixFrom(suiting[0], suiting[0].BitLen()), suiting[:1]
		if len(suiting) > 1 {
			remarks = append(remarks, fmt.Sprintf("Taking %s for %s, which also has %s.", suiting[0], e.name, strings.Trim(fmt.Sprint(suiting[1:]), "[]")))
		}
	}
	return remarks, nil
}

// addresses finds the NIC of an end, and takes any port off its name.
func (e *end) addresses(topology *weftv1.GetTopologyResponse) (addresses []netip.Addr, err error) {
	nic, err := findNIC(topology, e.name)
	if name, last, found := cutLast(e.name); err != nil && found {
		if port, portErr := parseUpTo(math.MaxUint16)(last); portErr == nil {
			e.name, e.port = name, port
			nic, err = findNIC(topology, name)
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
		return nil, fmt.Errorf("%s has no address; see weft topology", e.name)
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
