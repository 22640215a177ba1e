//go:build unix

package main

import (
	"net/http"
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
