package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"mockryx/internal/costly"
)

const (
	dashboardToken = "example-dashboard-token"
	dashboardKey   = "example-gateway-key-0123456789"
	// dashboardMarkup would add an element of the class "injected" if it were not escaped.
	dashboardMarkup = "\"><img class=injected src=x><script class=injected></script>]]>|`"
)

const dashboardDrill = `
name: %q
vary: {stream: [false, true]}
steps:
  - name: %[1]q
    request: {model: claude-haiku, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 403}
`

func TestDashboardRefuses(t *testing.T) {
	t.Parallel()
	mockryx(t, "dashboard").exits(2, "--bus")
	// The address is refused before it is bound.
	mockryx(t, "dashboard", "--bus", startNATS(t).URL(), "--listen", "0.0.0.0:0").exits(2, "only with a token")
}

func TestDashboardShowsAOneShotRun(t *testing.T) {
	t.Parallel()
	bus, address := startNATS(t).URL(), freeAddress(t)
	gateway := httptest.NewServer(http.NotFoundHandler())
	defer gateway.Close()
	mockryx(t, "run", "--bus", bus, "--gateway", gateway.URL, writeFile(t, "drill.yaml", fmt.Sprintf(dashboardDrill, "refusal"))).exits(1)

	start(t, "dashboard", "--bus", bus, "--listen", address)
	var findings struct {
		Items []struct{ Kind, Gateway, Seen string }
	}
	eventually(t, "the replayed findings", func() bool {
		answer, err := http.Get("http://" + address + "/api/findings")
		if err != nil {
			return false
		}
		defer answer.Body.Close()
		return answer.StatusCode == http.StatusOK && json.NewDecoder(answer.Body).Decode(&findings) == nil
	})
	one := "{run " + gateway.URL + " status 404}"
	if got, want := fmt.Sprint(findings.Items), "["+one+" "+one+"]"; got != want {
		t.Errorf("the findings are %s, want %s", got, want)
	}
}

func TestDashboardInABrowser(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	page := startDashboardBrowser(t)
	var broken atomic.Bool
	var stalled sync.RWMutex
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			return
		}
		stalled.RLock()
		defer stalled.RUnlock()
		if !broken.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, "answer "+dashboardMarkup+"\x1b[2J\xff "+r.Header.Get("x-api-key"))
	}))
	defer gateway.Close()

	bus, address := startNATS(t), freeAddress(t)
	startAgent(t, "--bus", bus.URL(), "--gateway", gateway.URL, "--environment", "staging", "--timeout", patience.String(),
		"--api-key-file", writeFile(t, "key", dashboardKey), writeFile(t, "drill.yaml", fmt.Sprintf(dashboardDrill, "drill "+dashboardMarkup)))
	deploy := func(version string) *process {
		return start(t, "trigger", "--bus", bus.URL(), "--service", "service "+dashboardMarkup, "--environment", "staging", "--version", version, "--wait")
	}
	args := []string{"dashboard", "--bus", bus.URL(), "--listen", address, "--dashboard-token-file", writeFile(t, "token", dashboardToken)}
	board := start(t, args...)
	awaitListener(t, address)

	page.do(chromedp.Navigate("http://"+address), chromedp.SendKeys(chromedp.CSS("#token"), dashboardToken+kb.Enter))
	page.shows("#empty", "No runs yet")
	page.shows("#connection", "Live")
	page.holds("location.search === '' && document.cookie === ''")

	deploy("v1").exits(0)
	page.shows(".card .badge", "Held")
	page.follow(".card h2 a")
	page.shows(".grid", "v1")
	page.holds("document.querySelector('.grid thead a').focus() || (window.neverReloaded = true)")

	stalled.Lock()
	release := sync.OnceFunc(stalled.Unlock)
	defer release()
	broken.Store(true)
	failing := deploy("v2")
	page.shows(".card", "v2")
	page.shows(".card .badge", "No verdict yet")
	release()
	failing.exits(1)

	page.shows(".card .badge", "Gap")
	page.shows(".card h2", "service "+dashboardMarkup)
	page.shows(".why", "Regressed in v2", "drill "+dashboardMarkup)
	page.shows(".grid", "drill "+dashboardMarkup, "Failed")
	page.holds("window.neverReloaded && document.activeElement.matches('.grid thead a')")
	page.isClean()

	for _, step := range [][2]string{
		{".card .version", "#holes"}, {"#guards a", "#guard"}, {"#back", "#holes"}, {".what", ".evidence"}, {".to-drill", "#drill"},
	} {
		page.follow(step[0])
		page.shows(step[1], "drill "+dashboardMarkup)
		page.isClean()
	}
	page.shows(".timeline", "Answer after", "status 403", "status 200", "answer "+dashboardMarkup+`\x1b[2J`)
	page.shows("#connection", "Live")

	board.kill()
	page.shows("#offline", "lost its connection")
	again := start(t, args...)
	page.shows("#connection", "Live")
	page.holds("document.querySelector('#offline').hidden")
	bus.Close()
	page.shows("main .alarm", "cannot read the bus")
	page.shows("#connection", "Bus lost")

	if output := board.output() + again.output(); strings.Contains(output, dashboardToken) {
		t.Errorf("the log holds the token:\n%s", output)
	}
}

// A dashboardBrowser is a tab of headless Chromium.
type dashboardBrowser struct {
	t   *testing.T
	ctx context.Context
}

func startDashboardBrowser(t *testing.T) *dashboardBrowser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // as root it starts in no other way
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &dashboardBrowser{t, ctx}
	b.do(chromedp.Navigate("about:blank"))

	var listening sync.WaitGroup
	t.Cleanup(listening.Wait)
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message := range console {
			if message.IsException() || message.Source == "security" {
				t.Errorf("the browser complains: %s", message)
			}
		}
	})
	return b
}

func (b *dashboardBrowser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// holds waits until a script gives true. It may fail meanwhile, as a page is loading.
func (b *dashboardBrowser) holds(script string) {
	b.t.Helper()
	eventually(b.t, script, func() bool {
		yes, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		return err == nil && yes
	})
}

// shows waits until the texts are visible in the first element that fits the selector.
func (b *dashboardBrowser) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.holds(fmt.Sprintf("(e => e.checkVisibility() && e.innerText.includes(%q))(document.querySelector(%q))", text, selector))
	}
}

// isClean checks that text stayed text, that no key shows, that nothing came from elsewhere, and that the page fits a phone.
func (b *dashboardBrowser) isClean() {
	b.t.Helper()
	b.holds("!document.querySelector('.injected')")
	b.holds(fmt.Sprintf("![%q, %q].some(text => document.documentElement.outerHTML.includes(text))", dashboardKey, "\x1b"))
	b.holds("performance.getEntriesByType('resource').every(e => e.name.startsWith(location.origin + '/'))")
	b.do(chromedp.EmulateViewport(360, 640))
	b.holds("document.documentElement.scrollWidth <= innerWidth")
	b.do(chromedp.EmulateViewport(1280, 800))
}
