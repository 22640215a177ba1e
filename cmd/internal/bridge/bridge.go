// Package bridge follows NDJSON logs onto the bus.
//
// [Run] is the bridge. A run asks the [Roll] whether every bridge has caught up.
//
// # Stored formats
//
// The state file holds {format, id, logs}. The bucket MOCKRYX_BRIDGES has
// {format, id, host, paths} under EVENT_SUBJECT.ID, or nothing once that bridge is retired.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/envelope"
	"mockryx/internal/wait"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// A Publisher stores events, or fails. An error that wraps [bus.ErrUnfit] is final.
type Publisher interface {
	Publish(ctx context.Context, events ...envelope.Event) error
}

// Options say what to follow and where to.
type Options struct {
	// Paths are files and folders. They may appear later.
	Paths []string
	// StateFile keeps the offsets between runs.
	StateFile string
	Publisher Publisher
	// Roll returns the roll of the publisher's bus, or an error while that is out of reach.
	Roll func(context.Context) (Roll, error)
	Log  *slog.Logger
	// FromEnd leaves out what the logs hold at the very first start.
	FromEnd bool
}

type bridge struct {
	Options
	reader             *tail.Reader
	state              *state
	published, skipped int
	questions          chan *nats.Msg
	doubt              string // the last thing that may have cost a line
	doubted            time.Time
}

// Run publishes each line of the logs until ctx ends, and then returns nil.
// A line whose offset was not yet saved is sent again after a restart, under the same id.
func Run(ctx context.Context, opts Options) error {
	state, err := openState(opts.StateFile)
	if err != nil {
		return err
	}
	defer state.close()
	reader, err := tail.NewReader(opts.Paths, tail.Start{FromEnd: opts.FromEnd, Resume: state.saved})
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := state.save(reader.Positions()); err != nil {
		return err
	}
	opts.Log.Info("following logs", "paths", opts.Paths, "state", opts.StateFile)
	if err := reader.Missing(); err != nil {
		opts.Log.Warn("waiting for a path to appear", "error", err)
	}
	b := &bridge{Options: opts, reader: reader, state: state, questions: make(chan *nats.Msg, maxQuestions)}
	b.noteDoubt("it has just started, and does not know what it missed")
	err = b.follow(ctx)
	opts.Log.Info("bridge stopped", "published", b.published, "skipped", b.skipped)
	return err
}

func (b *bridge) follow(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var attending sync.WaitGroup
	defer attending.Wait()
	defer stop()
	attending.Go(func() { b.attend(ctx) })
	var failure error
	var reported string
	for asked := []*nats.Msg(nil); ctx.Err() == nil; asked = b.awaitWork(ctx) {
		err := b.reader.Read(ctx, func(batch tail.Batch) {
			if b.forward(ctx, batch) {
				failure = b.state.save(b.reader.Positions())
				if failure != nil {
					stop()
				}
			}
		})
		switch {
		case err == nil:
			reported = ""
		case ctx.Err() == nil && err.Error() != reported:
			reported = err.Error()
			b.Log.Error("cannot read a log; will keep trying", "error", err)
		}
		b.confirm(asked, cmp.Or(ctx.Err(), err))
	}
	return failure
}

// forward reports whether the batch is done with, which it is unless ctx has ended.
func (b *bridge) forward(ctx context.Context, batch tail.Batch) bool {
	for _, err := range batch.Faults {
		b.Log.Warn("a log may be incomplete", "error", err)
		b.noteDoubt(err.Error())
	}
	for _, line := range batch.Skipped {
		b.skip(line.Err)
	}
	events := make([]envelope.Event, len(batch.Lines))
	for i, line := range batch.Lines {
		events[i] = line.Event
	}
	return ctx.Err() == nil && (len(events) == 0 || b.publish(ctx, events))
}

// publish holds back until the bus has taken every event that it can take.
func (b *bridge) publish(ctx context.Context, events []envelope.Event) bool {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := b.Publisher.Publish(ctx, events...)
		switch {
		case err == nil:
			b.published += len(events)
			return true
		case errors.Is(err, bus.ErrUnfit) && len(events) == 1:
			b.skip(err, "source", events[0].Source, "type", events[0].Type, "run_id", events[0].RunID)
			return true
		case errors.Is(err, bus.ErrUnfit):
			half := len(events) / 2
			return b.publish(ctx, events[:half]) && b.publish(ctx, events[half:])
		case ctx.Err() == nil:
			b.Log.Warn("holding back until the bus takes events", "events", len(events), "error", err)
		}
		if !wait.For(ctx, pause) {
			return false
		}
	}
}

func (b *bridge) skip(err error, attributes ...any) {
	b.skipped++
	b.noteDoubt(err.Error())
	b.Log.Warn("skipped a line", append(attributes, "error", err, "skipped", b.skipped)...)
}
