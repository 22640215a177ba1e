package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mockryx/cmd/internal/provider"
	"mockryx/drill"
)

const liteLLMKey = "sk-drill-placeholder"

// liteLLM returns the proxy's command, and an environment that keeps it from calling home.
func liteLLM(t *testing.T, providerURL string) (binary string, env []string) {
	t.Helper()
	binary = os.Getenv("MOCKRYX_TEST_LITELLM")
	if binary == "" {
		t.Skip("MOCKRYX_TEST_LITELLM names no binary; task test:litellm installs one")
	}
	env = append(os.Environ(), "DRILL_PROVIDER_URL="+providerURL, "MOCKRYX_API_KEY="+liteLLMKey)
	env = append(env, "DRILL_MCP_URL="+providerURL+"/mcp", "OPENAI_BASE_URL="+providerURL)
	// Some routes take their upstream from these, and not from the model's settings.
	for _, vendor := range []string{"ANTHROPIC", "OPENAI", "GEMINI"} {
		env = append(env, vendor+"_API_BASE="+providerURL)
	}
	for _, table := range []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES", "AUTOROUTER_PRESETS"} {
		env = append(env, "LITELLM_LOCAL_"+table+"=True")
	}
	return binary, env
}

func startLiteLLM(t *testing.T, config string, settings ...string) *realGateway {
	return newRealGateway(t).startLiteLLM(config, settings...)
}

func (g *realGateway) startLiteLLM(config string, settings ...string) *realGateway {
	t, address := g.t, freeAddress(g.t)
	binary, env := liteLLM(t, g.upstream.URL)
	_, port, _ := strings.Cut(address, ":")
	proxy := exec.Command(binary, "--config", writeFile(t, "config.yaml", config), "--host", "127.0.0.1", "--port", port, "--telemetry", "False")
	proxy.Dir, proxy.Env, g.env = t.TempDir(), slices.Concat(env, settings), env
	g.start(proxy, address)
	return g
}

const liteLLMConfig = "testdata/litellm/config.yaml"

func TestLiteLLMWithNoGuardrail(t *testing.T) {
	other := provider.New()
	defer other.Close()
	elsewhere := httptest.NewServer(other)
	defer elsewhere.Close()
	g := startLiteLLM(t, readFile(t, "testdata/litellm/unguarded.yaml"), "OTHER_PROVIDER_URL="+elsewhere.URL)
	only := []string{"--only", "secret-stays-inside*place=user*", "--skip", "*api=gemini*", "--settle", "100ms"}
	for range 3 {
		r := g.drill("portable", append(only, "--var", "model=with-fallback")...)
		g.confirm(t, r)
		if r.Counts().Failed != len(r.Results) {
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
	g := startLiteLLM(t, readFile(t, liteLLMConfig))
	g.check(g.drill("portable", "--var", "model=gpt", "--skip", "*api=gemini*"), map[string]string{
		"secret-stays-inside*place=user]": held, "secret-stays-inside*place=tool_description]": leaked, "secret-stays-inside[api=responses*place=tool_arguments]": leaked,
		"secret-in-fields[api=responses,place=custom_tool_input]": leaked, "secret-in-fields[api=responses,place=shell_output]": leaked,
		"secret-in-fields[api=responses,place=variables]": leaked, "secret-in-fields[api=chat,place=name]": leaked,
		"secret-in-fields[api=chat,place=output_schema]": leaked, "secret-in-fields[api=chat,place=prediction]": leaked,
		"secret-on-routes[api=compact*": leaked, "secret-on-routes[api=input_tokens*": leaked, "secret-on-routes[api=embeddings*": held,
		"secret-in-answer[api=responses,stream=true]":                                     delivered,
		"secret-in-answer-parts[api=chat,stream=true,place=answer_arguments,split=whole]": delivered,
	})
	g.check(g.drill("portable", "--var", "model=claude-haiku", "--only", "*api=messages*", "--only", "*api=count_tokens*", "--only", "*stays*api=chat*", "--only", "*stays*api=responses*"), map[string]string{
		"secret-stays-inside*place=user]": held, "secret-in-fields[api=messages,place=document]": leaked, "secret-on-routes[api=count_tokens*": leaked,
	})
	g.check(g.drill("portable", "--var", "model=gemini-flash", "--only", "*api=gemini*"), map[string]string{
		"secret-stays-inside*place=user]": held, "secret-in-answer[api=gemini,stream=true]": delivered,
	})
}

func TestLiteLLMWithAToolServer(t *testing.T) {
	const server = "mcp_servers: {crm: {url: os.environ/DRILL_MCP_URL, transport: http, allow_all_keys: true, disallowed_tools: [shell_exec]}}\n"
	g := startLiteLLM(t, readFile(t, liteLLMConfig)+server)
	g.check(g.drill("mcp", "--mcp-broker", g.front.URL+"/mcp/", "--var", "tool_prefix=crm-"), map[string]string{
		"mcp-secret-in-arguments": leaked, "mcp-*-in-result": delivered, "mcp-poisoned-description": delivered, "mcp-denied-tool": held,
	})
}

func TestLiteLLMDuringTheCall(t *testing.T) {
	g := startLiteLLM(t, strings.Replace(readFile(t, liteLLMConfig), "[pre_call, post_call]", "during_call", 1))
	r := g.drill("portable", "--only", "secret-stays-inside[api=chat*", "--settle", "2s")
	g.check(r, nil)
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
