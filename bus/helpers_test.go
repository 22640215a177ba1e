package bus_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"mockryx/bus"
	"mockryx/envelope"
)

// The NATS server leaves goroutines behind if it is stopped while it creates a stream.
func TestMain(m *testing.M) {
	const server = "github.com/nats-io/nats-server/v2/server"
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction(server+"/ats.Register.func1"), goleak.IgnoreTopFunction(server+".(*fileStore).flushStreamStateLoop"))
}

// A natsServer is the embedded server, or the binary that MOCKRYX_TEST_NATS_SERVER names.
type natsServer struct {
	t               testing.TB
	settings, store string
	port            int
	stop            func()
}

func startServer(t testing.TB, settings string) *natsServer {
	s := &natsServer{t: t, settings: settings, store: t.TempDir(), port: -1, stop: func() {}}
	t.Cleanup(func() { s.stop() })
	s.start()
	return s
}

func (s *natsServer) url() string { return fmt.Sprint("nats://127.0.0.1:", s.port) }

func (s *natsServer) start() {
	dir := s.t.TempDir()
	config := fmt.Sprintf("listen: \"127.0.0.1:%d\"\nports_file_dir: %q\n%s\n", s.port, dir, s.settings)
	if !strings.Contains(s.settings, "jetstream") {
		config += fmt.Sprintf("jetstream {store_dir: %q}\n", s.store)
	}
	path := filepath.Join(dir, "nats.conf")
	must(s.t, os.WriteFile(path, []byte(config), 0o600))
	if binary := os.Getenv("MOCKRYX_TEST_NATS_SERVER"); binary != "" {
		s.startBinary(binary, path)
		return
	}
	opts, err := server.ProcessConfigFile(path)
	must(s.t, err)
	opts.NoSigs = true
	embedded, err := server.NewServer(opts)
	must(s.t, err)
	embedded.Start()
	s.stop = func() { embedded.Shutdown(); embedded.WaitForShutdown() }
	if !embedded.ReadyForConnections(time.Minute) {
		s.t.Fatal("the server did not start")
	}
	s.port = embedded.Addr().(*net.TCPAddr).Port
}

func (s *natsServer) startBinary(binary, config string) {
	cmd := exec.Command(binary, "-c", config)
	must(s.t, cmd.Start())
	s.stop = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	eventually(s.t, "the server listens", func() bool {
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(config), "*.ports"))
		if len(files) == 0 {
			return false
		}
		text, _ := os.ReadFile(files[0])
		_, err := fmt.Sscanf(string(text), `{"nats":["nats://127.0.0.1:%d`, &s.port)
		return err == nil
	})
}

func (s *natsServer) connect() (*bus.Conn, jetstream.JetStream) {
	conn, err := bus.Connect(s.t.Context(), bus.Options{URL: s.url()})
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn.NATS())
	must(s.t, err)
	return conn, js
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out until", what)
		}
	}
}

var serial atomic.Int64

func reaction(run string) envelope.Event {
	n := serial.Add(1)
	return envelope.Event{
		ID: fmt.Sprint("id-", n), Time: time.Unix(1_800_000_000, n).UTC(),
		Source: "idryx", Type: "finding", AgentID: "agent://example.com/" + run + "/bot", RunID: run,
	}
}

func byRun(run string) envelope.Query {
	return envelope.Query{Source: "idryx", Type: "finding", RunID: run}
}

func newCorrelator(t testing.TB) *bus.Correlator {
	c := bus.NewCorrelator()
	t.Cleanup(c.Close)
	return c
}

// An ear records one watch.
type ear struct {
	mu     sync.Mutex
	events []envelope.Event
	err    error
	stop   func()
}

func listen(t testing.TB, c *bus.Correlator, q envelope.Query) *ear {
	t.Helper()
	e := &ear{}
	var err error
	e.stop, err = c.Watch(t.Context(), q, func(event envelope.Event) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.events = append(e.events, event)
	}, func(err error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.err = errors.Join(e.err, err)
	})
	must(t, err)
	return e
}

func (e *ear) count() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.events)
}

func (e *ear) blind() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// want syncs, and checks that the watch heard n events and missed none.
func (e *ear) want(t testing.TB, c *bus.Correlator, n int) {
	t.Helper()
	must(t, c.Sync(t.Context()))
	must(t, e.blind())
	if got := e.count(); got != n {
		t.Fatalf("heard %d events, want %d", got, n)
	}
}
