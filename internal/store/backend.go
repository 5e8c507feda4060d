// Package store keeps what the controller must know after a restart.
package store

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// An Item is a key and its value. In a commit, an empty value deletes the key, and
// deleting what is absent succeeds.
type Item struct {
	Key   string
	Value []byte
}

// A Backend is a key-value store. It sees to it that there is one writer at a time.
type Backend interface {
	// List returns all the items, from one moment and in order. It may run beside a
	// Commit. The caller must not change the values.
	List(ctx context.Context) ([]Item, error)

	// Commit writes all the items or none, durably. A key may appear once. After an
	// error either may have happened, but not later than the next Commit that succeeds.
	Commit(ctx context.Context, items []Item) error
}

// Sorted returns the items of a map, in order.
func Sorted(values map[string][]byte) []Item {
	var items []Item
	for _, key := range slices.Sorted(maps.Keys(values)) {
		items = append(items, Item{Key: key, Value: values[key]})
	}
	return items
}

// Apply does to a map what a commit of the items does to a Backend.
func Apply(values map[string][]byte, items []Item) {
	for _, item := range items {
		if values[item.Key] = item.Value; len(item.Value) == 0 {
			delete(values, item.Key)
		}
	}
}

// Volatile is a Backend inside the process, which outlasts the controllers that a
// simulation runs on it. The zero value is ready to use.
type Volatile struct {
	mu     sync.Mutex
	values map[string][]byte
}

// List implements Backend.
func (v *Volatile) List(context.Context) ([]Item, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return Sorted(v.values), nil
}

// Commit implements Backend. It writes nothing once ctx has ended.
func (v *Volatile) Commit(ctx context.Context, items []Item) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if v.values == nil {
		v.values = map[string][]byte{}
	}
	Apply(v.values, items)
	return nil
}
