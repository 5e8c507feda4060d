package store

import (
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/models"
)

type incidentRecord struct {
	ID         uint64          `json:"id"`
	Kind       string          `json:"kind"`
	Link       linkRecord      `json:"link"`
	Node       string          `json:"node,omitzero"`
	Prefix     netip.Prefix    `json:"prefix,omitzero"`
	Candidates []placeRecord   `json:"candidates,omitzero"`
	Flows      []flowRecord    `json:"flows,omitzero"`
	Began      time.Time       `json:"began,omitzero"`
	Opened     time.Time       `json:"opened"`
	Exposed    []spanRecord    `json:"exposed,omitzero"`
	Closed     time.Time       `json:"closed,omitzero"`
	Loss       float64         `json:"loss"`
	LossLow    float64         `json:"loss_low"`
	LossHigh   float64         `json:"loss_high"`
	Probed     uint64          `json:"probed"`
	Confidence float64         `json:"confidence"`
	Sent       uint64          `json:"sent"`
	Lost       uint64          `json:"lost"`
	Lanes      int             `json:"lanes"`
	Mirrored   uint64          `json:"mirrored"`
	Rival      linkRecord      `json:"rival,omitzero"`
	Testimony  testimonyRecord `json:"testimony,omitzero"`
	Drained    bool            `json:"drained"`
	Action     string          `json:"action"`
	History    []entryRecord   `json:"history"`

	Key            string    `json:"key,omitzero"`
	OnProbation    bool      `json:"on_probation,omitzero"`
	Relapses       int       `json:"relapses,omitzero"`
	Acknowledged   time.Time `json:"acknowledged,omitzero"`
	AcknowledgedBy string    `json:"acknowledged_by,omitzero"`
	Ticket         string    `json:"ticket,omitzero"`
	Window         uint64    `json:"window,omitzero"`
	NextStep       string    `json:"next_step,omitzero"`
	Untold         bool      `json:"untold,omitzero"`
}

type placeRecord struct {
	Link   linkRecord   `json:"link,omitzero"`
	Node   string       `json:"node,omitzero"`
	Prefix netip.Prefix `json:"prefix,omitzero"`
}

type flowRecord struct {
	Src      netip.AddrPort `json:"src"`
	Dst      netip.AddrPort `json:"dst"`
	Protocol uint8          `json:"protocol"`
}

type testimonyRecord struct {
	Hosts    string `json:"hosts"`
	Copies   string `json:"copies"`
	Counters string `json:"counters"`
	Rival    string `json:"rival"`
}

type entryRecord struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

func fromPlace(p models.Place) placeRecord {
	return placeRecord{Link: fromLink(p.Link), Node: p.Node, Prefix: p.Prefix}
}

func (r placeRecord) model() models.Place {
	return models.Place{Link: r.Link.model(), Node: r.Node, Prefix: r.Prefix}
}

func fromIncident(i models.Incident) incidentRecord {
	return incidentRecord{
		ID: i.ID, Key: i.Key, Kind: string(i.Kind), Link: fromLink(i.Link), Node: i.Node, Prefix: i.Prefix,
		Candidates: each(i.Candidates, fromPlace), Flows: each(i.Flows, func(f models.Flow) flowRecord { return flowRecord(f) }),
		Began: i.Began.UTC(), Opened: i.Opened.UTC(), Exposed: each(i.Exposed, fromSpan), Closed: i.Closed.UTC(),
		Loss: float64(i.Loss), LossLow: float64(i.Interval.Low), LossHigh: float64(i.Interval.High), Probed: i.Probed, Confidence: float64(i.Confidence),
		Sent: i.Evidence.Sent, Lost: i.Evidence.Lost, Lanes: i.Evidence.Lanes, Mirrored: i.Evidence.Mirrored, Rival: fromLink(i.Evidence.Rival),
		Testimony: testimonyRecord(i.Testimony), Drained: i.Drained, OnProbation: i.OnProbation, Relapses: i.Relapses,
		Acknowledged: i.Acknowledged.UTC(), AcknowledgedBy: i.AcknowledgedBy, Ticket: i.Ticket, Window: i.Window, Untold: i.Untold, Action: i.Action, NextStep: i.NextStep,
		History: each(i.History, func(e models.Entry) entryRecord { return entryRecord{Time: e.Time.UTC(), Text: e.Text} }),
	}
}

func (r incidentRecord) model() models.Incident {
	return models.Incident{
		ID: r.ID, Key: r.Key, Kind: models.IncidentKind(r.Kind), Link: r.Link.model(), Node: r.Node, Prefix: r.Prefix,
		Candidates: each(r.Candidates, placeRecord.model), Flows: each(r.Flows, func(f flowRecord) models.Flow { return models.Flow(f) }),
		Began: r.Began, Opened: r.Opened, Exposed: each(r.Exposed, spanRecord.model), Closed: r.Closed,
		Loss: models.Share(r.Loss), Interval: models.Interval{Low: models.Share(r.LossLow), High: models.Share(r.LossHigh)},
		Probed: r.Probed, Confidence: models.Share(r.Confidence),
		Evidence:  models.Evidence{Sent: r.Sent, Lost: r.Lost, Lanes: r.Lanes, Mirrored: r.Mirrored, Rival: r.Rival.model()},
		Testimony: models.Testimony(r.Testimony), Drained: r.Drained, OnProbation: r.OnProbation, Relapses: r.Relapses,
		Acknowledged: r.Acknowledged, AcknowledgedBy: r.AcknowledgedBy, Ticket: r.Ticket, Window: r.Window, Untold: r.Untold, Action: r.Action, NextStep: r.NextStep,
		History: each(r.History, func(e entryRecord) models.Entry { return models.Entry(e) }),
	}
}
