package chaos

import (
	"fmt"
	"testing"
)

// One run of each shape.
func TestSeededRuns(t *testing.T) {
	for number := 1; number <= len(shapes()); number++ {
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
