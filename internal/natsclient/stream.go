package natsclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/internal/wait"
)

// The subjects of two parts of the JetStream API start with these.
const (
	StreamAPI   = jetstream.DefaultAPIPrefix + "STREAM."
	ConsumerAPI = jetstream.DefaultAPIPrefix + "CONSUMER."
)

// BindStream returns the stream that stores every subject of the pattern need.
// If no stream stores any, it creates one by that name for all subjects under prefix.
func (c *Client) BindStream(ctx context.Context, name, prefix, need string) (stream jetstream.Stream, err error) {
	err = c.Call(ctx, StreamAPI, func(ctx context.Context) error {
		stream, err = c.FindStream(ctx, need)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		stream, err = c.JS.CreateStream(ctx, jetstream.StreamConfig{
			Name:     name,
			Subjects: []string{prefix + ".>"},
			Replicas: c.Options.Replicas,
			MaxAge:   c.Options.MaxAge,
			MaxBytes: c.Options.MaxBytes,
		})
		if err == nil {
			return nil
		}
		// Somebody else may have been creating it too.
		refusal := fmt.Errorf("create stream %s: %w", name, err)
		wait.For(ctx, RetryPause)
		stream, err = c.FindStream(ctx, need)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return refusal
		}
		return err
	})
	if errors.Is(err, nats.ErrNoResponders) && c.Options.Domain != "" {
		err = fmt.Errorf("no JetStream answers for the domain %q", c.Options.Domain)
	} else if errors.Is(err, nats.ErrNoResponders) {
		err = errors.New("JetStream is not enabled; start nats-server with -js, or on a leaf node pass --bus-domain")
	}
	if err != nil {
		return nil, fmt.Errorf("bind the stream for %s.>: %w", prefix, err)
	}
	if config := stream.CachedInfo().Config; config.Retention != jetstream.LimitsPolicy {
		return nil, fmt.Errorf("stream %s has %s retention, which removes events as they are read; it needs limits retention", config.Name, config.Retention)
	}
	return stream, nil
}

// FindStream returns the stream that stores every subject of the pattern need.
func (c *Client) FindStream(ctx context.Context, need string) (jetstream.Stream, error) {
	// Streams cannot overlap, so one that covers the pattern is the only match.
	name, err := c.JS.StreamNameBySubject(ctx, need)
	if err != nil {
		return nil, err
	}
	stream, err := c.JS.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if subjects := stream.CachedInfo().Config.Subjects; !AnyCovers(subjects, need) {
		return nil, fmt.Errorf("stream %s stores only part of it (%s); widen that stream or choose another subject prefix", name, strings.Join(subjects, ", "))
	}
	return stream, nil
}

// AnyCovers reports whether one of the patterns matches every subject that narrow does.
func AnyCovers(patterns []string, narrow string) bool {
	return slices.ContainsFunc(patterns, func(wide string) bool { return Covers(wide, narrow) })
}

// Covers reports whether every subject that matches narrow also matches wide.
func Covers(wide, narrow string) bool {
	w, n := strings.Split(wide, "."), strings.Split(narrow, ".")
	for i, token := range w {
		switch {
		case i == len(n):
			return false
		case token == ">":
			return true
		case n[i] == ">", token != "*" && token != n[i]:
			return false
		}
	}
	return len(w) == len(n)
}

// placementPatience is how long one try to create a reader may take.
const placementPatience = time.Second

// CreateReader creates a consumer that acknowledges nothing, lives on one server, and is removed when idle.
// A cluster may choose a server that is down and then never answers, so it asks again until ctx ends.
func (c *Client) CreateReader(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, 2*Patience
	limit := Patience
	if c.NATS.ConnectedClusterName() != "" {
		limit = placementPatience
	}
	for {
		try, cancel := context.WithTimeout(ctx, limit)
		reader, err := c.JS.CreateOrUpdateConsumer(try, stream, config)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return reader, err
		}
	}
}
