package natsd

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestKeepRestartsAServerThatStoppedStoring(t *testing.T) {
	s, err := Start(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	conn, err := nats.Connect(s.URL(), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, _ := jetstream.New(conn)
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept"}); err != nil {
		t.Fatal(err)
	}
	// This is what the server does to itself when the disk is full.
	if err := s.nats.ShutdownJetStream(); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var keeping sync.WaitGroup
	defer keeping.Wait()
	defer stop()
	keeping.Go(func() { s.Keep(ctx, slog.New(slog.DiscardHandler)) })
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if _, err := conn.Request("kept", nil, time.Second); err == nil {
			return
		}
	}
	t.Fatal("the stream stores nothing")
}
