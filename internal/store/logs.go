package store

import (
	"time"

	"github.com/weft-sdn/weft/models"
)

// The most entries that each log keeps.
const (
	maxAudit = 50_000
	maxNews  = 10_000
)

// maxAged is the most entries of a log that one step drops for their age, so that a
// shorter retention does not make one huge commit.
const maxAged = 32

// trim returns a log without the oldest entries that are too many or too old. The
// newest always stays, since the numbering goes on from it.
func trim[E any](e *encoder, prefix string, log []E, most int, cutoff time.Time, stamp func(E) (uint64, time.Time)) []E {
	for dropped := 0; len(log) > 1; dropped++ {
		seq, at := stamp(log[0])
		if len(log) <= most && (dropped >= maxAged || !at.Before(cutoff)) {
			break
		}
		e.forget(prefix, seq)
		log = log[1:]
	}
	return log
}

func auditStamp(a models.AuditEntry) (uint64, time.Time) { return a.Seq, a.Time }

func newsStamp(n models.News) (uint64, time.Time) { return n.Seq, n.Time }

func nextSeq[E any](log []E, stamp func(E) (uint64, time.Time)) uint64 {
	if len(log) == 0 {
		return 1
	}
	seq, _ := stamp(log[len(log)-1])
	return seq + 1
}

type auditRecord struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Actor   string    `json:"actor"`
	Action  string    `json:"action"`
	Subject string    `json:"subject,omitzero"`
	Reason  string    `json:"reason,omitzero"`
	Refused string    `json:"refused,omitzero"`
}

func fromAudit(a models.AuditEntry) auditRecord {
	a.Time = a.Time.UTC()
	return auditRecord(a)
}

func (r auditRecord) model() models.AuditEntry { return models.AuditEntry(r) }

type newsRecord struct {
	Seq      uint64          `json:"seq"`
	Time     time.Time       `json:"time"`
	Kind     string          `json:"kind"`
	Text     string          `json:"text"`
	Incident *incidentRecord `json:"incident,omitzero"`
	Plan     uint64          `json:"plan,omitzero"`
	Hold     uint64          `json:"hold,omitzero"`
	Silenced bool            `json:"silenced,omitzero"`
}

func fromNews(n models.News) newsRecord {
	record := newsRecord{Seq: n.Seq, Time: n.Time.UTC(), Kind: string(n.Kind), Text: n.Text, Plan: n.Plan, Hold: n.Hold, Silenced: n.Silenced}
	if n.Incident != nil {
		record.Incident = new(fromIncident(*n.Incident))
	}
	return record
}

func (r newsRecord) model() models.News {
	news := models.News{Seq: r.Seq, Time: r.Time, Kind: models.NewsKind(r.Kind), Text: r.Text, Plan: r.Plan, Hold: r.Hold, Silenced: r.Silenced}
	if r.Incident != nil {
		news.Incident = new(r.Incident.model())
	}
	return news
}
