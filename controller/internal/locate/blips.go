package locate

import (
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

// A Blip is a fault that was over before it could be convicted, at one of its Causes.
type Blip struct {
	Causes       []Cause
	Began, Ended time.Time
	Loss         models.Share

	first *loss
}

// noteBlip remembers a case whose losses have stopped. They are kept all the same, so
// that a fault which comes and goes is convicted.
func (l *Locator) noteBlip(hot []*watch) {
	w, own := hot[0], hot[0].own()
	first, last := own[0], own[len(own)-1]
	if first.told || !w.over(own) {
		return
	}
	for _, m := range own {
		m.told = true
	}
	blip := Blip{Began: first.Time, Ended: last.Time, Loss: models.Share(pace(own)), first: first.loss}
	for _, other := range hot {
		if other.fit.Gain > w.fit.Gain-margin && len(blip.Causes) < maxLeadLinks {
			blip.Causes = append(blip.Causes, other.Cause)
		}
	}
	l.blips = append(l.blips, blip)
}

// ripeBlips returns those that nothing has come to account for.
func (l *Locator) ripeBlips(now time.Time) (ripe []Blip) {
	l.blips = slices.DeleteFunc(l.blips, func(b Blip) bool {
		due := now.Sub(b.Ended) > congestionSpan
		if due && !b.first.gone && b.first.excuse == 0 {
			ripe = append(ripe, b)
		}
		return due
	})
	return ripe
}
