// Package store keeps what the controller must know after a restart.
package store

import (
	"context"
	"errors"
)

// A Revision says when a key was last written. Revisions only grow, over the
// whole store, and 0 is that of a key that does not exist.
type Revision uint64

// An Item is a key as it is stored.
type Item struct {
	Key      string
	Value    []byte
	Revision Revision
}

// A Swap replaces a key, if nobody has written it since it was read.
type Swap struct {
	Key    string
	Expect Revision
	// Value is nil to delete the key. Deleting what is absent succeeds.
	Value []byte
}

// ErrConflict says that a key was not at the revision that a Swap expected.
var ErrConflict = errors.New("another writer has changed the store")

// A Backend is a key-value store with compare-and-swap. Its terms are those of
// etcd: List is a range read, and Commit a transaction that compares revisions.
type Backend interface {
	// List returns, from one moment and in order, the keys with the prefix.
	List(ctx context.Context, prefix string) ([]Item, error)

	// Commit makes all the swaps or none, durably, and returns the revision that
	// the written keys now have. A key may appear once.
	Commit(ctx context.Context, swaps []Swap) (Revision, error)

	Close() error
}
