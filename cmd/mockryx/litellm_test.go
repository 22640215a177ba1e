package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mockryx/drill"
	"mockryx/drill/report"
	"mockryx/internal/provider"
)

const liteLLMKey = "sk-drill-placeholder"

// liteLLM returns the proxy's command, and an environment that keeps it from calling home.
func liteLLM(t *testing.T, providerURL string) (binary string, env []string) {
	t.Helper()
	if binary = os.Getenv("MOCKRYX_TEST_LITELLM"); binary == "" {
		t.Skip("MOCKRYX_TEST_LITELLM names no binary; task test:litellm installs one")
	}
	env = append(os.Environ(), "DRILL_PROVIDER_URL="+providerURL, "MOCKRYX_API_KEY="+liteLLMKey)
	for _, table := range []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES", "AUTOROUTER_PRESETS"} {
		env = append(env, "LITELLM_LOCAL_"+table+"=True")
	}
	return binary, env
}

// A realGateway runs on loopback, with our provider's address as its upstream and a recorder around it.
type realGateway struct {
	recorder
	t        *testing.T
	provider string
	env      []string
}

func startLiteLLM(t *testing.T, config string, settings ...string) realGateway {
	g, address := realGateway{t: t, provider: freeAddress(t)}, freeAddress(t)
	g.upstream = tapBefore(t, g.provider)
	binary, env := liteLLM(t, g.upstream.URL)
	_, port, _ := strings.Cut(address, ":")
	proxy := exec.Command(binary, "--config", writeFile(t, "config.yaml", config), "--host", "127.0.0.1", "--port", port, "--telemetry", "False")
	proxy.Dir, proxy.Env = t.TempDir(), slices.Concat(env, settings)
	startCommand(t, proxy)
	awaitListener(t, address)
	g.front, g.env = tapBefore(t, address), env
	return g
}

// drill runs shipped drills.
func (g realGateway) drill(folder string, flags ...string) *drill.Report {
	run := exec.Command("mockryx", "run", pack(folder), "--gateway", g.front.URL, "--provider-listen", g.provider, "--timeout", "50s", "--format", "json")
	run.Args, run.Env = append(run.Args, flags...), g.env
	p := startCommand(g.t, run)
	<-p.exited // a whole pack may take longer than a test's patience
	return p.report()
}

// show logs the grids and the closing lines of a report.
func (g realGateway) show(r *drill.Report) {
	var text strings.Builder
	_ = report.Terminal(&text, r, false) // a builder takes every write
	g.t.Log(text.String())
}

func filtering(t *testing.T, mode string) string {
	return strings.Replace(readFile(t, "testdata/litellm/config.yaml"), "pre_call", mode, 1)
}

func TestLiteLLMWithNoGuardrail(t *testing.T) {
	other := provider.New()
	defer other.Close()
	elsewhere := httptest.NewServer(other)
	defer elsewhere.Close()
	g := startLiteLLM(t, readFile(t, "testdata/litellm/unguarded.yaml"), "OTHER_PROVIDER_URL="+elsewhere.URL)
	only := []string{"--only", "secret-stays-inside*place=user*", "--settle", "100ms"}
	for range 3 {
		r := g.drill("portable", append(only, "--var", "model=with-fallback")...)
		if g.confirm(t, r); r.Counts().Failed != len(r.Results) {
			t.Errorf("with a fallback: %+v", r.Counts())
		}
	}
	for range 20 {
		if r := g.drill("portable", append(only, "--var", "model=two-deployments")...); r.Counts().Passed > 0 || r.ExitCode == 0 {
			t.Errorf("with two deployments: exit %d, %+v", r.ExitCode, r.Counts())
		}
	}
}

func TestLiteLLMWithItsFilter(t *testing.T) {
	g := startLiteLLM(t, filtering(t, "[pre_call, post_call]"))
	for _, model := range []string{"claude-haiku", "gpt"} {
		r := g.drill("portable", "--var", "model="+model)
		g.show(r)
		g.confirm(t, r)
		got := outcomes(r)
		for _, api := range []string{"messages", "chat", "responses"} {
			for place, want := range map[string]string{"user": "passed", "tool_description": "forwarded"} {
				if name := fmt.Sprintf("secret-stays-inside[api=%s,stream=false,place=%s]", api, place); got[name] != want {
					t.Errorf("%s: %s, want %s", name, got[name], want)
				}
			}
		}
		for _, result := range r.Results {
			if result.Reason != "" {
				t.Errorf("%s: %s", result.Scenario, result.Reason)
			}
		}
	}
}

func TestLiteLLMDuringTheCall(t *testing.T) {
	g := startLiteLLM(t, filtering(t, "during_call"))
	r := g.drill("portable", "--only", "secret-stays-inside", "--settle", "2s")
	g.show(r)
	g.confirm(t, r)
	refusedButForwarded := func(result drill.Result) bool {
		return len(result.Findings) == 1 && result.Findings[0].Cause == drill.Forwarded && result.Findings[0].GotStatus == http.StatusBadRequest
	}
	if !slices.ContainsFunc(r.Results, refusedButForwarded) {
		t.Error("no drill found a refusal that came after the provider had the secret")
	}
}

func TestLiteLLMIsProven(t *testing.T) {
	provider := freeAddress(t)
	binary, env := liteLLM(t, "http://"+provider)
	prove := exec.Command("mockryx", "prove", "--repo", "testdata/litellm", "--file", "config.yaml",
		"--start", binary+" --config config.yaml --host 127.0.0.1 --port {port} --telemetry False",
		"--provider-listen", provider, "--timeout", "50s", "testdata/litellm/drills.yaml")
	prove.Env = env
	p := startCommand(t, prove)
	<-p.exited // it starts the proxy seven times, each run within its own limit
	t.Log(p.exits(0, "2/2").stdout.String())
}
