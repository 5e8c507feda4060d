package emulator

import "github.com/weft-sdn/weft/models"

// A WireTap is shown each frame that has left a queue for a link, before the far end acts on
// it. A frame that loops is shown on a link from its port to itself. Calls come from any
// goroutine, and must not keep or change the frame.
type WireTap func(link models.Link, frame []byte, lost bool)

// TapWires replaces the tap.
func (f *Fabric) TapWires(tap WireTap) { f.tap.Store(&tap) }

// A doom is the frames that a link has still to lose.
type doom struct {
	frames int
	match  func(frame []byte) bool
}

func (d *doom) takes(frame []byte) bool {
	if d.frames <= 0 || !d.match(frame) {
		return false
	}
	d.frames--
	return true
}

// LoseNext replaces the doom of the link out of a port. No counter shows what it loses.
func (f *Fabric) LoseNext(from models.Port, frames int, match func(frame []byte) bool) {
	p := f.ports[from]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doom = doom{frames, match}
}
