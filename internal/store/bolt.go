package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"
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
type Bolt struct {
	path string

	mu        sync.Mutex
	file      *file
	rewritten bool
}

// OpenBolt opens the file, or creates it.
func OpenBolt(path string) (*Bolt, error) {
	f, err := openFile(path, false)
	if errors.Is(err, fs.ErrNotExist) {
		if f, err = createFile(path, nil); errors.Is(err, fs.ErrExist) {
			f, err = openFile(path, false) // another process was quicker
		}
	}
	if err != nil {
		return nil, err
	}
	if f.torn() {
		return nil, errors.Join(errTorn, f.db.Close())
	}
	return &Bolt{path: path, file: f}, nil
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
func (b *Bolt) List(context.Context) (items []Item, err error) {
	err = guarded(func() error {
		tx, err := b.begin()
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		items, err = list(tx)
		return err
	})
	return items, err
}

func (b *Bolt) begin() (*bbolt.Tx, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.file.untouched(); err != nil {
		return nil, err
	}
	return b.file.db.Begin(false)
}

func list(tx *bbolt.Tx) (items []Item, err error) {
	bucket := tx.Bucket([]byte(bucketName))
	if bucket == nil {
		return nil, nil
	}
	err = bucket.ForEach(func(key, stored []byte) error {
		if !intact(key, stored) {
			return fmt.Errorf("%w (record %.80q fails its checksum)", errDamaged, key)
		}
		items = append(items, Item{Key: string(key), Value: bytes.Clone(stored[headerBytes:])})
		return nil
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
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.secure(); err != nil {
		return err
	}
	if err := b.file.commit(items); err != nil {
		return err
	}
	return b.secure()
}

func (f *file) commit(items []Item) error {
	err := guarded(func() error {
		return f.db.Update(func(tx *bbolt.Tx) error {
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
	metas, readErr := f.readMetas()
	if readErr == nil {
		f.metas = metas
	}
	return errors.Join(err, readErr)
}

// Secure sees to it that a restart would find what has been committed. Where the file has
// vanished, it writes a new one from that which it still has open.
func (b *Bolt) Secure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.secure()
}

func (b *Bolt) secure() error {
	if err := b.file.untouched(); err != nil {
		return err
	}
	switch found, err := os.Stat(b.path); {
	case err == nil && !os.SameFile(found, b.file.identity):
		return errReplaced
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	var next *file
	if err := guarded(func() error {
		return b.file.db.View(func(tx *bbolt.Tx) error {
			items, err := list(tx)
			if err == nil {
				next, err = createFile(b.path, items)
			}
			return err
		})
	}); err != nil {
		return fmt.Errorf("the store's file has vanished, and writing a new one failed: %w", err)
	}
	_ = b.file.db.Close()
	b.file, b.rewritten = next, true
	return nil
}

// Rewritten reports whether a new file has been written since it was last asked.
func (b *Bolt) Rewritten() (was bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	was, b.rewritten = b.rewritten, false
	return was
}

// Close lets another process have the file.
func (b *Bolt) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.file.db.Close()
}
