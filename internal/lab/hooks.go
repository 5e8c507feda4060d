package lab

import (
	"errors"
	"fmt"
	"slices"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/models"
)

var errNotEmulated = errors.New("only the emulated data plane can be reached into; use --dataplane " + Emulated)

// SetHooks replaces the hooks on the writes that emulated switches get.
func (l *Lab) SetHooks(hooks emulator.Hooks) error {
	plane, ok := l.plane.(*emulator.Fabric)
	if !ok {
		return errNotEmulated
	}
	plane.SetHooks(hooks)
	return nil
}

// Tables returns the entries of an emulated switch, which must not be changed.
func (l *Lab) Tables(name string) ([]*p4.TableEntry, error) {
	plane, err := l.emulated(name)
	if err != nil {
		return nil, err
	}
	return plane.Tables(name), nil
}

// Edit changes an emulated switch behind its controller's back.
func (l *Lab) Edit(name string, update *p4.Update) error {
	plane, err := l.emulated(name)
	if err != nil {
		return err
	}
	return plane.Edit(name, update)
}

// TapWires replaces the tap on all the links of an emulated lab. Nil takes it off.
func (l *Lab) TapWires(tap emulator.WireTap) error {
	plane, ok := l.plane.(*emulator.Fabric)
	if !ok {
		return errNotEmulated
	}
	plane.TapWires(tap)
	return nil
}

// LoseNext has an emulated link silently lose the next so many frames that match, in place
// of any that it had still to lose. match must not keep or change a frame, or call the lab.
func (l *Lab) LoseNext(link models.Link, frames int, match func(frame []byte) bool) error {
	plane, ok := l.plane.(*emulator.Fabric)
	if !ok {
		return errNotEmulated
	}
	if !slices.Contains(l.Links(), link) {
		return fmt.Errorf("the lab has no link %s", link)
	}
	plane.LoseNext(link.From, frames, match)
	return nil
}

// SpoilCopies replaces what goes wrong with an emulated switch's copies. Clear leaves it as it is.
func (l *Lab) SpoilCopies(name string, fault emulator.CopyFault) error {
	plane, err := l.emulated(name)
	if err == nil {
		plane.SpoilCopies(name, fault)
	}
	return err
}

func (l *Lab) emulated(name string) (*emulator.Fabric, error) {
	plane, ok := l.plane.(*emulator.Fabric)
	if !ok {
		return nil, errNotEmulated
	}
	return plane, l.checkSwitch(name)
}
