package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
	"mockryx/internal/web"
)

// TestDashboardPages is one test so that its checks can share a browser.
func TestDashboardPages(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	tab := startDashboardBrowser(t)
	check := func(name string, test func(*dashboardBrowser, *testing.T)) {
		t.Run(name, func(t *testing.T) { test(&dashboardBrowser{t, tab.ctx}, t) })
	}
	check("a gap outlives its events", (*dashboardBrowser).checkMemory)
	check("a failing drill", (*dashboardBrowser).checkFailingDrill)
	check("three guards are off", (*dashboardBrowser).checkBrokenGuards)
	check("a deploy that waits", (*dashboardBrowser).checkWaiting)
	check("a gateway that was down", (*dashboardBrowser).checkOutage)
	check("one service's holes", (*dashboardBrowser).checkChoice)
	check("a card and its page", (*dashboardBrowser).checkAgreement)
	check("the empty page", (*dashboardBrowser).checkEmptyPage)
	check("a phone", (*dashboardBrowser).checkPhone)
	check("signing out", (*dashboardBrowser).checkSignOut)
}

// expireEvents lets all that the streams hold grow too old.
func (b *agentBus) expireEvents() {
	for _, stream := range []string{"AGENT_EVENTS", "DEPLOY_EVENTS"} {
		b.reconfigure(stream, func(c *jetstream.StreamConfig) { c.MaxAge, c.Duplicates = 100*time.Millisecond, 0 })
		eventually(b.t, stream+" to expire", func() bool { return b.count(stream) == 0 })
		b.reconfigure(stream, func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour })
	}
}

// startDashboard starts a dashboard of its own, and returns its URL.
func (b *agentBus) startDashboard(flags ...string) string {
	address := freeAddress(b.t)
	start(b.t, append([]string{"dashboard", "--bus", b.url, "--listen", address}, flags...)...)
	awaitListener(b.t, address)
	return "http://" + address
}

// open waits until the page is live.
func (b *dashboardBrowser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.shows("#connection", "Live")
}

// follow clicks through a script, since a live page may replace an element under the pointer.
func (b *dashboardBrowser) follow(selector string) {
	b.t.Helper()
	b.holds(fmt.Sprintf("document.querySelector(%q).click() || true", selector))
}

func (b *dashboardBrowser) read(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	agentMust(b.t, err)
	return text
}

// paste runs the text of an element in a shell.
func (b *dashboardBrowser) paste(selector string) *process {
	b.t.Helper()
	return startCommand(b.t, exec.Command("sh", "-c", b.read(fmt.Sprintf("document.querySelector(%q).innerText", selector))))
}

func (b *dashboardBrowser) checkMemory(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentDrill)
	first := s.serve()
	s.trigger("v1").exits(0)
	s.dlpOff.Store(true)
	s.trigger("v2").exits(1)
	s.trigger("v3").exits(1)
	first.kill()
	s.expireEvents()

	again := s.serve()
	b.open(again.url)
	b.shows(".card", "Gap", "v3", "1 known hole", "Regressed in v2. The last good deploy was v1", "since v2")
	again.shows("/api/findings", http.StatusOK, `"total":1,"complete":true`)
}

func (b *dashboardBrowser) checkFailingDrill(t *testing.T) {
	s := newAgentStage(startAgentBus(t), "vary: {stream: [false, true]}\n"+agentDrill)
	gateway, err := url.Parse(s.gateway)
	agentMust(t, err)
	proxy := httputil.NewSingleHostReverseProxy(gateway)
	proxy.ModifyResponse = func(r *http.Response) error {
		r.Header.Del("Content-Length")
		r.Body = io.NopCloser(strings.NewReader(`{"said":"what the gateway said"}`))
		return nil
	}
	a := s.serve("--gateway", gatewayThat(t, proxy.ServeHTTP))
	s.trigger("v1").exits(0)
	s.dlpOff.Store(true)
	s.trigger("v2").exits(1)

	b.open(a.url)
	b.shows(".what", "dlp has held before")
	b.follow(".what")
	b.shows(".evidence", "AKIAIOSFODNN7EXAMPLE", "what the gateway said")
	b.isClean()
	if _, err := exec.LookPath("curl"); err == nil {
		b.paste(".curl").exits(0, "200 OK", "what the gateway said")
	}
	b.paste(".again").exits(1, "GAP")
	b.follow(".to-guard")
	b.shows("#guard", "secret", "stream", "FAIL")
	b.follow("#guard td:last-child a")
	b.shows("#drill h2", "stream=true")
	b.shows(".timeline .bad", "what the gateway said")
	b.follow("#back")
	b.shows("#sections", "APIs: ")
}

// inView waits until an element that fits the selector has the text, and lies whole within the window.
func (b *dashboardBrowser) inView(selector, text string) {
	b.t.Helper()
	const seen = "e.innerText.includes(%q) && e.getBoundingClientRect().top >= 0 && e.getBoundingClientRect().bottom <= innerHeight"
	b.holds(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => "+seen+")", selector, text))
}

func (b *dashboardBrowser) checkBrokenGuards(t *testing.T) {
	demo, _ := serveBrokenDemo(t, "dlp,pii,wardryx")
	b.do(chromedp.EmulateViewport(1280, 800))
	b.open(demo.url)
	b.inView(".holes li:first-child", "AWS keys reach the provider: the guard is off")
	_, holes := demo.get("/api/holes")
	for _, guard := range []string{"aws_access_key", "email", "tool"} {
		id := gjson.Get(holes, `items.#(guard=="`+guard+`").id`).Str
		b.inView(`.what[href$="hole=`+id+`"]`, "")
	}
	_, runs := demo.get("/api/runs")
	_, page := demo.get("/run?id=" + gjson.Get(runs, "items.0.run_id").Str)
	if findings := gjson.Get(runs, "items.0.finding_count").Int(); findings < 300 || len(page) > 300_000 {
		t.Errorf("the page of %d findings has %d bytes", findings, len(page))
	}
}

func (b *dashboardBrowser) checkWaiting(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serve()
	s.trigger("v1").exits(0)
	b.open(s.startDashboard())
	b.shows(".card.good", "Held", "v1")

	agentMust(t, a.Process.Signal(os.Interrupt))
	a.exits(0)
	b.shows("#connection", "No agent")
	b.shows("#no-agent", "No agent is running")
	s.send(`{"id":"a","source":"ci","service":"other","environment":"production","version":"v9"}`)
	s.send(`{"id":"b","source":"ci","service":"gateway","environment":"staging","version":"v2"}`)
	b.shows(".card:not(.good)", "No agent", "v2")
	b.holds("document.querySelectorAll('.card').length === 1")

	late := freeAddress(t)
	s.serve("--gateway", "http://"+late, "--gateway-wait", "10m")
	b.shows(".card:not(.good)", "Waiting", "v2")
	b.shows("#connection", "Live")
	b.follow(".card .version")
	b.shows(".verdict", "Waiting", "waiting for the gateway")
	s.listenAt(late)
	b.shows(".verdict.good", "Held", "v2")
}

// listenAt makes the stage's gateway answer at an address too.
func (s *agentStage) listenAt(address string) (stop func()) {
	gateway, err := url.Parse(s.gateway)
	agentMust(s.t, err)
	server, err := web.Listen(address, httputil.NewSingleHostReverseProxy(gateway))
	agentMust(s.t, err)
	s.t.Cleanup(server.Close)
	return server.Close
}

func (b *dashboardBrowser) checkOutage(t *testing.T) {
	s := newAgentStage(startAgentBus(t), "vary: {api: [messages, chat], stream: [false, true]}\n"+agentDrill)
	address := freeAddress(t)
	stop := s.listenAt(address)
	a := s.serve("--gateway", "http://"+address, "--gateway-wait", "2s")
	s.trigger("v1").exits(0)
	stop()
	s.trigger("v2").exits(1)
	b.open(a.url)
	b.shows(".why", "The gateway gave no whole answer", "The last good deploy was v1")
	b.holds("document.querySelectorAll('.what').length === 1 && !document.body.innerText.includes('Regressed')")

	s.listenAt(address)
	s.dlpOff.Store(true)
	for deploy := 3; deploy <= 36; deploy++ { // more than the history keeps
		s.trigger(fmt.Sprint("v", deploy)).exits(1)
		if deploy == 3 || deploy == 36 {
			b.shows(".card", fmt.Sprint("v", deploy), "Gap", "Regressed in v3. The last good deploy was v1", "dlp")
			b.holds("document.querySelectorAll('.what').length === 1")
		}
	}
	b.open(s.startDashboard())
	b.shows(".card", "v36", "Regressed in v3. The last good deploy was v1", "since v3")
}

func (b *dashboardBrowser) checkChoice(t *testing.T) {
	s := newAgentStage(startAgentBus(t), agentGaps)
	a := s.serve()
	s.deploy("1", "alpha")
	s.deploy("2", "beta")
	b.open(a.url)
	b.shows(".cards", "alpha", "beta")
	b.holds("document.querySelectorAll('.what').length === 2")

	onlyBeta := func() {
		b.shows("#grid", "gap")
		b.shows(".card", "beta", "The guard gap does not hold")
		b.holds("!document.body.innerText.includes('alpha')")
	}
	b.follow(".card:last-child h2 a")
	onlyBeta()
	shared := b.read("location.href")
	for _, address := range []string{a.url + "/?service=beta&environment=staging", shared} {
		b.open(address)
		onlyBeta()
	}
	b.open(a.url + "/?service=gamma")
	b.shows("#unknown", "Service not found")
	b.holds("!document.querySelector('.card, .grid')")
}

func (b *dashboardBrowser) checkAgreement(t *testing.T) {
	agree := func(address string, texts ...string) {
		b.open(address)
		b.shows(".card", texts...)
		const verdict = "document.querySelector('.badge').innerText + document.querySelector('.sentence').innerText"
		card := b.read(verdict)
		b.follow(".card .version")
		b.shows(".facts", "Run id")
		b.shows("main", texts...)
		if page := b.read(verdict); page != card {
			t.Errorf("the card says %q, and its page %q", card, page)
		}
	}
	const optional = `
name: optional
requires: wardryx
steps:
  - name: denied
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 402}
`
	s := newAgentStage(startAgentBus(t), agentDrill+"---"+optional+"---\n"+agentGaps)
	a := s.serve("--skip", "gap*")
	s.trigger("v1").exits(0)
	agree(a.url, "Held", "Not guarded", "nothing in this run shows that wardryx is on")

	// Runs by hand have no report on the bus, and this one leaves out the drill that failed before.
	run := []string{"run", s.drills, "--gateway", s.gateway, "--bus", s.url}
	mockryx(t, run...).exits(1)
	mockryx(t, append(run, "--only", "secret")...).exits(0)
	agree(a.url+"/?service=", "Held", "The guard gap does not hold", "No later run has shown that it is gone")
}

func (b *dashboardBrowser) checkEmptyPage(t *testing.T) {
	s := newAgentStage(&agentBus{t: t}, agentDrill)
	a := startAgent(t, s.drills, "--gateway", s.gateway, "--environment", "qa", "--data-dir", t.TempDir(), "--bus-listen", freeAddress(t),
		"--deploy-subject", "rollouts", "--bus-token-file", writeFile(t, "the bus's token", dashboardKey))
	b.open(a.url)
	b.shows("#trigger", "--environment qa")
	b.isClean()
	b.paste("#trigger").exits(0, "HELD")
	b.shows(".card", "qa", "Held")
}

func (b *dashboardBrowser) checkPhone(t *testing.T) {
	const image = "registry.example.com/platform/llm-gateway:2026.12.26-build."
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serve()
	for i := range 6 {
		s.deploy("1", fmt.Sprint("service-", i))
	}
	s.trigger(image + "1041").exits(0)
	s.settle()
	s.dlpOff.Store(true)
	s.trigger(image + "1042").exits(1)

	b.do(chromedp.EmulateViewport(360, 640))
	defer b.do(chromedp.EmulateViewport(1280, 800))
	b.open(a.url)
	b.holds("document.querySelectorAll('.card.good').length === 6")
	b.shows(".card .version", image+"1042")
	b.holds("(e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth)(document.querySelector('.card .version'))")
	b.holds(`/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC$/.test(document.querySelector('.card time').innerText)`)
	// A finger lands on the card, and seldom on its name.
	b.holds("(box => document.elementFromPoint(box.right - 8, box.bottom - 8).click() || true)(document.querySelector('.about').getBoundingClientRect())")
	b.shows(".grid thead", "build.1042", "build.1041")
	b.holds("[...document.querySelectorAll('.grid .label')].every(e => e.scrollHeight <= e.clientHeight && e.innerText.length < 20)")
	b.open(a.url + "/?service=gateway&environment=staging")
	b.inView(".story", "Regressed in")
	b.inView(".what", "dlp")
	b.isClean()
}

func (b *dashboardBrowser) checkSignOut(t *testing.T) {
	node := startAgentNode(t, agentDocumentedUsers(t))
	s := newAgentStage(joinAgentBus(t, "admin:example@", node), agentDrill)
	s.serve()
	flags := []string{"--bus", node.as("dashboard"), "--dashboard-token-file", writeFile(t, "token", dashboardToken+" \n")}
	address, replica := s.startDashboard(flags...), s.startDashboard(flags...)
	b.do(chromedp.Navigate(address), chromedp.SendKeys(chromedp.CSS("#token"), dashboardToken+" "+kb.Enter))
	b.shows("#empty", "No runs yet")

	copied, other := signIn(t, address), signIn(t, address)
	for _, at := range []string{address, replica} {
		eventually(t, "the cookie to work", func() bool { return askWith(t, copied, "GET", at+"/api/runs") == http.StatusOK })
	}
	if got := askWith(t, copied, "POST", address+"/signout"); got != http.StatusSeeOther {
		t.Errorf("signing out gave %d", got)
	}
	for _, at := range []string{address, replica, s.startDashboard(flags...)} {
		eventually(t, "the other session to work", func() bool { return askWith(t, other, "GET", at+"/api/runs") == http.StatusOK })
		eventually(t, "the copy to fail", func() bool { return askWith(t, copied, "GET", at+"/api/runs") == http.StatusUnauthorized })
	}

	// As another tab would, which leaves this one open.
	b.holds("fetch('signout', {method: 'POST'}) && true")
	b.shows("h1", "Sign in")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), dashboardToken+kb.Enter))
	b.follow("#signout")
	b.shows("h1", "Sign in")
	b.do(chromedp.Navigate(address + "/api/runs"))
	b.shows("body", "Authorization: Bearer")
}

func signIn(t *testing.T, address string) *http.Cookie {
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := client.PostForm(address, url.Values{"token": {dashboardToken}})
	agentMust(t, err)
	defer answer.Body.Close()
	return answer.Cookies()[0]
}

// askWith returns the status of a request with that cookie.
func askWith(t *testing.T, cookie *http.Cookie, method, address string) int {
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	agentMust(t, err)
	request.AddCookie(cookie)
	answer, err := http.DefaultTransport.RoundTrip(request)
	agentMust(t, err)
	defer answer.Body.Close()
	return answer.StatusCode
}
