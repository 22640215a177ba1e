package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/internal/natsclient"
)

// streamFeed keeps one consumer on the event stream, and proves that it has missed nothing.
type streamFeed struct {
	conn    *Conn
	inlet   *Inlet
	ctx     context.Context // ends at Close, or when pulling messages is denied
	release func()
	trouble chan struct{}
	wg      sync.WaitGroup

	mu         sync.Mutex // held while catching up
	stream     *jetstream.StreamInfo
	consumer   *consumer
	reconnects uint64
}

// FollowBus feeds c with the events that are stored from now on. ctx bounds only the start.
func (c *Correlator) FollowBus(ctx context.Context, conn *Conn) error {
	return c.Follow(func(inlet *Inlet) (Feed, error) {
		f := &streamFeed{conn: conn, inlet: inlet, trouble: make(chan struct{}, 1), reconnects: conn.client.NATS.Stats().Reconnects}
		f.ctx, f.release = conn.client.Guard(context.Background(), natsclient.ConsumerAPI+"MSG.NEXT.")
		var err error
		if f.stream, err = conn.bindEvents(ctx); err == nil {
			err = f.consumeAfter(ctx, position{handled: f.stream.State.LastSeq, proven: f.stream.State.LastSeq})
		}
		if err != nil {
			f.release()
			return nil, fmt.Errorf("follow the bus: %w", err)
		}
		status := conn.client.NATS.StatusChanged()
		f.wg.Go(func() {
			defer conn.client.NATS.RemoveStatusListener(status)
			f.supervise(status)
		})
		return f, nil
	})
}

// supervise reports an outage as it happens, and resumes after it without waiting to be asked.
func (f *streamFeed) supervise(status <-chan nats.Status) {
	var retry <-chan time.Time
	for {
		select {
		case <-f.ctx.Done():
			if cause := context.Cause(f.ctx); errors.Is(cause, natsclient.ErrDenied) {
				f.inlet.Lose(cause)
			}
			return
		case _, open := <-status:
			if !open {
				status = nil
			}
		case <-f.trouble:
		case <-retry:
		}
		retry = nil
		if !f.conn.client.NATS.IsConnected() {
			f.inlet.Lose(natsclient.ErrDisconnected)
		} else if f.CatchUp(f.ctx) != nil {
			retry = time.After(natsclient.RetryPause)
		}
	}
}

func (f *streamFeed) CatchUp(ctx context.Context) error {
	// The supervisor may be waiting on a dead bus, and our patience runs beside its own.
	waiting := time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(waiting) > natsclient.Patience/2 && f.conn.client.NATS.FlushTimeout(natsclient.Patience/2) != nil {
		return natsclient.ErrNoAnswer
	}
	for {
		if err := context.Cause(f.ctx); err != nil {
			return err
		}
		// Producers may have lost events in an outage that was too short for the supervisor to see.
		if n := f.conn.client.NATS.Stats().Reconnects; n != f.reconnects {
			f.reconnects = n
			f.consumer.broken.Store(true)
			f.inlet.Lose(natsclient.ErrDisconnected)
		}
		if err := f.readToEnd(ctx); !errors.Is(err, errConsumerBroken) || time.Since(waiting) > natsclient.Patience {
			return err
		}
	}
}

func (f *streamFeed) readToEnd(ctx context.Context) error {
	if err := f.refresh(ctx); err != nil {
		return err
	}
	end := f.stream.State.LastSeq
	if f.consumer.position().proven >= end {
		return nil
	}
	// A filtered consumer may never reach the stream's own end.
	last, err := f.lastEvent(ctx)
	if err != nil {
		return err
	}
	if err := f.consumer.await(ctx, min(last, end)); err != nil {
		return err
	}
	if f.consumer.position().proven >= end {
		return nil
	}
	// What the consumer passed over was on other subjects, unless it was removed unread.
	if err := f.refresh(ctx); err != nil {
		return err
	}
	if end <= f.stream.State.LastSeq {
		f.consumer.passOver(end, f.stream.State.FirstSeq)
	}
	return nil
}

// refresh rereads the stream's state, and replaces a consumer that no longer fits it.
func (f *streamFeed) refresh(ctx context.Context) error {
	before := f.consumer.position()
	var now *jetstream.StreamInfo
	err := f.conn.client.Call(ctx, natsclient.StreamAPI, func(ctx context.Context) error {
		stream, err := f.conn.client.JS.Stream(ctx, f.stream.Config.Name)
		if err == nil {
			now = stream.CachedInfo()
		}
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && !natsclient.AnyCovers(now.Config.Subjects, f.filter()) {
		f.inlet.Lose(fmt.Errorf("stream %s was deleted, or no longer stores %s", f.stream.Config.Name, f.filter()))
		now, err = f.conn.bindEvents(ctx)
	}
	if err != nil {
		return err
	}
	recreated := !now.Created.Equal(f.stream.Created) || now.State.LastSeq < before.handled
	f.stream = now
	switch {
	case recreated:
		f.consumer.stop()
		f.consumer.moveTo(now.State.LastSeq)
		f.inlet.Lose(fmt.Errorf("stream %s was recreated", now.Config.Name))
	case f.consumer.broken.Load():
		f.consumer.stop()
	default:
		return nil
	}
	return f.consumeAfter(ctx, f.consumer.position())
}

// filter is the widest pattern of event subjects that the stream stores.
func (f *streamFeed) filter() string {
	if all := f.conn.subject + ".>"; natsclient.AnyCovers(f.stream.Config.Subjects, all) {
		return all
	}
	return f.conn.subject + ".*.*"
}

// lastEvent returns the sequence of the last event, or 0.
func (f *streamFeed) lastEvent(ctx context.Context) (uint64, error) {
	last, err := f.conn.client.StoredMessage(ctx, f.stream.Config.Name, natsclient.Query{Last: f.filter()})
	return last.Sequence, err
}

func (*streamFeed) Missing() error { return nil }

func (f *streamFeed) Close() {
	f.release()
	f.wg.Wait()
	f.consumer.stop()
}
