package history

import (
	"testing"
	"time"

	"github.com/weft-sdn/weft/models"
)

func TestRisesStayFewAndKeepTheirSumAndTheLatestSharp(t *testing.T) {
	var rises Rises
	start := time.Unix(1e9, 0)
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	const span = 8640
	for second := 0; second < span; second += 2 {
		rises.Add(models.Span{From: at(second), To: at(second + 2)}, models.RDMACounters{Retransmits: uint64(second / (span - 10)), CongestionNotices: 2})
	}
	all, latest := rises.Within(models.Span{From: start, To: at(span)}), rises.Within(models.Span{From: at(span - 10), To: at(span)})
	if len(rises.all) > maxRises || all.CongestionNotices != span || latest != (models.RDMACounters{Retransmits: 5, CongestionNotices: 10}) {
		t.Errorf("%d rises hold %+v, and lately %+v", len(rises.all), all, latest)
	}
}
