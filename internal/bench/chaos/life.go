package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weft-sdn/weft/internal/daemon"
	"github.com/weft-sdn/weft/internal/store"
)

// commitBatches is how long a controller that is about to crash waits for its disk, in
// the time that switches take for a batch.
const commitBatches = 3

var errDown = errors.New("the controller is down")

// A life is the controller's, from a start to a crash.
type life struct {
	// store outlasts it.
	store store.Backend
	ctx   context.Context
	ended chan error
	// due is when the next begins, once this one has ended.
	due time.Time
}

// A moment is a sort of write at which a controller can crash.
type moment uint8

const (
	// atUpdate is just after a switch has had an update.
	atUpdate moment = iota
	// atCommit is while the store has yet to keep something, which is lost.
	atCommit
)

// doom is a crash to come.
type doom struct {
	at moment
	// writes counts down to it, and is 0 if none is coming.
	writes   int
	downtime time.Duration
	crash    context.CancelCauseFunc
	// calling is set during a call to the API, and stalled while a commit waits for the
	// crash. They exclude each other: a call may wait for that commit on a mutex, which
	// would stop virtual time.
	calling, stalled bool
}

func (r *run) start() {
	if r.life.store == nil {
		r.life.store = &store.Volatile{}
	}
	ctx, crash := context.WithCancelCause(r.ctx)
	r.mu.Lock()
	r.doom.crash, r.doom.stalled = crash, false
	r.mu.Unlock()
	ended := make(chan error, 1)
	r.life = life{store: r.life.store, ctx: ctx, ended: ended}
	log := slog.New(slog.DiscardHandler)
	if r.job.Story {
		log = slog.New(slog.NewTextHandler(narrator{r}, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		}}))
	}
	r.tell("the controller starts")
	options := daemon.Options{Config: r.Config, Network: r.network, Log: log, Backend: disk{r.life.store, r}}
	go func() { ended <- options.Run(ctx) }()
}

type narrator struct{ *run }

func (n narrator) Write(line []byte) (int, error) {
	n.tell("  weft: %s", bytes.TrimPrefix(bytes.TrimSpace(line), []byte("msg=")))
	return len(line), nil
}

// doomed counts a write, and reports whether it is the controller's last.
func (r *run) doomed(at moment) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := &r.doom
	if d.at != at || d.writes == 0 || at == atCommit && d.calling {
		return false
	}
	d.writes--
	d.stalled = d.stalled || at == atCommit && d.writes == 0
	return d.writes == 0
}

func (r *run) crash(when string) {
	r.tell("the controller crashes %s", when)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.doom.crash(daemon.ErrCrash)
}

// revive starts a controller that has crashed and been down for its time.
func (r *run) revive() error {
	select {
	case err := <-r.life.ended:
		r.life.ended = nil
		if r.life.ctx.Err() == nil {
			return fmt.Errorf("%w: the controller ended by itself: %w", errUnconverged, err)
		}
		r.count(crashes, 1)
		r.mu.Lock()
		r.life.due = time.Now().Add(r.doom.downtime)
		r.mu.Unlock()
	default:
	}
	if r.life.ended == nil && !time.Now().Before(r.life.due) {
		r.start()
	}
	return nil
}

// end stops the controller, by a crash if that is the cause.
func (r *run) end(cause error) error {
	if r.life.ended == nil {
		return nil
	}
	r.mu.Lock()
	r.doom.crash(cause)
	r.mu.Unlock()
	err := <-r.life.ended
	if r.life.ended = nil; cause != nil {
		return nil
	}
	return err
}

func (r *run) kill() error { return r.end(daemon.ErrCrash) }

// call uses the API, unless the controller is down or about to be.
func (r *run) call(use func(context.Context) error) error {
	r.mu.Lock()
	down := r.doom.stalled || r.life.ctx.Err() != nil
	r.doom.calling = !down
	r.mu.Unlock()
	if down {
		return errDown
	}
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.doom.calling = false
	}()
	ctx, cancel := context.WithTimeout(r.life.ctx, time.Second)
	defer cancel()
	return use(ctx)
}

// A disk is the store as one life of the controller has it.
type disk struct {
	store.Backend
	run *run
}

// Commit lets the writes that have been handed out reach the switches, if it is to crash.
func (d disk) Commit(ctx context.Context, items []store.Item) error {
	if d.run.doomed(atCommit) {
		time.Sleep(commitBatches * d.run.delay(""))
		d.run.crash("before its store has kept a change")
		return daemon.ErrCrash
	}
	return d.Backend.Commit(ctx, items)
}
