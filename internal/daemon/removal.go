package daemon

import (
	"slices"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/config"
)

// checkRemoval puts the switches that a new config lacks to the guard. One whose address
// stays has only been renamed. A standby cannot tell, and leaves that to the leader.
func (d *daemon) checkRemoval(next config.Config) (err error) {
	var gone []string
	for _, old := range d.setup.Switches {
		if !slices.ContainsFunc(next.Switches, func(sw config.Switch) bool {
			return sw.Name == old.Name || sw.P4Runtime == old.P4Runtime && sw.DeviceID == old.DeviceID
		}) {
			gone = append(gone, old.Name)
		}
	}
	if d.tenure != nil {
		d.tenure.read(func(core *controller.Core) { err = core.CheckRemoval(gone) })
	}
	return err
}
