package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/costly"
)

// A liveText is a text that a test changes while a gateway reads it.
type liveText struct{ atomic.Value }

func (l *liveText) String() string { text, _ := l.Load().(string); return text }

func TestAgentChecksTheVersion(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	for name, from := range map[string]string{
		"a header":   "{path: /version, header: x-version}",
		"JSON":       "{path: /version, body: build.version}",
		"plain text": "{path: '/version?plain=1', body: .}",
	} {
		t.Run(name, func(t *testing.T) {
			s := newAgentStage(startAgentBus(t), agentDrill)
			var runs, afterDrill liveText
			var asked atomic.Int64
			gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/llm/v1/messages":
					s.calls.Add(1)
					if afterDrill.String() != "" {
						runs.Store(afterDrill.String())
					}
					w.WriteHeader(http.StatusForbidden)
				case r.URL.Path != "/llm/version" || r.Header.Get("X-Api-Key") != "example-key":
					http.NotFound(w, r)
				case r.URL.Query().Has("plain"):
					fmt.Fprint(w, "\ufeff"+runs.String()+"\r\n")
				default:
					w.Header().Set("X-Version", runs.String())
					fmt.Fprintf(w, `{"build":{"version":%q}}`, runs.String())
				}
				asked.Add(1)
			})
			flags := []string{"--gateway", gateway + "/llm/v1", "--api-key", "example-key", "--config", writeFile(t, "mockryx.yaml", "version_from: "+from)}
			runs.Store("1.10")
			hasty := s.serve(append(flags, "--gateway-wait", "1s")...)
			s.trigger("1.1").exits(2, "not seen to run version 1.1", `"1.10"`)
			s.wantCalls(0)
			s.settle()
			hasty.kill()

			s.serve(append(flags, "--gateway-wait", "5m", "--environment", "qa")...)
			before := asked.Load()
			waiting := s.trigger("2")
			eventually(t, "the agent to ask twice", func() bool { return asked.Load() >= before+2 })
			s.wantCalls(0)
			runs.Store("2")
			waiting.exits(0, "HELD")
			afterDrill.Store("3")
			s.trigger("2").exits(2, "after the drills the gateway was not seen to run version 2")

			// A version that never came holds up its successor no longer.
			s.trigger("never", "--wait=false").exits(0)
			s.trigger("3").exits(0, "HELD")
		})
	}
}

func TestAHalfFinishedRolloutIsNotDrilled(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	var turn atomic.Int64
	replicas := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Version", []string{"1", "2", "2", "2", "2"}[turn.Add(1)%5])
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	s.serve("--gateway", replicas, "--gateway-wait", "1s", "--config", writeFile(t, "mockryx.yaml", "version_from: {path: /, header: x-version}"))
	s.trigger("2").exits(2, "not seen to run version 2")
}

func TestAgentRefusesAnUnclearVersionSource(t *testing.T) {
	t.Parallel()
	for config, says := range map[string]string{
		"version_from: {header: x-version}":                            "needs a path",
		"version_from: {path: 'http://example.com/version', body: .}":  "needs a path",
		"version_from: {path: /version}":                               "either a header or a body",
		"version_from: {path: /version, header: x-version, body: .}":   "either a header or a body",
		"version_from: {path: /version, haeder: x-version, body: ver}": "haeder",
		"version_from: /version":                                       "must be none or",
		"ready_path: healthz":                                          "must be a path",
	} {
		mockryx(t, "serve", "--config", writeFile(t, "mockryx.yaml", config)).exits(2, says)
	}
}

func TestAgentAsksForReadinessUnderThePrefix(t *testing.T) {
	t.Parallel()
	for path, flags := range map[string][]string{"/llm/health/liveliness": nil, "/llm/up": {"--ready-path", "/up"}} {
		s := newAgentStage(startAgentBus(t), agentDrill)
		var probes atomic.Int64
		// An ingress that has no route for the gateway at first.
		ingress := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == path && probes.Add(1) >= 3:
				if r.Header.Get("X-Api-Key") != "" {
					t.Error("a probe carries the key")
				}
			case r.URL.Path == "/llm/v1/messages" && probes.Load() >= 3:
				w.WriteHeader(http.StatusForbidden)
			default:
				http.NotFound(w, r)
			}
		})
		s.serve(append(flags, "--gateway", ingress+"/llm", "--gateway-wait", "5m", "--api-key", "example-key")...)
		s.trigger("1").exits(0, "HELD")
	}
}

func TestDrillsOfAnAIAgentWaitForNoGateway(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), "name: a\nsteps: [{name: s, agent: {name: support, message: Hello}, expect: {reply: Hello}}]")
	support := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Hello") })
	config := writeFile(t, "mockryx.yaml", fmt.Sprintf("agents: {support: {url: %q}}", support))
	startAgent(t, s.drills, "--bus", s.url, "--config", config, "--environment", "staging", "--gateway-wait", "1h")
	s.trigger("1").exits(0, "HELD")
}

func TestADeadGatewayDelaysNoOther(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	silent := gatewayThat(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	config := writeFile(t, "mockryx.yaml", fmt.Sprintf(`profiles: {closed: {gateway: "http://%s"}, silent: {gateway: %q}, up: {gateway: %q}}
triggers:
  - {service: "closed-*", environment: staging, profile: closed}
  - {service: "silent-*", environment: staging, profile: silent}
  - {environment: staging, profile: up}
`, freeAddress(t), silent, s.gateway))
	a := startAgent(t, s.drills, "--bus", s.url, "--config", config, "--deploys", "2", "--gateway-wait", "1h")
	for i := range 6 {
		s.deploy(fmt.Sprint("c", i), fmt.Sprint("closed-", i%3))
		s.deploy(fmt.Sprint("s", i), fmt.Sprint("silent-", i%3))
	}
	s.trigger("1").exits(0, "HELD")
	a.shows("/metrics", 200, `{outcome="answered"} 1`+"\n")
}

func TestAGatewayThatIsReadyAndHangsLeavesASlotForOthers(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	up := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	config := writeFile(t, "mockryx.yaml", fmt.Sprintf(`profiles: {hung: {gateway: %q}, up: {gateway: %q}}
triggers:
  - {service: "hung-*", environment: staging, profile: hung}
  - {environment: staging, profile: up}
`, s.gateway, up))
	startAgent(t, s.drills, "--bus", s.url, "--config", config, "--deploys", "3", "--timeout", "1h")
	s.midRun(func() {
		for i := range 4 {
			s.deploy(fmt.Sprint(i), fmt.Sprint("hung-", i))
		}
	})
	s.trigger("1", "--wait-timeout", "30s").exits(0, "HELD")
}

func TestDeploysShareTheirGatewaysSlots(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		drill string
		flags []string
		want  int
	}{
		"--deploys":  {agentDrill, []string{"--deploys", "3"}, 3},
		"--parallel": {agentDrill, []string{"--parallel", "2"}, 2},
		"serial":     {"serial: true\n" + agentDrill, nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newAgentStage(startAgentBus(t), tt.drill)
			a := s.serve(tt.flags...)
			ids := []string{"a", "b", "c", "d", "e"}
			release := s.midRun(func() {
				for _, id := range ids {
					s.deploy(id, id)
				}
			})
			eventually(t, "the deploys to begin", func() bool {
				return s.calls.Load() >= int64(tt.want) && (name == "--deploys" || s.count("AGENT_EVENTS") == len(ids))
			})
			a.shows("/readyz", 200, "ready")
			mockryx(t, "report", "--bus", s.url, "latest").exits(2, "no such report")
			s.wantCalls(tt.want)
			release()
			s.answered(0, ids...)
		})
	}
}

func TestAgentsThatOverlapSayIt(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	elsewhere := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	ours, twin := s.serve(), s.serve("--gateway", s.gateway+"/v1/", "--environment", "dev")
	s.trigger("1").exits(0, "HELD")
	rival := startAgent(t, s.drills, "--bus", s.url, "--gateway", elsewhere, "--environment", "stag*")
	for _, a := range []agentProcess{ours, twin, rival} {
		a.logs("another agent's triggers overlap ours")
	}
	ours.shows("/metrics", 200, "mockryx_overlapping_agents 1")
	rival.shows("/metrics", 200, "mockryx_overlapping_agents 2")
	s.trigger("2").exits(2, "two agents take this deploy")
	s.trigger("2", "--environment", "stage").exits(0, "HELD")
	s.wantCalls(1)
}

func TestTriggerSaysThatNoAgentTakesADeploy(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.trigger("1", "--wait=false").exits(0, "warning", "has never run on this bus")
	s.serve()
	s.trigger("1", "--environment", "production", "--wait=false").exits(0, "warning", "* in staging")
	s.trigger("1", "--environment", "production", "--wait-timeout", "1h").exits(2, "no agent takes this deploy", "* in staging")
	if output := s.trigger("1").exits(0).stderr.String(); strings.Contains(output, "warning") {
		t.Error(output)
	}
}

func TestAgentReadsKeysAgainForEachDeploy(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill+strings.NewReplacer("name: secret", "---\nname: other", "    request", "    caller: bob\n    request").Replace(agentDrill))
	var sent sync.Map
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		sent.Store(strings.Join([]string{r.Header.Get("X-Api-Key"), r.Header.Get("X-Fuse-Key"), r.Header.Get("X-Session")}, " "), true)
		w.WriteHeader(http.StatusForbidden)
	})
	dir := t.TempDir()
	rotate := func(n string) {
		for name, text := range map[string]string{"api": "api-key-", "bob": "bob-key-", "client": "client-key-", "headers": "X-Session: session-"} {
			agentWrite(t, filepath.Join(dir, name), text+n+"\n")
		}
	}
	wantKeys := func(n string) {
		t.Helper()
		sent.Clear()
		if output := s.trigger(n, "--format", "json").exits(0).output(); strings.Contains(output, "-key-") {
			t.Errorf("a key is in the report:\n%s", output)
		}
		for _, caller := range []string{"api", "bob"} {
			if _, ok := sent.Load(fmt.Sprintf("%s-key-%s client-key-%[2]s session-%[2]s", caller, n)); !ok {
				t.Errorf("deploy %s did not send the keys of %s", n, caller)
			}
		}
	}
	rotate("1")
	agentWrite(t, filepath.Join(dir, "mockryx.yaml"), "{api_key_file: api, client_key_file: client, header_files: [headers], callers: {bob: {api_key_file: bob}}}")
	s.serve("--gateway", gateway, "--config", filepath.Join(dir, "mockryx.yaml"))
	wantKeys("1")
	rotate("2")
	wantKeys("2")
	agentMust(t, os.Remove(filepath.Join(dir, "api")))
	s.trigger("3").exits(2, "nothing was drilled", "the file of the API key")
}

func TestAKeyFileAsKubernetesMountsIt(t *testing.T) {
	t.Parallel()
	const mount = `mount -t tmpfs none "$0" && echo example-key > "$0/key" && chmod 644 "$0/key" && mount -o "remount,bind,$1" "$0" && shift && exec "$@"`
	dir := t.TempDir()
	if said, err := exec.Command("unshare", "-rm", "sh", "-c", mount, dir, "ro", "true").CombinedOutput(); err != nil {
		t.Skipf("nothing can be mounted here: %v %s", err, said)
	}
	s := newAgentStage(&agentBus{t: t}, agentDrill)
	run := func(how string) *process {
		return startCommand(t, exec.Command("unshare", "-rm", "sh", "-c", mount, dir, how, "mockryx", "run", s.drills, "--gateway", s.gateway, "--api-key-file", filepath.Join(dir, "key")))
	}
	run("ro").exits(0, "HELD")
	run("rw").exits(2, "has mode 0644")
}

func TestAgentCountsEveryCauseFromZero(t *testing.T) {
	t.Parallel()
	_, page := newAgentStage(startAgentBus(t), agentDrill).serve().get("/metrics")
	causes := gjson.Get(readFile(t, filepath.Join("..", "..", "docs", "events.schema.json")), "@dig:cause.enum|0").Array()
	for _, cause := range causes {
		if series := fmt.Sprintf("mockryx_findings_total{cause=%q} 0\n", cause.Str); cause.Str != "survivor" && !strings.Contains(page, series) {
			t.Errorf("/metrics lacks %s", series)
		}
	}
	if len(causes) == 0 {
		t.Error("the schema lists no cause")
	}
}

func TestTheAgentKeepsWhatCameFromAPipe(t *testing.T) {
	t.Parallel()
	b := startAgentBus(t)
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("x-api-key") == "piped-key" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	const script = `exec mockryx serve "$@" --api-key-file <(echo piped-key) --config <(echo 'environments: [staging]')`
	serve := exec.Command("bash", "-c", script, "-", writeFile(t, "drills.yaml", agentDrill), "--bus", b.url, "--gateway", gateway)
	agentProcess{process: startCommand(t, serve)}.logs("ready for deploys")
	for _, version := range []string{"1", "2"} {
		b.trigger(version).exits(0, "HELD")
	}
}
