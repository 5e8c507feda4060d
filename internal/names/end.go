package names

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weft-sdn/weft/models"
)

// An End is one of a flow's, as it was typed. The zero End matches anything.
type End struct {
	Prefix netip.Prefix
	Port   uint16
	// Name is a host or a NIC, perhaps with a port. Only the topology can tell, since a NIC may be called 1.
	Name string
}

// ParseEnd reads a name, or what ParseAddressEnd does.
func ParseEnd(text string) (End, error) {
	e, err := ParseAddressEnd(text)
	node, _, _ := strings.Cut(text, ":")
	numeric := strings.Trim(node, "0123456789./") == "" && strings.Contains(node, ".")
	if err == nil || numeric || node == "any" || strings.HasPrefix(text, "[") || strings.Contains(text, "::") {
		return e, err
	}
	if CheckNode(node) != nil || CheckPort(text) != nil || strings.HasSuffix(text, ":") {
		return End{}, fmt.Errorf("%q is neither an address nor a NIC such as host1:nic1", text)
	}
	return End{Name: text}, nil
}

// ParseAddressEnd reads an address, a prefix or "any", with an optional port. It takes
// all of fd00::1:443 for an address, as everything else does.
func ParseAddressEnd(text string) (e End, err error) {
	read := func(text string) bool {
		if inside, opened := strings.CutPrefix(text, "["); opened && strings.HasSuffix(inside, "]") {
			text = strings.TrimSuffix(inside, "]")
		}
		e.Prefix, err = models.ParsePrefix(text)
		return err == nil || text == "any"
	}
	if read(text) {
		return e, nil
	}
	// Without brackets, nothing would say where an IPv6 address ends.
	i := strings.LastIndexByte(text, ':')
	if i < 0 || !read(text[:i]) || e.Prefix.Addr().Is6() && !strings.ContainsAny(text[:i], "[/") {
		return End{}, fmt.Errorf("%q is not an address or a prefix with an optional port, such as 10.1.0.0/24, 10.1.0.9:443 or [fd00::1]:443", text)
	}
	if e.Port, err = ParsePortNumber(text[i+1:]); err != nil {
		return End{}, fmt.Errorf("the port of %q: %w", text, err)
	}
	return e, nil
}

// ParsePortNumber reads a TCP or UDP port. It refuses 0, which stands for any.
func ParsePortNumber(text string) (uint16, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%q is not a number from 1 to 65535", text)
	}
	return uint16(n), nil
}
