package chaos

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/store"
	"github.com/weft-sdn/weft/models"
)

// One run of each shape, of which one has a crash in the first programming.
func TestSeededRuns(t *testing.T) {
	for number := 2; number <= stumbleEvery; number++ {
		t.Run(fmt.Sprint("run ", number), func(t *testing.T) {
			t.Parallel()
			result := inVirtualTime(t, job{Seed: 1, Number: number, Dir: t.TempDir()})
			for _, finding := range result.Findings {
				t.Errorf("%s (weft-bench chaos --seed 1 --run %d tells the story)", finding, number)
			}
			for _, name := range []string{writesChecked, linkFaults, restarts, restartPackets} {
				if result.Counts[name] == 0 {
					t.Errorf("%s is 0", name)
				}
			}
		})
	}
}

// tellOf runs a story from a steady fabric, whose controller has this floor.
func tellOf(t *testing.T, floor models.Share, story func(*run) error) (counts Counts) {
	synctest.Test(t, func(t *testing.T) {
		result, err := onFabric(t.Context(), job{Seed: 1, Dir: t.TempDir()}, func(r *run) error {
			r.Config.CapacityFloor = floor
			r.start()
			return errors.Join(r.await("it is steady", r.steady), r.pass(time.Second), story(r))
		})
		if counts = result.Counts; err != nil {
			t.Fatal(err)
		}
	})
	return counts
}

func TestALowerFloorIsCaught(t *testing.T) {
	counts := tellOf(t, 0.1, func(r *run) (err error) {
		for _, link := range newStorm(r).tooMany(true) {
			err = errors.Join(err, r.inject(link, lab.Fault{Loss: 0.3}), r.pass(6*time.Second))
		}
		return err
	})
	if counts[violations] == 0 {
		t.Errorf("no violation in %v", counts)
	}
}

// A controller whose store has lost a drain gives a lossy link its traffic back.
func TestAForgetfulRestartIsCaught(t *testing.T) {
	counts := tellOf(t, 0.5, func(r *run) error {
		old := &store.Volatile{}
		items, err := r.life.store.List(t.Context())
		err = errors.Join(err, old.Commit(t.Context(), items), r.inject(r.Fabric.Cables[0], lab.Fault{Loss: 0.5}), r.pass(3*time.Second))
		r.life.store = old
		return errors.Join(err, r.restart())
	})
	if counts[restartWrites] == 0 || counts[restartLost] == 0 {
		t.Errorf("no write or no loss in %v", counts)
	}
}
