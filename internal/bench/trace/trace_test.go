package trace

import (
	"testing"
	"testing/synctest"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/emulator"
	"github.com/weft-sdn/weft/internal/socket"
)

func inVirtualTime(t *testing.T, run func(*testing.T, Options)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		run(t, Options{Lab: lab.Options{Dir: t.TempDir(), Seed: 1, Network: &socket.Memory{}}, Progress: t.Output()})
	})
}

func TestEveryCauseIsNamedThoughCopiesAreSpoilt(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, options Options) {
		var s score
		options.Faults = 3 * int(kinds)
		err := s.play(t.Context(), options, "spoilt", emulator.CopyFault{Loss: 0.3, Duplicate: 0.3, Reorder: 0.5})
		if err != nil || s.right != options.Faults || s.changed != 0 {
			t.Errorf("%d of %d are right, and %d packets were changed: %v", s.right, options.Faults, s.changed, err)
		}
	})
}

func TestCountsAreExact(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, options Options) {
		options.Packets = 1000
		f, err := Run(t.Context(), options)
		if err != nil || f.CountError != 0 || f.CountedLosses != countedLosses || f.ColourChanges < colourChanges || f.Counted < 1000 {
			t.Errorf("%+v, %v", f, err)
		}
	})
}

func TestRecordedCopiesBecomePaths(t *testing.T) {
	if f, err := Run(t.Context(), Options{Copies: 150_000}); err != nil || f.Copies < 150_000 || f.LastHeap > 2*f.FirstHeap {
		t.Errorf("%+v, %v", f, err)
	}
}
