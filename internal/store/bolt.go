package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	bucketName = "weft"

	// Each value is stored behind its revision.
	revisionBytes = 8

	// lockPatience outlasts a controller that is shutting down.
	lockPatience = 2 * time.Second
)

var errDamaged = errors.New("it is damaged or is not a Weft store, and was left as it is; restore a backup, or move it away to start afresh")

// Bolt is a Backend in one file, which one process can use at a time.
type Bolt struct{ db *bbolt.DB }

// OpenBolt opens the file, or creates it.
func OpenBolt(path string) (*Bolt, error) {
	b := &Bolt{}
	err := guarded(func() (err error) {
		if b.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockPatience}); err != nil {
			return err
		}
		return b.db.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
				if string(name) != bucketName {
					return errDamaged
				}
				return nil
			})
		})
	})
	if err == nil {
		return b, nil
	}
	if b.db != nil {
		_ = b.db.Close()
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another process has it open; is weft serve already running?")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if !errors.Is(err, errDamaged) {
		err = fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return nil, err
}

// guarded turns into an error the panic or fault with which bbolt meets a
// damaged page.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	return use()
}

// List implements Backend.
func (b *Bolt) List(_ context.Context, prefix string) ([]Item, error) {
	var items []Item
	err := guarded(func() error {
		return b.db.View(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket([]byte(bucketName))
			if bucket == nil {
				return nil
			}
			cursor := bucket.Cursor()
			for key, stored := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, stored = cursor.Next() {
				if len(stored) < revisionBytes {
					return errDamaged
				}
				items = append(items, Item{Key: string(key), Value: bytes.Clone(stored[revisionBytes:]), Revision: revisionOf(stored)})
			}
			return nil
		})
	})
	return items, err
}

func revisionOf(stored []byte) Revision {
	if len(stored) < revisionBytes {
		return 0
	}
	return Revision(binary.BigEndian.Uint64(stored))
}

// Commit implements Backend.
func (b *Bolt) Commit(_ context.Context, swaps []Swap) (Revision, error) {
	var revision uint64
	err := b.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
		if err != nil {
			return err
		}
		if revision, err = bucket.NextSequence(); err != nil {
			return err
		}
		for _, swap := range swaps {
			switch key := []byte(swap.Key); {
			case revisionOf(bucket.Get(key)) != swap.Expect:
				err = fmt.Errorf("%s: %w", swap.Key, ErrConflict)
			case swap.Value == nil:
				err = bucket.Delete(key)
			default:
				err = bucket.Put(key, append(binary.BigEndian.AppendUint64(nil, revision), swap.Value...))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return Revision(revision), err
}

// Close implements Backend.
func (b *Bolt) Close() error { return b.db.Close() }
