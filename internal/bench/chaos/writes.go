package chaos

import (
	"fmt"
	"strings"
	"time"

	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/models"
)

// A spell is a time in which a switch fails a share of its updates.
type spell struct {
	share models.Share
	until time.Time
}

func (r *run) delay(string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Microsecond + time.Duration(r.chance.Int64N(int64(slowestBatch-time.Microsecond)))
}

func (r *run) fails(w emulator.Write) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.failing[w.Switch]
	if time.Now().After(s.until) || r.chance.Float64() >= float64(s.share) {
		return false
	}
	r.result.Counts[writesFailed]++
	return true
}

func (r *run) wrote(w emulator.Write) {
	v := r.checker.Wrote(w.Switch, w.Update, w.Refused == nil)
	r.count(writesChecked, 1)
	if w.Refused != nil {
		v.Write += fmt.Sprintf(": refused (%v)", w.Refused)
	}
	if v.Forwarding {
		r.tell("    %s: %s", w.Switch, v.Write)
	}
	if len(v.Violations) > 0 {
		r.find(violations, 1, "%s, by %s: %s", v.Violations[0], w.Switch, v.Write)
	} else if len(v.Excused) > 0 {
		r.count(writesExcused, 1)
		r.tell("EXCUSED %s", v.Excused[0])
	}
	if len(v.Beliefs) > 0 {
		r.tell("  it may still think that %s", strings.Join(v.Beliefs, "; "))
	}
	r.mu.Lock()
	restarting := r.restarting
	r.mu.Unlock()
	if restarting && v.Forwarding {
		r.find(restartWrites, 1, "a restart wrote to %s: %s", w.Switch, v.Write)
	}
	if r.doomed(atUpdate) {
		r.crash("at that write to " + w.Switch)
	}
}
