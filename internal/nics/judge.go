package nics

import (
	"fmt"
	"strings"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/models"
)

// maxText is the most bytes in an ailment's text.
const maxText = 300

// A Fault is something wrong with a NIC, and its cure.
type Fault struct {
	Text string
	// Fix is a shell command that cures it, or that shows more where no command can.
	Fix string
	// Harmless faults cost the jobs nothing.
	Harmless bool
}

func (f Fault) String() string { return f.Text + ": " + f.Fix }

func (f Fault) ailment(kind models.IncidentKind, nic string) models.Ailment {
	text := names.Printable(f.String())
	return models.Ailment{Kind: kind, NIC: nic, Text: strings.ToValidUTF8(text[:min(len(text), maxText)], "")}
}

// Quote makes a name one word of a shell command. The kernel lets that of a netdev hold
// nearly anything.
func Quote(name string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/=@"
	if name != "" && strings.Trim(name, plain) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// GIDFault judges whether RoCE can use a NIC's addresses. One that is down needs no GID.
func GIDFault(f Facts) (Fault, bool) {
	if !f.Up || len(f.NoGID) == 0 {
		return Fault{}, false
	}
	// Deleting the address and adding it again would do too, but takes its routes for good.
	return Fault{
		Text: fmt.Sprintf("%s has no RoCE v2 GID for %s on %s; check that RoCE is enabled and the GID table has room, then add the address again",
			f.Name, f.NoGID[0].Addr(), f.Port),
		Fix: "grep -rs . " + Quote("/sys/class/infiniband/"+f.Port.Device+fmt.Sprintf("/ports/%d/gid_attrs", f.Port.Number)),
	}, true
}

// MTUFault judges a NIC's RDMA MTU against those of all the host's NICs. Queue pairs that
// assume the larger one lose their full packets.
func MTUFault(f Facts, all []Facts) (Fault, bool) {
	if f.Port == nil || f.Port.MTU == 0 {
		return Fault{}, false
	}
	best := f
	for _, sibling := range all {
		if sibling.Port != nil && sibling.Port.MTU > best.Port.MTU {
			best = sibling
		}
	}
	if best.Name == f.Name {
		return Fault{}, false
	}
	return Fault{
		Text: fmt.Sprintf("%s has an RDMA MTU of %d and %s has %d; raise its MTU of %d, and that of its switch port",
			f.Name, f.Port.MTU, best.Name, best.Port.MTU, f.MTU),
		Fix: SetMTU(f, max(int(best.MTU), best.Port.MTU+headroom(f.Port.Driver))),
	}, true
}

// SetMTU returns the command that changes a NIC's MTU.
func SetMTU(f Facts, mtu int) string {
	return fmt.Sprintf("ip link set dev %s mtu %d", Quote(f.Name), mtu)
}

// PCIeFault judges the links under a NIC, and returns the worst fault. A card that is
// down may have slowed its link to save power.
func PCIeFault(f Facts) (fault Fault, found bool) {
	for _, link := range f.PCIe {
		if !f.Up || !link.Now.below(link.Card) {
			continue
		}
		fault, found = Fault{Fix: "lspci -vv -s " + Quote(link.Address)}, true
		state := fmt.Sprintf("%s has a PCIe link of %s, and the card can do %s", f.Name, link.Now, link.Card)
		both := PCIeRate{min(link.Card.Speed, link.Slot.Speed), min(link.Card.Width, link.Slot.Width)}
		switch {
		case !link.Slot.known() || link.Now.below(both):
			fault.Text = state + "; reseat the card and its riser, and check the slot's settings in the firmware"
		case link.Speed > 0 && link.Now.payload() >= link.Speed:
			fault.Text, fault.Harmless = state+"; its slot can do no more, which is enough for this port alone", true
			continue
		default:
			fault.Text = state + "; its slot can do no more, so move it to a better one"
		}
		break
	}
	return fault, found
}
