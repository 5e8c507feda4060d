package telemetry

import (
	"maps"
	"slices"
	"strings"

	"github.com/openconfig/gnmi/proto/gnmi"
	"github.com/openconfig/ygot/ytypes"

	"github.com/weft-sdn/weft/internal/names"
	"github.com/weft-sdn/weft/internal/oc"
	"github.com/weft-sdn/weft/models"
)

// The most that is kept of one switch. Anything beyond is ignored.
const (
	maxPorts      = 4096
	maxNeighbours = 16 // on a port
)

// state is what one stream has said. Port state and LLDP change seldom, and go
// into ygot's tree, which checks them against the schema. Counters come all the
// time, and never touch its reflection.
type state struct {
	name     string
	synced   bool
	device   *oc.Device
	counters map[string]*portCounters
	elems    []*gnmi.PathElem
}

func newState(name string) *state {
	return &state{name: name, device: &oc.Device{}, counters: map[string]*portCounters{}}
}

// apply returns the events that a response amounts to. Until the switch has sent
// everything once, what is missing means nothing, so there are none: a counter
// that was told as zero would seem to leap when its first sample came.
func (s *state) apply(response *gnmi.SubscribeResponse) []models.Event {
	if response.GetSyncResponse() && !s.synced {
		s.synced = true
		events := []models.Event{s.inventory(), models.Session{Switch: s.name, Protocol: models.GNMI, State: models.SessionUp}}
		return s.appendTotals(events, slices.SortedFunc(maps.Keys(s.counters), names.Compare))
	}

	notification, changed := response.GetUpdate(), false
	for _, path := range notification.GetDelete() {
		// Some switches send an empty path, and do not mean "everything".
		if elems := s.join(notification.GetPrefix(), path); len(path.GetElem()) > 0 && !isQoS(elems) {
			err := ytypes.DeleteNode(oc.SchemaTree["Device"], s.device, &gnmi.Path{Elem: elems})
			changed = changed || err == nil
		}
	}
	var counted []string
	for _, update := range notification.GetUpdate() {
		elems := s.join(notification.GetPrefix(), update.GetPath())
		port, leaf, counts := counterPath(elems)
		switch {
		case counts:
			counts = s.count(port, leaf, update.GetVal())
		case isQoS(elems):
			port, counts = s.countPart(elems, update.GetVal())
		case isSpeed(elems):
			changed = s.setSpeed(elems, update.GetVal()) || changed
		default:
			changed = s.set(elems, update.GetVal()) || changed
		}
		if counts && !slices.Contains(counted, port) {
			counted = append(counted, port)
		}
	}
	if !s.synced {
		return nil
	}

	var events []models.Event
	if changed {
		events = append(events, s.inventory())
	}
	return s.appendTotals(events, counted)
}

func (s *state) appendTotals(events []models.Event, ports []string) []models.Event {
	for _, port := range ports {
		events = append(events, models.PortCounters{Port: models.Port{Node: s.name, Name: port}, Totals: s.counters[port].totals})
	}
	return events
}

// join returns the whole path, without module names. It is valid until the next call.
func (s *state) join(prefix, path *gnmi.Path) []*gnmi.PathElem {
	s.elems = append(append(s.elems[:0], prefix.GetElem()...), path.GetElem()...)
	for _, elem := range s.elems {
		if _, bare, qualified := strings.Cut(elem.GetName(), ":"); qualified {
			elem.Name = bare
		}
	}
	return s.elems
}

// set reports whether the update was one that the schema knows and allows.
func (s *state) set(elems []*gnmi.PathElem, value *gnmi.TypedValue) bool {
	if value.GetValue() == nil || !s.hasRoom(elems) {
		return false
	}
	return ytypes.SetNode(oc.SchemaTree["Device"], s.device, &gnmi.Path{Elem: elems}, value,
		&ytypes.InitMissingElements{}, &ytypes.TolerateJSONInconsistencies{}, &ytypes.IgnoreExtraFields{}) == nil
}

func (s *state) hasRoom(elems []*gnmi.PathElem) bool {
	var port, neighbour string
	for _, elem := range elems {
		switch elem.GetName() {
		case "interface":
			port = elem.GetKey()["name"]
		case "neighbor":
			neighbour = elem.GetKey()["id"]
		}
	}
	if port == "" {
		return true
	}
	lldp := s.device.GetOrCreateLldp()
	if heard := lldp.GetInterface(port); heard != nil {
		return neighbour == "" || heard.GetNeighbor(neighbour) != nil || len(heard.Neighbor) < maxNeighbours
	}
	return s.device.GetInterface(port) != nil || max(len(s.device.Interface), len(lldp.Interface)) < maxPorts
}

func (s *state) inventory() models.Inventory {
	lldp := s.device.GetLldp()
	inventory := models.Inventory{Switch: s.name, SystemName: lldp.GetSystemName(), ChassisID: lldp.GetChassisId()}
	for _, name := range slices.SortedFunc(maps.Keys(s.device.Interface), names.Compare) {
		if names.CheckPort(name) != nil {
			continue
		}
		port := s.device.Interface[name]
		state := models.PortState{Name: name, Number: models.PortNumber(port.GetId()), Numbered: port.Id != nil, Speed: speed(port)}
		state.Down = !slices.Contains([]oc.E_Interface_OperStatus{
			oc.Interface_OperStatus_UP, oc.Interface_OperStatus_UNSET, oc.Interface_OperStatus_UNKNOWN,
		}, port.GetOperStatus())
		if heard := lldp.GetInterface(name); heard != nil {
			for _, id := range slices.Sorted(maps.Keys(heard.Neighbor)) {
				n := heard.Neighbor[id]
				state.Neighbours = append(state.Neighbours, models.Neighbour{
					SystemName: n.GetSystemName(), ChassisID: n.GetChassisId(), PortID: n.GetPortId(), PortDescription: n.GetPortDescription(),
				})
			}
		}
		inventory.Ports = append(inventory.Ports, state)
	}
	return inventory
}
