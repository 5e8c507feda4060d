package store

import (
	"time"

	"github.com/weft-sdn/weft/models"
)

type planRecord struct {
	ID        uint64           `json:"id"`
	Kind      string           `json:"kind"`
	State     string           `json:"state"`
	Incident  uint64           `json:"incident,omitzero"`
	Hold      uint64           `json:"hold,omitzero"`
	Reason    string           `json:"reason"`
	Links     []linkRecord     `json:"links,omitzero"`
	Loss      float64          `json:"loss,omitzero"`
	Changes   []changeRecord   `json:"changes,omitzero"`
	Moves     []pinRecord      `json:"moves,omitzero"`
	Omitted   int              `json:"omitted,omitzero"`
	Switches  int              `json:"switches,omitzero"`
	Narrowest bottleneckRecord `json:"narrowest,omitzero"`
	Digest    uint64           `json:"digest"`
	Created   time.Time        `json:"created"`
	Decided   time.Time        `json:"decided,omitzero"`
	By        string           `json:"by,omitzero"`
	Note      string           `json:"note,omitzero"`
}

type changeRecord struct {
	Link    linkRecord `json:"link"`
	Before  uint16     `json:"before"`
	After   uint16     `json:"after"`
	Towards []string   `json:"towards"`
	More    int        `json:"more,omitzero"`
}

type bottleneckRecord struct {
	From string       `json:"from"`
	To   string       `json:"to"`
	Left models.Share `json:"left"`
}

func fromPlan(p models.Plan) planRecord {
	return planRecord{
		ID: p.ID, Kind: string(p.Kind), State: string(p.State), Incident: p.Incident, Hold: p.Hold, Reason: p.Reason,
		Links: each(p.Links, fromLink), Loss: float64(p.Loss), Omitted: p.Omitted, Switches: p.Switches, Narrowest: bottleneckRecord(p.Narrowest),
		Digest: p.Digest, Created: p.Created.UTC(), Decided: p.Decided.UTC(), By: p.By, Note: p.Note, Moves: each(p.Moves, fromPin),
		Changes: each(p.Changes, func(c models.Change) changeRecord {
			return changeRecord{Link: fromLink(c.Link), Before: c.Before, After: c.After, Towards: c.Towards, More: c.More}
		}),
	}
}

func (r planRecord) model() models.Plan {
	return models.Plan{
		ID: r.ID, Kind: models.PlanKind(r.Kind), State: models.PlanState(r.State), Incident: r.Incident, Hold: r.Hold, Reason: r.Reason,
		Links: each(r.Links, linkRecord.model), Loss: models.Share(r.Loss), Omitted: r.Omitted, Switches: r.Switches, Narrowest: models.Bottleneck(r.Narrowest),
		Digest: r.Digest, Created: r.Created, Decided: r.Decided, By: r.By, Note: r.Note, Moves: each(r.Moves, pinRecord.model),
		Changes: each(r.Changes, func(c changeRecord) models.Change {
			return models.Change{Link: c.Link.model(), Before: c.Before, After: c.After, Towards: c.Towards, More: c.More}
		}),
	}
}

type steeringRecord struct {
	Excluded    []exclusionRecord `json:"excluded,omitzero"`
	Written     []linkRecord      `json:"written,omitzero"`
	Lingering   []linkRecord      `json:"lingering,omitzero"`
	Freeze      freezeRecord      `json:"freeze,omitzero"`
	Pause       pauseRecord       `json:"pause,omitzero"`
	LastPlan    uint64            `json:"last_plan"`
	LastHold    uint64            `json:"last_hold"`
	LastWindow  uint64            `json:"last_window"`
	LastReceipt uint64            `json:"last_receipt"`
}

type exclusionRecord struct {
	Link linkRecord `json:"link"`
	Plan uint64     `json:"plan"`
	Kind string     `json:"kind"`
	Down bool       `json:"down,omitzero"`
}

type freezeRecord struct {
	Since  time.Time `json:"since"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Silent []string  `json:"silent,omitzero"`
}

type pauseRecord struct {
	Since  time.Time `json:"since"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
}

func fromSteering(s models.Steering) steeringRecord {
	s.Freeze.Since, s.Pause.Since = s.Freeze.Since.UTC(), s.Pause.Since.UTC()
	return steeringRecord{
		Written: each(s.Written, fromLink), Lingering: each(s.Lingering, fromLink), Freeze: freezeRecord(s.Freeze), Pause: pauseRecord(s.Pause),
		LastPlan: s.LastPlan, LastHold: s.LastHold, LastWindow: s.LastWindow, LastReceipt: s.LastReceipt,
		Excluded: each(s.Excluded, func(e models.Exclusion) exclusionRecord {
			return exclusionRecord{Link: fromLink(e.Link), Plan: e.Plan, Kind: string(e.Kind), Down: e.Down}
		}),
	}
}

func (r steeringRecord) model() models.Steering {
	return models.Steering{
		Written: each(r.Written, linkRecord.model), Lingering: each(r.Lingering, linkRecord.model), Freeze: models.Freeze(r.Freeze), Pause: models.Pause(r.Pause),
		LastPlan: r.LastPlan, LastHold: r.LastHold, LastWindow: r.LastWindow, LastReceipt: r.LastReceipt,
		Excluded: each(r.Excluded, func(e exclusionRecord) models.Exclusion {
			return models.Exclusion{Link: e.Link.model(), Plan: e.Plan, Kind: models.PlanKind(e.Kind), Down: e.Down}
		}),
	}
}
