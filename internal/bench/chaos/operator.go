package chaos

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weft-sdn/weft/models"
	"github.com/weft-sdn/weft/northbound/weftv1"
)

const reason = "chaos"

// order gives an order that may be refused, or find the controller down.
func (r *run) order(what string, give func(context.Context) error) error {
	r.tell("an operator %s", what)
	if err := r.call(give); err != nil {
		r.tell("  which fails: %v", err)
	}
	return nil
}

// hold drains a cable, or a switch if the port has no name, and never by force.
func (r *run) hold(ctx context.Context, at models.Port) error {
	targets := &weftv1.Targets{Cables: []*weftv1.Port{{Node: at.Node, Port: at.Name}}}
	if at.Name == "" {
		targets = &weftv1.Targets{Nodes: []string{at.Node}}
	}
	_, err := r.API.Drain(ctx, &weftv1.DrainRequest{Targets: targets, Owner: reason, Reason: reason})
	if _, refused := errors.AsType[*models.Refusal](err); refused {
		r.count(drainsRefused, 1)
	} else if err == nil {
		r.count(drains, 1)
	}
	return err
}

func (s storm) drain() error {
	at := s.link().From
	what := "drains " + at.String()
	if s.plot.IntN(4) == 0 {
		at.Name, what = "", "drains "+at.Node
	}
	return s.order(what, func(ctx context.Context) error { return s.hold(ctx, at) })
}

// unhold releases the oldest holds, up to some number.
func (r *run) unhold(ctx context.Context, most int) error {
	holds, err := r.API.Holds(ctx, nil)
	holds = slices.DeleteFunc(holds, func(h *weftv1.Hold) bool { return h.GetReleased() != nil })
	for _, h := range holds[:min(most, len(holds))] {
		if _, err := r.API.Undrain(ctx, &weftv1.UndrainRequest{Id: h.GetId(), Owner: reason, Reason: reason}); err != nil {
			return err
		}
		r.count(undrains, 1)
	}
	return err
}

func (s storm) undrain() error {
	return s.order("releases the oldest hold", func(ctx context.Context) error { return s.unhold(ctx, 1) })
}

// thaw ends an operator's freeze, and reports whether there was one. A freeze for
// silence must end by itself.
func (r *run) thaw(ctx context.Context) (bool, error) {
	status, err := r.API.Status(ctx)
	if err != nil || status.GetFreeze().GetReason() != reason {
		return false, err
	}
	_, err = r.API.Unfreeze(ctx, &weftv1.UnfreezeRequest{Reason: reason})
	return true, err
}

func (s storm) freeze() error {
	return s.order("freezes the controller, or ends the freeze", func(ctx context.Context) error {
		frozen, err := s.thaw(ctx)
		if frozen || err != nil {
			return err
		}
		if _, err = s.API.Freeze(ctx, &weftv1.FreezeRequest{Reason: reason}); err == nil {
			s.count(freezes, 1)
		}
		return err
	})
}

func (r *run) release(ctx context.Context) error {
	_, err := r.thaw(ctx)
	return errors.Join(err, r.unhold(ctx, blows))
}

// noteFloor takes the controller's word that the floor binds. That shows what a run
// has exercised, and has no part in judging it.
func (r *run) noteFloor() {
	_ = r.call(func(ctx context.Context) error {
		open, err := r.API.Incidents(ctx, nil)
		if slices.ContainsFunc(open, func(i *weftv1.Incident) bool { return strings.HasPrefix(i.GetAction(), "kept in service") }) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.result.Counts[floorBound] = 1
		}
		return err
	})
}
