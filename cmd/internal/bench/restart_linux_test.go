package bench

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"mockryx/cmd/internal/agent"
)

// BenchmarkRestart times an agent from its start to the dashboard's verdict, and "report latest",
// after 1,000 deploys of ten failing drills and after 100. Each bus stays up meanwhile.
func BenchmarkRestart(b *testing.B) {
	binary, drills := build(b), leakDrills(b, 10)
	after := func(deploys int) (restart, latest func() time.Duration) {
		busURL, provider, address := startBus(b), freeAddress(b), freeAddress(b)
		open := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: provider}))
		b.Cleanup(open.Close)
		conn := connect(b, busURL)
		args := []string{drills, "--bus", busURL, "--gateway", open.URL, "--provider-listen", provider, "--settle", "0", "--http", address}
		stop, last := serve(b, binary, args...), ""
		for range deploys {
			report, err := agent.Await(b.Context(), conn, deploySettings, announce(b, conn, 1, 1)[0], time.Minute)
			if err != nil {
				b.Fatal(err)
			}
			last = report.RunID
		}
		time.Sleep(time.Second) // the dashboard looks twice a second, and real deploys are further apart than that
		stop()
		restart = func() time.Duration {
			began := time.Now()
			defer serve(b, binary, args...)()
			for !strings.Contains(page("http://"+address+"/"), last) {
				if time.Since(began) > time.Minute {
					b.Fatal("the dashboard does not show the last run")
				}
				time.Sleep(2 * time.Millisecond)
			}
			return time.Since(began)
		}
		return restart, func() time.Duration {
			return measureExit(b, exec.Command(binary, "report", "--bus", busURL, "latest"), 1).took
		}
	}
	for b.Loop() {
		restartMany, latestMany := after(1000)
		restartFew, latestFew := after(100)
		took := medians(9, restartMany, restartFew, latestMany, latestFew)
		reportRatio(b, took[0], took[1], "times-after-100")
		reportMS(b, took[0], "ms")
		reportRatio(b, took[2], took[3], "times-for-latest")
	}
}

// page is empty until there is one.
func page(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}
