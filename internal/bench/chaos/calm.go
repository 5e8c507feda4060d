package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-sdn/weft/internal/lab"
	"github.com/weft-sdn/weft/models"
)

const (
	// patience is how long a fabric gets to converge.
	patience = 3 * time.Minute
	poll     = 250 * time.Millisecond

	// checkPackets show that a converged fabric delivers.
	checkPackets = 500

	// A restart is watched until the controller has been converged for afterRestart.
	// Meanwhile the lab sends trafficBatch packets, each of a new flow, every trafficGap.
	downtime     = 200 * time.Millisecond
	afterRestart = 2 * time.Second
	trafficBatch = 5
	trafficGap   = 10 * time.Millisecond
)

// await passes time until nothing is amiss.
func (r *run) await(what string, amiss func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; {
		if err := r.pass(poll); err != nil {
			return err
		}
		err := r.call(amiss)
		if err == nil {
			r.tell("%s", what)
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: waited %s in vain until %s: %w", errUnconverged, patience, what, err)
		}
	}
}

// converged is the controller's own word, with every switch and agent attached.
func (r *run) converged(ctx context.Context) error {
	status, err := r.API.Status(ctx)
	switch {
	case err != nil:
		return err
	case !r.sight().Probes:
		return errors.New("it is not connected to every switch and agent")
	case status.GetDiscovering() || !status.GetConverged():
		return fmt.Errorf("it says that it has not converged: %v", status)
	}
	return nil
}

// steady is converged, with every link in use and watched.
func (r *run) steady(ctx context.Context) error {
	links, err := r.API.Links(ctx, nil)
	if err != nil {
		return err
	}
	if len(links) != len(r.Fabric.Links()) {
		return fmt.Errorf("it knows %d links of %d", len(links), len(r.Fabric.Links()))
	}
	for _, link := range links {
		if link.GetState() != string(models.LinkHealthy) {
			return fmt.Errorf("a link is not healthy: %v", link)
		}
	}
	return r.converged(ctx)
}

func (r *run) converge(fresh []string) error {
	err := r.await("the fabric has converged", func(ctx context.Context) error {
		if err := r.steady(ctx); err != nil {
			return err
		}
		tables := r.checker.Tables()
		if slices.Equal(tables, fresh) {
			return nil
		}
		without := func(all, some []string) []string {
			return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
		}
		return fmt.Errorf("the tables have %q, and lack %q", without(tables, fresh), without(fresh, tables))
	})
	if err != nil {
		return err
	}
	return r.delivers()
}

func (r *run) delivers() error {
	count, err := r.Check(r.ctx, checkPackets)
	if err == nil && count.Delivered != count.Sent {
		return fmt.Errorf("%w: %d packets of %d were delivered", errUnconverged, count.Delivered, count.Sent)
	}
	return err
}

// hobble pulls a leaf's cable, and has another leaf's cable to the same spine drained,
// by a hold or for its loss. Every shape can afford that.
func (r *run) hobble() error {
	uplinks := slices.DeleteFunc(r.Fabric.Trunks(), func(l models.Link) bool { return !strings.HasPrefix(l.From.Node, "leaf") })
	pulled := pick(r.plot, uplinks)
	drained := pick(r.plot, slices.DeleteFunc(uplinks, func(l models.Link) bool { return l.To.Node != pulled.To.Node || l.From.Node == pulled.From.Node }))
	if err := r.inject(pulled, lab.Fault{Down: true}); err != nil {
		return err
	}
	var err error
	if r.plot.IntN(2) == 0 {
		err = r.inject(drained, lab.Fault{Loss: 0.2})
	} else {
		err = r.await("a drain is accepted", func(ctx context.Context) error { return r.hold(ctx, drained.From) })
	}
	if err != nil {
		return err
	}
	if err := r.await("the fabric has converged around a drain and a port that is down", func(ctx context.Context) error {
		if r.checker.Uses(pulled) || r.checker.Uses(drained) {
			return fmt.Errorf("%s or %s is still in use", pulled, drained)
		}
		return r.converged(ctx)
	}); err != nil {
		return err
	}
	return r.delivers()
}

// restart stops or kills the controller of a converged fabric, and starts it again,
// under traffic.
func (r *run) restart() error {
	r.count(restarts, 1)
	r.setRestarting(true)
	defer r.setRestarting(false)
	done, sent := make(chan struct{}), make(chan error)
	go func() { sent <- r.send(done) }()

	var err error
	if r.plot.IntN(2) == 0 {
		r.tell("the controller is stopped")
		err = r.end(nil)
	} else {
		r.tell("the controller is killed")
		err = r.kill()
	}
	if r.life.due = time.Now().Add(downtime); err == nil {
		err = r.await("it has converged again", r.converged)
	}
	if err == nil {
		err = r.pass(afterRestart)
	}
	close(done)
	return errors.Join(err, <-sent)
}

func (r *run) setRestarting(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.restarting = on
}

func (r *run) send(done <-chan struct{}) error {
	for {
		count, err := r.Check(r.ctx, trafficBatch)
		if err != nil {
			return err
		}
		if r.count(restartPackets, count.Sent); count.Delivered < count.Sent {
			r.find(restartLost, count.Sent-count.Delivered, "a restart lost %d packets of %d", count.Sent-count.Delivered, count.Sent)
		}
		select {
		case <-done:
			return nil
		case <-time.After(trafficGap):
		}
	}
}
