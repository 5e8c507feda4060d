package history

import (
	"testing"
	"time"

	"github.com/weft-sdn/weft/models"
)

func TestTheLogIsBoundedAndClaimsNoTimeThatItHasForgotten(t *testing.T) {
	l, start := Recall(models.Memory{}), time.Unix(1e9, 0)
	now := start
	for range 10 * maxBrief {
		l.Watch("gpu1", true, now)
		l.Brief(models.Incident{}, now, now)
		l.Watch("gpu1", false, now.Add(time.Second))
		now = now.Add(time.Minute)
	}
	if got := l.watched("gpu1", models.Span{From: start, To: now}); got != maxSpans*time.Second || len(l.brief) > maxBrief {
		t.Errorf("watched for %s, with %d brief happenings", got, len(l.brief))
	}
}

func TestWatchEndsWithTheLastSignOfLife(t *testing.T) {
	l, start := Recall(models.Memory{}), time.Unix(1e9, 0)
	l.Watch("gpu1", true, start)
	var stored models.Memory
	saves := 0
	for second := range 150 {
		var save models.Memory
		if l.Save(&save, start.Add(time.Duration(second)*time.Second)); save.Horizon != (models.Horizon{}) {
			stored.Watches, stored.Horizon, saves = append(stored.Watches, save.Watches...), save.Horizon, saves+1
		}
	}
	if got := Recall(stored).watched("gpu1", models.Span{From: start, To: start.Add(time.Hour)}); got != 2*heartbeat || saves != 3 {
		t.Errorf("watched for %s, by %d saves", got, saves)
	}
}
