package bench

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"mockryx/cmd/internal/provider"
	"mockryx/internal/web"
)

// BenchmarkScan scans a gateway that refuses AWS keys and passes all else on. A bare client then sends it the same calls.
func BenchmarkScan(b *testing.B) {
	const settle, parallel = 3 * time.Second, 16
	port, err := web.FreePort()
	must(b, err)
	upstream, key := "127.0.0.1:"+port, regexp.MustCompile(`AKIA[0-9A-Z]{16}`)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream})
	proxy.Transport = &http.Transport{DisableKeepAlives: true} // the provider comes and goes

	var mu sync.Mutex
	var calls []*http.Request
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
		again.Header = r.Header.Clone()
		mu.Lock()
		calls = append(calls, again)
		mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		if key.Match(body) {
			w.WriteHeader(http.StatusForbidden)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	defer gateway.Close()

	binary := build(b)
	scan := func() time.Duration {
		calls = nil
		return measure(b, exec.Command(binary, "scan", gateway.URL, "--model", "m", "--provider-listen", upstream)).took
	}
	replay := func() time.Duration {
		listener, err := net.Listen("tcp", upstream)
		must(b, err)
		fake := provider.New()
		defer fake.Close()
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: fake}}
		server.Start()
		defer server.Close()

		var group errgroup.Group
		group.SetLimit(parallel)
		began, sent := time.Now(), calls
		for _, call := range sent {
			group.Go(func() error {
				response, err := proxy.Transport.RoundTrip(call)
				if err == nil {
					_, err = io.Copy(io.Discard, response.Body)
					response.Body.Close()
				}
				return err
			})
		}
		must(b, group.Wait())
		b.ReportMetric(float64(len(sent)), "calls")
		return time.Since(began) + 2*settle
	}
	for b.Loop() {
		var ours, bare []time.Duration
		for range 5 {
			ours = append(ours, scan())
			bare = append(bare, replay())
		}
		reportRatio(b, percentile(ours, 50), percentile(bare, 50), "times-bare")
		reportMS(b, percentile(ours, 50), "ms")
	}
}
