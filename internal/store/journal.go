package store

import (
	"context"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft-sdn/weft/models"
)

// A Journal writes the controller's memory and logs to a Backend. What it cannot
// write, it keeps for the next attempt. It is not safe for concurrent use.
type Journal struct {
	backend Backend
	// latest stands for the last value that each record was given, written or not.
	latest map[string][sha256.Size]byte
	// pending holds nil for a key to delete.
	pending map[string][]byte
	placed  placed
	audit   []models.AuditEntry
	news    []models.News
}

// A Step is what one turn of the controller leaves to be stored.
type Step struct {
	Save   models.Memory
	Forget models.Expired
	Audit  []models.AuditEntry
	News   []models.News
	// Cutoff is the time before which the logs need keep nothing, or zero.
	Cutoff time.Time
}

// Open returns all that the backend holds, and a journal that goes on from there.
func Open(ctx context.Context, backend Backend) (*Journal, Contents, error) {
	items, err := backend.List(ctx)
	if err != nil {
		return nil, Contents{}, err
	}
	contents, err := decode(items)
	if err != nil {
		return nil, Contents{}, err
	}
	j := &Journal{
		backend: backend, latest: map[string][sha256.Size]byte{}, pending: map[string][]byte{},
		audit: slices.Clone(contents.Audit), news: slices.Clone(contents.News),
	}
	for _, item := range items {
		j.changes(item)
	}
	if p := contents.Memory.Placement; p != nil {
		j.placed.change(&encoder{}, *p)
	}
	j.note(Item{Key: formatKey, Value: []byte(strconv.Itoa(formatVersion))})
	if blank(items) {
		err = j.Flush(ctx)
	}
	return j, contents, err
}

// changes takes note of an item, and reports whether it says anything new.
func (j *Journal) changes(item Item) bool {
	if item.Value == nil || strings.HasPrefix(item.Key, auditPrefix) || strings.HasPrefix(item.Key, newsPrefix) {
		delete(j.latest, item.Key)
		return true
	}
	before, digest := j.latest[item.Key], sha256.Sum256(item.Value)
	j.latest[item.Key] = digest
	return digest != before
}

func (j *Journal) note(item Item) {
	if j.changes(item) {
		j.pending[item.Key] = item.Value
	}
}

// Record notes a step for the next Flush, and returns its news, numbered. An error
// names records that cannot be encoded; the rest are noted all the same.
func (j *Journal) Record(step Step) ([]models.News, error) {
	var e encoder
	e.memory(step.Save)
	if p := step.Save.Placement; p != nil {
		j.placed.change(&e, *p)
	}
	e.expired(step.Forget)
	for _, entry := range step.Audit {
		entry.Seq = nextSeq(j.audit, auditStamp)
		j.audit = append(j.audit, entry)
		put(&e, numbered(auditPrefix, entry.Seq), fromAudit(entry))
	}
	for _, news := range step.News {
		news.Seq = nextSeq(j.news, newsStamp)
		j.news = append(j.news, news)
		put(&e, numbered(newsPrefix, news.Seq), fromNews(news))
	}
	fresh := slices.Clone(j.news[len(j.news)-len(step.News):])
	j.audit = trim(&e, auditPrefix, j.audit, maxAudit, step.Cutoff, auditStamp)
	j.news = trim(&e, newsPrefix, j.news, maxNews, step.Cutoff, newsStamp)
	for _, item := range e.items {
		j.note(item)
	}
	return fresh, e.err
}

// Audit returns the trail, oldest first. Later steps leave the result as it is.
func (j *Journal) Audit() []models.AuditEntry { return slices.Clip(j.audit) }

// Flush writes, in one commit, all that has changed since the last that succeeded. It returns
// nil only if all is stored.
func (j *Journal) Flush(ctx context.Context) error {
	if len(j.pending) == 0 {
		if file, ok := j.backend.(*Bolt); ok {
			return file.Secure()
		}
		return nil
	}
	err := j.backend.Commit(ctx, Sorted(j.pending))
	if err == nil {
		clear(j.pending)
	}
	return err
}
