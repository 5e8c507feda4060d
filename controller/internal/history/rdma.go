package history

import (
	"math"
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

// maxRises bounds what is kept of one host's counters.
const maxRises = 64

// Rises say when a host's RDMA counters went up. The older they get, the coarser.
type Rises struct{ all []rise }

type rise struct {
	models.Span
	by models.RDMACounters
}

// Sum adds counts, and stops at the largest that there is.
func Sum(a, b models.RDMACounters) models.RDMACounters {
	add := func(x, y uint64) uint64 { return x + min(y, math.MaxUint64-x) }
	return models.RDMACounters{
		Retransmits: add(a.Retransmits, b.Retransmits), SequenceErrors: add(a.SequenceErrors, b.SequenceErrors),
		CongestionNotices: add(a.CongestionNotices, b.CongestionNotices),
	}
}

// Add records a rise, which must be later than the others.
func (r *Rises) Add(span models.Span, by models.RDMACounters) {
	if by == (models.RDMACounters{}) {
		return
	}
	if r.all = append(r.all, rise{span, by}); len(r.all) <= maxRises {
		return
	}
	// The two that would span the least for their age become one.
	blur := func(i int) float64 {
		return float64(r.all[i+1].To.Sub(r.all[i].From)) / float64(span.To.Sub(r.all[i+1].To)+time.Second)
	}
	best := 0
	for i := range len(r.all) - 1 {
		if blur(i) < blur(best) {
			best = i
		}
	}
	r.all[best].To, r.all[best].by = r.all[best+1].To, Sum(r.all[best].by, r.all[best+1].by)
	r.all = slices.Delete(r.all, best+1, best+2)
}

// Within returns how much they rose in a window. A rise that is partly in it counts in part.
func (r *Rises) Within(window models.Span) (sum models.RDMACounters) {
	for _, one := range r.all {
		met := overlap(one.Span, window)
		if met.To.Before(met.From) {
			continue
		}
		part := func(count uint64) uint64 {
			if met.To.Sub(met.From) >= one.To.Sub(one.From) {
				return count
			}
			return uint64(float64(count) * float64(met.To.Sub(met.From)) / float64(one.To.Sub(one.From)))
		}
		sum = Sum(sum, models.RDMACounters{
			Retransmits: part(one.by.Retransmits), SequenceErrors: part(one.by.SequenceErrors), CongestionNotices: part(one.by.CongestionNotices),
		})
	}
	return sum
}
