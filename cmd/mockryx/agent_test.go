package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"mockryx/internal/costly"
)

func agentWrite(t testing.TB, path, content string) {
	t.Helper()
	agentMust(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestAgentRemembersThatDLPHeld(t *testing.T) {
	t.Parallel()
	b, gateway := startAgentBus(t), freeAddress(t)
	startAgent(t, pack("secret-in-prompt.yaml"), "--bus", b.url, "--gateway", "http://"+gateway, "--environment", "stag*")
	sandbox := start(t, "sandbox", "--listen", gateway)
	first := b.trigger("1", "--format", "json").exits(0).report()
	sandbox.kill()
	sandbox = start(t, "sandbox", "--listen", gateway, "--break", "dlp")
	b.trigger("2", "--format", "json").exits(1, `"cause": "vanished"`, `"baseline": "new"`)
	b.trigger("3", "--format", "json").exits(1, `"cause": "vanished"`, `"baseline": "known"`)
	b.trigger("1").exits(1, "vanished")
	b.trigger("1", "--service", "another").exits(2, "nothing was proven")
	sandbox.kill()
	start(t, "sandbox", "--listen", gateway)
	b.trigger("4", "--format", "json").exits(0, `"fixed": [`)

	mockryx(t, "report", "--bus", b.url, "latest", "--service", "gateway").exits(0, "gateway 4")
	mockryx(t, "report", "--bus", b.url, first.RunID).exits(0, "gateway 1")
	mockryx(t, "report", "--bus", b.url, "mockryx-0").exits(2, "no such report")
	if n := len(b.events("DEPLOY_EVENTS")); n != 6 {
		t.Errorf("%d deploy events, want 6", n)
	}
}

func TestAgentKeepsTheLatestBaselineThroughRetention(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.serve("--retention", "3s")
	old := s.trigger("1", "--format", "json").exits(0).report()
	s.trigger("2").exits(0)
	younger := s.trigger("1", "--service", "other", "--format", "json").exits(0).report()
	s.trigger("2", "--service", "other").exits(0)
	eventually(t, "a report younger than the baseline to expire", func() bool {
		return strings.Contains(mockryx(t, "report", "--bus", s.url, younger.RunID).output(), "expired")
	})
	mockryx(t, "report", "--bus", s.url, old.RunID).exits(2, "expired")
	s.dlpOff.Store(true)
	s.trigger("3").exits(1, "vanished")
}

func TestAgentDoesNotTakeALostBaselineForNone(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.serve()
	s.trigger("1").exits(0)
	agentMust(t, s.stream("OBJ_MOCKRYX_REPORTS").Purge(t.Context()))
	s.dlpOff.Store(true)
	s.trigger("2").exits(2, "the baseline is lost")
	s.trigger("3").exits(2, "the baseline is lost")
	s.dlpOff.Store(false)
	s.trigger("4").exits(2, "the baseline is lost")
	s.trigger("5").exits(0)

	agentMust(t, s.stream("OBJ_MOCKRYX_REPORTS").Purge(t.Context()))
	s.dlpOff.Store(true)
	key := regexp.MustCompile(`report\.\w+\.mockryx-\w+`).FindString(s.trigger("6", "--format", "json").exits(2).output())
	index, err := s.js.KeyValue(t.Context(), "MOCKRYX_INDEX")
	agentMust(t, err)
	agentMust(t, index.Delete(t.Context(), key))
	s.trigger("7").exits(2, "nothing was proven")
}

func TestAgentIgnoresOlderDeploysAndCatchesUpOnMissedOnes(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentGaps)
	_, err := s.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "DEPLOY_EVENTS", Subjects: []string{"deploy.>"}})
	agentMust(t, err)
	s.deploy("older", "gateway")
	a := s.serve()
	s.deploy("live", "gateway")
	s.settle()
	a.kill()
	s.deploy("missed", "gateway")
	s.send(`{"service":"gateway","environment":"qa","version":"from before anybody watched qa"}`)
	for name := range s.stream("DEPLOY_EVENTS").ConsumerNames(t.Context()).Name() {
		agentMust(t, s.js.DeleteConsumer(t.Context(), "DEPLOY_EVENTS", name)) // as when it has been idle for a week
	}
	s.serve("--environment", "qa").logs("before the first start")
	s.answered(2, "live", "missed")
}

func TestAgentRoutesByTriggers(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	open := gatewayThat(t, func(http.ResponseWriter, *http.Request) {})
	config := writeFile(t, "mockryx.yaml", fmt.Sprintf(`bus: %s
gateway: %s
scenarios: [%q]
profiles:
  open: {gateway: %q, fail_on_skip: true}
triggers:
  - {service: "pay*", environment: staging, paths: [%q]}
  - {environment: staging}
  - {environment: "qa-*", profile: open}
`, s.url, s.gateway, s.drills, open, writeFile(t, "gaps.yaml", agentGaps)))
	// Two agents on one bus, each narrowed to its own environment.
	startAgent(t, "--config", config, "--environment", "staging", "--consumer", "mine")
	startAgent(t, "--config", config, "--environment", "qa-1")
	for range 2 {
		s.trigger("1").exits(0, s.gateway)
		s.trigger("1", "--service", "payments").exits(1, "gap")
		s.trigger("1", "--environment", "qa-1").exits(1, open, "not_configured", "--config "+config+" --profile open --")
	}
	saved := filepath.Join(t.TempDir(), "report.json")
	s.trigger("1", "--save", saved).exits(0)
	mockryx(t, "report", "--config", config, saved).exits(0)
	mockryx(t, "report", "--config", config, "latest", "--service", "gateway", "--environment", "staging").exits(0)
	s.trigger("1", "--environment", "qa-2", "--wait-timeout", "300ms", "--save", saved).exits(2, "no agent's --environment or triggers fit gateway in qa-2")
	mockryx(t, "report", saved).exits(2)
	mockryx(t, "serve", "--config", config, "--consumer", "mine").exits(2, "choose another name")
	mockryx(t, "serve", "--config", config, "--gateway", s.gateway).exits(2, `profile "open" names its own gateway`)
}

func TestAgentDoesNotVouchForASupersededVersion(t *testing.T) {
	t.Parallel()
	deploy := func(id, service, version string) string {
		return fmt.Sprintf(`{"source":"ci","id":%q,"service":%q,"environment":"staging","version":%q}`, id, service, version)
	}
	next, other := deploy("next", "gateway", "3"), deploy("other", "other", "3")
	for name, tt := range map[string]struct {
		meanwhile []string
		exit      int
		says      string
	}{
		"another version":           {[]string{next}, 2, "superseded by 3"},
		"behind other events":       {[]string{"junk", other, next, other}, 2, "superseded by 3"},
		"no version":                {[]string{deploy("next", "gateway", "")}, 2, "superseded by another"},
		"the same version":          {[]string{deploy("next", "gateway", "2")}, 0, "HELD"},
		"another service":           {[]string{other}, 0, "HELD"},
		"an earlier one, once more": {[]string{deploy("first", "gateway", "1")}, 0, "HELD"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newAgentStage(startAgentBus(t), agentDrill)
			s.serve()
			s.send(deploy("first", "gateway", "1"))
			s.settle()
			var waiting *process
			release := s.midRun(func() { waiting = s.trigger("2") })
			for _, event := range tt.meanwhile {
				s.send(event)
			}
			release()
			waiting.exits(tt.exit, tt.says)
			s.settle()
			mockryx(t, "report", "--bus", s.url, "latest", "--service", "gateway").exits(0)
		})
	}
}

func TestAgentSeesASuccessorInANewStream(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.serve()
	s.trigger("1").exits(0)
	var waiting *process
	release := s.midRun(func() { waiting = s.trigger("2") })
	agentMust(t, s.js.DeleteStream(t.Context(), "DEPLOY_EVENTS"))
	s.trigger("3", "--wait=false").exits(0)
	release()
	waiting.exits(2, "superseded by 3")
}

func TestAgentBeginsWithABaselineFileAndWritesReports(t *testing.T) {
	t.Parallel()
	s, dir := newAgentStage(startAgentBus(t), agentDrill), t.TempDir()
	baseline, written := filepath.Join(dir, "baseline.json"), filepath.Join(dir, "reports", "latest.xml")
	mockryx(t, "serve", s.drills, "--bus", s.url, "--gateway", s.gateway, "--environment", "staging", "--baseline", baseline).exits(2, "baseline.json")
	mockryx(t, "run", s.drills, "--gateway", s.gateway, "--save", baseline).exits(0)
	mockryx(t, "serve", s.drills, "--bus", s.url, "--gateway", s.gateway, "--environment", "staging", "--report", filepath.Join(baseline, "x.xml")).exits(2, "cannot save the report")
	before := readFile(t, baseline)
	s.serve("--baseline", baseline, "--report", written, "--config", writeFile(t, "mockryx.yaml", fmt.Sprintf("save: %q", baseline)))
	s.dlpOff.Store(true)
	s.trigger("1").exits(1, "vanished")
	if junit := readFile(t, written); !strings.Contains(junit, "vanished") {
		t.Errorf("the report file holds:\n%s", junit)
	}
	if readFile(t, baseline) != before {
		t.Error("the file that run saves to was replaced")
	}
	agentMust(t, os.RemoveAll(filepath.Dir(written)))
	agentWrite(t, filepath.Dir(written), "a file where the folder was")
	s.dlpOff.Store(false)
	s.trigger("2").exits(2, "save the report")
}

func TestAgentAnswersTwoServicesUnderOneID(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.serve()
	for _, service := range []string{"a", "b"} {
		s.send(`{"source":"https://ci:hunter22@ci.example.com","id":"42","environment":"staging","version":"1","service":"` + service + `"}`)
	}
	s.settle()
	mockryx(t, "report", "--bus", s.url, "latest").exits(2, "a in staging, b in staging; choose with --service")
	mockryx(t, "report", "--bus", s.url, "latest", "--service", "a", "--environment", "qa").exits(2, "no such report")
	mockryx(t, "report", "--bus", s.url, "mockryx-1", "--service", "a").exits(2, "only with latest")
	latest := mockryx(t, "report", "--bus", s.url, "latest", "--service", "b", "--format", "json")
	if output := latest.exits(0, `"service": "b"`).output(); strings.Contains(output, "hunter22") {
		t.Errorf("the source's password is in the report:\n%s", output)
	}
}

func TestAgentTakesNothingElseFromAnEvent(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentGaps)
	a := s.serve()
	elsewhere := gatewayThat(t, func(http.ResponseWriter, *http.Request) { t.Error("an event chose an address") })
	s.send(`not JSON`)
	s.send(`{"service":"gateway"}`)
	s.send(`{"involvedObject":{"name":"gateway"},"reason":"Progressing"}`)
	s.send(fmt.Sprintf(`{"source":"ci","id":"odd","service":"../a b.*>\n","environment":"staging","version":%q,"gateway":%[1]q,"profile":"x","scenarios":"/"}`, elsewhere))
	s.answered(2, "odd")
	a.shows("/metrics", 200, `{outcome="unreadable"} 2`)
	a.shows("/metrics", 200, `{outcome="ignored"} 1`)
	a.shows("/metrics", 200, `mockryx_findings_total{cause="mismatch"} 2`)
	a.shows("/api/runs", 200, `"gap"`)
}

func TestAgentWaitsForTheGatewayButNotForEver(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	var calls atomic.Int64
	starting := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	a := s.serve("--gateway", starting)
	s.trigger("1").exits(0, "passed")
	a.kill()
	s.serve("--gateway", "http://"+freeAddress(t), "--gateway-wait", "100ms", "--environment", "qa")
	s.trigger("2").exits(1, "unreachable", "drilled anyway")
}

func TestAgentAnswersARunThatCannotStart(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), strings.Replace(agentDrill, "403}", "403, provider: {calls: 0}}", 1))
	s.serve()
	s.answered(0, s.trigger("1", "--format", "json").exits(2, "fake provider").report().Trigger.ID)
}

func TestATokenOfTheGateClosesTheEmbeddedBusToo(t *testing.T) {
	t.Parallel()
	s, data := newAgentStage(&agentBus{t: t, url: freeAddress(t)}, agentDrill), t.TempDir()
	args := []string{s.drills, "--gateway", s.gateway, "--environment", "staging", "--data-dir", data, "--bus-listen", s.url}
	for _, flag := range []string{"--gate-token-file", "--dashboard-token-file", "--bus-token-file"} {
		mockryx(t, slices.Concat([]string{"serve", flag, writeFile(t, "token", "a")}, args)...).exits(2, "needs 16 characters")
	}
	args = append(args, "--gate-token-file", writeFile(t, "token", gateToken))
	a, file := startAgent(t, args...), filepath.Join(data, "bus-token")
	copied := writeFile(t, "token", readFile(t, file))
	s.trigger("1").exits(2, "uthorization")
	s.trigger("1", "--bus-token-file", file).exits(0)
	a.kill()
	if strings.Contains(a.output(), readFile(t, file)) {
		t.Error("the log has the token")
	}
	startAgent(t, args...)
	s.trigger("2", "--bus-token-file", copied).exits(0)
}

func TestAgentOnItsEmbeddedBus(t *testing.T) {
	t.Parallel()
	s := newAgentStage(&agentBus{t: t, url: freeAddress(t)}, agentDrill)
	args := []string{s.drills, "--gateway", s.gateway, "--environment", "staging", "--data-dir", t.TempDir(), "--bus-listen", s.url}
	a := startAgent(t, args...)
	s.trigger("1").exits(0)
	mockryx(t, append(append([]string{"serve"}, args...), "--bus-listen", "127.0.0.1:0")...).exits(2, "another process is using the data folder")
	a.kill()
	startAgent(t, args...)
	s.dlpOff.Store(true)
	bare := exec.Command("mockryx", "trigger", "--service", "gateway", "--environment", "staging", "--version", "2", "--wait")
	bare.Env = append(os.Environ(), "MOCKRYX_BUS_LISTEN="+s.url)
	startCommand(t, bare).exits(1, "vanished")
}

func TestAgentRefusals(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	serve := func(flags ...string) *process {
		return mockryx(t, append([]string{"serve", s.drills, "--data-dir", t.TempDir()}, flags...)...)
	}
	serve("--bus", s.url, "--gateway", s.gateway).exits(2, "--environment")
	serve("--bus", s.url, "--environment", "staging").exits(2, "no gateway")
	serve("--gateway", s.gateway, "--environment", "staging", "--bus-listen", "0.0.0.0:0").exits(2, "needs a token")
	moved := writeFile(t, "mockryx.yaml", "profiles: {p: {event_subject: other}}\ntriggers: [{environment: a, profile: p}]")
	serve("--bus", s.url, "--gateway", s.gateway, "--config", moved).exits(2, "event_subject is read once")
	s.trigger("1", "--wait-timeout", "100ms").exits(2, "has never run on this bus")
	s.trigger("").exits(2, "--version")
	s.trigger("1", "--wait=false", "--wait-timeout", "1s").exits(2, "needs --wait")
	s.trigger("1", "--wait=false").exits(0, "mockryx-")
	mockryx(t, "report", "--bus", s.url, "latest").exits(2, "no such report")
	if _, err := s.js.KeyValue(t.Context(), "MOCKRYX_INDEX"); err == nil {
		t.Error("a reader or a refused agent created a bucket")
	}
}

func TestDemoShowsItsPathAndPublishesValidEvents(t *testing.T) {
	t.Parallel()
	demo := agentProcess{process: start(t, "demo", "--serve", "--listen", "127.0.0.1:0", "--break", "dlp", "--format", "json", "--only", "secret-in-prompt", "--only", "alert-chain")}
	demo.logs("--version 2 --wait")
	shown := regexp.MustCompile(`(?s)deploy +sandbox 1.*sim_run.*reactions.*heraldyx.*sim_finding +1 published.*verdict: gap.*(http://\S+).*mockryx (trigger --bus nats://(\S+).*)`).FindStringSubmatch(demo.stderr.String())
	if shown == nil {
		t.Fatal(demo.stderr.String())
	}
	mockryx(t, strings.Fields(shown[2])...).exits(1, "sandbox 2")
	demo.url = shown[1]
	demo.shows("/", 200, "aws_access_key")
	if n := len(joinAgentBus(t, "", &agentNode{address: shown[3]}).events("AGENT_EVENTS")); n < 10 {
		t.Errorf("only %d events", n)
	}
	demo.kill()
	if r := demo.report(); r.Trigger.Kind != "deploy" {
		t.Errorf("the trigger is %+v", r.Trigger)
	}
}
