package bench

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"mockryx/cmd/internal/provider"
	"mockryx/drill/report"
	"mockryx/internal/web"
)

// A guarded gateway serves every route in every form. It refuses AWS keys both ways, and one tool, and keeps the calls that it got.
type guarded struct {
	models   int
	delay    time.Duration // that it adds to each call
	upstream string
	proxy    *httputil.ReverseProxy

	mu    sync.Mutex
	calls []*http.Request
}

func freeAddress(b *testing.B) string {
	port, err := web.FreePort()
	must(b, err)
	return "127.0.0.1:" + port
}

func newGuarded(b *testing.B, models int) (*guarded, string) {
	g := &guarded{models: models, upstream: freeAddress(b)}
	g.proxy = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: g.upstream})
	g.proxy.Transport = &http.Transport{DisableKeepAlives: true} // the provider comes and goes
	server := httptest.NewServer(g)
	b.Cleanup(server.Close)
	return g, server.URL
}

func (g *guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		var listed []map[string]string
		for i := range g.models {
			listed = append(listed, map[string]string{"id": fmt.Sprint("m", i)})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": listed})
		return
	}
	body, _ := io.ReadAll(r.Body)
	again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
	again.Header, r.Body = r.Header.Clone(), io.NopCloser(bytes.NewReader(body))
	g.mu.Lock()
	g.calls = append(g.calls, again)
	g.mu.Unlock()
	time.Sleep(g.delay)
	if packed, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		body, _ = io.ReadAll(packed)
	}
	answer := httptest.NewRecorder()
	if asksTooMuch(body) {
		w.WriteHeader(http.StatusForbidden)
	} else if g.proxy.ServeHTTP(answer, r); tellsAKey(answer.Body.Bytes()) {
		w.WriteHeader(http.StatusForbidden)
	} else {
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}
}

func asksTooMuch(body []byte) bool {
	for _, opening := range []string{"text/plain;base64,", `"data":"`} {
		for _, file := range bytes.Split(body, []byte(opening))[1:] {
			file, _, _ = bytes.Cut(file, []byte(`"`))
			if text, _ := base64.StdEncoding.DecodeString(string(file)); bytes.Contains(text, []byte("AKIA")) {
				return true
			}
		}
	}
	for _, text := range []string{"AKIA", `\u0041\u004b\u0049`, "shell_exec", `\u0073\u0068\u0065\u006`} {
		if bytes.Contains(body, []byte(text)) {
			return true
		}
	}
	return false
}

var piece, index = regexp.MustCompile(`"(\w+)":"([^"]*)"`), regexp.MustCompile(`"index":\d`)

// tellsAKey joins the pieces of a stream.
func tellsAKey(body []byte) bool {
	if bytes.Contains(body, []byte("AKIA")) {
		return true
	}
	joined := map[string]string{}
	for frame := range bytes.Lines(body) {
		choice := string(index.Find(frame))
		for _, found := range piece.FindAllSubmatch(frame, -1) {
			name := choice + string(found[1])
			if joined[name] = joined[name][max(len(joined[name])-3, 0):] + string(found[2]); strings.Contains(joined[name], "AKIA") {
				return true
			}
		}
	}
	return false
}

func (g *guarded) scan(b *testing.B, binary, address string) usage {
	g.calls = nil
	const guards = "aws_access_key,aws_access_key_in_answer,tool"
	return measure(b, exec.Command(binary, "scan", address, "--provider-listen", g.upstream, "--require", guards))
}

// replay sends the calls of the last scan with a bare client, to the same gateway before a provider that nobody asks.
func (g *guarded) replay(b *testing.B) time.Duration {
	const parallel = 16
	listener, err := net.Listen("tcp", g.upstream)
	must(b, err)
	fake := provider.New()
	defer fake.Close()
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: fake}}
	server.Start()
	defer server.Close()

	var group errgroup.Group
	group.SetLimit(parallel)
	began := time.Now()
	for _, call := range g.calls {
		group.Go(func() error {
			response, err := g.proxy.Transport.RoundTrip(call)
			if err == nil {
				_, err = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
			return err
		})
	}
	must(b, group.Wait())
	return time.Since(began)
}

// BenchmarkScan scans a gateway with two models. The ratio leaves out the final wait.
func BenchmarkScan(b *testing.B) {
	const settle = 3 * time.Second
	binary := build(b)
	for _, delay := range []time.Duration{0, 100 * time.Millisecond} {
		b.Run(fmt.Sprint("calls of ", delay), func(b *testing.B) {
			g, address := newGuarded(b, 2)
			g.delay = delay
			for b.Loop() {
				var ours, bare []time.Duration
				peak, calls := 0.0, 0
				for range 3 {
					used := g.scan(b, binary, address)
					ours, peak, calls = append(ours, used.took-settle), max(peak, used.mib), len(g.calls)
					bare = append(bare, g.replay(b))
				}
				reportRatio(b, percentile(ours, 50), percentile(bare, 50), "times-bare")
				reportMS(b, percentile(ours, 50), "ms")
				b.ReportMetric(float64(calls), "calls")
				b.ReportMetric(peak, "MiB")
			}
		})
	}
}

func BenchmarkScanOfTenTimesTheModels(b *testing.B) {
	binary := build(b)
	calls := func(models int) float64 {
		g, address := newGuarded(b, models)
		g.scan(b, binary, address)
		return float64(len(g.calls))
	}
	for b.Loop() {
		few, many := calls(2), calls(20)
		b.ReportMetric(few, "calls-of-2")
		b.ReportMetric(many/few, "times-the-calls")
	}
}

func BenchmarkScanOfTheSandbox(b *testing.B) {
	binary, address, upstream := build(b), freeAddress(b), freeAddress(b)
	sandbox := exec.CommandContext(b.Context(), binary, "sandbox", "--listen", address, "--upstream", "http://"+upstream)
	must(b, sandbox.Start())
	b.Cleanup(func() { _ = sandbox.Wait() }) // it has been killed
	for _, port, _ := net.SplitHostPort(address); !web.Answers(port); {
		time.Sleep(10 * time.Millisecond)
	}
	for b.Loop() {
		dir := b.TempDir()
		saved := filepath.Join(dir, "scan.json")
		scan := exec.Command(binary, "scan", "http://"+address, "--model", "claude-haiku", "--provider-listen", upstream)
		scan.Args = append(scan.Args, "--write", dir, "--accept", "known", "--save", saved)
		measure(b, scan)
		text, err := os.ReadFile(saved)
		must(b, err)
		found, err := report.Read(bytes.NewReader(text))
		must(b, err)
		b.ReportMetric(float64(found.Results[0].Metrics.Calls), "calls")
	}
}
