package testbed_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/internal/lab/blueprint"
	"github.com/weft-sdn/weft/internal/testbed"
	"github.com/weft-sdn/weft/models"
)

var randomStories = flag.Uint64("stories", 6, "how many random stories to tell")

// Faults, repairs, reboots and restarts fall on top of each other. No link that
// never had a fault may be blamed, and in the end all must be well again.
func TestRandomStories(t *testing.T) {
	specs := []blueprint.Spec{
		{Spines: 3, Leaves: 3, Hosts: 2},
		{Spines: 2, Leaves: 2, Hosts: 2, Cables: 2, Family: "dual"},
		{Shape: "fat-tree", Family: "ipv6"},
	}
	for seed := range *randomStories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			tell(t, specs[seed%uint64(len(specs))], func(s *story) {
				s.serveUntilSteady()
				guilty := s.wreak(rand.New(rand.NewPCG(seed, 0)))
				s.must(s.Clear())
				s.steady()
				s.wantCarried()
				for _, incident := range s.incidents(true) {
					if !guilty[testbed.LinkOf(incident)] {
						s.Errorf("blamed the innocent: %v", incident)
					}
				}
			})
		})
	}
}

func (s *story) wreak(random *rand.Rand) (guilty map[models.Link]bool) {
	guilty, links := map[models.Link]bool{}, s.Fabric.Links()
	for range 10 {
		link := links[random.IntN(len(links))]
		var what string
		switch roll := random.IntN(10); {
		case roll < 4:
			fault := lab.Fault{Loss: []models.Share{0.02, 0.1, 0.5, 1}[roll]}
			guilty[link], what = true, fmt.Sprint(link, " loses ", fault.Loss)
			s.must(s.Inject(link, fault))
		case roll < 6:
			guilty[link], guilty[link.Reverse()], what = true, true, fmt.Sprint(link, " is down")
			s.must(s.Inject(link, lab.Fault{Down: true}))
		case roll < 8:
			what = "all is repaired"
			s.must(s.Clear())
		case roll < 9:
			name := s.Fabric.Switches[random.IntN(len(s.Fabric.Switches))].Name
			what = name + " reboots"
			s.must(s.Reboot(s.Context(), name))
		default:
			what = "the controller restarts"
			s.must(s.Stop())
			s.serve()
		}
		s.Logf("%s %s", time.Now().Format("05.000"), what)
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
	}
	return guilty
}
