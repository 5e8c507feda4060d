package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weft-sdn/weft/controller"
	"github.com/weft-sdn/weft/internal/store"
	"github.com/weft-sdn/weft/models"
)

// storeRetry paces the attempts on a store that fails.
const storeRetry = time.Second

// loop feeds the core. Copies do not wake it: they wait for the next event or
// tick and go in first, ahead of the reports that they explain.
func (d *daemon) loop(ctx context.Context) error {
	ticker := time.NewTicker(controller.Tick)
	defer ticker.Stop()
	var batch, events []models.Event
	for {
		events = events[:0]
		select {
		case <-ctx.Done():
			return d.lastFlush(context.WithoutCancel(ctx))
		case event := <-d.events:
			events = append(events, event)
		case <-ticker.C:
		}
		for range len(d.events) {
			events = append(events, <-d.events)
		}
		batch = batch[:0]
		for range len(d.copies) {
			batch = append(batch, <-d.copies)
		}
		batch = append(batch, events...)
		if ctx.Err() != nil {
			continue // what stopping does to the connections is not news
		}
		if err := d.step(ctx, batch); err != nil {
			return err
		}
	}
}

// step hands out the writes before it waits for the disk. A crash in between
// costs only the finding of the fault again.
func (d *daemon) step(ctx context.Context, events []models.Event) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	effects := d.core.Step(now, events)
	for _, forwarding := range effects.Writes {
		d.switches[forwarding.Switch].Apply(forwarding)
	}
	for _, plan := range effects.Probes {
		d.hub.Send(plan)
	}

	if err := d.journal.Record(effects.Save, effects.Forget.Incidents); err != nil {
		d.log.Error("a record cannot be stored", "cause", err)
	}
	if d.storeErr == nil || now.Sub(d.flushed) >= storeRetry {
		err := d.journal.Flush(ctx)
		if errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("store: %w", err)
		}
		if err != nil && d.storeErr == nil {
			d.log.Error("the store cannot be written; will keep trying", "cause", err)
		}
		d.storeErr, d.flushed = err, now
	}

	for _, news := range effects.News {
		level := slog.LevelInfo
		if news.Kind == models.NewsIncidentOpened || news.Kind == models.NewsSwitch {
			level = slog.LevelWarn
		}
		d.log.Log(ctx, level, news.Text, "kind", news.Kind)
		d.api.Publish(news)
	}
	return nil
}

func (d *daemon) lastFlush(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.journal.Flush(ctx); err != nil {
		return fmt.Errorf("store: the latest changes were not saved: %w", err)
	}
	return nil
}
