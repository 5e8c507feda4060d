package bench

import (
	"testing"
	"testing/synctest"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/socket"
)

// This checks the instrument, in virtual time. The figures come from real time.
func TestLoopMeasuresEachKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, err := Loop(t.Context(), LoopOptions{
			Lab:    lab.Options{Dir: t.TempDir(), Seed: 1, Network: &socket.Memory{}, Spec: blueprint.Spec{Spines: 2, Leaves: 3, Hosts: 2}},
			Faults: 1, Progress: t.Output(),
		})
		// No loss can be known before the time-out of 0.1 s.
		ordered := f.LinkDown < 0.1 && 0.1 < f.BlackHole && f.BlackHole < f.Loss
		if err != nil || !ordered || f.Unsteered+f.WrongLink != 0 || f.NeedlessMoves != 0 || f.ProbeRate < 90 || f.ProbeRate > 110 {
			t.Errorf("got %+v, %v", f, err)
		}
	})
}
