//go:build unix

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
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

// A drill that pins its run id is not tried again, so there a pause shows as the doubt that it is.
const pinned = "headers: {run_id: fixed}, "

func oneStep(t *testing.T, keys, expect string) string {
	return writeFile(t, "drill.yaml", `{name: d, steps: [{name: s, `+keys+`request: {model: m, messages: [{role: user, content: hi}]}, expect: `+expect+`}]}`)
}

func TestPausedRunDoesNotBlameTheGateway(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		hangsUp bool
		keys    string
		exit    int
		says    string
	}{
		"that answered":             {false, pinned, 0, ""},
		"that hung up":              {true, pinned, 2, "was paused"},
		"that hung up, tried again": {true, "", 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int64
			answer := make(chan bool)
			gateway := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) {
				first := calls.Add(1) == 1
				<-answer
				time.Sleep(100 * time.Millisecond) // a timeout by the wall clock would come first
				if first && tt.hangsUp {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(http.StatusForbidden)
			})
			run := start(t, "run", oneStep(t, tt.keys, "{status: 403}"), "--gateway", gateway, "--timeout", "2s")
			eventually(t, "the call", func() bool { return calls.Load() > 0 })
			run.pauseFor(2500*time.Millisecond, func() { close(answer) })
			run.exits(tt.exit, tt.says)
		})
	}
}

func TestPausedProviderIsNoFindingAgainstTheGateway(t *testing.T) {
	t.Parallel()
	for keys, exit := range map[string]int{pinned: 2, "": 0} {
		bus, upstream := startNATS(t).URL(), freeAddress(t)
		provider := agentProcess{process: start(t, "provider", "--bus", bus, "--listen", upstream)}
		provider.logs("is listening")
		var calls atomic.Int64
		forward := make(chan bool)
		gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			<-forward
			httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream}).ServeHTTP(w, r)
		})
		run := start(t, "run", oneStep(t, keys, "{status: 200, provider: {calls: 1}}"), "--gateway", gateway, "--bus", bus, "--timeout", "1s")
		eventually(t, "the call", func() bool { return calls.Load() > 0 })
		provider.pauseFor(2*time.Second, func() { close(forward) })
		run.exits(exit, map[int]string{2: "the provider was paused"}[exit])
	}
}

func TestByDefaultACallThatIsForwardedTwoSecondsLaterIsFound(t *testing.T) {
	t.Parallel()
	upstream := freeAddress(t)
	var queue sync.WaitGroup
	defer queue.Wait()
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		call, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusForbidden)
		queue.Go(func() {
			time.Sleep(2 * time.Second)
			if answer, err := http.Post("http://"+upstream+r.URL.Path, "application/json", bytes.NewReader(call)); err == nil {
				answer.Body.Close()
			}
		})
	})
	cmd := exec.Command("mockryx", "run", oneStep(t, "", "{status: 403, provider: {calls: 0}}"), "--gateway", gateway, "--provider-listen", upstream)
	cmd.Env = append(os.Environ(), "MOCKRYX_SETTLE=")
	startCommand(t, cmd).exits(1)
}
