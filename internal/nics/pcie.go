package nics

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// A PCIeRate is a speed and a width. Zero is unknown.
type PCIeRate struct {
	// Speed is in gigatransfers a second on each lane.
	Speed float64
	Width int
}

func (r PCIeRate) String() string { return fmt.Sprintf("%g GT/s x%d", r.Speed, r.Width) }

func (r PCIeRate) known() bool { return r.Speed > 0 && r.Width > 0 }

func (r PCIeRate) below(other PCIeRate) bool { return r.Speed < other.Speed || r.Width < other.Width }

// payload returns about how many Mb/s are left after line coding and the headers of
// transactions, which take a tenth at the usual 256 bytes each.
func (r PCIeRate) payload() int {
	coding := 128.0 / 130
	if r.Speed < 8 {
		coding = 8.0 / 10
	}
	return int(r.Speed * 1000 * float64(r.Width) * coding * 0.9)
}

// A PCIeLink joins a NIC to its slot.
type PCIeLink struct {
	// Address is as lspci gives it.
	Address string
	// Now is what was negotiated. Card and Slot are the most that each end can do. Slot may be unknown.
	Now, Card, Slot PCIeRate
	// Speed is that of the netdev's own link in Mb/s, or zero if unknown.
	Speed int
}

// readPCIe finds nothing for a virtual function in a guest, which has no link of its own.
// On the host it has that of its physical function.
func readPCIe(netdev string) (PCIeLink, bool) {
	d := netdevDir(netdev)
	device, address := d.in("device"), d.target("device")
	if address == "" {
		return PCIeLink{}, false
	}
	if physical := device.target("physfn"); physical != "" {
		device, address = device.in("physfn"), physical
	}
	link := PCIeLink{Address: address, Now: readRate(device, "current"), Card: readRate(device, "max")}
	if link.Now.below(link.Card) {
		link.Slot, link.Speed = readRate(device.in(".."), "max"), d.number("speed")
	}
	return link, link.Now.known() && link.Card.known()
}

func readRate(device dir, which string) PCIeRate {
	return parseRate(device.text(which+"_link_speed"), device.text(which+"_link_width"))
}

// parseRate reads a speed such as "16.0 GT/s PCIe", "8 GT/s" or "Unknown", and a width,
// which is 0, 63 or 255 where the device does not answer.
func parseRate(speed, width string) PCIeRate {
	const maxSpeed, maxWidth = 1024, 32
	number, _, _ := strings.Cut(speed, " GT/s")
	s, speedErr := strconv.ParseFloat(number, 64)
	w, widthErr := strconv.Atoi(width)
	if cmp.Or(speedErr, widthErr) == nil && s > 0 && s <= maxSpeed && w > 0 && w <= maxWidth {
		return PCIeRate{Speed: s, Width: w}
	}
	return PCIeRate{}
}
