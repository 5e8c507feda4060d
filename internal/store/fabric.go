package store

import (
	"net/netip"
	"time"

	"github.com/weft-sdn/weft/models"
)

type portRecord struct {
	Node string `json:"node"`
	Name string `json:"port"`
}

type linkRecord struct {
	From portRecord `json:"from"`
	To   portRecord `json:"to"`
}

func fromLink(l models.Link) linkRecord {
	return linkRecord{From: portRecord(l.From), To: portRecord(l.To)}
}

func (r linkRecord) model() models.Link {
	return models.Link{From: models.Port(r.From), To: models.Port(r.To)}
}

type switchRecord struct {
	Name       string        `json:"name"`
	Programmed bool          `json:"programmed"`
	Cables     []cableRecord `json:"cables"`
}

type cableRecord struct {
	Port   string     `json:"port"`
	Number uint32     `json:"number"`
	Peer   portRecord `json:"peer"`
}

func fromSwitch(s models.SwitchRecord) switchRecord {
	return switchRecord{Name: s.Name, Programmed: s.Programmed, Cables: each(s.Ports, func(p models.CabledPort) cableRecord {
		return cableRecord{Port: p.Name, Number: uint32(p.Number), Peer: portRecord(p.Peer)}
	})}
}

func (r switchRecord) model() models.SwitchRecord {
	return models.SwitchRecord{Name: r.Name, Programmed: r.Programmed, Ports: each(r.Cables, func(c cableRecord) models.CabledPort {
		return models.CabledPort{Name: c.Port, Number: models.PortNumber(c.Number), Peer: models.Port(c.Peer)}
	})}
}

// A hostRecord leaves it to the switches' records to say where its NICs are, and to
// its agent to say their MTU.
type hostRecord struct {
	Name string      `json:"name"`
	NICs []nicRecord `json:"nics"`
}

type nicRecord struct {
	Name      string         `json:"name"`
	MAC       macRecord      `json:"mac"`
	Addresses []netip.Prefix `json:"addresses"`
}

type macRecord models.MAC

func (m macRecord) MarshalText() ([]byte, error) { return []byte(models.MAC(m).String()), nil }

func (m *macRecord) UnmarshalText(text []byte) error {
	mac, err := models.ParseMAC(string(text))
	*m = macRecord(mac)
	return err
}

func fromHost(h models.Host) hostRecord {
	return hostRecord{Name: h.Name, NICs: each(h.NICs, func(n models.NIC) nicRecord {
		return nicRecord{Name: n.Name, MAC: macRecord(n.MAC), Addresses: n.Addresses}
	})}
}

func (r hostRecord) model() models.Host {
	return models.Host{Name: r.Name, NICs: each(r.NICs, func(n nicRecord) models.NIC {
		return models.NIC{Name: n.Name, MAC: models.MAC(n.MAC), Addresses: n.Addresses}
	})}
}

type watchRecord struct {
	Host  string       `json:"host"`
	Spans []spanRecord `json:"spans"`
}

func fromWatch(w models.Watch) watchRecord {
	return watchRecord{Host: w.Host, Spans: each(w.Spans, fromSpan)}
}

func (r watchRecord) model() models.Watch {
	return models.Watch{Host: r.Host, Spans: each(r.Spans, spanRecord.model)}
}

type spanRecord struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}

func fromSpan(s models.Span) spanRecord { return spanRecord{From: s.From.UTC(), To: s.To.UTC()} }

func (r spanRecord) model() models.Span { return models.Span(r) }

type horizonRecord struct {
	Forgotten time.Time `json:"forgotten,omitzero"`
	Alive     time.Time `json:"alive,omitzero"`
}
