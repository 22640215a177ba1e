package bus_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"mockryx/bus"
	"mockryx/envelope"
)

// A replayLog notes each call as one word, and an outage once.
type replayLog struct {
	mu    sync.Mutex
	words []string
	lost  error
}

func (l *replayLog) Event(e envelope.Event, _ time.Time) { l.note(e.RunID, nil) }
func (l *replayLog) Unreadable(error, time.Time)         { l.note("unreadable", nil) }
func (l *replayLog) CaughtUp()                           { l.note("live", nil) }
func (l *replayLog) Lost(err error)                      { l.note("lost", err) }

func (l *replayLog) note(word string, lost error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lost == nil || l.lost == nil {
		l.words = append(l.words, word)
	}
	l.lost = lost
}

func (l *replayLog) await(t *testing.T, want string) {
	t.Helper()
	var got []string
	eventually(t, "the reader is told: "+want, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		got = slices.Clone(l.words)
		return len(got) >= len(strings.Fields(want))
	})
	if strings.Join(got, " ") != want {
		t.Fatalf("the reader was told %q, want %q", got, want)
	}
}

func startReplay(t *testing.T, conn *bus.Conn) *replayLog {
	log, stopped := &replayLog{}, make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { stopped <- conn.Replay(ctx, time.Time{}, log) }()
	t.Cleanup(func() { cancel(); must(t, <-stopped) })
	return log
}

func ownEvent(run string) envelope.Event {
	e := reaction(run)
	e.Source, e.Type = envelope.Mockryx, "sim_run"
	return e
}

func TestReplayThenFollow(t *testing.T) {
	t.Parallel()
	conn, js := startServer(t, "").connect()
	simulated := ownEvent("simulated")
	simulated.Simulated = true
	must(t, conn.Publish(t.Context(), ownEvent("a"), reaction("other"), simulated))
	_, err := js.Publish(t.Context(), "agent.events.mockryx.sim_run", []byte("{"))
	must(t, err)
	must(t, conn.Publish(t.Context(), ownEvent("b"), reaction("other")))

	log := startReplay(t, conn)
	log.await(t, "a unreadable b live")
	must(t, conn.Publish(t.Context(), ownEvent("c")))
	log.await(t, "a unreadable b live c")
}

func TestReplayResumesAfterARestart(t *testing.T) {
	t.Parallel()
	for name, wipe := range map[string]bool{"with its data": false, "without its data": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startServer(t, "")
			conn, _ := server.connect()
			log := startReplay(t, conn)
			log.await(t, "live")
			must(t, conn.Publish(t.Context(), ownEvent("a")))
			log.await(t, "live a")
			server.stop()
			log.await(t, "live a lost")

			// Events are stored where the reader cannot see, so that it finds them waiting.
			if wipe {
				must(t, os.RemoveAll(server.store))
			}
			aside := &natsServer{t: t, store: server.store, port: -1}
			aside.start()
			other, _ := aside.connect()
			must(t, other.Publish(t.Context(), ownEvent("b"), ownEvent("c")))
			other.Close()
			aside.stop()
			server.start()
			log.await(t, "live a lost b c live")
		})
	}
}

func TestReplayCreatesNoStream(t *testing.T) {
	t.Parallel()
	conn, js := startServer(t, "").connect()
	must(t, js.DeleteStream(t.Context(), "AGENT_EVENTS"))
	log := startReplay(t, conn)
	log.await(t, "lost")
	log.mu.Lock()
	defer log.mu.Unlock()
	wantError(t, log.lost, "no stream stores agent.events.mockryx.*")
	if _, err := js.Stream(t.Context(), "AGENT_EVENTS"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Fatalf("looking for the stream gave %v, want none to be found", err)
	}
}

func TestReplayNoticesADeletedStream(t *testing.T) {
	t.Parallel()
	conn, js := startServer(t, "").connect()
	log := startReplay(t, conn)
	log.await(t, "live")
	must(t, js.DeleteStream(t.Context(), "AGENT_EVENTS"))
	log.await(t, "live lost")
}

func TestReplayEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	conn, _ := startServer(t, "").connect()
	conn.Close()
	if err := conn.Replay(t.Context(), time.Time{}, &replayLog{}); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Fatalf("got %v, want a closed connection", err)
	}
}
