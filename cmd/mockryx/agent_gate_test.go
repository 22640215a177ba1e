//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const gateToken = "example-gate-token"

// serveGate starts an agent for staging with the gate's routes.
func (s *agentStage) serveGate(flags ...string) agentProcess {
	s.t.Helper()
	return s.serve(append(flags, "--gate-token-file", writeFile(s.t, "token", gateToken+"\n"))...)
}

// A gateAnswer has status 0 if none came.
type gateAnswer struct {
	status int
	body   string
}

func (g gateAnswer) field(name string) string { return gjson.Get(g.body, name).String() }

// is returns the run's id.
func (g gateAnswer) is(t testing.TB, status int, text string) string {
	t.Helper()
	if g.status != status || !strings.Contains(g.body, text) || strings.Contains(g.body, gateToken) {
		t.Fatalf("got %d %s, want %d with %q and no token", g.status, g.body, status, text)
	}
	return g.field("run_id")
}

// askGate takes headers as names and values in turn.
func askGate(ctx context.Context, method, url, body string, headers ...string) gateAnswer {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return gateAnswer{body: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return gateAnswer{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return gateAnswer{response.StatusCode, string(text)}
}

// flaggerHook is what Flagger sends for a pre-rollout hook.
func flaggerHook(service, checksum string) string {
	return fmt.Sprintf(`{"name":%q,"namespace":"llm","phase":"Progressing","checksum":%q,"metadata":{"environment":"staging","token":%q}}`, service, checksum, gateToken)
}

func plainDeploy(service, environment, version string) string {
	return fmt.Sprintf(`{"service":%q,"environment":%q,"version":%q}`, service, environment, version)
}

func (a agentProcess) flagger(checksum string) gateAnswer {
	return askGate(a.t.Context(), http.MethodPost, a.url+"/gate/flagger", flaggerHook("gateway", checksum))
}

func (a agentProcess) post(path, body string) gateAnswer {
	return askGate(a.t.Context(), http.MethodPost, a.url+path, body, "Authorization", "Bearer "+gateToken)
}

// flaggerLater asks in the background.
func (a agentProcess) flaggerLater(checksum string) (answer func() gateAnswer) {
	answer = sync.OnceValue(func() gateAnswer { return a.flagger(checksum) })
	go answer()
	return answer
}

// flaggerGivesUp asks while a run is stalled, and hangs up with no answer.
func (a agentProcess) flaggerGivesUp(checksum string) {
	a.t.Helper()
	soon, cancel := context.WithTimeout(a.t.Context(), 500*time.Millisecond)
	defer cancel()
	askGate(soon, http.MethodPost, a.url+"/gate/flagger", flaggerHook("gateway", checksum)).is(a.t, 0, "deadline")
}

func TestGateGivesFlagger200OnlyForARunThatExits0(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	one, other := s.serveGate(), s.serveGate()
	first := one.flagger("aaa").is(t, 200, `"held"`)
	mockryx(t, "report", "--bus", s.url, first).exits(0, "gateway aaa")
	s.wantCalls(1)

	// The guard is removed, and the checksum stays.
	s.dlpOff.Store(true)
	other.flagger("aaa").is(t, 412, `"gap"`)
	second := other.flagger("bbb").is(t, 412, `"gap"`)
	one.flagger("bbb").is(t, 412, second+`","drill":"secret"`)
	s.wantCalls(3)
	// The rollback has not brought the guardrail back.
	if one.flagger("aaa").is(t, 412, `"gap"`) == second {
		t.Error("one run has answered two checksums")
	}
	s.dlpOff.Store(false)
	one.flagger("bbb").is(t, 200, `"held"`)
	if other.flagger("aaa").is(t, 200, `"held"`) == first {
		t.Error("a rollback got the verdict of the first rollout")
	}
	s.wantCalls(6)
	if n := len(s.events("DEPLOY_EVENTS")); n != 6 { // and each fits the published schema
		t.Errorf("%d deploys, want 6", n)
	}
}

func TestGateForgetsAVerdictAfterAnyOtherDeploy(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serveGate()
	for name, announce := range map[string]func(){
		"another version on another subject": func() { s.send(plainDeploy("gateway", "staging", "bbb")) },
		"the same version":                   func() { s.send(plainDeploy("gateway", "staging", "aaa")) },
		"a trigger":                          func() { s.trigger("aaa", "--wait=false").exits(0) },
		"a new stream":                       func() { agentMust(t, s.js.DeleteStream(t.Context(), "DEPLOY_EVENTS")) },
	} {
		t.Log(name)
		a.flagger("reset").is(t, 200, "held")
		s.dlpOff.Store(true)
		gap := a.flagger("aaa").is(t, 412, "gap")
		s.dlpOff.Store(false)
		s.trigger("1", "--service", "other").exits(0)
		a.flagger("aaa").is(t, 412, gap)
		// The other deploy has no verdict yet when the gate is asked.
		s.stall.Lock()
		announce()
		answer := a.flaggerLater("aaa")
		time.Sleep(100 * time.Millisecond) // a reused verdict would come in this time; the right answer does not depend on it
		s.stall.Unlock()
		answer().is(t, 200, "held")
	}
}

func TestGateForgetsAVerdictOnceItsSettingsOrTheVersionChange(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	var runs liveText
	runs.Store("aaa")
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Version", runs.String())
		if r.Method == http.MethodPost && !s.dlpOff.Load() {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	first := s.serveGate()
	first.flagger("aaa").is(t, 200, "held")
	first.kill()
	s.dlpOff.Store(true)
	restarted := s.serveGate("--gateway", gateway, "--gateway-wait", "1s", "--config", writeFile(t, "mockryx.yaml", "version_from: {path: /, header: x-version}"))
	gap := restarted.flagger("aaa").is(t, 412, "gap")
	restarted.flagger("aaa").is(t, 412, gap)
	runs.Store("bbb")
	restarted.flagger("aaa").is(t, 412, `reports \"bbb`)
	// That told nothing about the guardrails, so a retry is drilled.
	runs.Store("aaa")
	s.dlpOff.Store(false)
	restarted.flagger("aaa").is(t, 200, "held")
}

func TestGateDrillsAgainAfterAnOutage(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	var up atomic.Bool
	gateway := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusForbidden)
	})
	a := s.serveGate("--gateway", gateway, "--gateway-wait", "1s")
	a.flagger("aaa").is(t, 412, "gap")
	up.Store(true)
	a.flagger("aaa").is(t, 200, "held")
}

func TestGateJoinsARunInProgress(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	one, other := s.serveGate(), s.serveGate()
	impatient, hangUp := context.WithCancel(t.Context())
	var answers []func() gateAnswer
	release := s.midRun(func() {
		go askGate(impatient, http.MethodPost, one.url+"/gate/flagger", flaggerHook("gateway", "aaa"))
	})
	hangUp()
	for range 4 {
		answers = append(answers, one.flaggerLater("aaa"), other.flaggerLater("aaa"))
	}
	one.flaggerGivesUp("aaa")
	other.flaggerGivesUp("aaa")
	release()
	run := answers[0]().is(t, 200, "held")
	for _, answer := range answers {
		answer().is(t, 200, run)
	}
	s.wantCalls(1)

	// Replicas that are asked at one moment announce one deploy.
	release = s.midRun(func() {
		answers = []func() gateAnswer{one.flaggerLater("bbb"), other.flaggerLater("bbb"), one.flaggerLater("bbb"), other.flaggerLater("bbb")}
	})
	one.flaggerGivesUp("bbb")
	other.flaggerGivesUp("bbb")
	release()
	for _, answer := range answers {
		answer().is(t, 200, answers[0]().field("run_id"))
	}
	s.wantCalls(2)
}

func TestGateKeepsAPassForOneWhoGaveUp(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serveGate()
	impatient, hangUp := context.WithCancel(t.Context())
	release := s.midRun(func() { go askGate(impatient, http.MethodPost, a.url+"/gate/flagger", flaggerHook("gateway", "aaa")) })
	hangUp()
	time.Sleep(time.Second) // in which the agent sees it leave
	release()
	s.settle()
	kept := a.flagger("aaa").is(t, 200, "held")
	s.wantCalls(1)
	if a.flagger("aaa").is(t, 200, "held") == kept {
		t.Error("a pass was handed out twice")
	}
}

func TestGateFailsARolloutThatWasOvertaken(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serveGate()
	var first func() gateAnswer
	release := s.midRun(func() { first = a.flaggerLater("aaa") })
	second := a.flaggerLater("bbb")
	eventually(t, "the second deploy", func() bool { return s.count("DEPLOY_EVENTS") == 2 })
	rollback := a.flaggerLater("aaa")
	eventually(t, "the rollback to be a deploy of its own", func() bool { return s.count("DEPLOY_EVENTS") == 3 })
	release()
	first().is(t, 412, "superseded by bbb")
	second().is(t, 412, "superseded by aaa")
	rollback().is(t, 200, "held")
}

func TestGateAnswersWhileItsAgentStops(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	var answer func() gateAnswer
	patient := s.serveGate()
	release := s.midRun(func() { answer = patient.flaggerLater("aaa") })
	agentMust(t, patient.Process.Signal(syscall.SIGTERM))
	patient.shows("/readyz", http.StatusServiceUnavailable, "shutting down")
	release()
	answer().is(t, 200, "held")

	hasty := s.serveGate("--drain-timeout", "10ms")
	release = s.midRun(func() { answer = hasty.flaggerLater("bbb") })
	agentMust(t, hasty.Process.Signal(syscall.SIGTERM))
	answer().is(t, 503, "no verdict yet")
	release()

	// The next agent takes over the deploy, and the gate joins that run for as long as it lasts.
	var a agentProcess
	release = s.midRun(func() { a = s.serveGate() })
	a.flaggerGivesUp("bbb")
	if n := s.count("DEPLOY_EVENTS"); n != 2 {
		t.Errorf("%d deploys, want 2", n)
	}
	release()
	a.flagger("bbb").is(t, 200, "held")
	s.nodes[0].stop()
	a.flagger("bbb").is(t, 503, "bus")
	a.post("/gate/argo", plainDeploy("gateway", "staging", "bbb")).is(t, 503, "bus")
	a.post("/api/deploys", plainDeploy("gateway", "staging", "bbb")).is(t, 503, "bus")
}

func TestGateForArgoAndForPipelines(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	a, token := s.serveGate(), writeFile(t, "token", gateToken)
	trigger := func(version string, flags ...string) *process {
		return start(t, append([]string{"trigger", "--url", a.url, "--gate-token-file", token, "--service", "gateway", "--environment", "staging", "--version", version}, flags...)...)
	}
	a.post("/gate/argo", "\ufeff"+`{"service":"gateway","environment":"staging","version":1.10}`).is(t, 200, `{"verdict":"held","exit_code":0,"run_id":"mockryx-`)
	mockryx(t, "report", "--bus", s.url, "latest").exits(0, "gateway 1.10")
	run := a.post("/api/deploys", plainDeploy("gateway", "staging", "2")).is(t, 202, "run_id")
	s.settle()
	mockryx(t, "report", "--bus", s.url, run).exits(0, "gateway 2")
	run = strings.TrimSpace(trigger("3").exits(0).stdout.String())
	s.settle()
	mockryx(t, "report", "--bus", s.url, run).exits(0, "gateway 3")
	trigger("3", "--wait").exits(0, "HELD")

	s.dlpOff.Store(true)
	if r := trigger("3", "--wait", "--format", "json").exits(1, "vanished").report(); r.Trigger.Version != "3" {
		t.Errorf("the report is of %+v", r.Trigger)
	}
	a.post("/gate/argo", plainDeploy("gateway", "staging", "3")).is(t, 200, `{"verdict":"gap","exit_code":1,`)
	release := s.midRun(func() { trigger("4", "--wait", "--wait-timeout", "300ms").exits(2, "no agent answered within 300ms") })
	release()

	// A report that is waited for comes through a restart of the agent.
	s.settle()
	var waiting *process
	release = s.midRun(func() { waiting = trigger("5", "--wait") })
	eventually(t, "the trigger to wait", func() bool { return strings.Contains(waiting.output(), "waiting for run") })
	agentMust(t, a.Process.Signal(syscall.SIGTERM))
	a.shows("/readyz", http.StatusServiceUnavailable, "shutting down")
	agentMust(t, waiting.Process.Signal(syscall.SIGSTOP))
	release()
	a.exits(0)
	agentMust(t, waiting.Process.Signal(syscall.SIGCONT))
	s.serveGate("--http", strings.TrimPrefix(a.url, "http://"))
	waiting.exits(1, "gateway 5")

	trigger("6", "--environment", "production").exits(2, "422", "* in staging")
	trigger("6", "--gate-token-file", writeFile(t, "token", "another")).exits(2, "401")
	trigger("6", "--url", "").exits(2, "--url needs an address")
	trigger("6", "--bus", s.url).exits(2, "in place of --bus")
	trigger("6", "--url", s.gateway, "--wait").exits(2, "is that the --http address")
	moved := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, a.url+"/api/deploys", http.StatusTemporaryRedirect)
	})
	trigger("6", "--url", moved).exits(2, "307")
}

func TestGateRefusals(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	token := writeFile(t, "token", gateToken)
	a := s.serve("--gate-token-file", token)
	hook, deploy, auth := flaggerHook("gateway", "aaa"), plainDeploy("gateway", "staging", "1"), []string{"Authorization", "Bearer " + gateToken}
	for _, tt := range []struct {
		name, route, body string
		headers           []string
		status            int
		says              string
	}{
		{"no token", "POST /api/deploys", deploy, nil, 401, "token"},
		{"no token for a report", "GET /api/deploys/mockryx-1", "", nil, 401, "token"},
		{"a longer token", "POST /gate/argo", deploy, []string{"Authorization", "Bearer " + gateToken + "x"}, 401, "token"},
		{"an empty token", "POST /gate/flagger", strings.Replace(hook, gateToken, "", 1), nil, 401, "token"},
		{"the latest report", "GET /api/deploys/latest", "", auth, 404, "not a run id"},
		{"Argo's default method", "GET /gate/argo", "", auth, 404, "POST /gate/argo"},
		{"a slip in the path", "POST /gate/flagger/", hook, nil, 404, "POST /gate/flagger"},
		{"a form", "POST /gate/flagger", hook, []string{"Content-Type", "text/plain"}, 415, "application/json"},
		{"cut JSON", "POST /gate/flagger", hook[:len(hook)-1], nil, 400, "JSON"},
		{"a list", "POST /gate/argo", "[" + deploy + "]", auth, 400, "JSON object"},
		{"too much", "POST /gate/flagger", hook + strings.Repeat(" ", 64<<10), nil, 413, "64 KiB"},
		{"a long name", "POST /gate/argo", plainDeploy(strings.Repeat("s", 1025), "staging", "1"), auth, 400, "1024 bytes"},
		{"no version", "POST /gate/argo", plainDeploy("gateway", "staging", " "), auth, 400, "version"},
		{"no checksum", "POST /gate/flagger", flaggerHook("other", ""), nil, 400, "checksum"},
		{"no environment", "POST /gate/flagger", strings.Replace(hook, "environment", "env", 1), nil, 400, "metadata.environment"},
		{"a confirm-rollout hook", "POST /gate/flagger", strings.Replace(hook, "Progressing", "Succeeded", 1), nil, 422, "pre-rollout"},
		{"no trigger", "POST /gate/flagger", strings.Replace(hook, "staging", gateToken, 1), nil, 422, "* in staging"},
		{"no trigger for Argo", "POST /gate/argo", plainDeploy("gateway", "production", "1"), auth, 422, "* in staging"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			method, path, _ := strings.Cut(tt.route, " ")
			askGate(t.Context(), method, a.url+path, tt.body, tt.headers...).is(t, tt.status, tt.says)
		})
	}
	if n := s.count("DEPLOY_EVENTS"); n > 0 || strings.Contains(a.output(), gateToken) {
		t.Errorf("%d deploys were announced, and the log is:\n%s", n, a.output())
	}

	// Any agent on the bus takes a deploy that another will drill.
	off := startAgent(t, s.drills, "--bus", s.url, "--gateway", s.gateway, "--environment", "qa")
	off.flagger("aaa").is(t, 404, "--gate-token-file")
	a.post("/gate/argo", plainDeploy("gateway", "qa", "1")).is(t, 200, "held")

	agentWrite(t, token, "rotated")
	eventually(t, "the old token to be refused", func() bool { return a.post("/gate/argo", "{}").status == 401 })
	askGate(t.Context(), http.MethodPost, a.url+"/gate/argo", deploy, "Authorization", "bearer rotated").is(t, 200, "held")
}
