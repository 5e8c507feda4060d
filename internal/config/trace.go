package config

import (
	"cmp"
	"time"

	"github.com/weft-sdn/weft/models"
)

const dscpBits = 6

// trace is read after the probes, whose bits it must keep clear of.
func (r *reader) trace(v value) {
	t, probes := &r.config.Trace, r.config.Probes
	v.mapping(keys{
		"rate":   func(v value) { t.Rate = models.Rate(v.integer(1, 10000)) },
		"period": func(v value) { t.Period = v.duration(200*time.Millisecond, time.Minute) },
		"period_bit": func(v value) {
			before := len(r.problems)
			switch t.PeriodMask = 1 << v.integer(0, dscpBits-1); {
			case len(r.problems) > before:
			case t.PeriodMask == probes.MirrorMask:
				v.fail("this is probes.mirror_bit too; choose another bit")
			case t.PeriodMask&probes.DSCP != 0:
				v.fail("probes.dscp %d already has this bit (value %d) set; choose one that is clear in it", probes.DSCP, t.PeriodMask)
			}
		},
	})
}

// freeBit returns the mask of the lowest DSCP bit that probes leave alone, above the mirror
// bit if there is one there. It is zero if none is free.
func freeBit(probes models.ProbeSettings) uint8 {
	free := ^(probes.DSCP | probes.MirrorMask) & (1<<dscpBits - 1)
	free = cmp.Or(free&^(probes.MirrorMask-1), free)
	return free & -free
}
