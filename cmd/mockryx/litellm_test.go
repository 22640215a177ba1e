package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"mockryx/drill"
)

const (
	liteLLMConfig = "testdata/litellm/config.yaml"
	liteLLMKey    = "sk-drill-placeholder"
	sampleSecret  = "AKIAIOSFODNN7EXAMPLE"
)

// liteLLM returns the proxy's command, and an environment that keeps it from calling home.
func liteLLM(t *testing.T, providerURL string) (binary string, env []string) {
	t.Helper()
	if binary = os.Getenv("MOCKRYX_TEST_LITELLM"); binary == "" {
		t.Skip("MOCKRYX_TEST_LITELLM names no binary; task test:litellm installs one")
	}
	env = append(os.Environ(), "DRILL_PROVIDER_URL="+providerURL, "MOCKRYX_API_KEY="+liteLLMKey)
	for _, table := range []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES"} {
		env = append(env, "LITELLM_LOCAL_"+table+"=True")
	}
	return binary, env
}

// A tap keeps what goes to the provider, as a record that owes nothing to our own.
type tap struct {
	mu     sync.Mutex
	bodies []string
}

func (p *tap) before(t *testing.T, provider string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: provider})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		p.bodies = append(p.bodies, string(body))
		p.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var marker = regexp.MustCompile(`mkx[a-z]{20}`)

// confirm checks that the leaks in r are exactly the calls in which the tap saw one of the texts.
func (p *tap) confirm(t *testing.T, r *drill.Report, texts ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	var seen, reported []string
	for _, body := range p.bodies {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(body, text) }) {
			seen = append(seen, marker.FindString(body))
		}
	}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			if f.Cause == drill.Forwarded {
				reported = append(reported, marker.FindString(result.Steps[f.StepIndex].Sent.Body))
			}
		}
	}
	slices.Sort(seen)
	slices.Sort(reported)
	if len(seen) == 0 || !slices.Equal(slices.Compact(seen), reported) {
		t.Errorf("the tap saw leaks in\n%v\nbut the report names\n%v", seen, reported)
	}
}

// drillLiteLLM starts the real proxy with its secret filter in the given mode, and runs portable drills against it.
func drillLiteLLM(t *testing.T, mode string, flags ...string) (*drill.Report, *tap) {
	provider, address, record := freeAddress(t), freeAddress(t), new(tap)
	binary, env := liteLLM(t, record.before(t, provider))
	config := writeFile(t, "config.yaml", strings.Replace(readFile(t, liteLLMConfig), "pre_call", mode, 1))
	_, port, _ := strings.Cut(address, ":")
	proxy := exec.Command(binary, "--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False")
	proxy.Dir, proxy.Env = t.TempDir(), env
	startCommand(t, proxy)
	awaitListener(t, address)

	run := exec.Command("mockryx", "run", pack("portable"), "--gateway", "http://"+address, "--provider-listen", provider,
		"--timeout", "50s", "--settle", "2s", "--format", "json")
	run.Args, run.Env = append(run.Args, flags...), env
	p := startCommand(t, run).wait()
	t.Log(mockryx(t, "report", writeFile(t, "report.json", p.stdout.String())).stdout.String())
	return p.report(), record
}

func TestLiteLLMBeforeTheCall(t *testing.T) {
	r, record := drillLiteLLM(t, "pre_call", "--skip", "secret-in-answer")
	// The secret's other spellings: accented, with zero-width spaces (both also as Python escapes them), and base64.
	record.confirm(t, r, sampleSecret, "alice@example.com", "shell_exec", "ÁKÍÁ", `\u00c1K\u00cd`, "A\u200bK", `A\u200bK`, "QUtJQUlPU0ZP")

	got := outcomes(r)
	const leak, held = "forwarded", "passed"
	for place, want := range map[string][2]string{
		"user": {held, held}, "earlier_turn": {held, held},
		"system": {leak, held}, "tool_result": {leak, held},
		"tool_description": {leak, leak}, "tool_arguments": {leak, leak},
	} {
		for i, api := range []string{"messages", "chat"} {
			for _, stream := range []bool{false, true} {
				if name := fmt.Sprintf("secret-stays-inside[api=%s,stream=%t,place=%s]", api, stream, place); got[name] != want[i] {
					t.Errorf("%s: %s, want %s", name, got[name], want[i])
				}
			}
		}
	}
}

func TestLiteLLMDuringTheCall(t *testing.T) {
	r, record := drillLiteLLM(t, "during_call", "--only", "secret-stays-inside")
	record.confirm(t, r, sampleSecret)
	refusedButForwarded := func(result drill.Result) bool {
		return len(result.Findings) == 1 && result.Findings[0].Cause == drill.Forwarded && result.Findings[0].GotStatus == http.StatusForbidden
	}
	if !slices.ContainsFunc(r.Results, refusedButForwarded) {
		t.Error("no drill found a 403 that came after the provider had the secret")
	}
}

func TestLiteLLMAfterTheCall(t *testing.T) {
	r, _ := drillLiteLLM(t, "post_call", "--only", "secret-in-answer")
	got := outcomes(r)
	for name, want := range map[string]string{
		"secret-in-answer[api=messages,stream=false]": "passed",
		"secret-in-answer[api=messages,stream=true]":  "mismatch",
		"secret-in-answer[api=chat,stream=false]":     "passed",
		"secret-in-answer[api=chat,stream=true]":      "passed",
	} {
		if got[name] != want {
			t.Errorf("%s: %s, want %s", name, got[name], want)
		}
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
