package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/envelope"
	"mockryx/internal/natsd"
)

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Error(err)
	}
}

// gateway refuses every call, after doing what it is given.
func gateway(b *testing.B, before func(runID string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		before(r.Header.Get("X-Fuse-Run-Id"))
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `{"error":{"type":"dlp_blocked"}}`)
	}))
	b.Cleanup(server.Close)
	return server.URL
}

func instantly(string) {}

func startBus(b *testing.B) string {
	server, err := natsd.Start(natsd.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(server.Close)
	return server.URL()
}

// writeDrills writes n one-step drills that expect a 403 and, if within is set, a reaction.
func writeDrills(b *testing.B, n int, within time.Duration) (folder string) {
	const perFile = 10_000
	event := ""
	if within > 0 {
		event = fmt.Sprintf(", event: {source: idryx, type: finding, within: %s}", within)
	}
	folder = b.TempDir()
	for first := 0; first < n; first += perFile {
		var text strings.Builder
		for i := first; i < min(first+perFile, n); i++ {
			fmt.Fprintf(&text, "---\nname: d%d\nsteps:\n- {name: s, request: {model: m, messages: [{role: user, content: hi}]}, expect: {status: 403%s}}\n", i, event)
		}
		must(b, os.WriteFile(filepath.Join(folder, fmt.Sprint(first, ".yaml")), []byte(text.String()), 0o600))
	}
	return folder
}

// A loaded job is ready to run, as "mockryx run" with the given flags would run it.
type loaded struct {
	*app.Session
	app.Job
}

func load(b *testing.B, folder string, args ...string) loaded {
	flags := pflag.NewFlagSet("run", pflag.PanicOnError)
	config.Bind(flags, config.Target, config.Bus)
	must(b, flags.Parse(args))
	settings, err := config.LoadFlags(flags)
	must(b, err)
	job := app.Job{Settings: settings}
	err = job.Load([]string{folder})
	must(b, err)
	session, err := app.Open(b.Context(), settings)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(session.Close)
	return loaded{session, job}
}

// run takes the job from loaded drills to a verdict, which must be the wanted one for every drill.
func (l loaded) run(b *testing.B, want drill.Status) time.Duration {
	began := time.Now()
	report, err := l.Run(b.Context(), l.Job)
	took := time.Since(began)
	if err != nil {
		b.Fatal(err)
	}
	if at := slices.IndexFunc(report.Results, func(r drill.Result) bool { return r.Status != want }); at >= 0 {
		b.Fatalf("%+v", report.Results[at])
	}
	return took
}

// bare is the baseline: n calls by net/http alone, with after called on each run id.
func bare(b *testing.B, url string, n, parallel int, after func(runID string)) time.Duration {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: parallel}}
	defer client.CloseIdleConnections()
	var next atomic.Int64
	var workers sync.WaitGroup
	began := time.Now()
	for range parallel {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(n); i = next.Add(1) {
				runID := fmt.Sprint("bare-", began.UnixNano(), "-", i, "-")
				request, _ := http.NewRequest(http.MethodPost, url+"/v1/messages", strings.NewReader(`{"model":"m","messages":[{"role":"user","content":"hi"}]}`))
				request.Header.Set("Content-Type", "application/json")
				request.Header.Set("X-Fuse-Run-Id", runID)
				response, err := client.Do(request)
				must(b, err)
				if err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
				after(runID)
			}
		})
	}
	workers.Wait()
	return time.Since(began)
}

func reaction(runID string) envelope.Event {
	return envelope.Event{ID: runID, Time: time.Now(), Source: "idryx", Type: "finding", AgentID: "agent://example.com/a", RunID: runID}
}

func percentile(samples []time.Duration, p int) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)*p/100]
}

// medians runs each side in turn, so that a busy moment hits them alike.
func medians(rounds int, sides ...func() time.Duration) []time.Duration {
	samples := make([][]time.Duration, len(sides))
	for range rounds {
		for i, side := range sides {
			samples[i] = append(samples[i], side())
		}
	}
	middle := make([]time.Duration, len(sides))
	for i := range sides {
		middle[i] = percentile(samples[i], 50)
	}
	return middle
}

func reportRatio(b *testing.B, x, y time.Duration, unit string) {
	b.ReportMetric(0, "ns/op") // the loop holds both sides, so its own time means nothing
	b.ReportMetric(float64(x)/float64(y), unit)
}

func reportMS(b *testing.B, d time.Duration, unit string) { b.ReportMetric(d.Seconds()*1000, unit) }
