package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/weft-sdn/weft/models"
)

// ErrOccupied refuses a restore that is not forced.
var ErrOccupied = errors.New("it is not empty, and was left as it is")

// A Restore puts a backup in the place of a store that no controller is using.
type Restore struct {
	Backup Backup
	// Force replaces a store that holds anything. That is then kept in the file Aside,
	// which must not exist.
	Force bool
	Aside string
	// Entry ends the restored audit trail. Its time is taken for the present.
	Entry models.AuditEntry
}

// ToFile restores the embedded store, and reports whether it set a file aside. The
// path holds the old store or the new one at every moment.
func (r Restore) ToFile(ctx context.Context, path string) (kept bool, err error) {
	path = linkTarget(path)
	var old []Item
	file, err := OpenBolt(path)
	if err == nil {
		defer file.Close() // its lock keeps controllers away meanwhile
		old, err = file.List(ctx)
	}
	if err != nil && !errors.Is(err, errDamaged) {
		return false, err
	}
	if kept = err != nil || occupied(old); kept && !r.Force {
		return false, ErrOccupied
	}
	items, err := r.items(ctx, old)
	if err != nil {
		return false, err
	}
	draft := path + ".restoring"
	defer os.Remove(draft)
	if err := create(draft, items); err != nil {
		return false, fmt.Errorf("writing %s: %w", draft, err)
	}
	if kept {
		if err := os.Link(path, r.Aside); err != nil {
			return false, fmt.Errorf("keeping the old store: %w", err)
		}
	}
	if err := os.Rename(draft, path); err != nil {
		return false, err
	}
	return kept, syncFolder(path)
}

// To restores any backend in one commit, and reports whether it set a backup aside.
func (r Restore) To(ctx context.Context, backend Backend) (kept bool, err error) {
	old, err := backend.List(ctx)
	if err != nil {
		return false, err
	}
	if kept = occupied(old); kept && !r.Force {
		return false, ErrOccupied
	}
	items, err := r.items(ctx, old)
	if err != nil {
		return false, err
	}
	if kept {
		if err := keep(old, r.Aside); err != nil {
			return false, fmt.Errorf("keeping the old store: %w", err)
		}
	}
	changes := map[string][]byte{}
	for _, item := range old {
		changes[item.Key] = nil
	}
	for _, item := range items {
		changes[item.Key] = item.Value
	}
	// The term goes by itself. An election reads it, and may come while a large commit
	// is still being unpacked.
	if term := changes[TermKey]; term != nil {
		delete(changes, TermKey)
		if err := backend.Commit(ctx, []Item{{Key: TermKey, Value: term}}); err != nil {
			return kept, err
		}
	}
	return kept, backend.Commit(ctx, Sorted(changes))
}

func occupied(items []Item) bool {
	return slices.ContainsFunc(items, func(item Item) bool { return item.Key != TermKey && item.Key != formatKey })
}

// items returns what the store is to hold in place of the old ones.
func (r Restore) items(ctx context.Context, old []Item) ([]Item, error) {
	scratch := &Volatile{values: map[string][]byte{}}
	Apply(scratch.values, r.Backup.items)
	term := r.Backup.Contents.Term
	if i := slices.IndexFunc(old, func(item Item) bool { return item.Key == TermKey }); i >= 0 {
		was, _ := strconv.ParseUint(string(old[i].Value), 10, 64)
		term = max(term, was)
	}
	if term > 0 {
		scratch.values[TermKey] = strconv.AppendUint(nil, NextTerm(term, r.Entry.Time), 10)
	}
	journal, _, err := Open(ctx, scratch)
	if err != nil {
		return nil, err
	}
	if _, err := journal.Record(Step{Audit: []models.AuditEntry{r.Entry}}); err != nil {
		return nil, err
	}
	err = journal.Flush(ctx)
	return Sorted(scratch.values), err
}

// NextTerm returns the term that follows another. It is at least the time in seconds,
// so that it also passes the terms of a store that has been lost.
func NextTerm(last uint64, now time.Time) uint64 { return max(last+1, uint64(max(0, now.Unix()))) }

func create(path string, items []Item) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := createFile(path, items)
	if err != nil {
		return err
	}
	return file.db.Close()
}

func keep(items []Item, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(writeBackup(items, file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return syncFolder(path)
}

func syncFolder(of string) error {
	folder, err := os.Open(filepath.Dir(of))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
