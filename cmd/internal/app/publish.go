package app

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/storage"
	"mockryx/envelope"
)

// Publishes reports whether Publish has anywhere to send events.
func (r *Session) Publishes() bool { return r.log != nil || r.Bus != nil }

// Publish sends events to the event log and to the bus. If one fails, the other still gets them.
func (r *Session) Publish(ctx context.Context, events ...envelope.Event) error {
	return r.PublishOnce(ctx, time.Time{}, events...)
}

// PublishOnce is Publish for a run's own events. Unless earlier is zero, a try since then may have been
// cut short anywhere, so the log and the bus each get only what they lack.
func (r *Session) PublishOnce(ctx context.Context, earlier time.Time, events ...envelope.Event) error {
	// The log comes first: it takes one write, so a kill hardly ever leaves it behind the bus.
	return errors.Join(r.toLog(ctx, earlier, events), r.toBus(ctx, earlier, events))
}

func (r *Session) toLog(ctx context.Context, earlier time.Time, events []envelope.Event) error {
	if r.log == nil || len(events) == 0 {
		return nil
	}
	if earlier.IsZero() {
		return r.log.Publish(ctx, events...)
	}
	logged, err := r.log.EventsOf(events[0].RunID)
	if err != nil {
		return err
	}
	has := map[string]bool{}
	for _, e := range logged {
		has[identity(e)] = true
	}
	return r.log.Publish(ctx, slices.DeleteFunc(slices.Clone(events), func(e envelope.Event) bool { return has[identity(e)] })...)
}

// identity tells apart the events of one run, since a line of the log has no id.
func identity(e envelope.Event) string {
	return e.Type + gjson.GetBytes(e.Data, "[phase,fingerprint,scenario]").Raw
}

func (r *Session) toBus(ctx context.Context, earlier time.Time, events []envelope.Event) error {
	if r.Bus == nil {
		return nil
	}
	if earlier.IsZero() {
		return r.Bus.Publish(ctx, events...)
	}
	has, err := storage.PublishedSince(ctx, r.Bus, earlier)
	if err != nil {
		return err
	}
	return r.Bus.Publish(ctx, slices.DeleteFunc(slices.Clone(events), func(e envelope.Event) bool { return has[e.ID] })...)
}
