package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/natsd"
)

// TestMain puts this program on the PATH as "mockryx", so that tests run it as a real process.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "MOCKRYX_") && !strings.HasPrefix(name, "MOCKRYX_TEST_") && !isChild() {
			os.Unsetenv(name)
		}
	}
	if !isChild() {
		os.Setenv("MOCKRYX_SETTLE", "500ms") // the gateways here are never late
		os.Setenv("MOCKRYX_VERSION_FROM", "none")
		os.Setenv("GOGC", "400") // time matters more here than memory
		debug.SetGCPercent(400)
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")                 // else each process lingers for a second
	_ = flag.Set("test.parallel", fmt.Sprint(max(runtime.GOMAXPROCS(0), 8))) // they mostly wait; the command line may still change it
	testscript.Main(m, map[string]func(){"mockryx": main, "wordfilter": wordFilter})
}

func isChild() bool { return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == "mockryx" }

// patience is how long a test waits for something that should take moments.
const patience = 60 * time.Second

// A process is a program that a test started. It is killed when the test ends.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr syncBuffer
	exited         chan struct{}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// start starts mockryx in the background.
func start(t testing.TB, args ...string) *process {
	t.Helper()
	return startCommand(t, exec.Command("mockryx", args...))
}

func startCommand(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: cmd, t: t, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the outcome is read from ProcessState
	}()
	t.Cleanup(p.kill)
	return p
}

// mockryx runs the program to its end.
func mockryx(t testing.TB, args ...string) *process {
	t.Helper()
	return start(t, args...).wait()
}

func (p *process) wait() *process {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%v did not end:\n%s", p.Args, p.output())
	}
	return p
}

// kill is kill -9.
func (p *process) kill() {
	if err := p.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Log(err)
	}
	<-p.exited
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

// exits waits for the end, and checks the exit code and that the output holds each text.
func (p *process) exits(code int, texts ...string) *process {
	p.t.Helper()
	if got := p.wait().ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v exited %d, want %d:\n%s", p.Args, got, code, p.output())
	}
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.t.Errorf("%v: the output lacks %q:\n%s", p.Args, text, p.output())
		}
	}
	return p
}

// report reads what --format json printed.
func (p *process) report() *drill.Report {
	p.t.Helper()
	r, err := report.Read(strings.NewReader(p.wait().stdout.String()))
	if err != nil {
		p.t.Fatalf("%v: %v\n%s", p.Args, err, p.output())
	}
	return r
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	// Some conditions start a process, so a long wait asks less often.
	for began := time.Now(); !done(); time.Sleep(10*time.Millisecond + min(time.Since(began)/10, 200*time.Millisecond)) {
		if time.Since(began) > patience {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

var portsTaken atomic.Int32

// freeAddress returns a loopback address that nothing listens on. Its port is below
// those that the system hands out, so that nobody is given it before its owner binds it.
func freeAddress(t testing.TB) (address string) {
	t.Helper()
	eventually(t, "a free port", func() bool {
		address = fmt.Sprint("127.0.0.1:", 10_000+(os.Getpid()*200+int(portsTaken.Add(1)))%10_000)
		// A child that is forked now would hold the port until its exec. Elsewhere, Listen takes this lock itself.
		if runtime.GOOS == "linux" {
			syscall.ForkLock.RLock()
			defer syscall.ForkLock.RUnlock()
		}
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
	return address
}

func awaitListener(t testing.TB, address string) {
	t.Helper()
	eventually(t, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// writeFile writes a file in a folder of its own, and returns its path.
func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func startNATS(t testing.TB) *natsd.Server {
	t.Helper()
	server, err := natsd.Start(natsd.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}
