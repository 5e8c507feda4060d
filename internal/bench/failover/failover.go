// Package failover measures what the loss of a leader costs, in real time: three
// controllers on a real etcd cluster, and an emulated fabric.
package failover

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft-sdn/weft/internal/etcdtest"
	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
)

// ErrNoEtcd says that the figures cannot be measured on this machine.
var ErrNoEtcd = etcdtest.ErrNoEtcd

// Figures are the outcome of a run.
type Figures struct {
	// FailoverSeconds is the worst time from the loss of a leader until another is
	// primary on every switch, and has steered around a cable that was pulled just then.
	FailoverSeconds float64 `json:"failover_s"`
	// DeposedWrites counts the updates that switches took from a leader once its
	// successor had dialled any of them, and DeposedRefused those that they refused.
	DeposedWrites  int `json:"deposed_writes"`
	DeposedRefused int `json:"deposed_writes_refused"`
	Failovers      int `json:"failovers"`
}

// A loss is a way to lose a leader.
type loss string

const (
	killed loss = "killed"
	// cutOff cannot reach etcd, and can reach the switches.
	cutOff loss = "cut off"
	// delayed is cut off, with writes on their way that arrive after its successor's.
	// That is what a pause between the check of the lease and the send comes to.
	delayed loss = "cut off with writes on their way"
)

// Run loses the leader twice in each way, which takes over half a minute.
func Run(ctx context.Context, seed uint64) (Figures, error) {
	return run(ctx, seed, killed, cutOff, delayed, killed, cutOff, delayed)
}

func run(ctx context.Context, seed uint64, losses ...loss) (figures Figures, err error) {
	s, err := startSite(ctx, seed)
	if err != nil {
		return figures, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	random := rand.New(rand.NewPCG(seed, 0))
	trunks := slices.DeleteFunc(s.lab.Links(), func(l models.Link) bool { return !s.isSwitch(l.From.Node) || !s.isSwitch(l.To.Node) })
	for i, how := range losses {
		// The pause moves the loss against the renewals of the lease.
		took, err := s.round(ctx, how, trunks[random.IntN(len(trunks))], time.Duration(random.Int64N(int64(time.Second/2))))
		if err != nil {
			return figures, fmt.Errorf("failover %d, of a leader that was %s: %w", i+1, how, err)
		}
		figures.FailoverSeconds = max(figures.FailoverSeconds, float64(took.Milliseconds())/1000)
		figures.Failovers++
	}
	figures.DeposedWrites, figures.DeposedRefused = s.witness.counts()
	return figures, nil
}

// round starts from a whole fabric and three controllers, and leaves them so.
func (s *site) round(ctx context.Context, how loss, cable models.Link, pause time.Duration) (time.Duration, error) {
	victim, term, err := s.awaitLeader(ctx, "a leader has every agent, and every link in use", 0, func(now standing) bool {
		return len(now.idle) == 0 && now.agents == len(s.lab.Fabric.Hosts)
	})
	if err != nil {
		return 0, err
	}
	if err := lab.Sleep(ctx, pause); err != nil {
		return 0, err
	}
	_, refusedBefore := s.witness.counts()
	s.witness.expect(victim, term)

	lost, err := s.lose(ctx, victim, term, how, cable)
	if err != nil {
		return 0, err
	}
	if _, _, err := s.awaitLeader(ctx, "another leader has steered around "+cable.String(), term, func(now standing) bool {
		return slices.Contains(now.idle, cable) || slices.Contains(now.idle, cable.Reverse())
	}); err != nil {
		return 0, err
	}
	took := time.Since(lost)

	if how == delayed {
		accepted, _ := s.witness.counts()
		victim.toSwitches.release()
		if err := await(ctx, "the deposed leader's writes arrive", func() bool {
			taken, refused := s.witness.counts()
			return taken > accepted || refused > refusedBefore
		}); err != nil {
			return 0, err
		}
	}
	victim.toSwitches.mend()
	// The leader's word is checked against the fabric.
	if count, err := s.lab.Check(ctx, 200); err != nil || count.Delivered != count.Sent {
		return 0, errors.Join(fmt.Errorf("the new leader says that it is done, and %d of %d packets arrive", count.Delivered, count.Sent), err)
	}
	if victim.toEtcd.mend(); how == killed {
		victim.start(ctx)
	}
	return took, s.lab.Clear()
}

// lose takes the leader away and pulls a cable, and returns when the leader was lost.
func (s *site) lose(ctx context.Context, victim *replica, term uint64, how loss, cable models.Link) (lost time.Time, err error) {
	pull := func() error { return s.lab.Inject(cable, lab.Fault{Down: true}) }
	lost = time.Now()
	switch how {
	case killed:
		return lost, errors.Join(victim.crash(), pull())
	case cutOff:
		victim.toEtcd.drop()
		return lost, pull()
	default:
		victim.toSwitches.holdWrites(term)
		if err := pull(); err != nil {
			return lost, err
		}
		err = await(ctx, "the leader sends its writes", victim.toSwitches.holdsWrites)
		// What it would send on stepping down, to cancel them, never arrives.
		victim.toSwitches.drop()
		victim.toEtcd.drop()
		return time.Now(), err
	}
}
