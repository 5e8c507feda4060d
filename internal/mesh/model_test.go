package mesh

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/weft-sdn/weft/models"
)

func rails(n int) (nics []models.NIC) {
	for i := range n {
		address := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(i), 0, 2}), 24)
		nics = append(nics, models.NIC{Name: fmt.Sprint("rail", i), Addresses: []netip.Prefix{address}, MTU: 9000})
	}
	return nics
}

// A fault gives the loss of a lane that the switches hash onto a spine.
type fault func(l Lane, spine int) float64

func when(condition bool, loss float64) float64 {
	if condition {
		return loss
	}
	return 0
}

func everywhere(loss float64) fault { return func(Lane, int) float64 { return loss } }

func sending(loss float64) fault {
	return func(l Lane, _ int) float64 { return when(l.From == "rail1", loss) }
}

func receiving(loss float64) fault {
	return func(l Lane, _ int) float64 { return when(l.To == "rail1", loss) }
}

func cables(loss float64, nics ...string) fault {
	return func(l Lane, _ int) float64 {
		return 1 - (1-when(slices.Contains(nics, l.From), loss))*(1-when(slices.Contains(nics, l.To), loss))
	}
}

func uplink(loss float64) fault {
	return func(l Lane, spine int) float64 { return when(l.From == "rail1" && spine == 0, loss) }
}

func wholeSpine(loss float64) fault {
	return func(_ Lane, spine int) float64 { return when(spine == 0, loss) }
}

// simulate runs the default options on a host of a rail fabric, in which every path also
// loses one probe in 50,000.
func simulate(seed uint64, nics, spines int, f fault) Verdict {
	const background = 2e-5
	o, random := Defaults(), rand.New(rand.NewPCG(seed, uint64(nics*100+spines)))
	s := Plan(rails(nics), nil, o)
	loss := make([]float64, len(s.Lanes))
	for i, l := range s.Lanes {
		loss[i] = min(1, f(l, random.IntN(spines))+background)
	}
	v, _ := Settle(&s, o.MaxLoss, func(lanes []int) error {
		probes := int(float64(o.Rate) * o.Duration.Seconds() / float64(len(lanes)))
		for _, i := range lanes {
			lost := int(distuv.Binomial{N: float64(probes), P: loss[i], Src: random}.Rand())
			s.Lanes[i].Lost += lost
			s.Lanes[i].Arrived += probes - lost
		}
		return nil
	})
	return v
}

// The figures in docs/checks.md are what this prints with -v.
func TestErrorRates(t *testing.T) {
	const seeds = 20
	one := []string{"rail1"}
	for _, c := range []struct {
		name    string
		fault   fault
		want    Kind
		nics    []string
		minNICs int
		// right is the least percentage of right verdicts. The rest may be unknown, or
		// healthy if the fault is faint, but at most one in a hundred blames the wrong thing.
		right int
		faint bool
	}{
		{name: "no fault", fault: everywhere(0), want: Healthy, right: 100},
		{name: "0.02% everywhere", fault: everywhere(0.0002), want: Healthy, right: 97},
		{name: "NIC dead", fault: cables(1, "rail1"), want: NIC, nics: one, right: 100},
		{name: "NIC 5% in", fault: receiving(0.05), want: NIC, nics: one, right: 99},
		{name: "NIC 1% out", fault: sending(0.01), want: NIC, nics: one, right: 97},
		{name: "NIC 0.3% out", fault: sending(0.003), want: NIC, nics: one, right: 45, faint: true},
		{name: "two NICs 5%", fault: cables(0.05, "rail1", "rail2"), want: NIC, nics: []string{"rail1", "rail2"}, minNICs: 4, right: 97},
		{name: "uplink dead", fault: uplink(1), want: Network, right: 95, faint: true},
		{name: "uplink 5%", fault: uplink(0.05), want: Network, right: 85, faint: true},
		{name: "spine 5%", fault: wholeSpine(0.05), want: Network, right: 95},
		{name: "1% everywhere", fault: everywhere(0.01), want: Network, right: 97},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var runs, right, unknown, missed, wrong int
			for _, nics := range []int{3, 4, 8} {
				for _, spines := range []int{2, 4, 16} {
					for seed := 0; seed < seeds && nics >= c.minNICs; seed++ {
						runs++
						switch v := simulate(uint64(seed), nics, spines, c.fault); {
						case v.Kind == c.want && slices.Equal(v.NICs, c.nics):
							right++
						case v.Kind == Unknown:
							unknown++
						case v.Kind == Healthy:
							missed++
						default:
							wrong++
							t.Logf("%d NICs, %d spines, seed %d: %s %v", nics, spines, seed, v.Kind, v.NICs)
						}
					}
				}
			}
			t.Logf("%d runs: %d right, %d unknown, %d missed, %d wrong", runs, right, unknown, missed, wrong)
			if 100*right < c.right*runs || 100*wrong > runs || missed > 0 && !c.faint {
				t.Errorf("want %d%% right and at most 1%% wrong", c.right)
			}
		})
	}
}
