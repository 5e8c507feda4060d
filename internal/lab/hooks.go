package lab

import (
	"errors"

	p4 "github.com/p4lang/p4runtime/go/p4/v1"

	"github.com/weft-sdn/weft/internal/lab/emulator"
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

func (l *Lab) emulated(name string) (*emulator.Fabric, error) {
	plane, ok := l.plane.(*emulator.Fabric)
	if !ok {
		return nil, errNotEmulated
	}
	return plane, l.checkSwitch(name)
}
