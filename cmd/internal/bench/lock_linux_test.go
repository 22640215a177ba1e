package bench

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/internal/web"
)

// A lockedSandbox is a running sandbox, and the suite that a scan of it has written.
type lockedSandbox struct{ binary, address, suite string }

func lockSandbox(b *testing.B) lockedSandbox {
	s, upstream := lockedSandbox{build(b), freeAddress(b), b.TempDir()}, freeAddress(b)
	sandbox := exec.CommandContext(b.Context(), s.binary, "sandbox", "--listen", s.address, "--upstream", "http://"+upstream)
	must(b, sandbox.Start())
	b.Cleanup(func() { _ = sandbox.Wait() }) // it has been killed
	awaitPort(s.address)
	measure(b, exec.Command(s.binary, "scan", "http://"+s.address, "--model", "claude-haiku",
		"--provider-listen", upstream, "--write", s.suite, "--accept", "known"))
	return s
}

func awaitPort(address string) {
	for _, port, _ := net.SplitHostPort(address); !web.Answers(port); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (s lockedSandbox) serveCommand(b *testing.B, args ...string) *exec.Cmd {
	return serveCommand(b, s.binary, append(args, "--config", filepath.Join(s.suite, "mockryx.yaml"))...)
}

// storedBytes is the size of all streams and buckets, less the leases, which expire.
func storedBytes(b *testing.B, conn *bus.Conn) (n float64) {
	streams := conn.Client().JS.ListStreams(b.Context())
	for info := range streams.Info() {
		if info.Config.Name != "KV_MOCKRYX_LEASES" {
			n += float64(info.State.Bytes)
		}
	}
	must(b, streams.Err())
	return n
}

// BenchmarkStoredByADeploy weighs what a deploy of the sandbox's lock leaves on the bus, beside one of the portable drills.
func BenchmarkStoredByADeploy(b *testing.B) {
	s := lockSandbox(b)
	deploy := func(args ...string) (kb float64) {
		busURL := startBus(b)
		conn, cmd := connect(b, busURL), s.serveCommand(b, append(args, "--bus", busURL)...)
		defer startAgent(b, cmd)()
		report, err := agent.Await(b.Context(), conn, deploySettings, announce(b, conn, 1, 1)[0], 10*time.Minute)
		if err != nil || report.Counts().Passed == 0 || report.Errors != nil {
			b.Fatalf("%+v, %v", report, err)
		}
		return storedBytes(b, conn) / 1000
	}
	for b.Loop() {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(deploy(), "KB")
		b.ReportMetric(deploy("../../../scenarios/portable"), "KB-of-portable")
	}
}

// BenchmarkLocksAtOnce has three services deploy at once to the sandbox, and then one alone.
func BenchmarkLocksAtOnce(b *testing.B) {
	s := lockSandbox(b)
	peakWith := func(services int) float64 {
		busURL := startBus(b)
		conn, cmd := connect(b, busURL), s.serveCommand(b, "--bus", busURL)
		defer startAgent(b, cmd)()
		awaitHeld(b, conn, announce(b, conn, services, services))
		return peakOf(cmd)
	}
	for b.Loop() {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(peakWith(3), "MiB")
		b.ReportMetric(peakWith(1), "MiB-of-one")
	}
}

// BenchmarkGateOfASlowGateway asks a gate about the sandbox's lock, with 2 s added to each call. No client could
// make those calls, 16 at a time, in less than the floor.
func BenchmarkGateOfASlowGateway(b *testing.B) {
	const perCall, parallel, token = 2 * time.Second, 16, "example-gate-token"
	s, address := lockSandbox(b), freeAddress(b)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.address})
	var calls atomic.Int64
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		time.Sleep(perCall)
		proxy.ServeHTTP(w, r)
	}))
	defer slow.Close()
	cmd := s.serveCommand(b, "--gateway", slow.URL, "--http", address, "--data-dir", b.TempDir(), "--bus-listen", freeAddress(b))
	cmd.Env = append(cmd.Environ(), "MOCKRYX_GATE_TOKEN="+token)
	defer startAgent(b, cmd)()
	hook := `{"name": "gateway", "namespace": "llm", "checksum": "1", "metadata": {"environment": "staging", "token": "` + token + `"}}`
	for b.Loop() {
		calls.Store(0)
		began := time.Now()
		response, err := http.Post("http://"+address+"/gate/flagger", "application/json", strings.NewReader(hook))
		if err != nil {
			b.Fatal(err)
		}
		took := time.Since(began)
		answer, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			b.Fatalf("after %s and %d calls the gate answered %d: %s", took, calls.Load(), response.StatusCode, answer)
		}
		reportRatio(b, took, time.Duration(calls.Load())*perCall/parallel, "times-the-floor")
		b.ReportMetric(took.Seconds(), "s")
		b.ReportMetric(float64(calls.Load()), "calls")
		b.ReportMetric(peakOf(cmd), "MiB")
	}
}
