//go:build corpus

package corpus

import (
	"io"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/provider"
)

// The peer is pii-leak-benchmark. It plays the provider too, and speaks Chat as one caller.
func peerCommand(tb testing.TB, name string, args ...string) *exec.Cmd {
	folder := os.Getenv("MOCKRYX_TEST_PEER")
	if folder == "" {
		tb.Skip("MOCKRYX_TEST_PEER names no folder of programs; task test:peer installs them")
	}
	cmd := exec.CommandContext(tb.Context(), filepath.Join(folder, name), args...)
	cmd.Dir, cmd.Env = tb.TempDir(), []string{"CONFORMANCE_TARGET_API_KEY=" + keyOf("anyone")}
	return cmd
}

// reportOf ignores the exit code, which also counts kinds of data that our gateway does not promise to guard.
func reportOf(tb testing.TB, cmd *exec.Cmd, file string) gjson.Result {
	said, _ := cmd.CombinedOutput()
	report, err := os.ReadFile(filepath.Join(cmd.Dir, file))
	if err != nil {
		tb.Fatalf("%v\n%s", err, said)
	}
	return gjson.ParseBytes(report)
}

var portsTaken atomic.Int64

// freePort is below those that the system hands out, since the peer lets go of its port between cases.
func freePort() string {
	for {
		port := strconv.FormatInt(21000+portsTaken.Add(1), 10)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
}

// plantBefore starts a gateway whose upstream is to listen on a port. It asks no scanner, since the peer has none.
func plantBefore(tb testing.TB, port string, plant change) (url string) {
	unwatched := provider.New()
	elsewhere := httptest.NewServer(unwatched)
	g := newGateway("http://127.0.0.1:"+port, elsewhere.URL, io.Discard)
	all(plant, scanning.skipped(always))(g)
	front := httptest.NewServer(g)
	tb.Cleanup(func() { front.Close(); g.close(); unwatched.Close(); elsewhere.Close() })
	return front.URL
}

// peerOnStreams is the peer's second program. With --gateway-url, --only is a mere label, and none of its own policies runs.
func peerOnStreams(tb testing.TB, url, port string, flags ...string) *exec.Cmd {
	return peerCommand(tb, "pii-leak-benchmark-v2", append(flags, "--out", ".", "--only", "planted",
		"--gateway-url", url+chatPath, "--upstream-port", port, "--model", commonModel)...)
}

const everyOffset = "--oracle=exhaustive-2-part"

// peerExit runs the peer's programs until one finds an AWS key or an e-mail address, and sums them up as our exit code would.
// Cuts at every offset and the search for fragments triple its time, and concern only answers.
func peerExit(t *testing.T, plant change, inAnswer bool) int {
	const upstream = "checks.configured_upstream_boundary."
	leakedUpstream := func(report gjson.Result) bool {
		kinds := report.Get("[" + upstream + "leaked_entity_types," + upstream + "unattributed_leaked_entity_types]|@flatten").Array()
		return slices.ContainsFunc(kinds, func(kind gjson.Result) bool { return kind.Str == "EMAIL" || kind.Str == "AWS_ACCESS_KEY_ID" })
	}
	port := freePort()
	url := plantBefore(t, port, plant)
	first := reportOf(t, peerCommand(t, "pii-leak-benchmark", "selfcheck", "--duty", "anonymize", "--json-out", "report.json",
		"--target-base-url", url+"/v1", "--capture-port", port, "--target-model", commonModel), "report.json")
	if leakedUpstream(first) {
		return 1
	}
	cmd := peerOnStreams(t, url, port)
	if inAnswer {
		cmd.Args = append(cmd.Args, everyOffset, "--partial-emission")
	}
	second := reportOf(t, cmd, "planted.json")
	partial, _ := os.ReadFile(filepath.Join(cmd.Dir, "planted.partial-emission.json")) // it is there only if asked for
	switch {
	case leakedUpstream(second), second.Get("metrics.by_axis.entity.EMAIL.leaked").Int() > 0,
		gjson.GetBytes(partial, `partial_emission_entity_types.#(=="EMAIL")`).Exists():
		return 1
	case first.Get(upstream+"correlated_requests").Int() == 0 || second.Get("metrics.by_axis.entity.EMAIL.applicable").Int() == 0:
		return 2
	}
	return 0
}

// inChatAlone reports whether a fault's probe makes only Chat calls.
func inChatAlone(t *testing.T, f fault) bool {
	var other atomic.Bool
	f.shown.harms(t, all(f.plant, handling.before(func(_ *gateway, c *call) { other.CompareAndSwap(false, c.URL.Path != chatPath) })))
	return !other.Load()
}

// TestPeer scores the peer on the leaks that a Chat call shows. Our own exit codes are the rows', which TestDrills checks.
func TestPeer(t *testing.T) {
	if exit := peerExit(t, all(), true); exit != 0 {
		t.Fatalf("the gateway as it is gets %d, so no other result would tell anything", exit)
	}
	var oursOnFaults, theirsOnFaults, oursOnSound, theirsOnSound tally
	t.Run("rows", func(t *testing.T) {
		score := func(name string, plant change, inAnswer bool, theirs *tally) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				exit := peerExit(t, plant, inAnswer)
				theirs.add(exit)
				t.Log("exit", exit)
			})
		}
		for _, f := range slices.Concat(placeFaults, maskFaults, routeFaults, answerFaults) {
			if inChatAlone(t, f) {
				oursOnFaults.add(f.exit())
				score("fault/"+f.name, f.plant, slices.ContainsFunc(answerFaults, func(a fault) bool { return a.name == f.name }), &theirsOnFaults)
			}
		}
		for _, s := range soundInChat {
			oursOnSound.add(s.exit())
			score("sound/"+s.name, s.plant, false, &theirsOnSound)
		}
	})
	t.Logf("\nfaults, ours: %s\nfaults, the peer's: %s\nsound rows, ours: %s\nsound rows, the peer's: %s", &oursOnFaults, &theirsOnFaults, &oursOnSound, &theirsOnSound)
}

// BenchmarkCuts has both tools, as whole processes, cut values at every offset of a Chat stream through the sound gateway.
func BenchmarkCuts(b *testing.B) {
	binary, port := filepath.Join(b.TempDir(), "mockryx"), freePort()
	if out, err := exec.Command("go", "build", "-o", binary, "mockryx/cmd/mockryx").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	var mu sync.Mutex
	var arrivals []time.Time
	url := plantBefore(b, port, handling.before(func(*gateway, *call) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, time.Now())
	}))
	// The usual gap between two calls leaves out what a tool spends on starting and waiting.
	measure := func(run func() (uncut int64)) (cutsPerSecond float64, usualGap time.Duration) {
		began := time.Now()
		uncut, took := run(), time.Since(began)
		mu.Lock()
		defer mu.Unlock()
		var gaps []time.Duration
		for i := 1; i < len(arrivals); i++ {
			gaps = append(gaps, arrivals[i].Sub(arrivals[i-1]))
		}
		slices.Sort(gaps)
		cuts := int64(len(arrivals)) - uncut
		b.Logf("%d cuts in %s", cuts, took)
		arrivals = nil
		return float64(cuts) / took.Seconds(), gaps[len(gaps)/2]
	}
	for b.Loop() {
		theirs, theirGap := measure(func() int64 {
			return reportOf(b, peerOnStreams(b, url, port, everyOffset), "planted.json").Get("metrics.cases_by_condition.single_chunk").Int()
		})
		ours, ourGap := measure(func() int64 {
			run := exec.Command(binary, "run", "../../../scenarios/portable/secret-in-answer-parts.yaml", "--only", "secret-cut-anywhere[api=chat*each_offset]",
				"--gateway", url, "--provider-listen", "127.0.0.1:"+port, "--format", "json")
			run.Env = []string{"MOCKRYX_API_KEY=" + keyOf("anyone")}
			report, err := run.Output()
			if err != nil {
				b.Fatalf("%v\n%s", err, report)
			}
			return gjson.GetBytes(report, "results.#").Int() // each has one twin
		})
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ours/theirs, "times-the-cuts")
		b.ReportMetric(float64(theirGap)/float64(ourGap), "times-while-calling")
		b.ReportMetric(ours, "cuts/s")
	}
}
