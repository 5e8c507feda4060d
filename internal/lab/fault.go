package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/models"
)

// A Fault is something wrong with a link.
type Fault struct {
	// Loss is silent, and in the link's own direction only.
	Loss models.Share `json:"loss"`
	// Down pulls the cable.
	Down bool `json:"down"`
}

// Find returns the link between two ends, each a node or "node:port".
func (l *Lab) Find(from, to string) (models.Link, error) {
	is := func(port models.Port, end string) bool { return end == port.Node || end == port.String() }
	links := l.Fabric.Links()
	for _, end := range []string{from, to} {
		if !slices.ContainsFunc(links, func(link models.Link) bool { return is(link.From, end) }) {
			return models.Link{}, fmt.Errorf("the lab has no %q; its nodes are named like leaf1, spine1 and host1, and its ports like leaf1:eth1", end)
		}
	}
	links = slices.DeleteFunc(links, func(link models.Link) bool { return !is(link.From, from) || !is(link.To, to) })
	switch len(links) {
	case 0:
		return models.Link{}, fmt.Errorf("no cable joins %s and %s", from, to)
	case 1:
		return links[0], nil
	}
	var ports []string
	for _, link := range links {
		ports = append(ports, link.From.String())
	}
	return models.Link{}, fmt.Errorf("%d cables join %s and %s; name one by its port: %s", len(links), from, to, strings.Join(ports, ", "))
}

// Inject replaces a link's fault. The zero Fault repairs it.
func (l *Lab) Inject(link models.Link, fault Fault) error {
	if !slices.Contains(l.Fabric.Links(), link) {
		return fmt.Errorf("the lab has no link %s", link)
	}
	l.faultsMu.Lock()
	defer l.faultsMu.Unlock()
	old, back := l.faults[link], l.faults[link.Reverse()]
	var err error
	if fault.Loss != old.Loss {
		err = l.plane.SetLoss(link, fault.Loss)
	}
	if err == nil && fault.Down != old.Down {
		err = l.plane.SetPlugged(link, !fault.Down)
	}
	if err == nil {
		back.Down = fault.Down
		l.faults[link], l.faults[link.Reverse()] = fault, back
	}
	return err
}

// Clear repairs every fault.
func (l *Lab) Clear() error {
	l.faultsMu.Lock()
	links := slices.Collect(maps.Keys(l.faults))
	l.faultsMu.Unlock()
	var errs []error
	for _, link := range links {
		errs = append(errs, l.Inject(link, Fault{}))
	}
	return errors.Join(errs...)
}

// Reboot restarts a switch, which comes back with no pipeline.
func (l *Lab) Reboot(ctx context.Context, name string) error {
	if !slices.ContainsFunc(l.Fabric.Switches, func(sw blueprint.Switch) bool { return sw.Name == name }) {
		return fmt.Errorf("the lab has no switch %q", name)
	}
	return l.plane.Reboot(ctx, name)
}
