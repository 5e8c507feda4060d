package store

import (
	"time"

	"github.com/weft-sdn/weft/models"
)

type holdRecord struct {
	ID       uint64        `json:"id"`
	State    string        `json:"state"`
	Places   []placeRecord `json:"places"`
	Owner    string        `json:"owner"`
	Reason   string        `json:"reason"`
	Forced   bool          `json:"forced,omitzero"`
	Created  time.Time     `json:"created"`
	Due      time.Time     `json:"due,omitzero"`
	Overdue  bool          `json:"overdue,omitzero"`
	Released time.Time     `json:"released,omitzero"`
	Note     string        `json:"note,omitzero"`
}

func fromHold(h models.Hold) holdRecord {
	return holdRecord{
		ID: h.ID, State: string(h.State), Places: each(h.Places, fromPlace), Owner: h.Owner, Reason: h.Reason, Forced: h.Forced,
		Created: h.Created.UTC(), Due: h.Due.UTC(), Overdue: h.Overdue, Released: h.Released.UTC(), Note: h.Note,
	}
}

func (r holdRecord) model() models.Hold {
	return models.Hold{
		ID: r.ID, State: models.HoldState(r.State), Places: each(r.Places, placeRecord.model), Owner: r.Owner, Reason: r.Reason, Forced: r.Forced,
		Created: r.Created, Due: r.Due, Overdue: r.Overdue, Released: r.Released, Note: r.Note,
	}
}

type windowRecord struct {
	ID     uint64        `json:"id"`
	Places []placeRecord `json:"places"`
	Owner  string        `json:"owner"`
	Reason string        `json:"reason"`
	From   time.Time     `json:"from"`
	Until  time.Time     `json:"until"`
}

func fromWindow(w models.Window) windowRecord {
	return windowRecord{ID: w.ID, Places: each(w.Places, fromPlace), Owner: w.Owner, Reason: w.Reason, From: w.From.UTC(), Until: w.Until.UTC()}
}

func (r windowRecord) model() models.Window {
	return models.Window{ID: r.ID, Places: each(r.Places, placeRecord.model), Owner: r.Owner, Reason: r.Reason, From: r.From, Until: r.Until}
}

type receiptRecord struct {
	ID        uint64    `json:"id"`
	Actor     string    `json:"actor"`
	RequestID string    `json:"request_id"`
	Time      time.Time `json:"time"`
	Digest    uint64    `json:"digest"`
	Plan      uint64    `json:"plan,omitzero"`
	Incident  uint64    `json:"incident,omitzero"`
	Window    uint64    `json:"window,omitzero"`
	Holds     []uint64  `json:"holds,omitzero"`
}

func fromReceipt(r models.Receipt) receiptRecord {
	r.Time = r.Time.UTC()
	return receiptRecord(r)
}

func (r receiptRecord) model() models.Receipt { return models.Receipt(r) }
