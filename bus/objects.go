package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// transferTime bounds the transfer of one object.
const transferTime = time.Minute

// ErrNoObject means that an object is missing, or is not what was stored.
var ErrNoObject = errors.New("it is missing or damaged")

// Objects is an object store, for what does not fit one message.
type Objects struct {
	conn *Conn
	name string
}

// Objects returns the store of that name, which need not exist.
func (c *Conn) Objects(name string) Objects { return Objects{c, name} }

// Ensure creates the store if it is missing.
func (o Objects) Ensure(ctx context.Context) error {
	return o.conn.ensureBucket(ctx, "OBJ_"+o.name, func(ctx context.Context) error {
		_, err := o.conn.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: o.name, Replicas: o.conn.opts.Replicas})
		return err
	})
}

// Put stores an object.
func (o Objects) Put(ctx context.Context, name string, content []byte) error {
	return o.use(ctx, "store "+name, func(ctx context.Context, store jetstream.ObjectStore) error {
		_, err := store.PutBytes(ctx, name, content)
		return err
	})
}

// Get returns an object, or an error that wraps [ErrNoObject].
func (o Objects) Get(ctx context.Context, name string) (content []byte, err error) {
	err = o.use(ctx, "read "+name, func(ctx context.Context, store jetstream.ObjectStore) error {
		object, err := store.Get(ctx, name)
		// The answer may have come from a replica that lags.
		for try := 0; try < 5 && errors.Is(err, jetstream.ErrObjectNotFound) && pause(ctx); try++ {
			object, err = store.Get(ctx, name)
		}
		if err != nil {
			return err
		}
		defer object.Close()
		content, err = readUntilDone(ctx, object)
		return err
	})
	return content, err
}

// readUntilDone gives up when ctx ends, which an object's reader notices only at its deadline.
func readUntilDone(ctx context.Context, r io.Reader) ([]byte, error) {
	var content []byte
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = io.ReadAll(r)
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Delete removes an object's content.
func (o Objects) Delete(ctx context.Context, name string) error {
	return o.use(ctx, "delete "+name, func(ctx context.Context, store jetstream.ObjectStore) error {
		return store.Delete(ctx, name)
	})
}

// OlderThan names the objects that were stored before a time.
func (o Objects) OlderThan(ctx context.Context, cutoff time.Time) (names []string, err error) {
	err = o.use(ctx, "list", func(ctx context.Context, store jetstream.ObjectStore) error {
		all, err := store.List(ctx)
		for _, object := range all {
			if object.ModTime.Before(cutoff) {
				names = append(names, object.Name)
			}
		}
		if errors.Is(err, jetstream.ErrNoObjectsFound) {
			return nil
		}
		return err
	})
	return names, err
}

func (o Objects) use(ctx context.Context, what string, transfer func(context.Context, jetstream.ObjectStore) error) error {
	var store jetstream.ObjectStore
	err := o.conn.call(ctx, streamAPI, func(ctx context.Context) (err error) {
		store, err = o.conn.js.ObjectStore(ctx, o.name)
		return err
	})
	if err == nil {
		// A transfer uses both $JS and $O subjects.
		err = o.conn.callWithin(ctx, transferTime, "$", func(ctx context.Context) error { return transfer(ctx, store) })
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
		err = ErrNoObject
	}
	if err != nil {
		return fmt.Errorf("object store %s: %s: %w", o.name, what, err)
	}
	return nil
}
