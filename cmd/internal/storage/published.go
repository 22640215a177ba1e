package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/bus"
	"mockryx/internal/natsclient"
)

// PublishedSince returns the ids of Mockryx's own events that the stream has stored
// since a time. The stream itself drops a repeated id only for a few minutes.
func PublishedSince(ctx context.Context, conn *bus.Conn, since time.Time) (map[string]bool, error) {
	c := conn.Client()
	stream, subject, err := conn.OwnEvents(ctx)
	if err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	err = c.CallWithin(ctx, transferTime, natsclient.ConsumerAPI, func(ctx context.Context) error {
		create, cancel := context.WithTimeout(ctx, natsclient.Patience)
		defer cancel()
		reader, err := c.CreateReader(create, stream, jetstream.ConsumerConfig{
			FilterSubject: subject, HeadersOnly: true,
			DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since,
		})
		if err != nil {
			return err
		}
		return collectIDs(ctx, reader, ids)
	})
	if err != nil {
		return nil, fmt.Errorf("look for events that are published already: %w", err)
	}
	return ids, nil
}

func collectIDs(ctx context.Context, reader jetstream.Consumer, ids map[string]bool) error {
	for left := reader.CachedInfo().NumPending; left > 0; {
		fetch, cancel := context.WithTimeout(ctx, natsclient.Patience)
		before := left
		batch, err := reader.Fetch(int(min(left, 4096)), jetstream.FetchContext(fetch))
		if err == nil {
			for msg := range batch.Messages() {
				ids[msg.Headers().Get(jetstream.MsgIDHeader)] = true
				left--
			}
			err = batch.Error()
		}
		cancel()
		if err != nil {
			return err
		}
		if left == before {
			return natsclient.ErrNoAnswer
		}
	}
	return nil
}
