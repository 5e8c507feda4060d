package store

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/weft-sdn/weft/models"
)

// pinRecords is the number of records that pins are dealt into by their flows. A few pins
// that change then cost a few small writes, and all of them only some transactions in etcd.
const pinRecords = 256

type placementRecord struct {
	Error models.Share `json:"error,omitzero"`
	Plan  uint64       `json:"plan,omitzero"`
}

type pinRecord struct {
	Flow flowRecord   `json:"flow"`
	Path []linkRecord `json:"path"`
}

type splitRecord struct {
	Switch  string   `json:"switch"`
	Leaves  []string `json:"leaves"`
	Ports   []string `json:"ports"`
	Weights []uint16 `json:"weights"`
}

func fromPin(p models.PinnedFlow) pinRecord {
	return pinRecord{Flow: flowRecord(p.Flow), Path: each(p.Path, fromLink)}
}

func (r pinRecord) model() models.PinnedFlow {
	return models.PinnedFlow{Flow: models.Flow(r.Flow), Path: each(r.Path, linkRecord.model)}
}

func fromSplit(s models.Split) splitRecord {
	return splitRecord{Switch: s.Switch, Leaves: slices.Clone(s.Leaves), Ports: slices.Clone(s.Ports), Weights: slices.Clone(s.Weights)}
}

func (r splitRecord) model() models.Split { return models.Split(r) }

func (r pinRecord) holds(p models.PinnedFlow) bool {
	return r.Flow == flowRecord(p.Flow) && slices.EqualFunc(r.Path, p.Path, func(a linkRecord, b models.Link) bool { return a.model() == b })
}

func (r splitRecord) holds(s models.Split) bool {
	return r.Switch == s.Switch && slices.Equal(r.Leaves, s.Leaves) && slices.Equal(r.Ports, s.Ports) && slices.Equal(r.Weights, s.Weights)
}

func byFlow(a, b models.PinnedFlow) int {
	return cmp.Or(a.Flow.Src.Compare(b.Flow.Src), a.Flow.Dst.Compare(b.Flow.Dst), cmp.Compare(a.Flow.Protocol, b.Flow.Protocol))
}

// placed is what the records of a Placement hold, by their keys. Comparing with it spares
// the encoding of those that have not changed.
type placed struct {
	pins   map[string][]pinRecord
	splits map[string][]splitRecord
}

// change puts a Placement in the place of the last.
func (was *placed) change(e *encoder, p models.Placement) {
	put(e, placementKey, placementRecord{Error: p.Error, Plan: p.Plan})

	var dealt [pinRecords][]models.PinnedFlow
	var flow []byte
	for _, pin := range p.Pins {
		flow = pin.Flow.Dst.AppendTo(pin.Flow.Src.AppendTo(flow[:0]))
		n := crc32.ChecksumIEEE(flow) % pinRecords
		dealt[n] = append(dealt[n], pin)
	}
	pins, splits := map[string][]models.PinnedFlow{}, map[string][]models.Split{}
	for n, some := range dealt {
		if slices.SortFunc(some, byFlow); len(some) > 0 {
			pins[numbered(pinsPrefix, uint64(n))] = some
		}
	}
	for _, split := range p.Splits {
		key := splitsPrefix + split.Switch
		splits[key] = append(splits[key], split)
	}
	was.pins = replace(e, was.pins, pins, pinRecord.holds, fromPin)
	was.splits = replace(e, was.splits, splits, splitRecord.holds, fromSplit)
}

// replace writes the lists that differ, forgets those that have gone, and returns what is then held.
func replace[Record, Model any](e *encoder, old map[string][]Record, next map[string][]Model, holds func(Record, Model) bool, record func(Model) Record) map[string][]Record {
	held := make(map[string][]Record, len(next))
	for key, list := range next {
		if held[key] = old[key]; !slices.EqualFunc(old[key], list, holds) {
			held[key] = each(list, record)
			put(e, key, held[key])
		}
	}
	for key := range old {
		if held[key] == nil {
			e.items = append(e.items, Item{Key: key})
		}
	}
	return held
}

// addPlacement reads any of a Placement's records.
func (c *Contents) addPlacement(kind string, item Item) error {
	if c.Memory.Placement == nil {
		c.Memory.Placement = &models.Placement{}
	}
	p := c.Memory.Placement
	switch kind {
	case pinsPrefix:
		return addAll(&p.Pins, item, pinRecord.model)
	case splitsPrefix:
		return addAll(&p.Splits, item, splitRecord.model)
	}
	var record placementRecord
	err := json.Unmarshal(item.Value, &record)
	p.Error, p.Plan = record.Error, record.Plan
	return err
}

func addAll[Record, Model any](list *[]Model, item Item, model func(Record) Model) error {
	var records []Record
	err := json.Unmarshal(item.Value, &records)
	*list = append(*list, each(records, model)...)
	return err
}
