package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Each of bbolt's first two pages has a header that leads to one state of the store, and
// commits write them in turn. It ends with an FNV-1a sum, in the machine's byte order.
const (
	metaOffset   = 16
	metaSumAt    = 56
	metaBytes    = metaSumAt + 8
	maxLinkSteps = 40
)

// A damage is errDamaged in other words.
type damage string

func (d damage) Error() string      { return string(d) }
func (damage) Is(target error) bool { return target == errDamaged }

const (
	errEmpty damage = "it is empty, which Weft never leaves it, and was left as it is; restore a backup, or remove it to start afresh"
	errTorn  damage = "one of its two headers is damaged, so its last write may be missing, and it was left as it is. " +
		"If the power failed during that write, nothing that was acknowledged is lost; otherwise an order may be. " +
		"weft salvage goes on from what can be read, and keeps this file aside; or restore a backup"
)

var (
	errReplaced    = errors.New("another file has taken the place of the store's; move that away and Weft writes its own there again, or restart weft serve to use it")
	errOverwritten = errors.New("something else has written into the store's file; stop weft serve, and restore a backup unless that was meant")
)

// A file is an open database.
type file struct {
	db     *bbolt.DB
	handle *os.File
	// identity tells it from other files, and metas are its headers as Weft left them.
	identity fs.FileInfo
	pageSize int
	metas    [2][metaBytes]byte
}

// openFile never creates one. Only a draft may be empty.
func openFile(path string, draft bool) (*file, error) {
	f := &file{}
	options := &bbolt.Options{Timeout: lockPatience, OpenFile: func(path string, flag int, mode os.FileMode) (_ *os.File, err error) {
		if f.handle, err = os.OpenFile(path, flag&^os.O_CREATE, mode); err != nil {
			return nil, err
		}
		if f.identity, err = f.handle.Stat(); err == nil && f.identity.Size() == 0 && !draft {
			err = errEmpty
		}
		return f.handle, err
	}}
	err := guarded(func() (err error) {
		if f.db, err = bbolt.Open(path, 0o600, options); err != nil {
			return err
		}
		f.pageSize = f.db.Info().PageSize
		if f.metas, err = f.readMetas(); err != nil {
			return err
		}
		return f.db.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
				if string(name) != bucketName {
					return errDamaged
				}
				return nil
			})
		})
	})
	if err == nil {
		return f, nil
	}
	if f.db != nil {
		_ = f.db.Close()
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errLocked
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if !errors.Is(err, errDamaged) && !draft {
		err = fmt.Errorf("%w (%w)", errDamaged, err)
	}
	return nil, err
}

// createFile gives a file its name once it holds the items, and never in place of another.
func createFile(path string, items []Item) (*file, error) {
	path = linkTarget(path)
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new-*")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	if err := draft.Close(); err != nil {
		return nil, err
	}
	f, err := openFile(draft.Name(), true)
	if err != nil {
		return nil, err
	}
	if err = f.commit(items); err == nil {
		if err = os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
			err = os.Rename(draft.Name(), path) // some file systems have no hard links
		}
	}
	if err == nil {
		err = syncFolder(path)
	}
	if err != nil {
		return nil, errors.Join(err, f.db.Close())
	}
	return f, nil
}

// linkTarget follows symbolic links, though the last may lead to nothing yet.
func linkTarget(path string) string {
	for range maxLinkSteps {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(folder, target)
		}
		path = target
	}
	return path
}

func (f *file) readMetas() (metas [2][metaBytes]byte, err error) {
	for page := range metas {
		if _, err := f.handle.ReadAt(metas[page][:], int64(page*f.pageSize+metaOffset)); err != nil && !errors.Is(err, io.EOF) {
			return metas, err
		}
	}
	return metas, nil
}

// torn reports whether a header is damaged. bbolt then goes by the other in silence, and
// nothing tells which of them was the newer.
func (f *file) torn() bool {
	for _, meta := range f.metas {
		sum := fnv.New64a()
		_, _ = sum.Write(meta[:metaSumAt])
		if !bytes.Equal(meta[metaSumAt:], binary.NativeEndian.AppendUint64(nil, sum.Sum64())) {
			return true
		}
	}
	return false
}

// untouched fails once something else has written the file, as cp would.
func (f *file) untouched() error {
	metas, err := f.readMetas()
	if err == nil && metas != f.metas {
		return errOverwritten
	}
	return err
}

// Salvage returns what can be read of a file that has one damaged header, and changes nothing.
func Salvage(ctx context.Context, path string) (backup Backup, err error) {
	f, err := openFile(path, false)
	if err != nil {
		return Backup{}, err
	}
	b := &Bolt{path: path, file: f}
	defer b.Close()
	if !f.torn() {
		return Backup{}, errors.New("both of its headers are sound, so there is nothing to salvage")
	}
	if backup.items, err = b.List(ctx); err == nil {
		backup.Contents, err = decode(backup.items)
	}
	return backup, err
}
