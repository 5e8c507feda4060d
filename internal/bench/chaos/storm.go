package chaos

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/bench/chaos/check"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
)

// blows is the number of things that a storm does.
const blows = 15

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (r *run) upTo(most time.Duration) time.Duration {
	return time.Duration(r.plot.Int64N(most.Milliseconds())) * time.Millisecond
}

// A storm falls mostly on one leaf and its neighbours, so that its troubles meet.
type storm struct {
	*run
	leaf string
	// near holds the links from the leaf and to it.
	near []models.Link
}

func newStorm(r *run) storm {
	leaf := pick(r.plot, pick(r.plot, r.Fabric.Hosts).NICs).Peer.Node
	return storm{r, leaf, slices.DeleteFunc(r.Fabric.Trunks(), func(l models.Link) bool { return l.From.Node != leaf && l.To.Node != leaf })}
}

func (r *run) storm() error {
	s := newStorm(r)
	// No news of the first programming is to excuse anything in the storm.
	if err := r.pass(check.ReportTime); err != nil {
		return err
	}
	deck := slices.Concat(
		slices.Repeat([]func() error{s.harm}, 3), slices.Repeat([]func() error{s.repair}, 4),
		slices.Repeat([]func() error{s.fail, s.cutLine, s.crashSoon, s.drain, s.tamper}, 2),
		[]func() error{s.besiege, s.reboot, s.undrain, s.freeze},
	)
	siege := r.plot.IntN(blows / 2)
	for i := range blows {
		blow := pick(r.plot, deck)
		if i == siege {
			blow = pick(r.plot, []func() error{s.besiege, s.besiege, s.ambush})
		}
		// Some blows fall among the writes for the last, and some after all news of it is in.
		pause := time.Duration(pick(r.plot, []int{0, 0, 10, 30, 150, 400, 600, 800, 1500, 1500, 2500, 6000})) * time.Millisecond
		if err := errors.Join(blow(), r.pass(time.Millisecond+pause)); err != nil {
			return err
		}
		r.noteFloor()
	}
	return r.pass(time.Second)
}

// relent ends every fault, hold and freeze.
func (r *run) relent() error {
	r.tell("the storm is over")
	r.mu.Lock()
	r.doom.writes = 0
	clear(r.failing)
	r.mu.Unlock()
	for line := range r.cut {
		r.cut[line] = time.Time{}
	}
	for _, link := range r.faulty() {
		if err := r.inject(link, lab.Fault{}); err != nil {
			return err
		}
	}
	return r.await("the holds are released and the freeze is ended", r.release)
}
