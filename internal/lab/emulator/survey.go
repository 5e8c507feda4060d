package emulator

import (
	"math"
	"time"
)

// This file follows survey.p4.

const (
	surveyQuota    = 16
	surveyInjected = math.MaxUint32
)

// A window holds the registers of WeftSurvey.
type window struct {
	began       time.Time
	now, before uint32
}

func (p *program) survey(m *metadata, span time.Duration) {
	var among uint32
	switch {
	case m.injected:
		if m.counted == 0 {
			among = surveyInjected
		}
	case span != 0 && !m.probe && m.drop == 0:
		w := &p.window
		if m.now.Sub(w.began) >= span {
			*w = window{began: m.now, before: w.now}
		}
		w.now++
		if among = max(w.now, w.before, surveyQuota); p.draws.Uint32N(among) >= surveyQuota {
			among = 0
		}
	}
	if among != 0 && p.meter("weft_samples", 0).green(m.now, 1) {
		m.among = among
	}
}
