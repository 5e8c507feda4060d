package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/weft-sdn/weft/models"
)

// These types are the stored format. They are apart from the models so that a
// change to those cannot change it by accident.

const (
	switchPrefix   = "switch/"
	hostPrefix     = "host/"
	incidentPrefix = "incident/"
	watchPrefix    = "watch/"
	horizonKey     = "horizon"
)

func incidentKey(id uint64) string { return fmt.Sprintf("%s%020d", incidentPrefix, id) }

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

func (l linkRecord) link() models.Link {
	return models.Link{From: models.Port(l.From), To: models.Port(l.To)}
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

// A hostRecord leaves it to the switches' records to say where its NICs are.
type hostRecord struct {
	Name string      `json:"name"`
	NICs []nicRecord `json:"nics"`
}

type nicRecord struct {
	Name      string         `json:"name"`
	MAC       string         `json:"mac"`
	Addresses []netip.Prefix `json:"addresses"`
}

type watchRecord struct {
	Host  string       `json:"host"`
	Spans []spanRecord `json:"spans"`
}

type spanRecord struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}

func fromSpans(spans []models.Span) (records []spanRecord) {
	for _, span := range spans {
		records = append(records, spanRecord{From: span.From.UTC(), To: span.To.UTC()})
	}
	return records
}

func spans(records []spanRecord) (spans []models.Span) {
	for _, record := range records {
		spans = append(spans, models.Span(record))
	}
	return spans
}

type horizonRecord struct {
	Forgotten time.Time `json:"forgotten,omitzero"`
	Alive     time.Time `json:"alive,omitzero"`
}

func encode(memory models.Memory) (map[string][]byte, error) {
	records := map[string][]byte{}
	var errs []error
	put := func(key string) func([]byte, error) {
		return func(value []byte, err error) {
			if errs = append(errs, err); err == nil {
				records[key] = value
			}
		}
	}
	for _, s := range memory.Switches {
		record := switchRecord{Name: s.Name, Programmed: s.Programmed}
		for _, p := range s.Ports {
			record.Cables = append(record.Cables, cableRecord{Port: p.Name, Number: uint32(p.Number), Peer: portRecord(p.Peer)})
		}
		put(switchPrefix + s.Name)(json.Marshal(record))
	}
	for _, h := range memory.Hosts {
		record := hostRecord{Name: h.Name}
		for _, nic := range h.NICs {
			record.NICs = append(record.NICs, nicRecord{Name: nic.Name, MAC: nic.MAC.String(), Addresses: nic.Addresses})
		}
		put(hostPrefix + h.Name)(json.Marshal(record))
	}
	for _, i := range memory.Incidents {
		put(incidentKey(i.ID))(json.Marshal(fromIncident(i)))
	}
	for _, w := range memory.Watches {
		put(watchPrefix + w.Host)(json.Marshal(watchRecord{Host: w.Host, Spans: fromSpans(w.Spans)}))
	}
	if h := memory.Horizon; h != (models.Horizon{}) {
		put(horizonKey)(json.Marshal(horizonRecord{Forgotten: h.Forgotten.UTC(), Alive: h.Alive.UTC()}))
	}
	return records, errors.Join(errs...)
}

// decode adds an item to the memory. It passes over keys that it does not know.
func decode(item Item, memory *models.Memory) error {
	switch {
	case strings.HasPrefix(item.Key, switchPrefix):
		s, err := decodeSwitch(item.Value)
		memory.Switches = append(memory.Switches, s)
		return err
	case strings.HasPrefix(item.Key, hostPrefix):
		h, err := decodeHost(item.Value)
		memory.Hosts = append(memory.Hosts, h)
		return err
	case strings.HasPrefix(item.Key, incidentPrefix):
		i, err := decodeIncident(item.Value)
		memory.Incidents = append(memory.Incidents, i)
		return err
	case strings.HasPrefix(item.Key, watchPrefix):
		w, err := decodeWatch(item.Value)
		memory.Watches = append(memory.Watches, w)
		return err
	case item.Key == horizonKey:
		var record horizonRecord
		err := json.Unmarshal(item.Value, &record)
		memory.Horizon = models.Horizon(record)
		return err
	default:
		return nil
	}
}

func decodeSwitch(value []byte) (models.SwitchRecord, error) {
	var record switchRecord
	err := json.Unmarshal(value, &record)
	s := models.SwitchRecord{Name: record.Name, Programmed: record.Programmed}
	for _, c := range record.Cables {
		s.Ports = append(s.Ports, models.CabledPort{Name: c.Port, Number: models.PortNumber(c.Number), Peer: models.Port(c.Peer)})
	}
	return s, err
}

func decodeHost(value []byte) (models.Host, error) {
	var record hostRecord
	err := json.Unmarshal(value, &record)
	host := models.Host{Name: record.Name}
	for _, nic := range record.NICs {
		mac, macErr := models.ParseMAC(nic.MAC)
		err = errors.Join(err, macErr)
		host.NICs = append(host.NICs, models.NIC{Name: nic.Name, MAC: mac, Addresses: nic.Addresses})
	}
	return host, err
}

func decodeWatch(value []byte) (models.Watch, error) {
	var record watchRecord
	err := json.Unmarshal(value, &record)
	return models.Watch{Host: record.Host, Spans: spans(record.Spans)}, err
}
