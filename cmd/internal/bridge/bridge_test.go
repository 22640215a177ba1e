package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/cmd/internal/bridge"
	"mockryx/envelope"
	"mockryx/internal/natsd"
)

// The NATS server leaves goroutines behind if it is stopped while it creates a stream.
func TestMain(m *testing.M) {
	const server = "github.com/nats-io/nats-server/v2/server"
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction(server+"/ats.Register.func1"), goleak.IgnoreTopFunction(server+".(*fileStore).flushStreamStateLoop"))
}

// A stage is a log, a real bus and the options of a bridge between them.
type stage struct {
	*testing.T
	opts   bridge.Options
	log    string
	conn   *bus.Conn
	stream jetstream.Stream
	down   atomic.Bool
	sent   atomic.Int64 // counts repeats too, which the bus would hide
}

func newStage(t *testing.T) *stage {
	dir := t.TempDir()
	r := &stage{T: t, log: filepath.Join(dir, "events.ndjson")}
	server, err := natsd.Start(natsd.Options{})
	r.must(err)
	t.Cleanup(server.Close)
	r.conn, err = bus.Connect(t.Context(), bus.Options{URL: server.URL()})
	r.must(err)
	t.Cleanup(r.conn.Close)
	js, err := jetstream.New(r.conn.NATS())
	r.must(err)
	r.stream, err = js.Stream(t.Context(), "AGENT_EVENTS")
	r.must(err)
	r.opts = bridge.Options{Paths: []string{r.log}, StateFile: filepath.Join(dir, "state.json"), Publisher: r}
	r.opts.Roll = func(context.Context) (bridge.Roll, error) { return bridge.OpenRoll(r.conn, "agent.events"), nil }
	return r
}

func (r *stage) Publish(ctx context.Context, events ...envelope.Event) error {
	if r.down.Load() {
		return errors.New("the bus is down")
	}
	// Finishing the call keeps a stop from falling between storing and saving.
	err := r.conn.Publish(context.WithoutCancel(ctx), events...)
	r.sent.Add(int64(len(events)))
	return err
}

func (r *stage) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *stage) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("timed out until", what)
		}
	}
}

// start runs a bridge, and returns a way to stop it and a way to await its log.
func (r *stage) start() (stop func(), logs func(text string)) {
	out, err := os.Create(filepath.Join(r.TempDir(), "bridge.log"))
	r.must(err)
	opts := r.opts
	opts.Log = slog.New(slog.NewTextHandler(out, nil))
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error, 1)
	go func() { done <- bridge.Run(ctx, opts) }()
	stop = sync.OnceFunc(func() { cancel(); r.must(errors.Join(<-done, out.Close())) })
	r.Cleanup(stop)
	logs = func(text string) {
		r.Helper()
		r.await("the bridge logs "+text, func() bool { return strings.Contains(r.read(out.Name()), text) })
	}
	logs("following logs")
	return stop, logs
}

func (r *stage) read(path string) string {
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r *stage) write(path string, runs ...string) {
	log, err := tail.OpenLog(path)
	r.must(err)
	for _, run := range runs {
		r.must(log.Publish(r.Context(), envelope.Event{Time: time.Now(), Source: "x", Type: "t", AgentID: "a", RunID: run}))
	}
	r.must(log.Close())
}

// stored waits for n events and returns all that the bus holds.
func (r *stage) stored(n int) (events []envelope.Event) {
	r.Helper()
	var info *jetstream.StreamInfo
	r.await(fmt.Sprint(n, " events are stored"), func() bool {
		var err error
		info, err = r.stream.Info(r.Context())
		return err == nil && int(info.State.Msgs) >= n
	})
	for seq := range info.State.Msgs {
		msg, err := r.stream.GetMsg(r.Context(), seq+1)
		r.must(err)
		e, err := envelope.Decode(msg.Header, msg.Data)
		r.must(err)
		events = append(events, e)
	}
	return events
}

func (r *stage) want(runs ...string) {
	r.Helper()
	var got []string
	for _, e := range r.stored(len(runs)) {
		got = append(got, e.RunID)
	}
	if diff := cmp.Diff(runs, got); diff != "" {
		r.Fatal(diff)
	}
}

func TestVerdryxOutputCrossesIntact(t *testing.T) {
	r := newStage(t)
	text := r.read("testdata/verdryx.ndjson") +
		`{"schema":"s","ts":"2026-01-01T00:00:00Z","source":"x","type":"t","agent_id":"a","data":{"ns":1800000000123456789012,"f":1.10,"s":"<\u00e9>"}}` + "\n"
	r.must(os.WriteFile(r.log, []byte(text), 0o600))
	r.start()
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, got := range r.stored(len(lines)) {
		want, err := envelope.ParseLine([]byte(lines[i]))
		r.must(err)
		want.ID = got.ID
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRestartRepeatsAndLosesNothing(t *testing.T) {
	copyTruncate := func(r *stage, to string) error {
		return errors.Join(os.WriteFile(to, []byte(r.read(r.log)), 0o600), os.Truncate(r.log, 0))
	}
	for name, rotate := range map[string]func(*stage) error{
		"no rotation":          func(*stage) error { return nil },
		"renamed":              func(r *stage) error { return os.Rename(r.log, r.log+".1") },
		"renamed to anything":  func(r *stage) error { return os.Rename(r.log, filepath.Join(filepath.Dir(r.log), "archive")) },
		"copied and truncated": func(r *stage) error { return copyTruncate(r, r.log+".old") },
	} {
		for _, folder := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", folder ", folder), func(t *testing.T) {
				r := newStage(t)
				if folder {
					r.opts.Paths = []string{filepath.Dir(r.log)}
				}
				r.write(r.log, "a")
				stop, _ := r.start()
				r.want("a")
				stop()
				r.write(r.log, "b")
				r.must(rotate(r))
				r.write(r.log, "c")
				stop, _ = r.start()
				r.want("a", "b", "c")
				stop()
				if n := r.sent.Load(); n != 3 {
					t.Errorf("sent %d events", n)
				}
			})
		}
	}
}

func TestFromEndHoldsOnlyForTheFirstStart(t *testing.T) {
	r := newStage(t)
	r.opts.FromEnd = true
	r.write(r.log, "old")
	stop, _ := r.start()
	stop()
	r.write(r.log, "a")
	r.start()
	r.want("a")
}

func TestHoldsBackWhileTheBusIsDown(t *testing.T) {
	r := newStage(t)
	r.down.Store(true)
	r.write(r.log, "a")
	stop, logs := r.start()
	logs("holding back")
	stop()
	_, logs = r.start()
	logs("holding back")
	// The unread line now lives only in a copy.
	r.write(r.log, "b")
	r.must(errors.Join(os.WriteFile(r.log+".old", []byte(r.read(r.log)), 0o600), os.Truncate(r.log, 0)))
	r.write(r.log, "c")
	r.down.Store(false)
	r.want("a", "b", "c")
	logs("truncated")
}

func TestBadLinesAreReportedAndPassed(t *testing.T) {
	r := newStage(t)
	r.write(r.log, "a", "dropped", strings.Repeat("x", 2<<20), "b")
	lines := strings.SplitAfter(r.read(r.log), "\n")
	r.must(os.WriteFile(r.log, []byte(lines[0]+lines[2]+"junk\n"+lines[3]), 0o600))
	_, logs := r.start()
	r.want("a", "b")
	for _, text := range []string{"hash chain is broken", "not an agent-event", "unfit for the bus", "skipped=2"} {
		logs(text)
	}
}

func TestALogThatVanishedIsReported(t *testing.T) {
	r := newStage(t)
	r.write(r.log, "a")
	stop, _ := r.start()
	r.want("a")
	stop()
	r.must(os.Remove(r.log))
	_, logs := r.start()
	logs("are lost")
}

func TestALineHasTheSameIDInTheBridgeAndInAWatch(t *testing.T) {
	r := newStage(t)
	r.write(r.log, "old")
	c := bus.NewCorrelator()
	defer c.Close()
	r.must(tail.Follow(c, r.opts.Paths))
	ids := make(chan string, 1)
	_, err := c.Watch(t.Context(), envelope.Query{Source: "x", Type: "t", RunID: "a"}, func(e envelope.Event) { ids <- e.ID }, func(error) {})
	r.must(err)
	r.write(r.log, "a")
	r.must(os.Rename(r.log, r.log+".1"))
	r.opts.Paths = []string{filepath.Dir(r.log)}
	r.start()
	if watched, bridged := <-ids, r.stored(2)[1].ID; watched != bridged {
		t.Errorf("%s in the watch, %s on the bus", watched, bridged)
	}
}

func TestStateFileRefusals(t *testing.T) {
	r := newStage(t)
	refused := func(want string) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := bridge.Run(ctx, r.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	stop, _ := r.start()
	refused("another bridge")
	stop()
	for text, want := range map[string]string{`{"format":2}`: "format 2", `{"form`: "damaged", `{"format":1,"logs":[{"offset":-1}]}`: "negative"} {
		r.must(os.WriteFile(r.opts.StateFile, []byte(text), 0o600))
		refused(want)
	}
}

func TestEveryLineCrossesOnceThroughRotationsAndRestarts(t *testing.T) {
	const rounds, perRound = 100, 30
	r := newStage(t)
	stop, _ := r.start()
	for round := range rounds {
		var runs []string
		for i := range perRound {
			runs = append(runs, fmt.Sprint(round, "-", i))
		}
		r.write(r.log, runs...)
		if round%3 == 0 {
			r.must(os.Rename(r.log, fmt.Sprint(r.log, ".", round)))
		}
		if round%10 == 0 {
			stop()
			r.write(r.log, fmt.Sprint("while down ", round))
			stop, _ = r.start()
		}
	}
	const total = rounds*perRound + rounds/10
	runs := map[string]bool{}
	for _, e := range r.stored(total) {
		runs[e.RunID] = true
	}
	stop()
	if len(runs) != total || r.sent.Load() != total {
		t.Errorf("%d lines were stored and %d sent, want %d", len(runs), r.sent.Load(), total)
	}
}
