package emulator

import (
	"time"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type meterCell struct {
	name  string
	index uint64
}

// A meter has only its committed rate, since the program asks only for green.
type meter struct {
	config  *p4.MeterConfig
	limiter *rate.Limiter
}

func (p *program) meter(name string, index uint64) *meter { return p.meters[meterCell{name, index}] }

// green passes everything if the meter was never set.
func (m *meter) green(now time.Time) bool { return m == nil || m.limiter.AllowN(now, 1) }

func (p *program) cell(entry *p4.MeterEntry) (meterCell, error) {
	for _, info := range p.config.GetP4Info().GetMeters() {
		if info.GetPreamble().GetId() != entry.GetMeterId() {
			continue
		}
		index := entry.GetIndex().GetIndex()
		if entry.GetIndex() == nil || index < 0 || index >= info.GetSize() {
			return meterCell{}, status.Error(codes.Unknown, "Error when writing meter spec")
		}
		return meterCell{info.GetPreamble().GetName(), uint64(index)}, nil
	}
	return meterCell{}, invalid("Invalid P4 id")
}

func (p *program) writeMeter(kind p4.Update_Type, entry *p4.MeterEntry) error {
	cell, err := p.cell(entry)
	switch config := entry.GetConfig(); {
	case err != nil:
		return err
	case kind != p4.Update_MODIFY:
		return invalid(kind.String() + " update type not supported for meters")
	case config == nil:
		delete(p.meters, cell)
	case min(config.GetCir(), config.GetCburst(), config.GetPburst()) < 0 || config.GetPir() < config.GetCir():
		return invalid("Invalid meter spec")
	default:
		p.meters[cell] = &meter{config: config, limiter: rate.NewLimiter(rate.Limit(config.GetCir()), int(config.GetCburst()))}
	}
	return nil
}

func (p *program) readMeter(query *p4.MeterEntry) ([]*p4.Entity, error) {
	cell, err := p.cell(query)
	entry := &p4.MeterEntry{MeterId: query.GetMeterId(), Index: query.GetIndex()}
	if m := p.meters[cell]; m != nil {
		entry.Config = m.config
	}
	return []*p4.Entity{{Entity: &p4.Entity_MeterEntry{MeterEntry: entry}}}, err
}
