// Package storage has the buckets and the queue that the agent and the bridge keep on the bus.
package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/bus"
	"mockryx/internal/natsclient"
)

const codeWrongLastSequenceConstant jetstream.ErrorCode = 10164

// ErrConflict means that somebody else wrote a key first.
var ErrConflict = errors.New("somebody else wrote it first")

// A Table is a key-value bucket whose reads are never stale: they go to the
// bucket's leader, where the client library might ask a replica that lags.
// A key is subject tokens, and a pattern is a key with wildcards.
type Table struct {
	client *natsclient.Client
	name   string
}

// A Row is one key's value. The zero Row stands for a key that was never written.
type Row struct {
	Value    []byte // empty once the key is deleted
	Revision uint64
	Time     time.Time // by the server's clock
}

// NewTable returns the bucket of that name, which need not exist.
func NewTable(conn *bus.Conn, name string) Table { return Table{conn.Client(), name} }

func (t Table) stream() string { return "KV_" + t.name }

func (t Table) subject(key string) string { return "$KV." + t.name + "." + key }

// Ensure creates the bucket if it is missing. Its keys expire after ttl, unless that is zero.
// It refuses a bucket that somebody else created with a TTL far from that.
func (t Table) Ensure(ctx context.Context, ttl time.Duration) error {
	opts := t.client.Options
	found, err := ensureBucket(ctx, t.client, t.stream(), func(ctx context.Context) error {
		_, err := t.client.JS.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: t.name, TTL: ttl, Replicas: opts.Replicas, MaxBytes: opts.MaxBytes})
		return err
	})
	if err != nil || found == nil {
		return err
	}
	if has := found.CachedInfo().Config.MaxAge; has < ttl/2 || has > 10*ttl {
		return fmt.Errorf("bucket %s has %s, and needs %s; change the max_age of its stream, KV_%[1]s", t.name, describeTTL(has), describeTTL(ttl))
	}
	return nil
}

func describeTTL(ttl time.Duration) string {
	if ttl == 0 {
		return "no TTL"
	}
	return "a TTL of " + ttl.String()
}

// ensureBucket returns the bucket's stream, if that was there already.
func ensureBucket(ctx context.Context, c *natsclient.Client, stream string, create func(context.Context) error) (found jetstream.Stream, err error) {
	err = c.Call(ctx, jetstream.DefaultAPIPrefix, func(ctx context.Context) error {
		found, err = c.JS.Stream(ctx, stream)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return create(ctx)
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", stream, err)
	}
	return found, nil
}

// Last returns the newest row whose key fits the pattern. A missing bucket has none.
func (t Table) Last(ctx context.Context, pattern string) (Row, error) {
	msg, err := t.client.StoredMessage(ctx, t.stream(), natsclient.Query{Last: t.subject(pattern)})
	return rowOf(msg), unlessNoStream(err)
}

// All returns the rows whose keys fit the pattern, oldest first, at one request each.
func (t Table) All(ctx context.Context, pattern string) (rows []Row, err error) {
	all, err := t.client.StoredMessages(ctx, t.stream(), t.subject(pattern))
	for _, msg := range all {
		rows = append(rows, rowOf(msg))
	}
	return rows, unlessNoStream(err)
}

// Keys returns those that fit the pattern, deleted or not, in no order. One request brings up to 100,000.
func (t Table) Keys(ctx context.Context, pattern string) (keys []string, err error) {
	err = t.client.Call(ctx, natsclient.StreamAPI+"INFO."+t.stream(), func(ctx context.Context) error {
		stream, err := t.client.JS.Stream(ctx, t.stream())
		if err != nil {
			return err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(t.subject(pattern)))
		if err != nil {
			return err
		}
		for subject := range info.State.Subjects {
			keys = append(keys, strings.TrimPrefix(subject, t.subject("")))
		}
		return nil
	})
	return keys, unlessNoStream(err)
}

func rowOf(msg natsclient.Message) Row {
	return Row{Value: msg.Data, Revision: msg.Sequence, Time: msg.Time}
}

// Swap writes a key if it still has that revision, and otherwise returns [ErrConflict].
func (t Table) Swap(ctx context.Context, key string, revision uint64, value []byte) error {
	return t.write(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(revision))
}

// Put writes a key whatever it holds.
func (t Table) Put(ctx context.Context, key string, value []byte) error {
	return t.write(ctx, key, value)
}

func (t Table) write(ctx context.Context, key string, value []byte, opts ...jetstream.PublishOpt) error {
	subject := t.subject(key)
	if t.client.Options.Domain != "" {
		subject = t.client.Options.API() + subject // a leaf node does not pass $KV on
	}
	err := t.client.Call(ctx, t.subject(key), func(ctx context.Context) error {
		_, err := t.client.JS.Publish(ctx, subject, value, opts...)
		return err
	})
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == codeWrongLastSequenceConstant) {
		err = ErrConflict
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", t.subject(key), err)
	}
	return nil
}

func unlessNoStream(err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}
