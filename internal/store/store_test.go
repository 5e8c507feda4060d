package store

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weft-sdn/weft/models"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openBolt(t *testing.T, path string) *Bolt {
	t.Helper()
	b, err := OpenBolt(path)
	must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// remembered uses every field. testdata/format2.db holds it, and must open in every
// later release.
func remembered() models.Memory {
	memory := rememberedAtFirst()
	old := memory.Incidents[1]
	at, prefix := old.Opened, netip.MustParsePrefix("10.1.0.0/24")
	memory.Incidents = append(memory.Incidents, models.Incident{
		ID: 11, Kind: models.KindFlowHole, Node: "spine1", Prefix: prefix, Began: at.Add(-time.Second), Opened: at, Exposed: []models.Span{{From: at, To: at.Add(time.Second)}},
		Candidates: []models.Place{{Link: old.Link}, {Node: "leaf1", Prefix: prefix}}, Loss: 0.25, Interval: models.Interval{Low: 0.1, High: 0.5},
		Flows:     []models.Flow{{Src: netip.MustParseAddrPort("[fd00:1::2]:9603"), Dst: netip.MustParseAddrPort("[fd00:2::2]:9602"), Protocol: 17}},
		Testimony: models.Testimony{Hosts: "a", Copies: "b", Counters: "c", Rival: "d"},
	})
	memory.Watches = []models.Watch{{Host: "gpu1", Spans: []models.Span{{From: at, To: at.Add(time.Hour)}, {From: at.Add(2 * time.Hour)}}}}
	memory.Horizon = models.Horizon{Forgotten: at, Alive: at.Add(3 * time.Hour)}
	return memory
}

// rememberedAtFirst is what testdata/format1.db holds.
func rememberedAtFirst() models.Memory {
	leaf, spine, nic := models.Port{Node: "leaf1", Name: "eth1"}, models.Port{Node: "spine1", Name: "Ethernet1/1"}, models.Port{Node: "gpu1", Name: "rail0"}
	opened := time.Date(2026, 12, 25, 3, 0, 0, 5, time.UTC)
	return models.Memory{
		Switches: []models.SwitchRecord{{Name: "leaf1", Programmed: true, Ports: []models.CabledPort{{Name: "eth1", Number: 1, Peer: spine}, {Name: "eth9", Number: 9, Peer: nic}}}},
		Hosts: []models.Host{{Name: "gpu1", NICs: []models.NIC{{
			Name: "rail0", MAC: models.MAC{2, 0, 0, 0, 0, 1}, Addresses: []netip.Prefix{netip.MustParsePrefix("10.1.0.2/24"), netip.MustParsePrefix("fd00:1::2/64")},
		}}}},
		Incidents: []models.Incident{
			{ID: 9, Kind: models.KindDown, Link: models.Link{From: spine, To: leaf}, Opened: opened, Closed: opened.Add(time.Hour), Loss: 1, Confidence: 1},
			{
				ID: 10, Kind: models.KindLoss, Link: models.Link{From: leaf, To: spine}, Opened: opened, Loss: 0.02, Probed: 800, Confidence: 0.9999,
				Evidence: models.Evidence{Sent: 400, Lost: 8, Lanes: 6, Mirrored: 7, Rival: models.Link{From: nic, To: leaf}},
				Drained:  true, Action: "drained", History: []models.Entry{{Time: opened, Text: "lost 8 of 400 probes"}},
			},
		},
	}
}

func load(path string) (models.Memory, error) {
	b, err := OpenBolt(path)
	if err != nil {
		return models.Memory{}, err
	}
	_, memory, err := Open(context.Background(), b)
	return memory, errors.Join(err, b.Close())
}

func save(t *testing.T, path string) {
	t.Helper()
	b := openBolt(t, path)
	j, _, err := Open(t.Context(), b)
	must(t, err)
	must(t, j.Record(models.Memory{Incidents: []models.Incident{{ID: 1}}}, nil))
	must(t, j.Flush(t.Context()))
	must(t, j.Record(remembered(), []uint64{1, 2}))
	must(t, errors.Join(j.Flush(t.Context()), b.Close()))
}

func TestMemoryComesBackWhole(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "fresh.db")
	save(t, fresh)
	for source, want := range map[string]models.Memory{fresh: remembered(), "testdata/format1.db": rememberedAtFirst(), "testdata/format2.db": remembered()} {
		path := filepath.Join(t.TempDir(), "weft.db")
		data, err := os.ReadFile(source)
		must(t, errors.Join(err, os.WriteFile(path, data, 0o600)))

		// It must be the same once this release has written to it.
		b := openBolt(t, path)
		j, before, err := Open(t.Context(), b)
		must(t, errors.Join(err, j.Flush(t.Context()), b.Close()))
		if after, err := load(path); err != nil || !reflect.DeepEqual(before, want) || !reflect.DeepEqual(after, want) {
			t.Errorf("%s: got %v and\n%+v\nthen\n%+v", source, err, before, after)
		}
	}
}

func TestCommitIsAllOrNothing(t *testing.T) {
	b := openBolt(t, filepath.Join(t.TempDir(), "weft.db"))
	first, err := b.Commit(t.Context(), []Swap{{Key: "a/1", Value: []byte("one")}, {Key: "b", Value: []byte("other")}, {Key: "absent"}})
	must(t, err)
	for _, expect := range []Revision{0, first + 1} {
		if _, err := b.Commit(t.Context(), []Swap{{Key: "a/2", Value: []byte("two")}, {Key: "a/1", Expect: expect}}); !errors.Is(err, ErrConflict) {
			t.Errorf("expecting revision %d of a key at %d: got %v", expect, first, err)
		}
	}
	items, err := b.List(t.Context(), "a/")
	if want := []Item{{Key: "a/1", Value: []byte("one"), Revision: first}}; err != nil || !reflect.DeepEqual(items, want) {
		t.Errorf("got %+v, %v", items, err)
	}
	if second, err := b.Commit(t.Context(), []Swap{{Key: "a/1", Expect: first}}); err != nil || second <= first {
		t.Errorf("deleting gave revision %d after %d, %v", second, first, err)
	}
}

func TestUnusableFileIsRefusedAndLeftAlone(t *testing.T) {
	set := func(key, value string) func(string) {
		return func(path string) {
			b := openBolt(t, path)
			items, _ := b.List(t.Context(), key)
			_, err := b.Commit(t.Context(), []Swap{{Key: key, Expect: items[0].Revision, Value: []byte(value)}})
			must(t, errors.Join(err, b.Close()))
		}
	}
	page := os.Getpagesize()
	for name, c := range map[string]struct {
		spoil func(path string)
		want  string
	}{
		"newer":        {set(formatKey, "3"), "it has format 3"},
		"a bad record": {set("host/gpu1", "{"), `record "host/gpu1"`},
		"other text":   {func(path string) { must(t, os.WriteFile(path, []byte("mode: auto\n"), 0o600)) }, "not a Weft store"},
		"cut short":    {func(path string) { must(t, os.Truncate(path, int64(2*page))) }, "damaged"},
		"overwritten": {func(path string) {
			data, _ := os.ReadFile(path)
			must(t, os.WriteFile(path, append(data[:2*page], bytes.Repeat([]byte{0xa5}, len(data)-2*page)...), 0o600))
		}, "damaged"},
	} {
		path := filepath.Join(t.TempDir(), "weft.db")
		save(t, path)
		c.spoil(path)
		before, _ := os.ReadFile(path)
		_, err := load(path)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), c.want) || !bytes.Equal(before, after) {
			t.Errorf("%s: got %v, want %q; changed: %v", name, err, c.want, !bytes.Equal(before, after))
		}
	}
}

type flaky struct {
	Backend
	full    bool
	commits int
}

func (f *flaky) Commit(ctx context.Context, swaps []Swap) (Revision, error) {
	if f.commits++; f.full {
		return 0, syscall.ENOSPC
	}
	return f.Backend.Commit(ctx, swaps)
}

func TestWhatCouldNotBeWrittenIsKept(t *testing.T) {
	backend := &flaky{Backend: openBolt(t, filepath.Join(t.TempDir(), "weft.db"))}
	j, _, err := Open(t.Context(), backend)
	must(t, errors.Join(err, j.Record(remembered(), nil)))
	if backend.full = true; !errors.Is(j.Flush(t.Context()), syscall.ENOSPC) {
		t.Fatal("a full disk went unreported")
	}
	backend.full = false
	must(t, j.Flush(t.Context()))
	if _, got, err := Open(t.Context(), backend); err != nil || !reflect.DeepEqual(got, remembered()) {
		t.Errorf("got %+v, %v", got, err)
	}

	commits := backend.commits
	if must(t, errors.Join(j.Record(remembered(), nil), j.Flush(t.Context()))); backend.commits != commits {
		t.Error("records that had not changed were written again")
	}
}

func FuzzDecode(f *testing.F) {
	records, _ := encode(remembered())
	for key, value := range records {
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		var memory models.Memory
		if decode(Item{Key: key, Value: value}, &memory) == nil && len(memory.Switches)+len(memory.Hosts)+len(memory.Incidents) > 1 {
			t.Errorf("one record became %+v", memory)
		}
	})
}
