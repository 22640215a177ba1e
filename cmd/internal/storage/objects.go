package storage

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/bus"
	"mockryx/internal/natsclient"
)

// transferTime bounds the transfer of one object.
const transferTime = time.Minute

// ErrNoObject means that an object is missing, or is not what was stored.
var ErrNoObject = errors.New("it is missing or damaged")

// Objects is an object store, for what does not fit one message.
type Objects struct {
	client *natsclient.Client
	name   string
}

// NewObjects returns the store of that name, which need not exist.
func NewObjects(conn *bus.Conn, name string) Objects { return Objects{conn.Client(), name} }

func (o Objects) stream() string { return "OBJ_" + o.name }

// subject is where the store keeps descriptions (kind M) or chunks (kind C).
func (o Objects) subject(kind, key string) string { return "$O." + o.name + "." + kind + "." + key }

// Ensure creates the store if it is missing.
func (o Objects) Ensure(ctx context.Context) error {
	_, err := ensureBucket(ctx, o.client, o.stream(), func(ctx context.Context) error {
		_, err := o.client.JS.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: o.name, Replicas: o.client.Options.Replicas, MaxBytes: o.client.Options.MaxBytes})
		return err
	})
	return err
}

// Put stores an object.
func (o Objects) Put(ctx context.Context, name string, content []byte) error {
	return o.use(ctx, "store "+name, func(ctx context.Context, store jetstream.ObjectStore) error {
		_, err := store.PutBytes(ctx, name, content)
		return err
	})
}

// Get returns an object, or an error that wraps [ErrNoObject]. It asks the store's leader. The client
// library would ask a replica that may lag, through a consumer that may be put on a server that is down.
func (o Objects) Get(ctx context.Context, name string) ([]byte, error) {
	content, err := o.read(ctx, name)
	return content, o.explain("read "+name, err)
}

func (o Objects) read(ctx context.Context, name string) (content []byte, err error) {
	meta, err := o.client.StoredMessage(ctx, o.stream(), natsclient.Query{Last: o.subject("M", base64.URLEncoding.EncodeToString([]byte(name)))})
	if err != nil {
		return nil, err
	}
	var info jetstream.ObjectInfo
	if json.Unmarshal(meta.Data, &info) != nil || info.Deleted || !natsclient.IsLiteral(info.NUID) {
		return nil, ErrNoObject
	}
	chunks, err := o.client.StoredMessages(ctx, o.stream(), o.subject("C", info.NUID))
	if err != nil {
		return nil, err
	}
	for _, chunk := range chunks {
		content = append(content, chunk.Data...)
	}
	digest := sha256.New()
	digest.Write(content)
	if jetstream.GetObjectDigestValue(digest) != info.Digest {
		return nil, ErrNoObject
	}
	return content, nil
}

// Delete removes an object's content.
func (o Objects) Delete(ctx context.Context, name string) error {
	return o.use(ctx, "delete "+name, func(ctx context.Context, store jetstream.ObjectStore) error {
		return store.Delete(ctx, name)
	})
}

// OlderThan names the objects that were stored before a time.
func (o Objects) OlderThan(ctx context.Context, cutoff time.Time) (names []string, err error) {
	for meta := (natsclient.Message{}); ; {
		meta, err = o.client.StoredMessage(ctx, o.stream(), natsclient.Query{Next: o.subject("M", ">"), From: meta.Sequence + 1})
		if err != nil || meta.Sequence == 0 || !meta.Time.Before(cutoff) {
			return names, o.explain("list", err)
		}
		var info jetstream.ObjectInfo
		if json.Unmarshal(meta.Data, &info) == nil && !info.Deleted {
			names = append(names, info.Name)
		}
	}
}

func (o Objects) use(ctx context.Context, what string, transfer func(context.Context, jetstream.ObjectStore) error) error {
	var store jetstream.ObjectStore
	err := o.client.Call(ctx, natsclient.StreamAPI, func(ctx context.Context) (err error) {
		store, err = o.client.JS.ObjectStore(ctx, o.name)
		return err
	})
	if err == nil {
		// A transfer uses both $JS and $O subjects.
		err = o.client.CallWithin(ctx, transferTime, "$", func(ctx context.Context) error { return transfer(ctx, store) })
	}
	return o.explain(what, err)
}

func (o Objects) explain(what string, err error) error {
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrObjectNotFound) {
		err = ErrNoObject
	}
	if err != nil {
		return fmt.Errorf("object store %s: %s: %w", o.name, what, err)
	}
	return nil
}
