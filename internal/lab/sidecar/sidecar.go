// Package sidecar is what a software switch lacks: it speaks LLDP on the ports,
// and serves their state, counters and neighbours over gNMI.
package sidecar

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/weft-sdn/weft/internal/oc"
	"github.com/weft-sdn/weft/models"
)

// A Port is one that the sidecar looks after.
type Port struct {
	Name   string
	Number models.PortNumber
	// MAC is set for a host's NIC, which LLDP then names by it, as lldpd does.
	MAC models.MAC
	// Speed holds until SetSpeed.
	Speed models.BitRate
}

// Config describes the node beside which a sidecar runs.
type Config struct {
	Name    string
	Chassis models.MAC
	Ports   []Port
	// Send puts a frame on a port's cable, and Counters reads a port's totals.
	Send     func(port string, frame []byte)
	Counters func(port string) models.Counters
}

// A Sidecar starts with every port up and no neighbours.
type Sidecar struct {
	config Config
	greet  chan struct{}

	mu         sync.Mutex
	down       map[string]bool
	neighbours map[string]neighbour // by port
	speeds     map[string]models.BitRate
	// changed is closed and replaced whenever the three above change.
	changed chan struct{}
}

type neighbour struct {
	models.Neighbour
	expires time.Time
}

// New returns a sidecar that is not yet speaking.
func New(config Config) *Sidecar {
	return &Sidecar{
		config: config, greet: make(chan struct{}, 1),
		down: map[string]bool{}, neighbours: map[string]neighbour{}, speeds: map[string]models.BitRate{}, changed: make(chan struct{}),
	}
}

// Run advertises the node and expires its neighbours, until ctx ends.
func (s *Sidecar) Run(ctx context.Context) error {
	ticker := time.NewTicker(advertiseInterval)
	defer ticker.Stop()
	var again <-chan time.Time
	for {
		for _, port := range s.config.Ports {
			frame, err := advertisement(s.config.Name, s.config.Chassis, port)
			if err != nil {
				return err
			}
			s.config.Send(port.Name, frame)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.greet:
			again = time.After(secondGreeting)
		case <-again:
		case now := <-ticker.C:
			s.update(func() bool {
				before := len(s.neighbours)
				maps.DeleteFunc(s.neighbours, func(_ string, n neighbour) bool { return now.After(n.expires) })
				return len(s.neighbours) < before
			})
		}
	}
}

// Hear takes in a frame that arrived on a port, and reports whether it was LLDP.
func (s *Sidecar) Hear(port string, frame []byte) bool {
	heard, lifetime, ok := parseAdvertisement(frame)
	if ok {
		s.update(func() bool {
			old := s.neighbours[port]
			s.neighbours[port] = neighbour{Neighbour: heard, expires: time.Now().Add(lifetime)}
			return old.Neighbour != heard
		})
	}
	return ok
}

// Carrier records that a port's link came or went.
func (s *Sidecar) Carrier(port string, up bool) {
	s.update(func() bool {
		if s.down[port] == !up {
			return false
		}
		if s.down[port] = !up; !up {
			delete(s.neighbours, port)
		}
		select {
		case s.greet <- struct{}{}:
		default:
		}
		return true
	})
}

// SetSpeed records a port's speed. One that OpenConfig has no identity for is served as unknown.
func (s *Sidecar) SetSpeed(port string, speed models.BitRate) {
	s.update(func() bool {
		s.speeds[port] = speed
		return true
	})
}

// Acquainted reports whether every port has a neighbour.
func (s *Sidecar) Acquainted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.neighbours) == len(s.config.Ports)
}

func (s *Sidecar) update(change func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change() {
		close(s.changed)
		s.changed = make(chan struct{})
	}
}

// snapshot returns all but the counters, and a channel that is closed once that
// is out of date.
func (s *Sidecar) snapshot() (*oc.Device, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	device := &oc.Device{}
	lldp := device.GetOrCreateLldp()
	lldp.SystemName, lldp.ChassisId = new(s.config.Name), new(s.config.Chassis.String())
	for _, port := range s.config.Ports {
		state := device.GetOrCreateInterface(port.Name)
		state.Id, state.OperStatus = new(uint32(port.Number)), oc.Interface_OperStatus_UP
		if s.down[port.Name] {
			state.OperStatus = oc.Interface_OperStatus_DOWN
		}
		state.GetOrCreateEthernet().PortSpeed = oc.SpeedIdentity(cmp.Or(s.speeds[port.Name], port.Speed))
		heard := lldp.GetOrCreateInterface(port.Name)
		if n, ok := s.neighbours[port.Name]; ok {
			entry := heard.GetOrCreateNeighbor("1")
			entry.SystemName, entry.ChassisId, entry.PortId, entry.PortDescription = &n.SystemName, &n.ChassisID, &n.PortID, &n.PortDescription
		}
	}
	return device, s.changed
}
