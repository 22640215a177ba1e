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

	const progress = "1 done, about 3 to go"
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
	config := fmt.Sprintf(`profiles: {red: {gateway: %q}, other: {gateway: %q}}
triggers: [{namespace: red, environment: staging, profile: red}, {environment: staging, profile: other}]`,
		s.gateway, strings.Replace(s.gateway, "127.0.0.1", "localhost", 1))
	a := startAgent(t, s.drills, "--bus", s.url, "--config", writeFile(t, "mockryx.yaml", config), "--gate-token-file", writeFile(t, "token", gateToken))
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

	// But one that leads to the same gateway may have changed what runs there.
	release = s.midRun(func() { waiting = s.trigger("eee", "--namespace", "blue") })
	s.trigger("fff", "--namespace", "green", "--wait=false").exits(0)
	release()
	waiting.exits(2, "fff")
}

func TestANamespaceBeginsFromTheDeploysThatNamedNone(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.serve()
	s.trigger("1").exits(0, "HELD")
	s.dlpOff.Store(true)
	s.trigger("2", "--namespace", "blue").exits(1) // the guard has vanished, and is not merely skipped
	s.dlpOff.Store(false)
	s.trigger("2", "--namespace", "red").exits(0, "red/gateway")
	s.trigger("3").exits(0, "HELD")
	mockryx(t, "report", "--bus", s.url, "latest", "--service", "blue/gateway").exits(1, "blue/gateway 2")
}

func TestTheLatestReportIsNoPassWhileALaterDeployWaits(t *testing.T) {
	t.Parallel()
	s, latest := newAgentStage(startAgentBus(t), agentDrill), []string{"report", "latest", "--bus"}
	s.serve()
	s.trigger("1").exits(0, "HELD")
	var waiting *process
	release := s.midRun(func() { waiting = s.trigger("2") })
	mockryx(t, append(latest, s.url)...).exits(2, "a later deploy", "has no verdict yet")
	release()
	waiting.exits(0, "HELD")
	mockryx(t, append(latest, s.url)...).exits(0, "gateway 2")
}
