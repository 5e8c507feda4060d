package nics

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/weft-sdn/weft/models"
)

const (
	// maxAbsent is how many NICs are remembered after they have left the list.
	maxAbsent = 64

	// searchEvery is how often a whole GID table is searched for an address that it lacked.
	searchEvery = time.Minute
)

// A Watcher follows a host's NICs over time. Its zero value is ready, and one goroutine
// uses it at a time.
type Watcher struct {
	nics map[string]*history
}

// A history is what is remembered of one NIC.
type history struct {
	// facts are those of the last look at which it was listed.
	facts  Facts
	listed time.Time

	gids   map[gidKey]search
	falls  streak
	meter  meter
	totals models.RDMACounters
}

type gidKey struct {
	port    string
	address netip.Addr
}

// A search is where a GID was last found, or -1 and when it was last sought everywhere.
type search struct {
	slot int
	at   time.Time
}

// Examine says how the NICs are, and is meant to be called every few seconds. A NIC that
// flaps stays an ailment while it is missing from the list, as it may be when it is down.
func (w *Watcher) Examine(nics []models.NIC, now time.Time) models.Health {
	if w.nics == nil {
		w.nics = map[string]*history{}
	}
	var c census
	var health models.Health
	var all []Facts
	lacked := map[string][]netip.Prefix{}
	for _, nic := range nics {
		h := w.nics[nic.Name]
		if h == nil {
			h = &history{}
			w.nics[nic.Name] = h
		}
		if h.facts.Up {
			lacked[nic.Name] = h.facts.NoGID
		}
		health.NICs = append(health.NICs, h.look(&c, nic, now))
		all = append(all, h.facts)
	}
	for _, f := range all {
		// The kernel adds a GID a moment after its address, so one look proves nothing.
		f.NoGID = slices.DeleteFunc(slices.Clone(f.NoGID), func(a netip.Prefix) bool { return !slices.Contains(lacked[f.Name], a) })
		health.Ailments = append(health.Ailments, ailments(f)...)
	}
	w.followAbsent(nics, now)
	for _, name := range slices.Sorted(maps.Keys(w.nics)) {
		if fault, ok := w.nics[name].falls.fault(name, now); ok {
			health.Ailments = append(health.Ailments, fault.ailment(models.KindNICFlap, name))
		}
	}
	return health
}

// ailments leaves the MTU to the controller, which alone knows which NICs are the fabric's.
func ailments(f Facts) (found []models.Ailment) {
	if fault, ok := GIDFault(f); ok {
		found = append(found, fault.ailment(models.KindGID, f.Name))
	}
	if fault, ok := PCIeFault(f); ok && !fault.Harmless {
		found = append(found, fault.ailment(models.KindPCIe, f.Name))
	}
	return found
}

func (h *history) look(c *census, nic models.NIC, now time.Time) models.NICHealth {
	gids := map[gidKey]search{}
	f := c.read(nic, func(p Port, address netip.Addr) int {
		key := gidKey{p.String(), address}
		gids[key] = h.gids[key].again(p, nic.Name, address, now)
		return gids[key].slot
	})
	if f.Port == nil || h.facts.Port == nil || f.Port.String() != h.facts.Port.String() {
		h.meter = meter{}
	}
	h.facts, h.listed, h.gids = f, now, gids
	h.falls.note(readFalls(f.stack, f.Port), f.Up, now)

	health := models.NICHealth{Name: nic.Name}
	if f.Port != nil {
		health.Device, health.MTU, health.Unusable = f.Port.String(), f.Port.MTU, f.Port.GID < 0 || !f.Port.Active
		for name, value := range readCounters(*f.Port) {
			*total(&h.totals, name) += h.meter.rise(name, value)
		}
	}
	health.Counters = h.totals
	return health
}

// again finds a GID with as few reads as it can.
func (s search) again(p Port, nic string, address netip.Addr, now time.Time) search {
	switch {
	case s.slot >= 0 && p.holds(s.slot, nic, address):
		return s
	case s.slot < 0 && now.Sub(s.at) < searchEvery:
		return search{p.findGID(nic, address, shortGap), s.at}
	}
	return search{p.findGID(nic, address, maxSlots), now}
}

// followAbsent goes on counting the falls of the NICs that have lately left the list, and
// forgets those that left longest ago.
func (w *Watcher) followAbsent(listed []models.NIC, now time.Time) {
	var absent []*history
	for name, h := range w.nics {
		if !slices.ContainsFunc(listed, func(nic models.NIC) bool { return nic.Name == name }) {
			absent = append(absent, h)
		}
	}
	slices.SortFunc(absent, func(a, b *history) int { return b.listed.Compare(a.listed) })
	for i, h := range absent {
		h.facts.Up = false
		switch {
		case i >= maxAbsent:
			delete(w.nics, h.facts.Name)
		case now.Sub(h.listed) <= flapWindow:
			h.falls.note(readFalls(h.facts.stack, h.facts.Port), carrier(h.facts.Name), now)
		default:
			h.falls = streak{}
		}
	}
}
