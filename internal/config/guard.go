package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weft-sdn/weft/models"
)

const day = 24 * time.Hour

func (r *reader) mode(v value) {
	switch mode := models.Mode(v.text()); mode {
	case models.ModeObserve, models.ModeApprove, models.ModeAuto, "":
		r.config.Policy.Mode = mode
	default:
		v.fail("%q is not a mode; choose observe, approve or auto", mode)
	}
}

func (r *reader) guard(v value) {
	const most = 100000
	p := &r.config.Policy
	v.mapping(keys{
		"capacity_floor":         func(v value) { r.config.CapacityFloor = parsed(v, models.ParseShare) },
		"max_drains":             func(v value) { p.MaxDrains = int(v.integer(1, most)) },
		"max_changes_per_minute": func(v value) { p.MaxChanges = int(v.integer(1, most)) },
		"hold_down":              func(v value) { p.HoldDown = v.duration(0, day) },
		"freeze_on_silence":      func(v value) { p.Silence = parsed(v, parseSilence) },
	})
}

// parseSilence refuses 0%, which reads as "always" and would mean "never".
func parseSilence(text string) (models.Share, error) {
	if strings.EqualFold(text, "off") {
		return 0, nil
	}
	share, err := models.ParseShare(text)
	if err == nil && share == 0 {
		err = fmt.Errorf("%q is no share of the fabric; give more, or write off", text)
	}
	return share, err
}

// parseRetention takes days too. The least is the day for which a retried request is known.
func parseRetention(text string) (time.Duration, error) {
	const mostDays = 3650
	d, err := time.ParseDuration(text)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		d = time.Duration(days) * day
	}
	if err != nil || d < day || d > mostDays*day {
		return 0, fmt.Errorf("%q is not a time from 1d to %dd, written with its unit, such as 90d or 36h", text, mostDays)
	}
	return d, nil
}
