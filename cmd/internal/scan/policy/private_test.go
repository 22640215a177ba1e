package policy

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mockryx/internal/costly"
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
model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o, guardrails: [words], extra_body: {a: 1}, thinking: {}}, model_info: {id: a}}]
litellm_settings: {fallbacks: [{gpt: [{model: gpt}]}], default_fallbacks: [{model: gpt}], drop_params: true}
router_settings: {model_group_alias: {fast: {model: gpt}}, retry_policy: {TimeoutErrorRetries: 1}}
general_settings: {pass_through_endpoints: [{path: /raw}]}
policies: {base: {guardrails: {add: [words]}, pipeline: {steps: [{guardrail: words}]}}}
policy_attachments: [{policy: base, scope: '*'}]
guardrails:
  - {guardrail_name: words, litellm_params: {guardrail: litellm_content_filter, mode: pre_call, blocked_words: [{keyword: heron}]}}
  - {guardrail_name: bought, litellm_params: {guardrail: generic_guardrail_api, mode: pre_call}, guardrail_info: {a: 1}}
  - {guardrail_name: pii, litellm_params: {guardrail: presidio, mode: pre_call}}
  - {guardrail_name: aws, litellm_params: {guardrail: bedrock, mode: pre_call, guardrailIdentifier: a}}
  - {guardrail_name: keys, litellm_params: {guardrail: hide-secrets, mode: pre_call, detect_secrets_config: {plugins_used: [{name: a}]}}}
  - {guardrail_name: own, litellm_params: {guardrail: own.Guard, mode: pre_call}}
environment_variables: {LEVEL: a}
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
	_ = flag.Set("rapid.checks", strconv.Itoa(costly.Size(30, 100)))
	copies, refusals := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		config, _ := parse([]byte(rapid.SampledFrom(fullConfigs).Draw(r, "config")))
		oneOf := func(values ...any) any { return rapid.SampledFrom(values).Draw(r, "value") }
		plant(r, config, oneOf(realURL, realHost, "os.environ/THEIR_URL"), "api_base", "base_url", "customHost", "webhookURL", "server")
		plant(r, config, oneOf(realURL, "see "+realURL, []any{realURL}), "their_new_setting")
		plant(r, config, oneOf(realSecret, "Bearer "+realSecret, "os.environ/THEIR_KEY"),
			"api_key", "apiKey", "x-api-key", "aws_secret_access_key", "azure_ad_token", "password", "Authorization", "api_keys", "auth", "passphrase")
		plant(r, config, tree{"X-Tenant": realSecret}, "headers", "extra_headers")
		if rapid.Bool().Draw(r, "again, where nothing says that it is a key") {
			plant(r, config, oneOf(realSecret, "with "+realSecret, tree{realSecret: 1}), "note")
		}
		saved, _ := json.Marshal(config)

		p, err := read(t, "config", string(saved))
		got := fmt.Sprint(err)
		if err == nil {
			if listed := fmt.Sprint(p.Copy.Dropped, p.Undrilled, p.Aliases, outline(p)); strings.Contains(listed, realHost) {
				r.Fatalf("the address is in %s", listed)
			}
			got, copies = fmt.Sprint(string(p.Copy.File), p.Copy.Header, p.Copy.Env, p.Copy.Files), copies+1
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
		"router_settings: {fallbacks: [{gpt: [{model: ollama/llama3, custom_llm_provider: ollama}]}]}": "map[custom_llm_provider:openai model:openai/stand-in-",
		"router_settings: {model_group_alias: {a: bedrock/claude, b: groq/llama}}":                     "map[a:" + standInFor("bedrock/claude") + " b:groq/llama]",
		"router_settings: {fallbacks: [{fake-endpoint: [gpt]}]}":                                       "map[fake-endpoint:[gpt]]",
		"x-one: &one 1\nrouter_settings: {fallbacks: [{*one : 2, api_key: k}]}":                        "map[1:2 api_key:placeholder]",
		"general_settings: {completion_model: ollama/llama3}":                                          "completion_model:openai/stand-in",
		"general_settings: {pass_through_endpoints: [{path: '@other.example.com/x'}]}":                 "target:" + ours + "]",
		"litellm_settings: {disable_aiohttp_trust_env: true}":                                          "litellm_settings:map[]",
		"policies: {credentials: {guardrails: {add: [none]}}}":                                         "credentials:map[guardrails:map[add:[none]]]",

		guardrail("guardrail: generic_guardrail_api, api_url: " + realURL):                                                          "map[api_url:" + ours + " guardrail:generic_guardrail_api]",
		guardrail("guardrail: generic_guardrail_api, api_base: os.environ/LATE") + "environment_variables: {LATE: " + realURL + "}": "api_base:<nil>",
		guardrail("guardrail: generic_guardrail_api") + "environment_variables: {GENERIC_GUARDRAIL_API_BASE: " + realURL + "}":      "api_base:" + ours + "/scanner/g1",
		guardrail("guardrail: hide_secrets"): "guardrail:hide_secrets",
		guardrail("guardrail: hide-secrets, detect_secrets_config: {plugins_used: [{path: 'file://own/a.py'}]}"): "path:file://own/a.py",
		guardrail("guardrail: bedrock, aws_role_name: a, aws_profile_name: b"):                                   "aws_bedrock_runtime_endpoint:" + ours + "/scanner/g1 aws_secret_access_key:placeholder",
		guardrail("guardrail: own.Guard, api_base: " + realURL):                                                  "guardrails:[]",
		guardrail("guardrail: own.Guard, peer: scanner.example.com:50051"):                                       "guardrails:[]",
		guardrail("guardrail: own.Guard, sign_in: " + realSecret + "4567"):                                       "sign_in:placeholder",
		guardrail("guardrail: presidio, pii_entities_config: {URL: MASK}"):                                       "map[URL:MASK]",
		guardrail(denyOnly + "rules: [{allowed_param_patterns: {url: 'https://a.example.com'}}]"):                "map[url:https://a.example.com]",
		guardrail(filterOn + "blocked_words: [{keyword: " + realHost + "}]"):                                     "keyword:" + realHost,
	} {
		if got, _ := parse(mustRead(t, "config", models+given).Copy.File); !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("the copy of %s lacks %s:\n%v", given, want, got)
		}
	}
}

func TestAScannerOnLoopbackIsKeptIfItListens(t *testing.T) {
	scanner := httptest.NewServer(http.NotFoundHandler())
	defer scanner.Close()
	withKey := strings.Replace(scanner.URL, "//", "//user:"+realSecret+"@", 1)
	const on = "mode: pre_call, default_on: true, "
	config := guarded(
		on+"guardrail: presidio, pii_entities_config: {PERSON: MASK, EMAIL_ADDRESS: MASK, OWN_ID: MASK}, presidio_analyzer_api_base: '"+withKey+"'",
		on+"guardrail: guardrails_ai, api_base: '"+withKey+"'",
	)
	kinds := func(p *Policy) (all []Kind) {
		for _, r := range p.Rules {
			all = append(all, r.Kind)
		}
		return all
	}
	p := mustRead(t, "config", config)
	if file := string(p.Copy.File); strings.Count(file, scanner.URL) != 2 || strings.Contains(file, realSecret) {
		t.Errorf("the copy is:\n%s", file)
	}
	if outline(p) != "g1.email_address g1.person g2 model_list !g1.own_id" || !slices.Equal(kinds(p), []Kind{Text, Text, Opaque, Model}) {
		t.Errorf("the rules are %s, of the kinds %v", outline(p), kinds(p))
	}
	scanner.Close()
	p = mustRead(t, "config", config)
	if strings.Contains(string(p.Copy.File), scanner.URL) || !slices.Equal(kinds(p), []Kind{Text, Scanner, Model}) {
		t.Errorf("with no scanner there, the rules are %s, and the copy is:\n%s", outline(p), p.Copy.File)
	}
}

func TestAClassBesideTheConfigRunsFromWhereItIs(t *testing.T) {
	p := mustRead(t, "config", guarded("guardrail: own.Guard, mode: pre_call", "guardrail: installed.Guard, mode: pre_call"), "own.py", realSecret)
	if link := p.Copy.Files["own.py"]; len(p.Copy.Files) != 1 || !strings.Contains(link, `own.py"`) || strings.Contains(link, realSecret) {
		t.Errorf("beside the copy are %v", p.Copy.Files)
	}
}

func TestARunningGatewayHasEveryGuardrailDrilled(t *testing.T) {
	const on = "mode: pre_call, default_on: true, guardrail: "
	path := filepath.Join(t.TempDir(), "config")
	config := guarded(on+"aporia", on+"presidio", on+"lakera_v2, api_base: "+ours+"/scanner/a") + "litellm_settings: {callbacks: [hide_secrets]}"
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Read(path, Options{Provider: ours})
	if err != nil {
		t.Fatal(err)
	}
	if r := p.Rules; outline(p) != "g1 g2 g3 hide_secrets model_list" || r[0].Kind != Opaque || r[1].Kind != Opaque || r[2].Path != "/scanner/a/v2/guard" {
		t.Errorf("the rules are %s", outline(p))
	}
}
