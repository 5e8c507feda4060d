package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A backup is lines of text: the heading, a key and a value for each item, quoted as
// in Go and parted by a tab, and the SHA-256 of all that.
const (
	backupMark    = "weft backup "
	backupHeading = backupMark + "1\n"
	checksumLine  = "sha256 %x\n"

	maxBackupBytes = 1 << 30
)

// WriteBackup writes all that a backend holds, as of one moment.
func WriteBackup(ctx context.Context, backend Backend, to io.Writer) error {
	items, err := backend.List(ctx)
	if err != nil {
		return err
	}
	return writeBackup(items, to)
}

func writeBackup(items []Item, to io.Writer) error {
	// The buffer keeps its first error for Flush.
	buffer, sum := bufio.NewWriterSize(to, 64<<10), sha256.New()
	both := io.MultiWriter(buffer, sum)
	fmt.Fprint(both, backupHeading)
	for _, item := range items {
		fmt.Fprintf(both, "%q\t%q\n", item.Key, item.Value)
	}
	fmt.Fprintf(buffer, checksumLine, sum.Sum(nil))
	return buffer.Flush()
}

// A Backup has been read whole, and found fit to restore.
type Backup struct {
	Contents Contents
	items    []Item
}

// ReadBackup reads and checks what WriteBackup wrote.
func ReadBackup(from io.Reader) (Backup, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxBackupBytes+1))
	switch {
	case err != nil:
		return Backup{}, err
	case !bytes.HasPrefix(data, []byte(backupMark)):
		return Backup{}, errors.New("it is not a backup; name a file that weft backup wrote")
	case len(data) > maxBackupBytes:
		return Backup{}, fmt.Errorf("a backup may have at most %d MiB", maxBackupBytes>>20)
	}
	body := data[:bytes.LastIndexByte(data[:len(data)-1], '\n')+1]
	if string(data[len(body):]) != fmt.Sprintf(checksumLine, sha256.Sum256(body)) {
		return Backup{}, errors.New("it fails its checksum, so it was cut short or changed; use another copy")
	}
	lines, known := strings.CutPrefix(string(body), backupHeading)
	if !known {
		return Backup{}, errors.New("a newer release wrote it; restore it with that release")
	}
	var backup Backup
	for line := range strings.Lines(lines) {
		item, ok := parseItem(line)
		if n := len(backup.items); !ok || n > 0 && item.Key <= backup.items[n-1].Key {
			return Backup{}, fmt.Errorf("line %d is not the next record; use another copy", n+2)
		}
		backup.items = append(backup.items, item)
	}
	if blank(backup.items) {
		return Backup{}, errors.New("it holds no store; use another copy")
	}
	backup.Contents, err = decode(backup.items)
	return backup, err
}

func parseItem(line string) (Item, bool) {
	quotedKey, quotedValue, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	// What is not well quoted comes back empty.
	key, _ := strconv.Unquote(quotedKey)
	value, _ := strconv.Unquote(quotedValue)
	return Item{Key: key, Value: []byte(value)}, key != "" && value != ""
}
