package bus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/envelope"
	"mockryx/internal/natsclient"
)

var errConsumerBroken = errors.New("the bus interrupted the delivery of events")

// A consumer delivers the stream in order until it breaks; its feed then starts
// another. The client's OrderedConsumer would restart itself, but it does not
// notice a recreated stream, and stopping it in an outage can block for many seconds.
type consumer struct {
	inlet   *Inlet
	stream  *jetstream.StreamInfo
	pulling jetstream.ConsumeContext
	trouble chan<- struct{}
	// exclusive means that the stream holds only events, so a gap in its sequence is a loss.
	exclusive bool

	broken  atomic.Bool
	awaited atomic.Uint64
	wake    chan struct{}

	mu        sync.Mutex // held while handling a message
	at        position
	delivered uint64
}

type position struct {
	handled uint64 // the last stream sequence that was handled
	proven  uint64 // nothing up to here is unaccounted for
}

func (f *streamFeed) consumeAfter(ctx context.Context, at position) error {
	config, filter := f.stream.Config, f.filter()
	foreign := func(subject string) bool { return !natsclient.Covers(filter, subject) }
	c := &consumer{
		inlet: f.inlet, stream: f.stream, trouble: f.trouble, at: at, wake: make(chan struct{}, 1),
		exclusive: len(config.Sources) == 0 && !slices.ContainsFunc(config.Subjects, foreign),
	}
	c.awaited.Store(math.MaxUint64)
	return f.conn.client.Call(ctx, natsclient.ConsumerAPI+"CREATE.", func(ctx context.Context) error {
		created, err := f.conn.client.CreateReader(ctx, config.Name, jetstream.ConsumerConfig{
			FilterSubject: filter, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: at.handled + 1,
		})
		if err != nil {
			return err
		}
		c.pulling, err = created.Consume(c.handle,
			jetstream.PullMaxMessages(2000), // a busy bus is read a tenth faster than with the default of 500
			jetstream.PullHeartbeat(time.Second),
			jetstream.ConsumeErrHandler(func(jetstream.ConsumeContext, error) { c.fail() }))
		if err == nil {
			f.consumer = c
		}
		return err
	})
}

func (c *consumer) handle(msg jetstream.Msg) {
	meta, err := msg.Metadata()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.delivered++
	if err != nil || meta.Sequence.Consumer != c.delivered || c.broken.Load() {
		c.fail()
		return
	}
	seq := meta.Sequence.Stream
	if seq <= c.at.handled {
		return
	}
	if c.exclusive && seq > c.at.proven+1 {
		c.loseUnread()
	}
	if c.exclusive || seq == c.at.proven+1 {
		c.at.proven = seq
	}
	if c.inlet.c.needs(msg.Headers(), msg.Data()) {
		c.decode(msg, seq)
	}
	c.at.handled = seq
	if seq >= c.awaited.Load() {
		signal(c.wake)
	}
}

func (c *consumer) decode(msg jetstream.Msg, seq uint64) {
	header := msg.Headers()
	e, err := envelope.Decode(header, msg.Data())
	if err != nil {
		c.inlet.Skip("unreadable bus message",
			fmt.Errorf("stream %s, message %d: %w", c.stream.Config.Name, seq, err),
			io.MultiReader(strings.NewReader(fmt.Sprint(header)), bytes.NewReader(msg.Data())))
		return
	}
	if e.ID == "" {
		e.ID = cmp.Or(header.Get(jetstream.MsgIDHeader), fmt.Sprintf("%s-%d-%d", c.stream.Config.Name, c.stream.Created.UnixNano(), seq))
	}
	c.inlet.Deliver(e, time.Time{})
}

// await returns once the message at seq is handled. It waits as long as messages keep coming.
func (c *consumer) await(ctx context.Context, seq uint64) error {
	c.awaited.Store(seq)
	defer c.awaited.Store(math.MaxUint64)
	for {
		before := c.position().handled
		if before >= seq {
			return nil
		}
		if c.broken.Load() {
			return errConsumerBroken
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(natsclient.Patience):
			if c.position().handled == before {
				c.fail()
				return fmt.Errorf("stream %s holds events that the bus does not deliver", c.stream.Config.Name)
			}
		}
	}
}

// passOver accounts for all up to end, where the stream holds no more events and now begins at first.
func (c *consumer) passOver(end, first uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at.proven >= end {
		return
	}
	if c.exclusive || first > c.at.proven+1 {
		c.loseUnread()
	}
	c.at = position{handled: max(c.at.handled, end), proven: end}
}

func (c *consumer) loseUnread() {
	c.inlet.Lose(fmt.Errorf("stream %s removed messages before they were read", c.stream.Config.Name))
}

func (c *consumer) position() position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at
}

func (c *consumer) moveTo(seq uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.at = position{handled: seq, proven: seq}
}

func (c *consumer) fail() {
	if !c.broken.Swap(true) {
		signal(c.wake)
		signal(c.trouble)
	}
}

// stop returns once no message is being handled. The server removes the idle consumer.
func (c *consumer) stop() {
	c.mu.Lock()
	c.broken.Store(true)
	c.mu.Unlock()
	c.pulling.Stop()
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
