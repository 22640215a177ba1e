//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

func TestTheOldestDeployGetsTheSlotsAndSaysHowFarItIs(t *testing.T) {
	t.Parallel()
	s, calls := newAgentStage(startAgentBus(t), agentDrill), make(chan string)
	gateway := gatewayThat(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			s.calls.Add(1)
			select {
			case calls <- gjson.GetBytes(body, "model").Str:
			case <-r.Context().Done():
			}
			w.WriteHeader(http.StatusForbidden)
		}
	})
	config := "triggers:\n"
	for _, service := range []string{"old", "young"} {
		var drills string
		for i := range 4 {
			drills += "---\n" + strings.NewReplacer("name: secret", fmt.Sprint("name: d", i), "model: m", "model: "+service).Replace(agentDrill)
		}
		config += fmt.Sprintf("  - {service: %s, environment: staging, scenarios: [%q]}\n", service, writeFile(t, "drills.yaml", drills))
	}
	a := s.serveGate("--gateway", gateway, "--config", writeFile(t, "mockryx.yaml", config), "--parallel", "1", "--drain-timeout", "10ms")
	answerCall := func() string {
		before := s.calls.Load()
		service := <-calls
		eventually(t, "the next call", func() bool { return s.calls.Load() > before })
		return service
	}
	s.deploy("1", "old")
	eventually(t, "the first call", func() bool { return s.calls.Load() == 1 })
	answer := make(chan gateAnswer, 1)
	go func() { answer <- a.post("/gate/argo", plainDeploy("young", "staging", "1")) }()
	eventually(t, "both runs to open", func() bool { return s.count("AGENT_EVENTS") == 2 })
	var order []string
	for range 5 {
		order = append(order, answerCall())
	}
	if got := strings.Join(order, " "); got != "old old old old young" {
		t.Fatalf("the calls were those of: %s", got)
	}

	const progress = "1 drill done, about 3 to go"
	a.logs(progress)
	a.shows("/", http.StatusOK, progress)
	agentMust(t, a.Process.Signal(syscall.SIGTERM))
	(<-answer).is(t, http.StatusServiceUnavailable, progress)
}

func (a agentProcess) flaggerIn(namespace, checksum string) gateAnswer {
	hook := strings.Replace(flaggerHook("gateway", checksum), `"llm"`, fmt.Sprintf("%q", namespace), 1)
	return askGate(a.t.Context(), http.MethodPost, a.url+"/gate/flagger", hook)
}

func TestOneNameInTwoNamespacesIsTwoServices(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	a := s.serveGate("--config", writeFile(t, "mockryx.yaml", "triggers: [{service: gateway, environment: staging}]"))
	a.flaggerIn("red", "aaa").is(t, 200, `"held"`)
	s.dlpOff.Store(true)
	a.flaggerIn("blue", "bbb").is(t, 412, `"inconclusive"`) // it never had the guard, so that is only a skip
	gap := a.flaggerIn("red", "bbb").is(t, 412, `"gap"`)

	// The other's deploy neither gets this verdict nor ends it.
	s.dlpOff.Store(false)
	a.flaggerIn("blue", "bbb").is(t, 200, `"held"`)
	a.flaggerIn("red", "bbb").is(t, 412, gap)
	a.shows("/metrics", 200, `mockryx_verdict{environment="staging",service="blue/gateway"} 0`)
	a.shows("/metrics", 200, `mockryx_verdict{environment="staging",service="red/gateway"} 1`)
	latest := []string{"report", "--bus", s.url, "latest", "--service", "gateway"}
	mockryx(t, latest...).exits(2, "blue/gateway in staging", "red/gateway in staging")
	mockryx(t, append(latest, "--namespace", "red")...).exits(1, "red/gateway bbb")

	// Nor does it supersede a run.
	var waiting *process
	release := s.midRun(func() { waiting = s.trigger("ccc", "--namespace", "red") })
	s.trigger("ddd", "--namespace", "blue", "--wait=false").exits(0)
	release()
	waiting.exits(0, "HELD")
}

func TestTheOnlyNamespaceOfANameSharesItsMemory(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	open := gatewayThat(t, func(http.ResponseWriter, *http.Request) {})
	config := fmt.Sprintf(`profiles: {open: {gateway: %q}, guarded: {gateway: %q}}
triggers: [{namespace: "b*", environment: staging, profile: open}, {environment: staging, profile: guarded}]`, open, s.gateway)
	a := startAgent(t, s.drills, "--bus", s.url, "--config", writeFile(t, "mockryx.yaml", config), "--gate-token-file", writeFile(t, "token", gateToken))
	s.trigger("1").exits(0, "HELD")
	a.flaggerIn("blue", "2").is(t, 412, `"gap"`) // the guard has vanished, and is not merely skipped
	mockryx(t, "report", "--bus", s.url, "latest").exits(1, "blue/gateway 2")
	s.trigger("3").exits(0, "HELD", "fixed")
	mockryx(t, "report", "--bus", s.url, "latest", "--namespace", "blue").exits(1, "blue/gateway 2") // that pass was another gateway's
	a.flaggerIn("red", "2").is(t, 200, `"held"`)
	a.shows("/metrics", 200, `mockryx_verdict{environment="staging",service="red/gateway"} 0`)
	if _, page := a.get("/metrics"); strings.Contains(page, `service="gateway"`) {
		t.Errorf("the verdict from before the namespaces is still current:\n%s", page)
	}
}
