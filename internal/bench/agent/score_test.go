package agent

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weft-sdn/weft/internal/config"
	"github.com/weft-sdn/weft/models"
)

func TestTheMeasuredHostSendsAndReceivesTheStatedRate(t *testing.T) {
	var sends, receives models.Rate
	ports := map[uint16]bool{}
	lanes := planFor(measured, planLanes(config.Defaults())).Set
	for _, lane := range lanes {
		if ports[lane.Flow.Src.Port()] = true; lane.From.Node == measured.String() {
			sends += lane.Rate
		}
		if lane.To.Node == measured.String() {
			receives += lane.Rate
		}
		if lane.Large == 0 || lane.From == lane.To {
			t.Errorf("the lane %+v", lane)
		}
	}
	if math.Round(float64(sends)) != 1000 || math.Round(float64(receives)) != 1000 || len(ports) != len(lanes) || lanes[0].ID != lossyLane {
		t.Errorf("it sends %v and receives %v, on %d lanes from %d ports", sends, receives, len(lanes), len(ports))
	}
}

func TestAnAgentThatSendsTooLittleFails(t *testing.T) {
	if slow, full := (Figures{ProbeRate: 900}).CheckRate(), (Figures{ProbeRate: 998}).CheckRate(); slow == nil || full != nil {
		t.Errorf("at 900 a second: %v; at 998: %v", slow, full)
	}
}

func TestOneProbeInAHundredIsDoomed(t *testing.T) {
	d := newDoom(rand.New(rand.NewPCG(1, 0)))
	if few, many := d.among(3000), d.among(1<<16+500); few != 30 || many != 660 {
		t.Errorf("%d of 3,000, and %d of 66,036", few, many)
	}
}

func TestReportsAreHeldAgainstTheNetwork(t *testing.T) {
	const far = 2
	lanes := []models.Lane{{ID: lossyLane}, {ID: far, To: models.Port{Node: "other"}}}
	lossy := func(arrived uint64, lost ...uint64) (tally models.Tally) {
		tally.Lane, tally.Arrived = lossyLane, arrived
		for _, seq := range lost {
			tally.Lost = append(tally.Lost, models.Loss{Seq: seq})
		}
		return tally
	}
	exact, clean := lossy(198, 7, 150), models.Tally{Lane: far, Arrived: 100}
	for name, c := range map[string]struct {
		tallies []models.Tally
		dropped uint64
		want    string
	}{
		"exact":              {[]models.Tally{exact, clean}, 2, "0 false, 2 reported, 1%: <nil>"},
		"false, taken back":  {[]models.Tally{exact, {Lane: far, Arrived: 99, Lost: []models.Loss{{Seq: 7}}}, {Lane: far, Late: []uint64{7}}}, 2, "1 false, 2 reported, 1%: <nil>"},
		"reported twice":     {[]models.Tally{exact, lossy(0, 7), clean}, 2, "1 false, 2 reported, 1.49%: <nil>"},
		"the wrong probe":    {[]models.Tally{lossy(198, 7, 151), clean}, 2, "1 false, 1 reported, 1%: the real loss was not reported"},
		"real, taken back":   {[]models.Tally{exact, {Lane: lossyLane, Late: []uint64{7}}, clean}, 2, "0 false, 1 reported, 0.5%: the real loss was not reported"},
		"no loss reported":   {[]models.Tally{lossy(198), clean}, 2, "0 false, 0 reported, 0%: the real loss was not reported"},
		"mostly silent":      {[]models.Tally{lossy(20, 7, 150), clean}, 2, "0 false, 2 reported, 9.09%: the agents spoke for only 122 of 300"},
		"a network at fault": {[]models.Tally{exact, clean}, 3, "0 false, 2 reported, 1%: the network dropped 3 probes and should have dropped 2"},
	} {
		s := newScore(doom{7: true, 150: true, 200: true}, lanes)
		for _, tally := range c.tallies {
			s.add(tally)
		}
		var f Figures
		err := s.finish(&f, counts{sent: 300, onLossy: 200, dropped: c.dropped})
		if got := fmt.Sprintf("%d false, %d reported, %g%%: %v", f.FalseLoss, f.Reported, f.LaneLoss, err); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
