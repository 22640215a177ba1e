package bench

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"mockryx/cmd/internal/agent"
	"mockryx/drill"
)

// leakDrills writes so many drills that look for a key at the provider.
func leakDrills(b *testing.B, n int) (path string) {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, leakDrill, "m", i)
	}
	path = filepath.Join(b.TempDir(), "drills.yaml")
	must(b, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

// BenchmarkLargeBodies sends an agent's provider eight bodies of 30 MB at once, and one alone.
func BenchmarkLargeBodies(b *testing.B) {
	binary := build(b)
	plain := []byte(`{"messages": [{"role": "user", "content": "` + strings.Repeat("Where is my order? ", 30_000_000/19) + `"}]}`)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(plain) // a buffer takes every write
	must(b, packer.Close())
	peakWith := func(body []byte, n int) float64 {
		address := freeAddress(b)
		cmd := serveCommand(b, binary, leakDrills(b, 1), "--bus", startBus(b), "--gateway", gateway(b, instantly), "--provider-listen", address)
		defer startAgent(b, cmd)()
		var calls errgroup.Group
		for range n {
			calls.Go(func() error {
				response, err := http.Post("http://"+address+"/v1/chat/completions", "application/json", bytes.NewReader(body))
				if err != nil {
					return err
				}
				if response.Body.Close(); response.StatusCode != http.StatusOK {
					return fmt.Errorf("the provider answered %d", response.StatusCode)
				}
				return nil
			})
		}
		must(b, calls.Wait())
		return peakOf(cmd)
	}
	for b.Loop() {
		b.ReportMetric(peakWith(plain, 1), "MiB-of-one")
		b.ReportMetric(peakWith(plain, 8), "MiB")
		b.ReportMetric(peakWith(packed.Bytes(), 8), "MiB-of-gzip")
	}
}

// BenchmarkEndlessStreams has 18 drills each get a stream that never ends, and one alone.
func BenchmarkEndlessStreams(b *testing.B) {
	binary, frames := build(b), bytes.Repeat([]byte(`data: {"choices":[{"index":0,"delta":{"content":"more "}}]}`+"\n\n"), 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for err := error(nil); err == nil; {
			_, err = w.Write(frames)
		}
	}))
	defer server.Close()
	peakWith := func(n int) float64 {
		run := exec.Command(binary, "run", leakDrills(b, n), "--gateway", server.URL, "--provider-listen", freeAddress(b), "--timeout", "1m")
		return measureExit(b, run, 2).mib
	}
	for b.Loop() {
		b.ReportMetric(peakWith(1), "MiB-of-one")
		b.ReportMetric(peakWith(18), "MiB")
	}
}

// BenchmarkManyDeploys has an agent answer 300 deploys of a gateway with no guard, with 50 drills that each fail.
func BenchmarkManyDeploys(b *testing.B) {
	binary, address, busURL := build(b), freeAddress(b), startBus(b)
	open := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	defer open.Close()
	conn := connect(b, busURL)
	cmd := serveCommand(b, binary, leakDrills(b, 50), "--bus", busURL, "--gateway", open.URL, "--provider-listen", address, "--settle", "0")
	defer startAgent(b, cmd)()
	peakAfter := func(n int) float64 {
		for range n {
			report, err := agent.Await(b.Context(), conn, deploySettings, announce(b, conn, 1, 1)[0], time.Minute)
			if err != nil || report.Verdict != drill.VerdictGap {
				b.Fatalf("%+v, %v", report, err)
			}
		}
		return peakOf(cmd)
	}
	for b.Loop() {
		early, late := peakAfter(30), peakAfter(270)
		b.ReportMetric(late, "MiB")
		b.ReportMetric(late/early, "times-after-30")
	}
}
