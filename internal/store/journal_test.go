package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weft-sdn/weft/models"
)

// flaky fails before it writes, or after, as a time-out can.
type flaky struct {
	Volatile
	before, after bool
	commits       int
}

func (f *flaky) Commit(ctx context.Context, items []Item) error {
	if f.commits++; f.before {
		return syscall.ENOSPC
	}
	if err := f.Volatile.Commit(ctx, items); !f.after {
		return err
	}
	return context.DeadlineExceeded
}

func TestAFlushThatSucceedsMakesUpForAllThatFailed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		backend, holds, told := &flaky{}, map[uint64]models.Hold{}, uint64(0)
		j, _, _ := Open(t.Context(), backend)
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			id, step := rapid.Uint64Range(1, 2).Draw(t, "id"), Step{News: make([]models.News, rapid.IntRange(0, 2).Draw(t, "news"))}
			if owner := rapid.SampledFrom([]string{"ada", "bo", ""}).Draw(t, "owner"); owner == "" {
				delete(holds, id)
				step.Forget.Holds = []uint64{id}
			} else {
				holds[id] = models.Hold{ID: id, Owner: owner}
				step.Save.Holds = []models.Hold{{ID: id, Owner: "overruled"}, holds[id]}
			}
			fresh, _ := j.Record(step)
			for _, news := range fresh {
				if told++; news.Seq != told {
					t.Fatalf("news %d has the number %d", told, news.Seq)
				}
			}
			backend.before, backend.after = rapid.Bool().Draw(t, "before"), rapid.Bool().Draw(t, "after")
			if j.Flush(t.Context()) != nil {
				continue
			}
			restarted, got, err := Open(t.Context(), backend)
			want := slices.SortedFunc(maps.Values(holds), func(a, b models.Hold) int { return int(a.ID) - int(b.ID) })
			if err != nil || fmt.Sprint(got.Memory.Holds) != fmt.Sprint(want) || uint64(len(got.News)) != told {
				t.Fatalf("got %v, %v and %d news; want %v and %d", err, got.Memory.Holds, len(got.News), want, told)
			}
			if rapid.Bool().Draw(t, "restart") {
				j = restarted
			}
		}
	})
}

func TestWhatHasNotChangedIsNotWritten(t *testing.T) {
	backend := &flaky{}
	write(t, backend, rememberedWithGuard())
	commits := backend.commits
	if write(t, backend, Contents{Memory: rememberedWithGuard().Memory}); backend.commits != commits {
		t.Error("the records were written again")
	}
}

func TestLogsAreTrimmedAndTheirNumbersGoOn(t *testing.T) {
	backend, start := &Volatile{}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	j, _, err := Open(t.Context(), backend)
	must(t, err)
	record := func(step Step) {
		_, err := j.Record(step)
		must(t, errors.Join(err, j.Flush(t.Context())))
	}
	restart := func(when string, firstNews, lastNews, firstAudit, lastAudit uint64) {
		var c Contents
		j, c, err = Open(t.Context(), backend)
		must(t, err)
		got := [...]uint64{c.News[0].Seq, c.News[len(c.News)-1].Seq, c.Audit[0].Seq, c.Audit[len(c.Audit)-1].Seq}
		if want := [...]uint64{firstNews, lastNews, firstAudit, lastAudit}; got != want || uint64(len(c.News)) != lastNews-firstNews+1 {
			t.Fatalf("%s: the news and the trail span %v, want %v", when, got, want)
		}
	}
	var step Step
	for i := range maxNews + 5 {
		step.News = append(step.News, models.News{Time: start.Add(time.Duration(i) * time.Second)})
	}
	for i := range 100 {
		step.Audit = append(step.Audit, models.AuditEntry{Time: start.Add(time.Duration(i) * time.Second)})
	}
	record(step)
	restart("too many", 6, maxNews+5, 1, 100)

	shown := j.Audit()
	record(Step{Cutoff: start.Add(10 * time.Second)})
	if len(shown) != 100 || shown[0].Seq != 1 {
		t.Error("trimming changed a trail that had been handed out")
	}
	restart("too old", 11, maxNews+5, 11, 100)

	for range maxNews/maxAged + 1 {
		record(Step{Cutoff: start.Add(time.Hour * 1000)})
	}
	restart("all too old", maxNews+5, maxNews+5, 100, 100)
	record(Step{News: step.News[:1], Audit: step.Audit[:1]})
	restart("afterwards", maxNews+5, maxNews+6, 100, 101)

	if _, err = j.Record(Step{Audit: make([]models.AuditEntry, maxAudit)}); err != nil || len(j.Audit()) != maxAudit || j.Audit()[0].Seq != 102 {
		t.Errorf("the trail has %d entries from %d: %v", len(j.Audit()), j.Audit()[0].Seq, err)
	}
}
