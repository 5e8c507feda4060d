package store

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/models"
)

// An incidentRecord leaves out the next step, which follows from the rest.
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

func fromIncident(i models.Incident) incidentRecord {
	record := incidentRecord{
		ID: i.ID, Kind: string(i.Kind), Link: fromLink(i.Link), Node: i.Node, Prefix: i.Prefix,
		Began: i.Began.UTC(), Opened: i.Opened.UTC(), Exposed: fromSpans(i.Exposed), Closed: i.Closed.UTC(),
		Loss: float64(i.Loss), LossLow: float64(i.Interval.Low), LossHigh: float64(i.Interval.High), Probed: i.Probed, Confidence: float64(i.Confidence),
		Sent: i.Evidence.Sent, Lost: i.Evidence.Lost, Lanes: i.Evidence.Lanes, Mirrored: i.Evidence.Mirrored, Rival: fromLink(i.Evidence.Rival),
		Testimony: testimonyRecord(i.Testimony), Drained: i.Drained, Action: i.Action,
	}
	for _, place := range i.Candidates {
		record.Candidates = append(record.Candidates, placeRecord{Link: fromLink(place.Link), Node: place.Node, Prefix: place.Prefix})
	}
	for _, flow := range i.Flows {
		record.Flows = append(record.Flows, flowRecord(flow))
	}
	for _, entry := range i.History {
		record.History = append(record.History, entryRecord{Time: entry.Time.UTC(), Text: entry.Text})
	}
	return record
}

func decodeIncident(value []byte) (models.Incident, error) {
	var r incidentRecord
	err := json.Unmarshal(value, &r)
	incident := models.Incident{
		ID: r.ID, Kind: models.IncidentKind(r.Kind), Link: r.Link.link(), Node: r.Node, Prefix: r.Prefix,
		Began: r.Began, Opened: r.Opened, Exposed: spans(r.Exposed), Closed: r.Closed,
		Loss: models.Share(r.Loss), Interval: models.Interval{Low: models.Share(r.LossLow), High: models.Share(r.LossHigh)},
		Probed: r.Probed, Confidence: models.Share(r.Confidence), Drained: r.Drained, Action: r.Action,
		Evidence:  models.Evidence{Sent: r.Sent, Lost: r.Lost, Lanes: r.Lanes, Mirrored: r.Mirrored, Rival: r.Rival.link()},
		Testimony: models.Testimony(r.Testimony),
	}
	for _, place := range r.Candidates {
		incident.Candidates = append(incident.Candidates, models.Place{Link: place.Link.link(), Node: place.Node, Prefix: place.Prefix})
	}
	for _, flow := range r.Flows {
		incident.Flows = append(incident.Flows, models.Flow(flow))
	}
	for _, entry := range r.History {
		incident.History = append(incident.History, models.Entry(entry))
	}
	return incident, err
}
