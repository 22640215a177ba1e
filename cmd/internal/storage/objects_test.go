package storage

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"mockryx/bus"
	"mockryx/internal/natsd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestObjects(t *testing.T) {
	server, err := natsd.Start(natsd.Options{})
	must(t, err)
	defer server.Close()
	conn, err := bus.Connect(t.Context(), bus.Options{URL: server.URL()})
	must(t, err)
	defer conn.Close()
	ctx, objects := t.Context(), NewObjects(conn, "THINGS")
	wantNone := func(name string) {
		t.Helper()
		if _, err := objects.Get(ctx, name); !errors.Is(err, ErrNoObject) {
			t.Errorf("%s: got %v, want no object", name, err)
		}
	}
	wantNone("before there is a store")
	must(t, objects.Ensure(ctx))
	content := bytes.Repeat([]byte("0123456789"), 200_000) // several chunks
	for _, name := range []string{"deleted", "kept?>.gz", "damaged"} {
		must(t, objects.Put(ctx, name, content))
	}
	if got, err := objects.Get(ctx, "kept?>.gz"); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(content), err)
	}
	stream, err := conn.Client().JS.Stream(ctx, "OBJ_THINGS")
	must(t, err)
	lastChunk := stream.CachedInfo().State.LastSeq - 1
	must(t, errors.Join(stream.DeleteMsg(ctx, lastChunk), objects.Delete(ctx, "deleted")))
	for _, name := range []string{"never stored", "deleted", "damaged"} {
		wantNone(name)
	}

	for age, want := range map[time.Duration][]string{time.Hour: nil, -time.Hour: {"kept?>.gz", "damaged"}} {
		if got, err := objects.OlderThan(ctx, time.Now().Add(-age)); err != nil || !slices.Equal(got, want) {
			t.Errorf("older than %s: %q, %v", age, got, err)
		}
	}
}
