package chaos

import (
	"errors"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
)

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
	return lab.Fault{Loss: pick(s.plot, []models.Share{0.1, 0.2, 0.3, 0.5})}
}

func (s storm) harm() error {
	return s.inject(s.link(), pick(s.plot, []lab.Fault{s.loss(), s.loss(), {Loss: 1}, {Down: true}, {Down: true}}))
}

// besiege makes more of the leaf's links lossy, in one direction, than the floor lets go.
func (s storm) besiege() (err error) {
	for _, link := range s.tooMany(s.plot.IntN(2) == 0) {
		err = errors.Join(err, s.inject(link, s.loss()))
	}
	return err
}

func (s storm) tooMany(outwards bool) []models.Link {
	links := slices.DeleteFunc(slices.Clone(s.near), func(l models.Link) bool { return (l.From.Node == s.leaf) != outwards })
	s.plot.Shuffle(len(links), func(i, j int) { links[i], links[j] = links[j], links[i] })
	return links[:len(links)/2+1]
}

// ambush has the controller give one link back and drain another, while the switch
// that is to use the first takes few of its writes or none.
func (s storm) ambush() error {
	const settling = 2 * time.Second
	links := s.tooMany(s.plot.IntN(3) == 0)
	err := errors.Join(s.inject(links[0], lab.Fault{Loss: 0.5}), s.pass(settling/2))
	for _, link := range links[1:] {
		err = errors.Join(err, s.inject(link, lab.Fault{Loss: 0.3}))
	}
	err = errors.Join(err, s.pass(settling))
	if name, length := links[0].From.Node, 2*settling+s.upTo(settling); s.plot.IntN(3) > 0 {
		s.failFor(name, 0.9, length)
	} else {
		err = errors.Join(err, s.cutFor(lab.Line{Node: name, Protocol: lab.P4Runtime}, length))
	}
	return errors.Join(err, s.inject(links[0], lab.Fault{}), s.pass(3*settling/2))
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
	s.failFor(s.anySwitch(), pick(s.plot, []models.Share{0.2, 0.5, 0.9}), s.upTo(6*time.Second))
	return s.provoke()
}

func (s storm) failFor(name string, share models.Share, length time.Duration) {
	s.tell("%s fails %s of its updates for %s", name, share, length)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing[name] = spell{share, time.Now().Add(length)}
}

func (s storm) cutLine() error {
	line := pick(s.plot, []lab.Line{
		{Node: s.anySwitch(), Protocol: lab.P4Runtime}, {Node: s.anySwitch(), Protocol: lab.P4Runtime},
		{Node: s.anySwitch(), Protocol: lab.GNMI}, {Node: pick(s.plot, s.Fabric.Hosts).Name, Protocol: lab.Agent},
	})
	return errors.Join(s.cutFor(line, s.upTo(5*time.Second)), s.provoke())
}

func (s storm) cutFor(line lab.Line, length time.Duration) error {
	s.tell("%s's %s line is cut for %s", line.Node, line.Protocol, length)
	s.count(streamsCut, 1)
	s.cut[line] = time.Now().Add(length)
	return s.Cut(line, true)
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
