package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/weft-sdn/weft/models"
)

func TestNoFlippedBitInAHeaderGoesUnnoticed(t *testing.T) {
	path := saved(t)
	sound := read(t, path)
	if _, err := Salvage(t.Context(), path); err == nil {
		t.Error("a sound file was salvaged")
	}
	for at := range 2 * metaBytes {
		spoilt := bytes.Clone(sound)
		spoilt[at/metaBytes*os.Getpagesize()+metaOffset+at%metaBytes] ^= 1 << (at % 8)
		must(t, os.WriteFile(path, spoilt, 0o600))
		if _, err := load(path); !errors.Is(err, errTorn) || !bytes.Equal(spoilt, read(t, path)) {
			t.Fatalf("byte %d: got %v, or the file changed", at, err)
		}
	}
}

func TestSalvageLosesAtMostTheLastWrite(t *testing.T) {
	var lost int
	for page := range 2 {
		path := saved(t)
		b := openBolt(t, path)
		j, before, err := Open(t.Context(), b)
		must(t, err)
		_, err = j.Record(Step{Save: models.Memory{Holds: []models.Hold{{ID: 99}}}})
		must(t, errors.Join(err, j.Flush(t.Context()), b.Close()))
		spoilt := read(t, path)
		spoilt[page*os.Getpagesize()+metaOffset+50] ^= 1
		must(t, os.WriteFile(path, spoilt, 0o600))

		backup, err := Salvage(t.Context(), path)
		must(t, err)
		_, err = Restore{Backup: backup, Force: true, Aside: path + ".aside"}.ToFile(t.Context(), path)
		must(t, err)
		after, err := load(path)
		if must(t, err); !bytes.Equal(spoilt, read(t, path+".aside")) {
			t.Error("the damaged file was not kept")
		}
		lost += len(before.Memory.Holds) + 1 - len(after.Memory.Holds)
	}
	if lost != 1 {
		t.Errorf("%d holds were lost, want one for the newer header alone", lost)
	}
}

func TestFirstStartOnAFullDiskLeavesNothing(t *testing.T) {
	for _, room := range []uint64{0, 5000, 17000} {
		folder := t.TempDir()
		lift := limitFiles(t, room)
		_, err := OpenBolt(filepath.Join(folder, "weft.db"))
		lift()
		if left, _ := os.ReadDir(folder); err == nil || errors.Is(err, errDamaged) || len(left) > 0 {
			t.Errorf("with %d bytes: got %v, and it left %v", room, err, left)
		}
	}
}

func TestFileThatIsTakenAwayIsNoticed(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other.db")
	must(t, openBolt(t, other).Close())
	for name, c := range map[string]struct {
		spoil, mend func(path string) error
		want        error
	}{
		"deleted": {spoil: os.Remove},
		"moved":   {spoil: func(path string) error { return os.Rename(path, path+".old") }},
		"its folder deleted": {
			func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
			func(path string) error { return os.Mkdir(filepath.Dir(path), 0o700) }, os.ErrNotExist,
		},
		"replaced":    {func(path string) error { return errors.Join(os.Remove(path), os.Link(other, path)) }, os.Remove, errReplaced},
		"copied over": {spoil: func(path string) error { return os.WriteFile(path, read(t, other), 0o600) }, want: errOverwritten},
		"truncated":   {spoil: func(path string) error { return os.Truncate(path, 0) }, want: errOverwritten},
	} {
		path := saved(t)
		b := openBolt(t, path)
		j, want, err := Open(t.Context(), b)
		must(t, errors.Join(err, c.spoil(path)))
		idle := j.Flush(t.Context())
		_, err = j.Record(Step{Forget: models.Expired{Windows: []uint64{4}}})
		must(t, err)
		if err := j.Flush(t.Context()); !errors.Is(idle, c.want) || !errors.Is(err, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, idle, err, c.want)
		}
		if c.mend != nil {
			must(t, errors.Join(c.mend(path), j.Flush(t.Context())))
		}
		if must(t, b.Close()); errors.Is(c.want, errOverwritten) {
			continue
		}
		want.Memory.Windows = nil
		if got, err := load(path); err != nil || diff(want, got) != "" || !b.Rewritten() {
			t.Errorf("%s: the new file: %v\n%s", name, err, diff(want, got))
		}
	}
}
