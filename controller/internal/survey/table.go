package survey

import (
	"math"
	"slices"

	"github.com/weft-sdn/weft/models"
)

// A table is measurements with their links numbered and each path stated once.
type table struct {
	paths []path
	links []link
	// shared is scratch space for pool, by link, and all zero between calls.
	shared []float64
}

type path struct {
	links      []int
	sent, lost float64
}

func (p path) hops() float64 { return float64(len(p.links)) }

// crossings counts a lost packet as having gone half way.
func (p path) crossings() float64 { return (p.sent - p.lost/2) * p.hops() }

type link struct {
	name       models.Link
	paths      []int
	sent, lost uint64
}

func tabulate(measurements []models.Measurement) *table {
	t := &table{paths: make([]path, 0, len(measurements))}
	linkNumbers, pathNumbers := map[[2]string]int{}, make(map[string]int, len(measurements))
	var key []byte
	for _, m := range measurements {
		if m.Sent == 0 || len(m.Path) < 2 {
			continue
		}
		links := make([]int, 0, len(m.Path)-1)
		for hop, to := range m.Path[1:] {
			ends := [2]string{m.Path[hop], to}
			l, known := linkNumbers[ends]
			if !known {
				l, linkNumbers[ends] = len(t.links), len(t.links)
				t.links = append(t.links, link{name: models.Link{From: models.Port{Node: ends[0]}, To: models.Port{Node: to}}})
			}
			links = append(links, l)
		}
		slices.Sort(links)
		links, key = slices.Compact(links), key[:0]
		for _, l := range links {
			key = append(key, byte(l), byte(l>>8), byte(l>>16), byte(l>>24))
		}
		p, known := pathNumbers[string(key)]
		if !known {
			p, pathNumbers[string(key)] = len(t.paths), len(t.paths)
			t.paths = append(t.paths, path{links: links})
			for _, l := range links {
				t.links[l].paths = append(t.links[l].paths, p)
			}
		}
		t.count(p, m.Sent, min(m.Lost, m.Sent))
	}
	t.shared = make([]float64, len(t.links))
	return t
}

func (t *table) count(p int, sent, lost uint64) {
	t.paths[p].sent += float64(sent)
	t.paths[p].lost += float64(lost)
	for _, l := range t.paths[p].links {
		link := &t.links[l]
		link.sent += min(sent, math.MaxUint64-link.sent)
		link.lost += min(lost, math.MaxUint64-link.lost)
	}
}

// crossed says of each path whether it crosses any of the links.
func (t *table) crossed(links []int) []bool {
	crossed := make([]bool, len(t.paths))
	for _, l := range links {
		for _, p := range t.links[l].paths {
			crossed[p] = true
		}
	}
	return crossed
}

// A pool is the weighted sum of the paths that cross one link.
type pool struct {
	sent, lost, crossings float64
	// overlap sums, over the other links, the square of the share of these packets
	// that each carried. It scales what their differences add to the pool's variance.
	overlap float64
}

// pool takes a weight for each path of the table.
func (t *table) pool(l int, weights []float64) (sum pool) {
	var squares float64
	for _, i := range t.links[l].paths {
		p, w := &t.paths[i], weights[i]
		sent := w * p.sent
		sum.sent, sum.lost, sum.crossings = sum.sent+sent, sum.lost+w*p.lost, sum.crossings+w*p.crossings()
		for _, other := range p.links {
			squares += sent * (2*t.shared[other] + sent)
			t.shared[other] += sent
		}
	}
	for _, i := range t.links[l].paths {
		for _, other := range t.paths[i].links {
			t.shared[other] = 0
		}
	}
	if sum.sent > 0 {
		sum.overlap = max(0, squares/(sum.sent*sum.sent)-1)
	}
	return sum
}
