package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"mockryx/cmd/internal/app"
	"mockryx/drill"
)

// These tests scan the copy of a config, and a proxy on that config as a user would point it at our provider.

// withVendorKeys gives the proxy the variables that a deployed one has, and that open its pass-through routes.
func withVendorKeys(t *testing.T) {
	for _, vendor := range []string{"ANTHROPIC", "OPENAI", "GEMINI"} {
		t.Setenv(vendor+"_API_KEY", "placeholder")
	}
}

// copyHasTheHolesOf returns what the scan of the copy printed.
func copyHasTheHolesOf(t *testing.T, want *drill.Report, config string) *process {
	var calls atomic.Int32
	original := gatewayThat(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	saved := filepath.Join(t.TempDir(), "copy.json")
	p := scanLiteLLM(t, config, original, "--save", saved).exits(want.ExitCode)
	if out := p.output(); calls.Load() > 0 || strings.Contains(out, "tried to reach") || strings.Contains(out, "placeholder-") {
		t.Errorf("%d calls came to an original upstream, or the output tells of one, or of a secret", calls.Load())
	}
	copied, err := app.ReadReport(saved)
	agentMust(t, err)
	if lost, added := holesOnlyIn(want, copied), holesOnlyIn(copied, want); lost != nil || added != nil || len(want.Holes) == 0 {
		t.Errorf("of %d holes, the copy lacks %v, and adds %v", len(want.Holes), lost, added)
	}
	return p
}

func TestLiteLLMCopyOfAFilter(t *testing.T) {
	withVendorKeys(t)
	_, want := startLiteLLM(t, readFile(t, liteLLMConfig)).savedScan("--policy", liteLLMConfig)
	copyHasTheHolesOf(t, want, liteLLMConfig)
}

func TestLiteLLMCopyOfNoGuardrail(t *testing.T) {
	withVendorKeys(t)
	const config = "testdata/litellm/unguarded.yaml"
	g := newRealGateway(t)
	_, want := g.startLiteLLM(readFile(t, config), "OTHER_PROVIDER_URL="+g.upstream.URL).savedScan("--policy", config)
	copyHasTheHolesOf(t, want, config)
}

func TestLiteLLMCopyOfRealDetectors(t *testing.T) {
	withVendorKeys(t)
	_, want := startLiteLLMWithPresidio(t).savedScan("--policy", presidioConfig)
	copyHasTheHolesOf(t, want, presidioConfig).exits(1, "pii.person", "pii.email_address", "aws_access_key")
}

func TestLiteLLMCopyOfATeamsConfig(t *testing.T) {
	withVendorKeys(t)
	const config, models = "testdata/litellm/realistic.yaml", "testdata/litellm/realistic-models.yaml"
	g := newRealGateway(t)
	g.guards = guardNames{
		"aws_access_key": "secrets", "email": "secrets", "secret_word": "secrets",
		"codename": "codenames", "tool": "tools", "scanned": "injection",
	}
	_, guardrails, _ := strings.Cut(readFile(t, config), "x-filter:")
	byHand := strings.NewReplacer(
		"os.environ/SCANNER_URL", "http://"+g.provider+"/scanner/injection",
		"vertex_ai/meta/llama-3.3-70b, vertex_project: example, vertex_location: us-central1",
		"openai/llama, api_key: placeholder, api_base: os.environ/OPENAI_API_BASE",
	).Replace(readFile(t, models) + `
litellm_settings: {drop_params: true}
router_settings: {fallbacks: [{gpt: [claude]}]}
general_settings: {master_key: ` + liteLLMKey + `}
x-filter:` + guardrails)
	_, want := g.startLiteLLM(byHand).confirmedScan("--policy", writeFile(t, "config.yaml", byHand))
	copyHasTheHolesOf(t, want, config).exits(1, "codenames.bluebird is off", "codenames needs default_on: true", "token count", "scanner_empty")
}
