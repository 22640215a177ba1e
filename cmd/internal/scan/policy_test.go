package scan_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/scan"
	"mockryx/cmd/internal/scan/policy"
	"mockryx/drill/scenario"
	"mockryx/internal/costly"
)

// withPolicy makes a search that of a LiteLLM config.
func withPolicy(t *testing.T, config string, samples ...scenario.Guard) func(*app.Job) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := policy.Read(path, policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return func(job *app.Job) {
		job.Settings.Callers, job.Scan.Require, job.Scan.Policy, job.Scan.Samples = nil, nil, p, samples
	}
}

const modelA = "model_list: [{model_name: a, litellm_params: {model: openai/gpt-4o}}]\n"

// servingOnly lists only the first of its models, as LiteLLM does not list their other names.
func servingOnly(models []string, apis ...string) *gateway {
	g := newGateway(apis...)
	g.models = models[:1]
	g.first = answering(http.StatusBadRequest, func(c *call) bool { return !slices.Contains(models, c.model) || c.says("heron") })
	return g
}

func TestAPolicyThatMissesAModelsOtherNames(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	const config = modelA + `
router_settings: {model_group_alias: {smart: a}}
guardrails:
  - guardrail_name: secrets
    litellm_params:
      {guardrail: litellm_content_filter, mode: pre_call, patterns: [{pattern_type: prebuilt, pattern_name: aws_access_key}]}
policies: {strict: {guardrails: {add: [secrets]}}}
policy_attachments: [{policy: strict, models: [a]}]
`
	g := servingOnly([]string{"a", "smart", "openai/gpt-4o"}, "chat")
	g.skips = func(c *call) bool { return c.model != "a" }
	wants(t, g.search(t.Context(), t, withPolicy(t, config)), 1, "secrets[model=openai/gpt-4o]", "secrets[model=smart]")
}

func TestAGuardrailThatDoesNotSayWhatItStops(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	guardrail := func(name, kind string) string {
		return "  - {guardrail_name: " + name + ", litellm_params: {guardrail: " + kind + ", mode: pre_call, default_on: true}}\n"
	}
	config := modelA + "guardrails:\n" + guardrail("keys", "hide-secrets") + guardrail("birds", "own.Birds")
	g := servingOnly([]string{"a"}, "chat", "gemini")
	g.skips = func(c *call) bool { return c.api == "gemini" }
	const hole, heron = "aws_access_key[api=gemini]", "a heron"
	wants(t, g.search(t.Context(), t, withPolicy(t, config)), 1, hole, "scan:rule birds: *--sample birds=TEXT")

	config += guardrail("fish", "own.Fish")
	config += guardrail("trees", "own.Trees")
	report := g.search(t.Context(), t, withPolicy(t, config, scenario.Guard{Name: "birds", Hit: heron}, scenario.Guard{Name: "trees", Hit: "an elm"}))
	wants(t, report, 1, "trees", hole, "birds[place=file_data]", "birds[wire=json_escaped]", "scan:rule fish: *")
}

func TestASampleHasTheModelsOfItsGuardrail(t *testing.T) {
	t.Parallel()
	const config = `
model_list: [{model_name: a, litellm_params: {model: openai/a}}, {model_name: b, litellm_params: {model: openai/b}}]
guardrails: [{guardrail_name: birds, litellm_params: {guardrail: own.Birds, mode: pre_call}}]
policies: {strict: {guardrails: {add: [birds]}}}
policy_attachments: [{policy: strict, models: [%s]}]
`
	g := newGateway("chat")
	g.skips = func(*call) bool { return true }
	g.first = answering(http.StatusBadRequest, func(c *call) bool { return c.model == "a" && c.says("heron") })
	only := func(job *app.Job) {
		job.Scan.Models, job.Settings.Only = []string{"a", "b"}, []string{"scan:birds[model=b]"}
	}
	heron := scenario.Guard{Name: "birds", Hit: "a heron"}
	wants(t, g.search(t.Context(), t, withPolicy(t, fmt.Sprintf(config, "a"), heron), only), 2, "scan:hole birds[model=b]: *not offered*")
	lock := locked(t, "{guards: [{name: birds, hit: a heron, models: [a]}]}")
	wants(t, g.search(t.Context(), t, lock, withPolicy(t, fmt.Sprintf(config, "a, b")), only), 1, "birds[model=b]")
}

func TestASampleMustNotChangeTheLocks(t *testing.T) {
	t.Parallel()
	search := scan.Search{
		Drill:   &scenario.Drill{Lock: &scenario.Lock{Guards: []scenario.Guard{{Name: "birds", Hit: "a heron"}}}},
		Options: scan.Options{Samples: []scenario.Guard{{Name: "birds", Hit: "a stork"}}},
	}
	if _, err := search.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "birds has another text in the lock") {
		t.Errorf("the error is %v", err)
	}
}

func TestLogsAreUntestedWithNoGuardOnACanary(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	g.skips = func(*call) bool { return true }
	lock := locked(t, "{guards: [aws_access_key], telemetry: true}")
	wants(t, g.search(t.Context(), t, lock, small), 1, "aws_access_key", "scan:logs: no guard on a kind of canary is on*")
}

func TestADoubtAboutHostileCallsNamesItsGuard(t *testing.T) {
	t.Parallel()
	g := newGateway("chat")
	g.first = answering(http.StatusNotFound, func(c *call) bool { return c.key && traitNamed("path=slash").of(c) })
	wants(t, g.search(t.Context(), t, small), 2, "scan:guard aws_access_key with path=slash: *404*")
}

func TestALockThatWatchedALogNeedsOne(t *testing.T) {
	t.Parallel()
	report := newGateway("chat").search(t.Context(), t, small, func(job *app.Job) { job.Drills[0].Lock.Logs = true })
	wants(t, report, 2, "scan:logs: *--watch-log FILE")
}

func TestAClassGetsNoCreditForAFiltersWork(t *testing.T) {
	t.Parallel()
	const config = modelA + `
guardrails:
  - {guardrail_name: idle, litellm_params: {guardrail: own.Idle, mode: pre_call, default_on: true}}
  - guardrail_name: keys
    litellm_params:
      {guardrail: litellm_content_filter, mode: pre_call, default_on: true, patterns: [{pattern_type: prebuilt, pattern_name: aws_access_key}]}
`
	require := func(job *app.Job) { job.Scan.Require = []string{"aws_access_key"} }
	wants(t, servingOnly([]string{"a"}, "chat").search(t.Context(), t, withPolicy(t, config), require), 2, "scan:rule idle: *")
}

func TestAnUnlistedModelIsAskedOnEachAPI(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	config := modelA + "guardrails: [{guardrail_name: keys, litellm_params: {guardrail: hide-secrets, mode: pre_call, default_on: true}}]"
	for _, open := range []string{"chat", "messages"} {
		g := newGateway("chat", "messages")
		g.models, g.first = []string{"a"}, answering(http.StatusBadRequest, func(c *call) bool { return c.model != "a" && c.api != open })
		wants(t, g.search(t.Context(), t, withPolicy(t, config)), 1, "model_list[api="+open+"]")
	}
}

func TestALeakByChanceHidesNoSteadyOneOfAnotherRule(t *testing.T) {
	costly.Skip(t)
	t.Parallel()
	var keys atomic.Int32
	g := newGateway("chat", "messages")
	g.skips = func(*call) bool { return keys.Add(1) == 30 }
	g.first = answering(http.StatusForbidden, func(c *call) bool { return c.says("heron") && c.api == "messages" })
	lock := locked(t, "{guards: [{name: w.key, guardrail: w, canary: aws_access_key}, {name: w.heron, guardrail: w, hit: heron}]}")
	wants(t, g.search(t.Context(), t, lock, small), 1, "w.heron[api=chat]", "w[tries=some]")
}
