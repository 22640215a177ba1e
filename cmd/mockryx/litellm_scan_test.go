package main

import (
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	realisticConfig = "testdata/litellm/realistic.yaml"
	bluebirdIsOff   = "codenames.bluebird is off"
)

// scanLiteLLM starts the proxy on a copy of a config. Every address that the config takes from a variable is original.
func scanLiteLLM(t *testing.T, config, original string) *process {
	binary, env := liteLLM(t, original)
	scan := exec.Command("mockryx", "scan", "--policy", config, "--start", binary+" --config {policy} --port {port}")
	scan.Env = slices.Concat(env, []string{"SCANNER_URL=" + original})
	p := startCommand(t, scan)
	<-p.exited
	t.Log(p.output())
	return p
}

func TestLiteLLMOnACopyOfItsConfig(t *testing.T) {
	var calls atomic.Int32
	original := gatewayThat(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	out := scanLiteLLM(t, realisticConfig, original).exits(1,
		bluebirdIsOff, "codenames needs default_on: true", "token count", "in the drill injection-empty\n").output()
	if calls.Load() > 0 || strings.Contains(out, "tried to reach") || strings.Contains(out, "placeholder-") {
		t.Errorf("%d calls came to an original upstream, or the output tells of one, or of a secret", calls.Load())
	}
}

// The same rules, on a proxy that has a recorder around it.
func TestLiteLLMPolicyScanIsTrue(t *testing.T) {
	_, guardrails, _ := strings.Cut(readFile(t, realisticConfig), "x-filter:")
	models, _, _ := strings.Cut(readFile(t, liteLLMConfig), "guardrails:")
	g := newRealGateway(t)
	config := models + "x-filter:" + strings.Replace(guardrails, "os.environ/SCANNER_URL", "http://"+g.provider+"/scanner/injection", 1)
	g.startLiteLLM(config)
	p, _ := g.confirmedScan("--policy", writeFile(t, "config.yaml", config))
	p.exits(1, bluebirdIsOff, "injection-empty")
}

// Each setting that a scan names is seen to close its hole.
func TestLiteLLMSettingsThatCloseAHole(t *testing.T) {
	scan := func(settings string) *process {
		return scanLiteLLM(t, writeFile(t, "config.yaml", `
model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o}}]
guardrails:
  - guardrail_name: codenames
    litellm_params: {guardrail: litellm_content_filter, blocked_words: [{keyword: bluebird, action: BLOCK}], `+settings+`}
`), "http://"+freeAddress(t))
	}
	const late, off = "though the caller gets an error", bluebirdIsOff
	scan("mode: pre_call").exits(1, off, "default_on: true")
	scan("mode: during_call, default_on: true").exits(1, late, "mode: pre_call")
	if out := scan("mode: pre_call, default_on: true").exits(1, "Guards that are on\n  codenames.bluebird").output(); strings.Contains(out, late) || strings.Contains(out, off) {
		t.Error("the settings did not close their holes")
	}
}

// Presidio's anonymizer refuses what a broken analyzer gives it, so LiteLLM fails closed whether it blocks or masks.
func TestLiteLLMWithPresidio(t *testing.T) {
	for _, action := range []string{"BLOCK", "MASK"} {
		scanLiteLLM(t, writeFile(t, "config.yaml", `
model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o}}]
guardrails:
  - guardrail_name: pii
    litellm_params: {guardrail: presidio, mode: pre_call, default_on: true, pii_entities_config: {EMAIL_ADDRESS: `+action+`}}
`), "http://"+freeAddress(t)).exits(0, "Guards that are on\n  model_list, pii")
	}
}
