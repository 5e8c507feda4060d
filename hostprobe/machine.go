package hostprobe

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/roce"
	"github.com/weft-sdn/weft/hostprobe/internal/udp"
	"github.com/weft-sdn/weft/internal/nics"
	"github.com/weft-sdn/weft/internal/transport"
	"github.com/weft-sdn/weft/models"
)

// Verbs reports whether this program can probe with RoCE. That takes the build tag
// "verbs", cgo and libibverbs.
const Verbs = roce.Built

// The values of Agent.Via.
const (
	viaAuto  = "auto"
	viaVerbs = "verbs"
	viaUDP   = "udp"
)

// carrier returns the transport that the agent's fields ask for.
func (a Agent) carrier() (transport.Transport, error) {
	lanes := roce.Lanes(a.Lanes)
	switch {
	case !slices.Contains([]string{"", viaAuto, viaVerbs, viaUDP}, a.Via):
		return nil, fmt.Errorf("the transport must be %s, %s or %s, not %q", viaAuto, viaVerbs, viaUDP, a.Via)
	case !slices.Contains([]roce.Lanes{"", roce.Auto, roce.Labels, roce.QueuePairs}, lanes):
		return nil, fmt.Errorf("lanes must come from %s, %s or %s, not %q", roce.Auto, roce.Labels, roce.QueuePairs, a.Lanes)
	case a.Transport != nil:
		return a.Transport, nil
	case a.Via == viaVerbs && !Verbs:
		return nil, roce.ErrNotBuilt
	}
	return &machine{lister: nics.Lister{Patterns: a.Interfaces}, onlyUDP: a.Via == viaUDP, lanes: lanes}, nil
}

// A machine is the transport of a real host.
type machine struct {
	lister  nics.Lister
	onlyUDP bool
	lanes   roce.Lanes
	watcher nics.Watcher
}

var _ transport.Gauge = (*machine)(nil)

func (*machine) Name() string { return viaUDP }

func (m *machine) NICs() ([]models.NIC, error) { return m.lister.List() }

func (*machine) MTU(nic string) uint16 { return nics.MTU(nic) }

func (*machine) Open(nic string, local netip.AddrPort) (transport.Endpoint, error) {
	return udp.Open(nic, local)
}

func (m *machine) OpenRoCE(nic string, local netip.Addr) (transport.Endpoint, error) {
	if m.onlyUDP {
		return nil, transport.ErrNoRDMA
	}
	e, err := roce.Open(nic, local, m.lanes)
	return e, m.lister.Explain(nic, err)
}

func (m *machine) Examine(list []models.NIC) models.Health {
	return m.watcher.Examine(list, time.Now())
}
