package policy

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	realHost   = "llm.corp.example.com"
	realURL    = "https://" + realHost + "/v1"
	realSecret = "sk-of-the-user-0123"
)

func init() {
	_ = errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")) // the command line may still change them
}

// fullConfigs have each part that a copy takes over.
var fullConfigs = []string{`
model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o, guardrails: [words]}}]
litellm_settings: {fallbacks: [{gpt: [{model: gpt}]}], default_fallbacks: [{model: gpt}], drop_params: true}
router_settings: {model_group_alias: {fast: {model: gpt}}, retry_policy: {TimeoutErrorRetries: 1}}
general_settings: {pass_through_endpoints: [{path: /raw}]}
policies: {base: {guardrails: {add: [words]}, pipeline: {steps: [{guardrail: words}]}}}
policy_attachments: [{policy: base, scope: '*'}]
guardrails:
  - {guardrail_name: words, litellm_params: {guardrail: litellm_content_filter, mode: pre_call, blocked_words: [{keyword: heron}]}}
  - {guardrail_name: bought, litellm_params: {guardrail: generic_guardrail_api, mode: pre_call}}
`, `
strategy: {mode: conditional, conditions: [{query: {metadata.plan: {$eq: paid}}, then: a}]}
targets: [{name: a, provider: openai, override_params: {model: gpt}, retry: {attempts: 1}}, {targets: [{provider: google}]}]
input_guardrails: [{webhook: {timeout: 1}, contains: {operator: none, words: [heron]}, on_fail: {feedback: {value: 1}}}]
after_request_hooks: [{id: long, checks: [{id: default.regexMatch, parameters: {rule: heron, not: true}}]}]
`}

func mappingsIn(node any) (all []tree) {
	if t := mapping(node); t != nil {
		all = append(all, t)
		for _, key := range slices.Sorted(maps.Keys(t)) {
			all = append(all, mappingsIn(t[key])...)
		}
	} else if list, isList := node.([]any); isList {
		for _, item := range list {
			all = append(all, mappingsIn(item)...)
		}
	}
	return all
}

// plant puts a value under one of keys in any mapping of config, or in mappings and lists below that.
func plant(t *rapid.T, config tree, value any, keys ...string) {
	at := rapid.SampledFrom(mappingsIn(config)).Draw(t, "mapping")
	for range rapid.IntRange(0, 3).Draw(t, "depth") {
		below, key := tree{}, fmt.Sprint("more", len(at))
		at[key] = rapid.SampledFrom([]any{below, []any{1, below}, []any{[]any{below}}}).Draw(t, "shape")
		at = below
	}
	at[rapid.SampledFrom(keys).Draw(t, "key")] = value
}

func TestNoAddressOrKeyAtAnyDepthIsInTheCopy(t *testing.T) {
	t.Setenv("THEIR_KEY", realSecret)
	t.Setenv("THEIR_URL", realURL)
	copies, refusals := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		config, _ := parse([]byte(rapid.SampledFrom(fullConfigs).Draw(r, "config")))
		oneOf := func(values ...any) any { return rapid.SampledFrom(values).Draw(r, "value") }
		plant(r, config, oneOf(realURL, realHost, "os.environ/THEIR_URL"), "api_base", "base_url", "customHost", "webhookURL")
		plant(r, config, oneOf(realURL, "see "+realURL, []any{realURL}), "their_new_setting")
		plant(r, config, oneOf(realSecret, "Bearer "+realSecret, "os.environ/THEIR_KEY"),
			"api_key", "apiKey", "x-api-key", "aws_secret_access_key", "azure_ad_token", "password", "Authorization")
		plant(r, config, tree{"X-Tenant": realSecret}, "headers", "extra_headers")
		if rapid.Bool().Draw(r, "again, where nothing says that it is a key") {
			plant(r, config, oneOf(realSecret, "with "+realSecret, tree{realSecret: 1}), "note")
		}
		saved, _ := json.Marshal(config)

		p, err := read(t, "config", string(saved))
		got := fmt.Sprint(err)
		if err == nil {
			got, copies = fmt.Sprint(string(p.Copy.File), p.Copy.Header, p.Copy.Env), copies+1
		} else if refusals++; !strings.Contains(got, "cannot replace it") {
			r.Fatal(err)
		}
		for _, theirs := range []string{realHost, realSecret, "THEIR_"} {
			if strings.Contains(got, theirs) {
				r.Fatalf("%s is in:\n%s\nof:\n%s", theirs, got, saved)
			}
		}
	})
	if copies <= refusals || refusals == 0 {
		t.Errorf("there were %d copies and %d refusals; want both, and mostly copies", copies, refusals)
	}
}

func TestWhatACopyChangesAndKeeps(t *testing.T) {
	const models = "model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o, api_key: none, api_base: " + realURL + "}}, " +
		"{model_name: groq/*, litellm_params: {model: groq/*}}]\n"
	guardrail := func(params string) string { return strings.TrimPrefix(guarded(params), oneModel) }
	for given, want := range map[string]string{
		"router_settings: {fallbacks: [{gpt: [{model: gpt, api_base: " + realURL + ", api_key: k}]}]}": "map[api_base:" + ours + " api_key:placeholder model:gpt]",
		"router_settings: {fallbacks: [{gpt: [{model: ollama/llama3, custom_llm_provider: ollama}]}]}": "map[custom_llm_provider:openai model:openai/stand-in]",
		"router_settings: {model_group_alias: {a: bedrock/claude, b: groq/llama}}":                     "map[a:openai/stand-in b:groq/llama]",
		"router_settings: {fallbacks: [{fake-endpoint: [gpt]}]}":                                       "map[fake-endpoint:[gpt]]",
		"x-one: &one 1\nrouter_settings: {fallbacks: [{*one : 2, api_key: k}]}":                        "map[1:2 api_key:placeholder]",
		"general_settings: {completion_model: ollama/llama3}":                                          "completion_model:openai/stand-in",
		"general_settings: {pass_through_endpoints: [{path: '@other.example.com/x'}]}":                 "target:" + ours + "]",
		"litellm_settings: {disable_aiohttp_trust_env: true}":                                          "litellm_settings:map[]",
		"policies: {credentials: {guardrails: {add: [none]}}}":                                         "credentials:map[guardrails:map[add:[none]]]",

		guardrail("guardrail: presidio, pii_entities_config: {URL: MASK}"):                        "map[URL:MASK]",
		guardrail(denyOnly + "rules: [{allowed_param_patterns: {url: 'https://a.example.com'}}]"): "map[url:https://a.example.com]",
		guardrail(filterOn + "blocked_words: [{keyword: " + realHost + "}]"):                      "keyword:" + realHost,
	} {
		if got, _ := parse(mustRead(t, "config", models+given).Copy.File); !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("the copy of %s lacks %s:\n%v", given, want, got)
		}
	}
}
