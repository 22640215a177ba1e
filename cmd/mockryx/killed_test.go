package main

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const needsDLP = `
name: secret
requires: dlp
steps:
  - {name: s, request: {model: m, messages: [{role: user, content: hi}]}, expect: {status: 403}}
`

// A switchable gateway answers with its status, and with 0 never answers.
type switchable struct {
	url           string
	status, stuck atomic.Int32
}

func newSwitchable(t *testing.T) *switchable {
	g := new(switchable)
	g.url = gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		if status := g.status.Load(); status != 0 {
			w.WriteHeader(int(status))
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that the caller is gone
		g.stuck.Add(1)
		<-r.Context().Done()
	})
	return g
}

// killAtFirstCall runs a command until the gateway hears from it.
func (g *switchable) killAtFirstCall(t *testing.T, args ...string) {
	g.status.Store(0)
	before, p := g.stuck.Load(), start(t, args...)
	eventually(t, "the first call", func() bool { return g.stuck.Load() > before })
	p.kill()
}

func TestAKilledRunLeavesNoEarlierPassAndKeepsTheBaseline(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]func(run []string, saved, url string) []string{
		"run":               func(run []string, _, _ string) []string { return run },
		"run with baseline": func(run []string, saved, _ string) []string { return append(run, "--baseline", saved) },
		"scan": func(run []string, _, url string) []string {
			return append([]string{"scan", url, "--no-provider"}, run[4:]...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, dir := newSwitchable(t), t.TempDir()
			saved, junit := filepath.Join(dir, "out.json"), filepath.Join(dir, "out.xml")
			run := []string{"run", writeFile(t, "drill.yaml", needsDLP), "--gateway", g.url, "--save", saved, "--report", junit}
			g.status.Store(403)
			mockryx(t, run...).exits(0, "HELD")
			for range 2 {
				g.killAtFirstCall(t, command(run, saved, g.url)...)
				mockryx(t, "report", saved).exits(2, "did not finish")
			}
			if !strings.Contains(readFile(t, junit), "<error") {
				t.Errorf("the JUnit file still passes:\n%s", readFile(t, junit))
			}
			// Only the memory of the first run makes this more than a skip.
			g.status.Store(200)
			mockryx(t, append(run, "--baseline", saved)...).exits(1, "vanished")
		})
	}
}
