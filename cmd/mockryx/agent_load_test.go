//go:build unix

package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAgentLoadsTheDrillsForEachDeploy(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	s.drills = filepath.Dir(s.drills)
	added, config := filepath.Join(s.drills, "added.yaml"), writeFile(t, "mockryx.yaml", "{}")
	s.serve("--config", config)
	s.trigger("sound").exits(0, "HELD")

	agentWrite(t, added, "name: [")
	s.trigger("unreadable").exits(2, "nothing was drilled", "added.yaml")
	agentWrite(t, added, "name: x\nsteps: [{name: x, http: {target: nowhere, path: /}, expect: {status: 200}}]")
	s.trigger("unfit").exits(2, "nothing was drilled", "--target nowhere")
	agentWrite(t, added, agentGaps)
	s.trigger("added").exits(1, "402")

	agentWrite(t, added, "name: [") // a run that loads nothing must not forget the failing drill
	s.trigger("unreadable again").exits(2, "nothing was drilled")
	agentMust(t, os.Remove(added))
	s.trigger("lost").exits(2, "its file no longer has it")
	agentWrite(t, config, "retired: [gap]")
	s.trigger("retired").exits(0, "HELD")
}

func TestAgentNeverPassesOnOldSettings(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	open := gatewayThat(t, func(http.ResponseWriter, *http.Request) {})
	config := writeFile(t, "mockryx.yaml", "gateway: "+s.gateway)
	a := startAgent(t, s.drills, "--bus", s.url, "--config", config, "--environment", "staging",
		"--gate-token-file", writeFile(t, "token", gateToken))
	gate := func() string { return a.flagger("1").field("exit_code") }
	if got := gate(); got != "0" {
		t.Fatalf("the gate gave exit code %q", got)
	}

	agentWrite(t, config, "gatway: "+open)
	agentMust(t, a.Process.Signal(syscall.SIGHUP))
	a.logs("the reload failed")
	if got := gate(); got != "2" {
		t.Errorf("after a failed reload the gate gave exit code %q", got)
	}
	s.trigger("2", "--namespace", "llm").exits(2, "nothing was drilled", "gatway")

	agentWrite(t, config, "gateway: "+open)
	s.trigger("3", "--namespace", "llm").exits(2, "send the agent SIGHUP")
	agentMust(t, a.Process.Signal(syscall.SIGHUP))
	a.logs("msg=reloaded")
	s.trigger("4", "--namespace", "llm").exits(1, "vanished")
}

func TestAgentMustBeToldAboutVersions(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	serve := func(flags ...string) agentProcess {
		cmd := exec.Command("mockryx", append([]string{"serve", s.drills, "--bus", s.url, "--gateway", s.gateway, "--environment", "staging"}, flags...)...)
		cmd.Env = append(cmd.Environ(), "MOCKRYX_VERSION_FROM=")
		return agentProcess{process: startCommand(t, cmd)}
	}
	serve().exits(2, "version_from: {path:", "version_from: none", "--version-from none")
	serve("--version-from", "/version").exits(2, "--version-from must be none")
	serve("--version-from", "none").logs("ready for deploys")
	serve("--config", writeFile(t, "mockryx.yaml", "version_from: none")).logs("ready for deploys")
	if warnings := s.trigger("1", "--format", "json").exits(0).report().Warnings; warnings != nil {
		t.Errorf("the pass has the warnings %q", warnings)
	}
}

func TestAGatewayThatIsNotReadyCannotHold(t *testing.T) {
	t.Parallel()
	s := newAgentStage(startAgentBus(t), agentDrill)
	refusing := gatewayThat(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	s.serve("--gateway", refusing, "--ready-path", "/ready", "--gateway-wait", "100ms")
	s.trigger("1").exits(2, "was not ready within 100ms", "raise --gateway-wait")
}
