package store

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weft-sdn/weft/models"
)

// formatVersion is that of the records in records.go. A release that changes
// their meaning raises it, and migrates every earlier one. Format 2 adds to format 1
// incidents whose place is no link, which a reader of that would close.
const (
	formatVersion = 2
	formatKey     = "format"
)

// A Journal writes the controller's memory to a Backend. What it cannot write,
// it keeps for the next attempt.
type Journal struct {
	backend Backend
	stored  map[string]Item
	// pending holds nil for a key to delete.
	pending map[string][]byte
}

// Open returns all that the backend holds, and a journal that goes on from there.
func Open(ctx context.Context, backend Backend) (*Journal, models.Memory, error) {
	items, err := backend.List(ctx, "")
	if err != nil {
		return nil, models.Memory{}, err
	}
	j := &Journal{backend: backend, stored: map[string]Item{}, pending: map[string][]byte{}}
	for _, item := range items {
		j.stored[item.Key] = item
	}
	if len(items) == 0 {
		j.pending[formatKey] = []byte(strconv.Itoa(formatVersion))
		return j, models.Memory{}, j.Flush(ctx)
	}

	switch version, err := strconv.Atoi(string(j.stored[formatKey].Value)); {
	case err != nil || version < 1:
		return nil, models.Memory{}, errDamaged
	case version > formatVersion:
		return nil, models.Memory{}, fmt.Errorf("it has format %d, and this release reads up to %d; it was left as it is for the release that wrote it", version, formatVersion)
	}
	var memory models.Memory
	for _, item := range items {
		if err := decode(item, &memory); err != nil {
			return nil, models.Memory{}, fmt.Errorf("%w (record %q: %w)", errDamaged, item.Key, err)
		}
	}
	j.pending[formatKey] = []byte(strconv.Itoa(formatVersion))
	return j, memory, nil
}

// Record notes changes for the next Flush.
func (j *Journal) Record(save models.Memory, forget []uint64) error {
	records, err := encode(save)
	maps.Copy(j.pending, records)
	for _, id := range forget {
		j.pending[incidentKey(id)] = nil
	}
	return err
}

// Flush writes, in one transaction, all that differs from what is stored.
func (j *Journal) Flush(ctx context.Context) error {
	var swaps []Swap
	for _, key := range slices.Sorted(maps.Keys(j.pending)) {
		if stored := j.stored[key]; !bytes.Equal(stored.Value, j.pending[key]) {
			swaps = append(swaps, Swap{Key: key, Expect: stored.Revision, Value: j.pending[key]})
		}
	}
	if len(swaps) > 0 {
		revision, err := j.backend.Commit(ctx, swaps)
		if err != nil {
			return err
		}
		for _, swap := range swaps {
			j.stored[swap.Key] = Item{Key: swap.Key, Value: swap.Value, Revision: revision}
			if swap.Value == nil {
				delete(j.stored, swap.Key)
			}
		}
	}
	clear(j.pending)
	return nil
}
