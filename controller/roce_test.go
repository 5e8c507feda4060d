package controller_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/bench/sim"
	"github.com/weft-sdn/weft/models"
)

// Whatever ports the NICs choose, no pin may be laid twice or on a port that was not
// seen, and no other link may be blamed.
func TestSourcePortsAreTheNICsToChoose(t *testing.T) {
	for name, c := range map[string]struct {
		port    func(models.Lane) uint16
		problem string
	}{
		"by the key": {func(l models.Lane) uint16 { return 0xc000 | l.Flow.Src.Port()*31 }, ""},
		"by the receiver too": {func(l models.Lane) uint16 {
			return 0xc000 | (l.Flow.Src.Port()*31 + uint16(l.Flow.Dst.Addr().As16()[13]))
		}, ""},
		"from a few":     {func(l models.Lane) uint16 { return 0xc000 | l.Flow.Src.Port()%3 }, "share their source port"},
		"anew each time": {func(l models.Lane) uint16 { return 0xc000 | uint16(l.ID*0x9e3779b97f4a7c15>>50) }, "do not keep their source ports"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := siteOf(t, sim.Shape{Pods: 1, Rails: 3, HostsPerPod: 2, Spines: 4}, models.Policy{}, 1)
			s.SourcePort = c.port
			s.Tap = func(e *controller.Effects) {
				for _, write := range e.Writes {
					pinned := map[models.Flow]bool{}
					for _, pin := range write.ProbePins {
						s.want(!pinned[pin.Flow] && pin.Flow.Dst.Port() == models.PortRoCE && pin.Flow.Src.Port() >= 0xc000, "a pin is sound: "+pin.Flow.String())
						pinned[pin.Flow] = true
					}
				}
				s.record(e)
			}
			for _, host := range s.Hosts {
				s.Say(models.Departure{Host: host.Name})
				s.equip(host, "")
			}
			s.pass(10 * time.Second)
			link := s.lose(s.Leaves[0].Name, "spine1", 0.05)
			s.untilOut(link)
			s.pass(10 * time.Second)
			problems := strings.Join(s.Core.Status().Problems, "\n")
			s.want(len(s.Core.Incidents()) == 1 && !s.carries(link), "only that link is blamed, and it stays out")
			s.want((problems == "") == (c.problem == "") && strings.Contains(problems, c.problem), "the problems are not «"+problems+"»")
			if s.lose(s.Leaves[0].Name, "spine1", 0); c.problem == "" {
				s.untilBack(link)
			}
		})
	}
}
