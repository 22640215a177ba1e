//go:build unix

package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"syscall"
	"testing"
	"time"
)

// pauseFor stops a process, calls meanwhile, and lets the process go on once d has passed.
func (p *process) pauseFor(d time.Duration, meanwhile func()) {
	agentMust(p.t, p.Process.Signal(syscall.SIGSTOP))
	time.Sleep(d)
	meanwhile()
	agentMust(p.t, p.Process.Signal(syscall.SIGCONT))
}

func TestPausedRunDoesNotBlameTheGateway(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		answer func(http.ResponseWriter)
		exit   int
		says   string
	}{
		"that answered": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) }, 0, ""},
		"that hung up":  {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 2, "was paused"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			called, answer := make(chan bool, 1), make(chan bool)
			gateway := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) {
				called <- true
				<-answer
				time.Sleep(100 * time.Millisecond) // a timeout by the wall clock would come first
				tt.answer(w)
			})
			run := start(t, "run", writeFile(t, "drill.yaml", agentDrill), "--gateway", gateway, "--timeout", "2s")
			eventually(t, "the call", func() bool { return len(called) > 0 })
			run.pauseFor(2500*time.Millisecond, func() { close(answer) })
			run.exits(tt.exit, tt.says)
		})
	}
}

func TestPausedProviderIsNoFindingAgainstTheGateway(t *testing.T) {
	t.Parallel()
	bus, upstream := startNATS(t).URL(), freeAddress(t)
	provider := agentProcess{process: start(t, "provider", "--bus", bus, "--listen", upstream)}
	provider.logs("is listening")
	called, forward := make(chan bool, 1), make(chan bool)
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		called <- true
		<-forward
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream}).ServeHTTP(w, r)
	})
	drill := writeFile(t, "drill.yaml", `{name: d, steps: [{name: s, request: {model: m, messages: [{role: user, content: hi}]}, expect: {status: 200, provider: {calls: 1}}}]}`)
	run := start(t, "run", drill, "--gateway", gateway, "--bus", bus, "--timeout", "1s", "--format", "json")
	eventually(t, "the call", func() bool { return len(called) > 0 })
	provider.pauseFor(2*time.Second, func() { close(forward) })
	run.exits(2, "the provider was paused")
}
