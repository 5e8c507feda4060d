package lab

import (
	"slices"
	"sync"
	"time"

	"github.com/weft-sdn/weft/models"
)

// Neither data plane has PFC, so a storm is modelled by what it leaves behind:
// pause counters, and the discards of a watchdog.
const (
	// pauseGap is the time between two pause frames on a paused link.
	pauseGap = 200 * time.Microsecond

	// The link into the origin loses most packets, and those upstream a few.
	originDiscards   models.Share = 0.9
	upstreamDiscards models.Share = 0.03

	// stormTiers is how far pauses spread beyond the link into the origin.
	stormTiers = 2
)

// Storm starts or ends a storm of PFC pause frames from a NIC or a switch port.
// It pauses the link into the origin, and two tiers of the trunks that lead to
// that along shortest paths.
func (l *Lab) Storm(origin models.Port, on bool) error {
	return l.change(func(t *trouble) error {
		if _, ok := t.peers[origin]; !ok {
			return noSuch(origin.String())
		}
		t.storms = slices.DeleteFunc(t.storms, func(port models.Port) bool { return port == origin })
		if on {
			t.storms = append(t.storms, origin)
		}
		return nil
	})
}

// pausedLinks returns what each paused link discards. Pauses cross no cable that is out.
func (l *Lab) pausedLinks(links []models.Link) map[models.Link]models.Share {
	t, paused := l.trouble, map[models.Link]models.Share{}
	if len(t.storms) == 0 {
		return paused
	}
	feeds := map[string][]models.Link{} // the trunks into each switch
	for _, link := range links {
		if !t.unplugged[link.From] && t.agents[link.From.Node] == nil && t.agents[link.To.Node] == nil {
			feeds[link.To.Node] = append(feeds[link.To.Node], link)
		}
	}
	for _, origin := range t.storms {
		if t.unplugged[origin] {
			continue
		}
		first := models.Link{From: t.peers[origin], To: origin}
		paused[first] = originDiscards
		root := origin.Node
		if l.isHost(root) {
			root = first.From.Node
		}
		hops, tier := hopsTo(root, feeds), map[string]bool{first.From.Node: true}
		for range stormTiers {
			next := map[string]bool{}
			for node := range tier {
				for _, link := range feeds[node] {
					if hops[link.From.Node] == hops[node]+1 {
						paused[link], next[link.From.Node] = max(paused[link], upstreamDiscards), true
					}
				}
			}
			tier = next
		}
	}
	return paused
}

func hopsTo(root string, feeds map[string][]models.Link) map[string]int {
	hops := map[string]int{root: 0}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		for _, link := range feeds[queue[0]] {
			if _, seen := hops[link.From.Node]; !seen {
				hops[link.From.Node], queue = hops[queue[0]]+1, append(queue, link.From.Node)
			}
		}
	}
	return hops
}

// pauses keeps the pause counters, as the time for which each port was paused
// and was pausing. They have a lock of their own, so that no sample waits for a fault.
type pauses struct {
	mu      sync.Mutex
	in, out map[models.Port]stopwatch
}

type stopwatch struct {
	total time.Duration
	// since is zero unless it is running.
	since time.Time
}

func (s stopwatch) read(now time.Time) time.Duration {
	if s.since.IsZero() {
		return s.total
	}
	return s.total + now.Sub(s.since)
}

// follow runs the counters of these links from now on, and of no others.
func (p *pauses) follow(paused map[models.Link]models.Share) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, watches := range []map[models.Port]stopwatch{p.in, p.out} {
		for port, watch := range watches {
			watches[port] = stopwatch{total: watch.read(now)}
		}
	}
	for link := range paused {
		p.in[link.From] = stopwatch{total: p.in[link.From].total, since: now}
		p.out[link.To] = stopwatch{total: p.out[link.To].total, since: now}
	}
}

func (p *pauses) count(port models.Port) (in, out uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	return uint64(p.in[port].read(now) / pauseGap), uint64(p.out[port].read(now) / pauseGap)
}
