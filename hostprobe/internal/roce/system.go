package roce

import (
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weft-sdn/weft/internal/nics"
)

// system is the real host.
type system struct {
	nic   string
	local netip.Addr
}

func (s system) Locate() (nics.Port, error) { return nics.Locate(s.nic, s.local) }

func (s system) LinkMTU() int { return readNumber("/sys/class/net", s.nic, "mtu") }

func (s system) DefaultHopLimit() uint8 {
	if s.local.Is4() {
		return uint8(readNumber("/proc/sys/net/ipv4/ip_default_ttl"))
	}
	return uint8(readNumber("/proc/sys/net/ipv6/conf", s.nic, "hop_limit"))
}

// readNumber returns zero if there is none.
func readNumber(path ...string) int {
	text, _ := os.ReadFile(filepath.Join(path...))
	number, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return number
}
