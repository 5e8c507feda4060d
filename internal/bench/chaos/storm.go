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
const blows = 16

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
			blow = s.besiege
		}
		// Some blows fall among the writes for the last, and some after all news of it is in.
		pause := pick(r.plot, []time.Duration{0, 0, 10, 30, 150, 400, 600, 800, 1500, 1500, 2500, 6000}) * time.Millisecond
		if err := errors.Join(blow(), r.pass(time.Millisecond+pause)); err != nil {
			return err
		}
		r.noteFloor()
	}
	return r.pass(time.Second)
}

func (s storm) link() models.Link {
	if s.plot.IntN(3) > 0 {
		return pick(s.plot, s.near)
	}
	return pick(s.plot, s.Fabric.Trunks())
}

func (s storm) anySwitch() string { return s.link().From.Node }

// inject replaces a link's loss, and the state of its cable.
func (r *run) inject(link models.Link, fault lab.Fault) error {
	switch {
	case fault.Down:
		r.tell("%s is down", link)
	case fault.Loss > 0:
		r.tell("%s loses %s", link, fault.Loss)
	default:
		r.tell("%s is repaired", link)
	}
	if fault != (lab.Fault{}) {
		r.count(linkFaults, 1)
	}
	r.faults[link], r.faults[link.Reverse()] = fault, lab.Fault{Loss: r.faults[link.Reverse()].Loss, Down: fault.Down}
	r.checker.SetDown(link, fault.Down)
	r.checker.SetBlackHole(link, fault.Loss == 1)
	return r.Inject(link, fault)
}

// loss keeps well away from the 90% at which a link counts as dead.
func (s storm) loss() lab.Fault {
	return lab.Fault{Loss: pick(s.plot, []models.Share{0.05, 0.1, 0.2, 0.5})}
}

func (s storm) harm() error {
	return s.inject(s.link(), pick(s.plot, []lab.Fault{s.loss(), s.loss(), {Loss: 1}, {Down: true}, {Down: true}}))
}

// besiege makes more of the leaf's links lossy, in one direction, than the floor lets go.
func (s storm) besiege() (err error) {
	outwards := s.plot.IntN(2) == 0
	links := slices.DeleteFunc(slices.Clone(s.near), func(l models.Link) bool { return (l.From.Node == s.leaf) != outwards })
	for _, i := range s.plot.Perm(len(links))[:len(links)/2+1] {
		err = errors.Join(err, s.inject(links[i], s.loss()))
	}
	return err
}

func (r *run) faulty() []models.Link {
	return slices.DeleteFunc(r.Fabric.Trunks(), func(l models.Link) bool { return r.faults[l] == lab.Fault{} })
}

func (s storm) repair() error {
	if faulty := s.faulty(); len(faulty) > 0 {
		return s.inject(pick(s.plot, faulty), lab.Fault{})
	}
	return nil
}

// shift makes a controller at the floor trade one drain for another.
func (s storm) shift() error {
	return errors.Join(s.repair(), s.inject(pick(s.plot, s.near), s.loss()))
}

func (s storm) reboot() error {
	name := s.anySwitch()
	s.tell("%s reboots", name)
	s.count(reboots, 1)
	defer s.checker.Rebooted(name)
	return s.Reboot(s.ctx, name)
}

func (s storm) fail() error {
	name, share, length := s.anySwitch(), pick(s.plot, []models.Share{0.2, 0.5, 0.9}), s.upTo(6*time.Second)
	s.tell("%s fails %s of its updates for %s", name, share, length)
	s.mu.Lock()
	s.failing[name] = spell{share, time.Now().Add(length)}
	s.mu.Unlock()
	return s.provoke()
}

func (s storm) cutLine() error {
	line := pick(s.plot, []lab.Line{
		{Node: s.anySwitch(), Protocol: lab.P4Runtime}, {Node: s.anySwitch(), Protocol: lab.P4Runtime},
		{Node: s.anySwitch(), Protocol: lab.GNMI}, {Node: pick(s.plot, s.Fabric.Hosts).Name, Protocol: lab.Agent},
	})
	length := s.upTo(5 * time.Second)
	s.tell("%s's %s line is cut for %s", line.Node, line.Protocol, length)
	s.count(streamsCut, 1)
	s.cut[line] = time.Now().Add(length)
	return errors.Join(s.Cut(line, true), s.provoke())
}

func (s storm) crashSoon() error {
	if s.plot.IntN(3) == 0 {
		s.foredoom(atCommit, 1+s.plot.IntN(3))
	} else {
		s.foredoom(atUpdate, 1+s.plot.IntN(12))
	}
	return s.provoke()
}

func (r *run) foredoom(at moment, writes int) {
	downtime := r.upTo(2 * time.Second)
	r.tell("the controller will crash after %d %s, for %s", writes, [...]string{atUpdate: "updates", atCommit: "commits"}[at], downtime)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.doom.at, r.doom.writes, r.doom.downtime = at, writes, downtime
}

// provoke gives the controller something to write.
func (s storm) provoke() error {
	return pick(s.plot, []func() error{s.harm, s.harm, s.repair, s.shift, s.shift, s.reboot})()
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
