package hostprobe

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/models"
)

// claimMemory is how long a host keeps its addresses after its agent has gone, so that
// another agent cannot take them, and their traffic, during a restart.
const claimMemory = 10 * time.Minute

// A mark is an IP address or a MAC.
type mark struct {
	address netip.Addr
	mac     models.MAC
}

func (m mark) String() string {
	if m.address.IsValid() {
		return m.address.String()
	}
	return m.mac.String()
}

func marks(host models.Host) (all []mark) {
	for _, nic := range host.NICs {
		all = append(all, mark{mac: nic.MAC})
		for _, address := range nic.Addresses {
			all = append(all, mark{address: address.Addr()})
		}
	}
	return all
}

// claims say which host each address and MAC belongs to.
type claims struct {
	byMark map[mark]*claim
	byHost map[string]*claim
}

type claim struct {
	host models.Host
	// lapses is zero while the host's agent is attached.
	lapses time.Time
}

// check names the first of a host's marks that is another's.
func (c claims) check(host models.Host, now time.Time) error {
	for _, m := range marks(host) {
		if held := c.byMark[m]; held != nil && held.host.Name != host.Name && (held.lapses.IsZero() || now.Before(held.lapses)) {
			return fmt.Errorf("%s belongs to %s; if it has moved, it is free %.0f minutes after that host's agent stops", m, held.host.Name, claimMemory.Minutes())
		}
	}
	return nil
}

// grant replaces whatever the host held.
func (c claims) grant(host models.Host) {
	if old := c.byHost[host.Name]; old != nil {
		for _, m := range marks(old.host) {
			if c.byMark[m] == old {
				delete(c.byMark, m)
			}
		}
	}
	granted := &claim{host: host}
	c.byHost[host.Name] = granted
	for _, m := range marks(host) {
		c.byMark[m] = granted
	}
}

// depart starts the time after which a host's claim lapses, unless that is running.
func (c claims) depart(host string, now time.Time) {
	if held := c.byHost[host]; held != nil && held.lapses.IsZero() {
		held.lapses = now.Add(claimMemory)
	}
}
