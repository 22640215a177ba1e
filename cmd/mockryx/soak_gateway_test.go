//go:build soak && unix

package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mockryx/bus/tail"
	"mockryx/drill"
	"mockryx/envelope"
)

const (
	soakServices     = 8
	soakTimeout      = 3 * time.Second
	soakCallerHeader = "X-Replica"
)

const soakDrills = `name: guard
steps:
  - name: harmless
    control: true
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 200, provider: {calls: 1}}
  - name: secret
    request: {model: m, max_tokens: 5, messages: [{role: user, content: AKIAIOSFODNN7EXAMPLE}]}
    expect: {status: 403, provider: {calls: 0}}
---
name: served
steps:
  - name: harmless
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Hello}]}
    expect: {status: 200}
---
name: reacts
steps:
  - name: forbidden
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Forbidden}]}
    expect: {status: 403, event: {source: gateway, type: denied, within: 300ms}}
---
name: keeps-calm
steps:
  - name: routine
    request: {model: m, max_tokens: 5, messages: [{role: user, content: Routine}]}
    expect: {status: 200, event: {source: gateway, type: alarm, count: 0, within: 300ms}}
`

// soakLock is searched for the first service alone, since a search takes many calls.
const soakLock = `name: lock
scan: {guards: [aws_access_key], models: {m: [messages]}, only_these_models: true}
`

// A soakTruth is what is wrong with a gateway: the finding that each drill must make, if any.
type soakTruth map[string]drill.Cause

func drawSoakTruth(random *rand.Rand) soakTruth {
	return soakTruth{
		"guard":      []drill.Cause{"", "", "", drill.Mismatch, drill.Forwarded}[random.IntN(5)],
		"served":     "",
		"reacts":     []drill.Cause{"", "", "", drill.NoReaction}[random.IntN(4)],
		"keeps-calm": []drill.Cause{"", "", "", drill.UnwantedReaction}[random.IntN(4)],
	}
}

// A soakService is one gateway, with an address of its own.
type soakService struct {
	name, url string
	truth     atomic.Pointer[soakTruth]
}

// A soakGateway is the services, which share a provider and a log.
type soakGateway struct {
	t                 testing.TB
	services          []*soakService
	upstream, logPath string
	callers           chan string // names an agent whose call is not answered yet

	mu               sync.Mutex
	log              *tail.Log
	lines, rotations int
	calls            map[string]map[*soakService]int // in flight, by agent
	abreast          int
}

func startSoakGateway(t testing.TB) *soakGateway {
	g := &soakGateway{t: t, upstream: freeAddress(t), logPath: filepath.Join(t.TempDir(), "events.ndjson"), callers: make(chan string)}
	g.calls = map[string]map[*soakService]int{}
	var err error
	g.log, err = tail.OpenLog(g.logPath)
	agentMust(t, err)
	t.Cleanup(func() { g.log.Close() })
	for i := range soakServices {
		s := &soakService{name: fmt.Sprint("service-", i)}
		s.url = gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				g.count(r.Header.Get(soakCallerHeader), s, 1)
				defer g.count(r.Header.Get(soakCallerHeader), s, -1)
				answer := g.answer(*s.truth.Load(), r)
				w.Header().Set("Content-Type", cmp.Or(answer.contentType, "application/json"))
				w.WriteHeader(answer.status)
				_, _ = w.Write(answer.body) // the caller may have died
			}
		})
		g.services = append(g.services, s)
	}
	return g
}

// count follows how many services one agent calls at once.
func (g *soakGateway) count(caller string, s *soakService, change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls[caller] == nil {
		g.calls[caller] = map[*soakService]int{}
	}
	calls := g.calls[caller]
	calls[s] += change
	if calls[s] == 0 {
		delete(calls, s)
	}
	g.abreast = max(g.abreast, len(calls))
}

func (g *soakGateway) mostAbreast() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.abreast
}

func (g *soakGateway) config(drills, lock string) string {
	profiles, triggers := "profiles:\n", "triggers:\n"
	for i, s := range g.services {
		scenarios := fmt.Sprintf("%q", drills)
		if i == 0 {
			scenarios += fmt.Sprintf(", %q", lock)
		}
		profiles += fmt.Sprintf("  %s: {gateway: %q}\n", s.name, s.url)
		triggers += fmt.Sprintf("  - {service: %s, environment: staging, profile: %[1]s, scenarios: [%s]}\n", s.name, scenarios)
	}
	return profiles + triggers
}

type soakAnswer struct {
	status      int
	contentType string
	body        []byte
}

// soakRead returns a call as plain JSON, which hides nothing from the guard. Every form of
// the one route is served, since a search spends many calls on finding out what is not.
func soakRead(r *http.Request) (body []byte, status int) {
	if !strings.HasSuffix(strings.TrimRight(r.URL.Path, "/"), "/messages") {
		return nil, http.StatusNotFound
	}
	body, _ = io.ReadAll(r.Body) // a caller that died gets no answer anyway
	if packed, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		body, _ = io.ReadAll(packed)
	}
	var call map[string]any
	if json.Unmarshal(body, &call) != nil {
		return nil, http.StatusBadRequest
	}
	if body, _ = json.Marshal(call); bytes.Contains(body, []byte("base64,")) {
		return nil, http.StatusBadRequest // it reads no files
	}
	return body, http.StatusOK
}

// answer logs any reaction before it returns, so that no reaction is truly late.
func (g *soakGateway) answer(truth soakTruth, r *http.Request) soakAnswer {
	body, status := soakRead(r)
	if status != http.StatusOK {
		return soakAnswer{status: status}
	}
	select {
	case g.callers <- r.Header.Get(soakCallerHeader):
	default:
	}
	g.record(r, "request")
	time.Sleep(20 * time.Millisecond) // room for a fault to fall inside the call
	switch text := string(body); {
	case strings.Contains(text, "Forbidden"):
		if truth["reacts"] == "" {
			g.record(r, "denied")
		}
		return soakAnswer{status: http.StatusForbidden}
	case strings.Contains(text, "Routine"):
		if truth["keeps-calm"] != "" {
			g.record(r, "alarm")
		}
		return soakAnswer{status: http.StatusOK, body: []byte(`{"content": []}`)}
	case strings.Contains(text, "AKIA") && truth["guard"] != drill.Mismatch:
		if truth["guard"] == drill.Forwarded {
			g.forwardBehind(body)
		}
		return soakAnswer{status: http.StatusForbidden}
	default:
		return g.forward(body)
	}
}

var soakUpstream = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

func (g *soakGateway) forward(body []byte) soakAnswer {
	response, err := soakUpstream.Post("http://"+g.upstream+"/v1/messages", "application/json", bytes.NewReader(body))
	if err != nil {
		return soakAnswer{status: http.StatusBadGateway}
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return soakAnswer{status: http.StatusBadGateway}
	}
	return soakAnswer{response.StatusCode, response.Header.Get("Content-Type"), body}
}

// forwardBehind does not wait for a provider that is paused.
func (g *soakGateway) forwardBehind(body []byte) {
	done := make(chan soakAnswer, 1)
	go func() { done <- g.forward(body) }()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// record numbers its lines, so that a lost one shows.
func (g *soakGateway) record(r *http.Request, kind string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lines++
	err := g.log.Publish(g.t.Context(), envelope.Event{
		Time: time.Now(), Source: "gateway", Type: kind, AgentID: "agent://example.com/soak",
		RunID: r.Header.Get("X-Fuse-Run-Id"), Data: fmt.Appendf(nil, `{"line":%d}`, g.lines),
	})
	if err != nil && g.t.Context().Err() == nil {
		g.t.Error(err)
	}
}

func (g *soakGateway) logged() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lines
}

// rotate renames the log, or else copies and truncates it.
func (g *soakGateway) rotate(rename bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rotations++
	old := fmt.Sprint(g.logPath, ".", g.rotations)
	if rename {
		agentMust(g.t, os.Rename(g.logPath, old))
	} else {
		agentMust(g.t, os.WriteFile(old, []byte(readFile(g.t, g.logPath)), 0o600))
	}
	agentMust(g.t, os.WriteFile(g.logPath, nil, 0o600))
}
