// Package tail reads and writes agent-events in NDJSON logs.
//
// [Follow] feeds a correlator from files and folders, by way of a [Reader].
// [OpenLog] appends to a hash-chained log.
package tail

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"mockryx/bus"
)

// patience is how long reading may make no progress, as on a hung mount, before a call fails.
const patience = 5 * time.Second

// Follow feeds c with the lines that are written from now on to the files at
// paths, or to the logs directly inside the folders there. A path may appear later.
func Follow(c *bus.Correlator, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return c.Follow(func(inlet *bus.Inlet) (bus.Feed, error) {
		reader, err := NewReader(paths, Start{FromEnd: true})
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		f := &feed{reader: reader, inlet: inlet, cancel: cancel, asked: make(chan chan error, 1)}
		f.noteMissing()
		f.wg.Go(func() { f.run(ctx) })
		return f, nil
	})
}

type feed struct {
	reader  *Reader
	inlet   *bus.Inlet
	cancel  context.CancelFunc
	wg      sync.WaitGroup
	asked   chan chan error
	batches atomic.Int64
	missing atomic.Pointer[error]
}

func (f *feed) run(ctx context.Context) {
	for {
		answer := make(chan error, 1)
		select {
		case <-ctx.Done():
			return
		case <-f.reader.Changed():
		case answer = <-f.asked:
		}
		err := f.reader.Read(ctx, f.deliver)
		if err != nil && ctx.Err() == nil {
			f.inlet.Lose(err)
		}
		f.noteMissing()
		answer <- err
	}
}

func (f *feed) deliver(b Batch) {
	f.batches.Add(1)
	for _, err := range b.Faults {
		f.inlet.Lose(err)
	}
	for _, line := range b.Skipped {
		kind := "malformed log line"
		if errors.Is(line.Err, errOversize) {
			kind = "oversize log line"
		}
		f.inlet.Skip(kind, line.Err, line.text)
	}
	for _, line := range b.Lines {
		f.inlet.Deliver(line.Event, line.begun)
	}
}

func (f *feed) CatchUp(ctx context.Context) error {
	answer, ask := make(chan error, 1), f.asked
	for {
		before := f.batches.Load()
		select {
		case ask <- answer:
			ask = nil
		case err := <-answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(patience):
			if f.batches.Load() == before {
				return fmt.Errorf("the logs could not be read within %s", patience)
			}
		}
	}
}

func (f *feed) noteMissing() {
	err := f.reader.Missing()
	f.missing.Store(&err)
}

func (f *feed) Missing() error { return *f.missing.Load() }

func (f *feed) Close() {
	f.cancel()
	f.wg.Wait()
	f.reader.Close()
}
