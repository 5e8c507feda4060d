package prober

import (
	"fmt"
	"time"

	"github.com/weft-sdn/weft/internal/transport"
)

// checkMTUs comes before losses are declared. No event tells of a lower MTU, and the NIC
// then drops its peers' large probes in silence, for which its link would be blamed.
func (p *Prober) checkMTUs(read time.Time) error {
	gauge, can := p.config.Transport.(transport.Gauge)
	if !can {
		return nil
	}
	timeout := p.config.Settings.Timeout
	due := read.Add(-timeout)
	for _, l := range p.receiving {
		// A look within half a time-out came well after any probe that is now overdue.
		if !l.ledger.Overdue(due) || read.Sub(p.gauged[l.in.nic]) < timeout/2 {
			continue
		}
		p.gauged[l.in.nic] = read
		if mtu := gauge.MTU(l.in.nic); mtu != 0 && mtu < l.in.mtu {
			return fmt.Errorf("the MTU of %s fell from %d to %d", l.in.nic, l.in.mtu, mtu)
		}
	}
	return nil
}
