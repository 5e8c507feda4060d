package roce

import (
	"time"

	"github.com/weft-sdn/weft/hostprobe/internal/verbs"
)

const (
	// maxBlur is how far apart the readings of the two clocks may be.
	maxBlur      = 20 * time.Microsecond
	readingTries = 3

	// maxAge is that of the oldest timestamp to be believed. One from after the
	// reading, or from another clock of the device, seems older.
	maxAge = 10 * time.Second
)

// A moment is one instant on the host's clock and on the device's. The zero moment
// gives zero times.
type moment struct {
	clock verbs.Clock
	host  time.Time
	ticks uint64
}

// readClocks follows the taking of the completions that it is to date.
func readClocks(d device) moment {
	clock := d.Clock()
	if clock == (verbs.Clock{}) {
		return moment{}
	}
	for range readingTries {
		before := time.Now()
		ticks, err := d.ReadClock()
		if blur := time.Since(before); err == nil && blur <= maxBlur {
			return moment{clock, before.Add(blur / 2), ticks}
		}
	}
	return moment{}
}

// date puts a timestamp on the host's clock. Only its age crosses between the clocks.
func (m moment) date(ticks uint64) time.Time {
	age := (m.ticks - ticks) & m.clock.Mask
	if m.host.IsZero() || age > min(m.clock.Mask/2, m.clock.KiloHertz*uint64(maxAge/time.Millisecond)) {
		return time.Time{}
	}
	return m.host.Add(-time.Duration(age * uint64(time.Millisecond) / m.clock.KiloHertz))
}
