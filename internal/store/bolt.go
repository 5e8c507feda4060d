package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	bucketName = "weft"

	// Each value is stored behind the mark and a CRC, since bbolt checks only its own
	// headers. What formats 1 and 2 wrote has a count there, which starts with zeros.
	checksumMark = "crc:"
	headerBytes  = 8

	// lockPatience outlasts a controller that is shutting down.
	lockPatience = 2 * time.Second
)

var (
	errDamaged = errors.New("it is damaged or is not a Weft store, and was left as it is; restore a backup, or move it away to start afresh")
	errLocked  = errors.New("another process has it open; is weft serve already running?")
)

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
		return nil, errLocked
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if !errors.Is(err, errDamaged) {
		err = fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return nil, err
}

// CheckFile says why a controller could not start on the file, which it may create.
func CheckFile(ctx context.Context, path string) error {
	b, err := OpenBolt(path)
	if err != nil {
		return err
	}
	_, _, err = Open(ctx, b)
	return errors.Join(err, b.Close())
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
func (b *Bolt) List(context.Context) ([]Item, error) {
	var items []Item
	err := guarded(func() error {
		return b.db.View(func(tx *bbolt.Tx) error {
			bucket := tx.Bucket([]byte(bucketName))
			if bucket == nil {
				return nil
			}
			return bucket.ForEach(func(key, stored []byte) error {
				if !intact(key, stored) {
					return fmt.Errorf("%w (record %.80q fails its checksum)", errDamaged, key)
				}
				items = append(items, Item{Key: string(key), Value: bytes.Clone(stored[headerBytes:])})
				return nil
			})
		})
	})
	return items, err
}

func header(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32([]byte(checksumMark), crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func intact(key, stored []byte) bool {
	return len(stored) >= headerBytes && (binary.BigEndian.Uint32(stored) == 0 || bytes.HasPrefix(stored, header(key, stored[headerBytes:])))
}

// Commit implements Backend.
func (b *Bolt) Commit(_ context.Context, items []Item) error {
	return guarded(func() error {
		return b.db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
			for _, item := range items {
				switch key := []byte(item.Key); {
				case err != nil:
				case len(item.Value) == 0:
					err = bucket.Delete(key)
				default:
					err = bucket.Put(key, append(header(key, item.Value), item.Value...))
				}
			}
			return err
		})
	})
}

// Close lets another process have the file.
func (b *Bolt) Close() error { return b.db.Close() }
