package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"mockryx/bus/tail"
	"mockryx/envelope"
)

func build(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "mockryx")
	if out, err := exec.Command("go", "build", "-o", binary, "mockryx/cmd/mockryx").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return binary
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// A usage is what one whole process took.
type usage struct {
	took time.Duration
	mib  float64
}

// measure runs a command that must exit 0. It samples the peak from /proc,
// because the one that wait reports starts from this process's own.
func measure(b *testing.B, cmd *exec.Cmd) usage { return measureExit(b, cmd, 0) }

func measureExit(b *testing.B, cmd *exec.Cmd, want int) (u usage) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	began := time.Now()
	must(b, cmd.Start())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			u.took = time.Since(began)
			if cmd.ProcessState.ExitCode() != want {
				b.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
			}
			return u
		case <-time.After(5 * time.Millisecond):
			u.mib = max(u.mib, peakOf(cmd))
		}
	}
}

// peakOf returns the most memory that a running command has had, in MiB.
func peakOf(cmd *exec.Cmd) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	found := peakMemory.FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(found[1]), 64)
	return kib / 1024
}

func BenchmarkLongLog(b *testing.B) {
	binary, drills, peak := build(b), writeDrills(b, 100, time.Minute), 0.0
	runWith := func(lines int) func() time.Duration {
		path := filepath.Join(b.TempDir(), "events.ndjson")
		line, err := reaction("an-earlier-run").Line("")
		must(b, err)
		must(b, os.WriteFile(path, bytes.Repeat(append(line, '\n'), lines), 0o600))
		log, err := tail.OpenLog(path)
		must(b, err)
		b.Cleanup(func() { log.Close() })
		url := reactingGateway(b, log, 50*time.Millisecond)
		return func() time.Duration {
			u := measure(b, exec.Command(binary, "run", drills, "--gateway", url, "--watch-events", path))
			peak = max(peak, u.mib)
			return u.took
		}
	}
	for b.Loop() {
		took := medians(9, runWith(1_000_000), runWith(0))
		reportRatio(b, took[0], took[1], "times-empty")
		b.ReportMetric(peak, "MiB")
	}
}

// BenchmarkBusyBus has 20 drills each await a reaction that comes behind a flood of other runs' events.
func BenchmarkBusyBus(b *testing.B) {
	const drills = 20
	binary, folder := build(b), writeDrills(b, drills, 5*time.Minute)
	peakWith := func(others int) float64 {
		busURL := startBus(b)
		service, publishing := connect(b, busURL), make(chan string, drills)
		go func() {
			for drill := range drills {
				runID, events := <-publishing, []envelope.Event{}
				for i := range others / drills {
					events = append(events, reaction(fmt.Sprint("other-", drill, "-", i)))
				}
				_ = service.Publish(b.Context(), append(events, reaction(runID))...) // a lost event fails its drill
			}
		}()
		url := gateway(b, func(runID string) { publishing <- runID })
		return measure(b, exec.Command(binary, "run", folder, "--gateway", url, "--bus", busURL)).mib
	}
	for b.Loop() {
		busy := peakWith(1_000_000)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(busy/peakWith(100_000), "times-the-memory")
		b.ReportMetric(busy, "MiB")
	}
}

func BenchmarkHundredThousandDrills(b *testing.B) {
	binary, url := build(b), gateway(b, instantly)
	peaks := map[int]float64{}
	runWith := func(n int) func() time.Duration {
		drills := writeDrills(b, n, 0)
		return func() time.Duration {
			u := measure(b, exec.Command(binary, "run", drills, "--gateway", url))
			peaks[n] = max(peaks[n], u.mib)
			return u.took
		}
	}
	for b.Loop() {
		took := medians(3, runWith(100_000), runWith(10_000))
		reportRatio(b, took[0], took[1], "times-the-time")
		b.ReportMetric(peaks[100_000]/peaks[10_000], "times-the-memory")
		reportMS(b, took[0], "ms")
		b.ReportMetric(peaks[100_000], "MiB")
	}
}

func BenchmarkPromptfoo(b *testing.B) {
	promptfoo := os.Getenv("MOCKRYX_TEST_PROMPTFOO")
	if promptfoo == "" {
		b.Skip("MOCKRYX_TEST_PROMPTFOO names no binary")
	}
	// promptfoo stops at the first 403, so here both tools check for a 200.
	const n = 200
	binary, home := build(b), b.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer server.Close()
	url, drills, tests := server.URL, "", []any{}
	for i := range n {
		drills += fmt.Sprintf("---\nname: d%d\nsteps: [{name: s, request: {model: m, messages: [{role: user, content: hi}]}, expect: {status: 200}}]\n", i)
		tests = append(tests, map[string]any{"vars": map[string]int{"i": i}, "assert": []map[string]string{{"type": "equals", "value": "200"}}})
	}
	provider := map[string]any{"id": "http", "config": map[string]any{
		"url": url + "/v1/messages", "method": "POST", "body": map[string]string{"prompt": "{{prompt}}"},
		"transformResponse": "String(context.response.status)",
	}}
	settings, err := json.Marshal(map[string]any{"prompts": []string{"hi {{i}}"}, "providers": []any{provider}, "tests": tests})
	must(b, err)
	must(b, os.WriteFile(filepath.Join(home, "promptfoo.json"), settings, 0o600))
	must(b, os.WriteFile(filepath.Join(home, "drills.yaml"), []byte(drills), 0o600))
	inHome := func(name string, args ...string) func() time.Duration {
		return func() time.Duration {
			cmd := exec.Command(name, args...)
			cmd.Dir, cmd.Env = home, append(os.Environ(), "PROMPTFOO_CONFIG_DIR="+home,
				"PROMPTFOO_DISABLE_TELEMETRY=1", "PROMPTFOO_DISABLE_UPDATE=1", "PROMPTFOO_DISABLE_SHARING=1", "PROMPTFOO_DISABLE_REMOTE_GENERATION=1")
			return measure(b, cmd).took
		}
	}
	for b.Loop() {
		took := medians(3, inHome(promptfoo, "eval", "-c", "promptfoo.json", "--no-cache", "--no-write", "--no-table", "-j", "16"),
			inHome(binary, "run", "drills.yaml", "--gateway", url))
		reportRatio(b, took[0], took[1], "times-faster")
		reportMS(b, took[1], "ms")
	}
}
