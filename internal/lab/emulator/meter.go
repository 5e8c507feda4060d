package emulator

import (
	"math"
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A meter has the two buckets of RFC 2698.
type meter struct {
	config          *p4.MeterConfig
	committed, peak *rate.Limiter
}

func (p *program) meter(name string, index uint64) *meter { return p.meters[cell{name, index}] }

// green takes a number of packets or bytes. A meter that was never set passes everything.
func (m *meter) green(now time.Time, n int) bool {
	return m == nil || m.peak.AllowN(now, n) && m.committed.AllowN(now, n)
}

func (p *program) meterCells(entry *p4.MeterEntry) ([]cell, error) {
	return cells(p.config.GetP4Info().GetMeters(), entry.GetMeterId(), entry.GetIndex())
}

func (p *program) writeMeter(kind p4.Update_Type, entry *p4.MeterEntry) error {
	named, err := p.meterCells(entry)
	switch config := entry.GetConfig(); {
	case err != nil:
		return err
	case kind != p4.Update_MODIFY:
		return invalid(kind.String() + " update type not supported for meters")
	case entry.GetIndex() == nil:
		return status.Error(codes.Unimplemented, "The emulator writes one cell of a meter at a time")
	case config == nil:
		delete(p.meters, named[0])
	case min(config.GetCir(), config.GetCburst(), config.GetPburst()) < 0 || config.GetPir() < config.GetCir():
		return invalid("Invalid meter spec")
	case max(config.GetCburst(), config.GetPburst()) > math.MaxUint32:
		return status.Error(codes.Unimplemented, "Burst too large")
	default:
		p.meters[named[0]] = &meter{
			config:    &p4.MeterConfig{Cir: asRead(config.GetCir()), Cburst: config.GetCburst(), Pir: asRead(config.GetPir()), Pburst: config.GetPburst()},
			committed: rate.NewLimiter(rate.Limit(config.GetCir()), int(config.GetCburst())),
			peak:      rate.NewLimiter(rate.Limit(config.GetPir()), int(config.GetPburst())),
		}
	}
	return nil
}

// asRead is one short for some rates: BMv2 keeps a rate by the microsecond, and rounds down on the way back.
func asRead(perSecond int64) int64 { return int64(float64(perSecond) / 1e6 * 1e6) }

func (p *program) readMeter(query *p4.MeterEntry) ([]*p4.Entity, error) {
	named, err := p.meterCells(query)
	entities := make([]*p4.Entity, len(named))
	for i, c := range named {
		entry := &p4.MeterEntry{MeterId: query.GetMeterId(), Index: &p4.Index{Index: int64(c.index)}}
		if m := p.meters[c]; m != nil {
			entry.Config = m.config
		}
		entities[i] = &p4.Entity{Entity: &p4.Entity_MeterEntry{MeterEntry: entry}}
	}
	return entities, err
}
