package survey

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/weft-sdn/weft/models"
)

// A network draws measurements. Links are written "from to".
type network struct {
	paths   [][]string
	sent    float64
	healthy func(r *rand.Rand) float64
	faults  map[string]float64
}

// leafSpine returns every path between two leaves.
func leafSpine(leaves, spines int) (paths [][]string) {
	for from := range leaves {
		for to := range leaves {
			for via := 0; via < spines && from != to; via++ {
				paths = append(paths, []string{fmt.Sprint("l", from), fmt.Sprint("s", via), fmt.Sprint("l", to)})
			}
		}
	}
	return paths
}

// withHosts puts each path between every pair of so many hosts on its leaves.
func withHosts(hosts int, between [][]string) (paths [][]string) {
	for _, p := range between {
		for i := range hosts * hosts {
			paths = append(paths, slices.Concat([]string{fmt.Sprint(p[0], "h", i/hosts)}, p, []string{fmt.Sprint(p[len(p)-1], "h", i%hosts)}))
		}
	}
	return paths
}

// twoWays returns n paths, of which every other one crosses "a b". No other link
// is on all of those.
func twoWays(n int) (paths [][]string) {
	for i := range n {
		via := [][]string{{"a", "b"}, {"c", "d"}}[i%2]
		paths = append(paths, slices.Concat([]string{fmt.Sprint("from", i/2%5)}, via, []string{fmt.Sprint("to", (i/2+i/10)%5)}))
	}
	return paths
}

func steady(loss float64) func(*rand.Rand) float64 {
	return func(*rand.Rand) float64 { return loss }
}

func uniform(most float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return most * r.Float64() }
}

func logNormal(median, width float64) func(*rand.Rand) float64 {
	return func(r *rand.Rand) float64 { return median * math.Exp(width*r.NormFloat64()) }
}

func (n network) measure(seed uint64) (measurements []models.Measurement) {
	r, healthy := rand.New(rand.NewPCG(seed, 0)), map[string]float64{}
	for _, path := range n.paths {
		survives := 1.0
		for hop := range len(path) - 1 {
			link := strings.Join(path[hop:hop+2], " ")
			if _, drawn := healthy[link]; !drawn {
				healthy[link] = n.healthy(r)
			}
			survives *= (1 - healthy[link]) * (1 - n.faults[link])
		}
		measurements = append(measurements, models.Measurement{Path: path, Sent: uint64(n.sent), Lost: binomial(r, n.sent, 1-survives)})
	}
	return measurements
}

// binomial is normal for counts at which the exact sampler runs out of digits.
func binomial(r *rand.Rand, n, p float64) uint64 {
	switch {
	case p == 0 || p == 1:
		return uint64(n * p)
	case n > 1e9:
		return uint64(n*p + math.Sqrt(n*p*(1-p))*r.NormFloat64())
	}
	return uint64(distuv.Binomial{N: n, P: p, Src: r}.Rand())
}

func written(l models.Link) string { return l.From.Node + " " + l.To.Node }

// blamed returns the suspects in the order of their names.
func blamed(s models.Survey) (links []string) {
	for _, suspect := range s.Suspects {
		links = append(links, written(suspect.Link))
	}
	slices.Sort(links)
	return links
}
