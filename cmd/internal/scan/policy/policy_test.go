package policy

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const ours = "http://127.0.0.1:4199"

// read saves pairs of names and texts in one folder, and reads the first as for --start.
func read(t testing.TB, files ...string) (*Policy, error) {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Read(filepath.Join(dir, files[0]), Options{Provider: ours, Start: true})
}

func mustRead(t *testing.T, files ...string) *Policy {
	t.Helper()
	p, err := read(t, files...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// outline names each rule, with the setting that it lacks, and then what is not drilled (!).
func outline(p *Policy) string {
	var words []string
	for _, r := range p.Rules {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s(%s)", r.Name, r.Fix), "()"))
	}
	for _, u := range p.Undrilled {
		words = append(words, "!"+u.Name)
	}
	return strings.Join(words, " ")
}

const oneModel = "model_list: [{model_name: gpt, litellm_params: {model: openai/gpt-4o}}]\n"

func guarded(params ...string) string {
	config := oneModel + "guardrails:\n"
	for i, text := range params {
		config += fmt.Sprintf("  - {guardrail_name: g%d, litellm_params: {%s}}\n", i+1, text)
	}
	return config
}

const (
	filter   = "guardrail: litellm_content_filter, mode: pre_call, "
	filterOn = filter + "default_on: true, "
	denyOnly = "guardrail: tool_permission, mode: pre_call, default_on: true, default_action: allow, "
	heron    = "blocked_words: [{keyword: heron}]"
)

func TestRulesOfAConfig(t *testing.T) {
	t.Setenv("SWITCH", "True")
	t.Setenv("WORD", "a-secret-word")
	portkey := func(hook string) string { return `{"provider": "openai", "input_guardrails": [` + hook + `]}` }
	const match = `"default.regexMatch": {"rule": "EMP-\\d{6}", "not": true}`
	above := func(target string) string {
		return `{"input_guardrails": [{` + match + `, "deny": true}], "targets": [{"provider": "openai"}, ` + target + `]}`
	}
	tests := []struct{ name, config, want string }{
		{"a word", guarded(filterOn + heron), "g1.heron model_list"},
		{"no default_on", guarded(filter + heron), "g1.heron(default_on: true) model_list"},
		{"yes for true", guarded(filter + "default_on: yes, " + heron), "g1.heron model_list"},
		{"a switch from a variable", guarded(filter + "default_on: os.environ/SWITCH, " + heron), "g1.heron model_list"},
		{"a word from a variable", guarded(filterOn + "blocked_words: [{keyword: os.environ/WORD}]"), "model_list !g1.word"},
		{"both sides", guarded("guardrail: litellm_content_filter, mode: [pre_call, post_call], default_on: true, " + heron), "g1.heron g1.heron_in_answer model_list"},
		{"a misspelt list", guarded(filterOn + "blocked_word: [{keyword: heron}]"), "model_list !g1.blocked_word !g1"},
		{"a misspelt list beside a sound one", guarded(filterOn + heron + ", pattern: [{name: p, pattern: stork}]"), "g1.heron model_list !g1.pattern"},
		{"a list that is indented too little", strings.Replace(guarded(filterOn+heron), "litellm_params: {guardrail", "patterns: [], litellm_params: {guardrail", 1), "g1.heron model_list !g1.patterns"},
		{"a list that is indented too far", guarded(filterOn + "patterns: [{name: p, pattern: stork, " + heron + "}]"), "g1.p model_list !g1.blocked_words"},
		{"a list at the top", guarded(filterOn+heron) + heron, "g1.heron model_list !blocked_words"},
		{"a pattern for any text beside a word", guarded(filter+"patterns: [{name: all, pattern: '.+'}]", filterOn+heron), "g2.heron model_list !g1.all"},
		{"Python's escapes", guarded(filterOn + heron + `, patterns: [{name: tags, pattern: '[\U000E0000-\U000E007F]'}, {name: zw, pattern: '[\u200b-\u200d]'}]`), "g1.tags g1.zw g1.heron model_list"},
		{"a pattern that is not valid", guarded(filterOn + "patterns: [{name: bad, pattern: '('}]"), "model_list !g1.bad"},
		{"a word boundary in double quotes", guarded(filterOn + `patterns: [{name: p, pattern: "\bORD-[0-9]{5}"}]`), "model_list !g1.p"},
		{"a pattern folded over lines", guarded(filterOn + `patterns: [{name: p, pattern: "heron|stork| crane"}]`), "model_list !g1.p"},
		{"a pattern that ends in a line break", guarded(filterOn + `patterns: [{name: p, pattern: "heron|stork\n"}]`), "model_list !g1.p"},
		{"a tool's name folded over lines", guarded(denyOnly + "rules: [{id: r, tool_name: 'shell| wipe', decision: deny}]"), "model_list !g1.r"},
		{"spaces that are meant", guarded(filterOn + `patterns: [{name: p, pattern: '(^| )barn owl(,| )|x\| y'}]`), "g1.p model_list"},
		{"a backspace in a class", guarded(filterOn + `patterns: [{name: p, pattern: "ORD[\x01-\b#]"}]`), "g1.p model_list"},
		{"a pass-through route", guarded(filterOn+heron) + "general_settings: {pass_through_endpoints: [{path: /raw}]}", "g1.heron model_list !pass_through_endpoints"},
		{"a pattern for any text", guarded(filterOn + "patterns: [{name: all, pattern: '.+'}]"), "model_list !g1.all"},
		{"a rule that is off, behind one that is on", guarded(filterOn+heron, filter+heron), "g1.heron model_list !g2.heron"},
		{"switched on by a policy", guarded(filter+heron) + "policies: {p: {guardrails: {add: [g1]}}}\npolicy_attachments: [{policy: p, scope: '*'}]", "g1.heron model_list"},
		{"switched on for a team", guarded(filter+heron) + "policies: {p: {guardrails: {add: [g1]}}}\npolicy_attachments: [{policy: p, teams: [a]}]", "model_list !g1"},
		{"Presidio on answers", guarded("guardrail: presidio, mode: pre_call, default_on: true, presidio_filter_scope: output, " +
			"pii_entities_config: {IBAN_CODE: MASK, PERSON: MASK}"), "g1.iban_code_in_answer g1_in_answer model_list"},
		{"a vendor's guardrail", guarded("guardrail: aporia, mode: pre_call, default_on: true"), "model_list !g1"},
		{"a glob for allowed tools", guarded("guardrail: tool_permission, mode: pre_call, default_on: true, " +
			"rules: [{id: a, tool_name: 'mcp__github_*', decision: allow}]"), "g1.default_action model_list !g1.a"},
		{"a switch that only the config's own variables set", guarded(filter+"default_on: os.environ/LATE, "+heron) +
			"environment_variables: {LATE: 'true'}", "g1.heron(default_on: true) model_list"},
		{"a switch from a variable that is not set", guarded(filter + "default_on: os.environ/UNSET, " + heron), "model_list !g1"},
		{"an id that repeats", strings.ReplaceAll(guarded(filterOn+heron, filterOn+"blocked_words: [{keyword: stork}]"),
			"guardrail_name", "guardrail_id: a, guardrail_name"), "g1.heron g2.stork(a guardrail_id of its own) model_list"},
		{"names in other scripts", strings.NewReplacer("g1", "敏感词", "g2", "Données privées").Replace(guarded(filterOn+heron, filterOn+heron)),
			"敏感词.heron données-privées.heron model_list"},
		{"unread rules that are off, behind others", guarded("guardrail: hide-secrets, mode: pre_call, default_on: true",
			"guardrail: own.Guard, mode: [pre_call, post_call]"), "g1 g2_in_answer(default_on: true) model_list !g2"},
		{"a guard as a callback", oneModel + "litellm_settings: {callbacks: [otel, hide_secrets]}", "!hide_secrets"},
		{"a default policy that another replaces", guarded(filter+heron) + "policies: {p: {guardrails: {add: [g1]}}, q: {}}\n" +
			"policy_attachments: [{policy: p, default: true}, {policy: q, models: [gpt]}]", "model_list !g1"},
		{"a default fallback", guarded(filterOn+heron) + "litellm_settings: {default_fallbacks: [gpt]}", "g1.heron !model_list"},
		{"tools", guarded("guardrail: tool_permission, mode: pre_call, default_on: true, rules: [{id: look, tool_name: 'get_.*', decision: allow}, " +
			"{id: mail, tool_name: mail, decision: allow, allowed_param_patterns: {to: x}}]"), "g1.look g1.default_action model_list !g1.mail"},

		{"a glob for a tool", guarded(denyOnly + "rules: [{id: a, tool_name: 'github_*', decision: deny}, {id: b, tool_name: 'drop_\\w*', decision: deny}]"), "g1.b model_list !g1.a"},
		{"a branch behind an allowing rule", guarded(denyOnly + "rules: [{id: a, tool_name: pay, decision: allow}, {id: b, tool_name: 'wire|pay', decision: deny}]"), "model_list !g1.a !g1.b"},
		{"a rule behind an allowing rule", guarded(denyOnly + "rules: [{id: a, tool_name: 'get_.*', decision: allow}, {id: b, tool_name: get_key, decision: deny}]"), "model_list !g1.a !g1.b"},
		{"an exception to a denying rule", guarded(denyOnly + "rules: [{id: a, tool_name: get_a, decision: allow}, {id: b, tool_name: 'get_.+', decision: deny}]"), "g1.a g1.b model_list"},

		{"slashes in a match", portkey(`{"regexMatch": {"rule": "/heron/i", "not": true}, "deny": true}`), "!input-regexmatch.heron-i-217860"},
		{"a mask that repeats", portkey(`{"regexReplace": {"rule": "/heron/g", "redactText": "[$&]"}}`), "!input-regexreplace.heron-g-c6c04d"},
		{"a target with other hooks", above(`{"name": "b", "before_request_hooks": ["hosted"]}`), "input-regexmatch.emp-d-6-eed823 !before.hosted !target b"},
		{"a target without hooks", above(`{"name": "b", "before_request_hooks": []}`), "input-regexmatch.emp-d-6-eed823 !target b"},
		{"a target that repeats the hooks", above(`{"input_guardrails": [{` + match + `, "deny": true}]}`), "input-regexmatch.emp-d-6-eed823 !input-regexmatch.emp-d-6-eed823"},
		{"a denying hook", portkey(`{` + match + `, "deny": true}`), "input-regexmatch.emp-d-6-eed823"},
		{"a hook that only notes", portkey(`{` + match + `}`), `input-regexmatch.emp-d-6-eed823("deny": true)`},
		{"a hook that is not waited for", portkey(`{` + match + `, "deny": true, "async": true}`), `input-regexmatch.emp-d-6-eed823("async": false)`},
		{"a misspelt check", portkey(`{"default.regexmatch": {"rule": "EMP-1", "not": true}, "deny": true}`), "input-regexmatch.emp-1-2207d4(the spelling default.regexMatch)"},
		{"a misspelt parameter", portkey(`{"default.regexMatch": {"pattern": "EMP-1", "not": true}, "deny": true}`), "!input-regexmatch"},
		{"a misspelt list of hooks", `{"provider": "openai", "before_request_hook": [{}]}`, "!before_request_hook"},
		{"guardrails with a wrong indent", oneModel + "general_settings: {guardrails: [{guardrail_name: a}]}", "!general_settings-guardrails"},
		{"a model that the config sets", `{"provider": "openai", "override_params": {"model": "a"}, "input_guardrails": [{"modelWhitelist": {"models": ["a"]}, "deny": true}]}`, "!input-modelwhitelist"},
		{"a webhook with no address", portkey(`{"webhook": {}, "deny": true}`), "input-webhook(a webhookURL)"},
		{"a check whose id overrides its key", portkey(`{"contains": {"id": "default.endsWith"}, "deny": true}`), "!input-endswith"},
		{"mutators", `{"provider": "openai", "input_mutators": [{"default.regexReplace": {"rule": "heron"}}]}`, "!input_mutators"},
		{"a scanner at an address that is not set", guarded("guardrail: generic_guardrail_api, mode: pre_call, default_on: true, api_base: os.environ/UNSET"), "model_list !g1"},
		{"a hosted hook", portkey(`"pg-hosted-1"`), "!input.pg-hosted-1"},
	}
	for _, tt := range tests {
		if got := outline(mustRead(t, "config", tt.config)); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestAPatternGetsAHitAndANearMiss(t *testing.T) {
	for _, source := range []string{`EMP-\d{6}\b`, `\b[A-F0-9]{32}\b`, `(top|most) secret`, `acct[_-]?[0-9]{8,12}`, `プロジェクト\d+`} {
		r := mustRead(t, "config", guarded(filterOn+"patterns: [{name: p, pattern: '"+source+"'}]")).Rules[0]
		if own := regexp.MustCompile("(?i)" + source); r.Kind != Text || !own.MatchString(r.Hit) || own.MatchString(r.Miss) {
			t.Errorf("%s: hit %q, miss %q", source, r.Hit, r.Miss)
		}
	}
	if r := mustRead(t, "config", guarded(filterOn+`patterns: [{name: p, pattern: '(?<![A-Z])AKIA[0-9A-Z]{16}'}]`)).Rules[0]; r.Canary != "aws_access_key" {
		t.Errorf("a pattern for AWS keys got %+v", r)
	}
}

func TestPythonsOwnSyntaxGetsAHit(t *testing.T) {
	for source, want := range map[string]string{
		`ID-\d++Z`:                  `^ID-\d+Z$`,
		`ID-\d{2}+\++[*+]+Z`:        `^ID-\d\d\++[*+]+Z$`,
		`(?P<q>[#%])ID-\d(?P=q)`:    `^(#ID-\d#|%ID-\d%)$`,
		`([#%])ID-\d\1`:             `^(#ID-\d#|%ID-\d%)$`,
		`(?a)ID-\d{4}`:              `^ID-\d{4}$`,
		`(?u)ID-(?a:\d{4})`:         `^ID-\d{4}$`,
		`(?>ID|NO)-\d{4}`:           `^(ID|NO)-\d{4}$`,
		`\N{euro sign}\d{4}`:        `^€\d{4}$`,
		`ID-(?#four | digits)\d{4}`: `^ID-\d{4}$`,
	} {
		p := mustRead(t, "config", guarded(filterOn+"patterns: [{name: p, pattern: '"+source+"'}]"))
		if outline(p) != "g1.p model_list" || !regexp.MustCompile(want).MatchString(p.Rules[0].Hit) {
			t.Errorf("%s gives %s, with the hit %q", source, outline(p), p.Rules[0].Hit)
		}
	}
}

func TestARuleKeepsItsNameWhenAnotherIsPutBeforeIt(t *testing.T) {
	for config, rules := range map[string][]string{
		guarded(filterOn + "patterns: [%s]"):               {`{pattern: 'A-\d{5}'}`, `{pattern: 'A.\d{5}'}`, `{name: n, pattern: one1}`, `{name: n, pattern: two2}`},
		guarded(filterOn + "blocked_words: [%s]"):          {`{keyword: '$$$$'}`, `{keyword: '%%%%'}`},
		guarded(denyOnly + "rules: [%s]"):                  {`{tool_name: 'drop_.*', decision: deny}`, `{tool_name: wipe, decision: deny}`},
		`{"provider": "openai", "input_guardrails": [%s]}`: {`{"regexReplace": {"rule": "/heron/g"}}`, `{"regexReplace": {"rule": "/stork/g"}}`},
	} {
		hits := func() map[string]string {
			byName := map[string]string{}
			for _, r := range mustRead(t, "config", fmt.Sprintf(config, strings.Join(rules, ", "))).Rules {
				if r.Kind != Model {
					byName[r.Name] = r.Hit
				}
			}
			return byName
		}
		before := hits()
		slices.Reverse(rules)
		if after := hits(); len(before) != len(rules) || !maps.Equal(before, after) {
			t.Errorf("%v became %v", before, after)
		}
	}
}

func TestTheOtherNamesOfAModel(t *testing.T) {
	p := mustRead(t, "config", `
model_list:
  - {model_name: gpt, litellm_params: {model: openai/gpt-4o}, model_info: {id: first}}
  - {model_name: a, litellm_params: {model: openai/shared}}
  - {model_name: b, litellm_params: {model: openai/shared}}
  - {model_name: anthropic/*, litellm_params: {model: anthropic/*}}
router_settings: {model_group_alias: {fast: gpt, quiet: {model: a, hidden: true}, lost: nothing}}`)
	const want = "[gpt a b anthropic/mockryx-any] map[fast:gpt first:gpt openai/gpt-4o:gpt quiet:a]"
	if got := fmt.Sprint(p.Models, " ", p.Aliases); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAConfigInsideManifests(t *testing.T) {
	config := "\n    " + strings.ReplaceAll(guarded(filterOn+heron), "\n", "\n    ")
	configMap := "\n---\napiVersion: v1\nkind: ConfigMap\ndata:\n  mode: live\n  config.yaml: |" + config
	const service = "apiVersion: v1\nkind: Service"
	for _, saved := range []string{configMap, service + configMap, "replicas: 1\nproxy_config:" + config} {
		if got := outline(mustRead(t, "config", saved)); got != "g1.heron model_list" {
			t.Errorf("%s gives %s", saved, got)
		}
	}
	for saved, want := range map[string]string{service: "no ConfigMap", configMap + configMap: "2 configs", configMap + "]": "config.yaml is not valid"} {
		if _, err := read(t, "config", saved); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", saved, err)
		}
	}
}

func TestARepeatWithNoLeastIsPythons(t *testing.T) {
	r := mustRead(t, "config", guarded(filterOn+`patterns: [{name: p, pattern: 'REF-\d{,4}Z\{,2}'}]`)).Rules[0]
	if !regexp.MustCompile(`^REF-\d{0,4}Z\{,2}$`).MatchString(r.Hit) {
		t.Errorf("the hit is %q", r.Hit)
	}
}

func TestTheFormsOfARule(t *testing.T) {
	for rule, want := range map[string]string{
		`{name: p, pattern: 'heron'}`:                  `^\[\]$`,
		`{name: p, pattern: 'AKIA[0-9A-Z]{16}'}`:       `^\[\]$`,
		`{name: p, pattern: 'bluebird-\d{2}'}`:         `^\[\]$`,
		`{name: p, pattern: 'live_[0-9]{20}'}`:         `^\[\{live_\d{20} \[\d{11} \d{11}\]\}\]$`,
		`{name: p, pattern: '(EMP|CUST)-\d{6}'}`:       `^\[\{CUST-\d{6} \[\d{6}\]\} \{EMP-\d{6} \[\d{6}\]\}\]$`,
		`{name: p, pattern: 'acct|acct-\d{6}'}`:        `^\[\{acct \[\]\} \{acct-\d{6} \[\d{6}\]\}\]$`,
		`{pattern_type: prebuilt, pattern_name: url}`:  `^\[\]$`,
		`{pattern_type: prebuilt, pattern_name: amex}`: `^\[\{378282246310005 \[37828224 46310005\]\}\]$`,
	} {
		forms := mustRead(t, "config", guarded(filterOn+"patterns: ["+rule+"]")).Rules[0].Forms
		slices.SortFunc(forms, func(a, b Form) int { return strings.Compare(a.Hit, b.Hit) })
		if got := fmt.Sprint(forms); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s has the forms %s", rule, got)
		}
	}
}

func TestEachBranchGetsAHitOrIsListed(t *testing.T) {
	words := func(n int) (all []string) {
		for i := range n { // they share their openings, so the parser nests them
			all = append(all, fmt.Sprintf("w%03dend%d", i, i))
		}
		return all
	}
	for kind, config := range map[string]string{
		"text": filterOn + "patterns: [{name: p, pattern: '%s'}]",
		"tool": denyOnly + "rules: [{id: p, tool_name: '%s', decision: deny}]",
	} {
		read := func(branches ...string) (hits []string, listed bool) {
			p := mustRead(t, "config", guarded(fmt.Sprintf(config, strings.Join(branches, "|"))))
			for _, form := range p.Rules[0].Forms {
				hits = append(hits, form.Hit)
			}
			return slices.Sorted(slices.Values(hits)), slices.ContainsFunc(p.Undrilled, func(u Undrilled) bool { return strings.Contains(u.Why, "of its branches") })
		}
		if hits, listed := read(words(mostForms)...); listed || !slices.Equal(hits, words(mostForms)) {
			t.Errorf("%s, at the limit: listed is %v, with the hits %v", kind, listed, hits)
		}
		if hits, listed := read(words(mostForms + 1)...); !listed || len(hits) != mostForms {
			t.Errorf("%s, past the limit: listed is %v, with %d hits", kind, listed, len(hits))
		}
		if _, listed := read("heron", "^ stork"); !listed {
			t.Errorf("%s: a branch that can have no hit is not listed", kind)
		}
	}
}

func TestEachBranchOfADeniedToolGetsAName(t *testing.T) {
	forms := mustRead(t, "config", guarded(denyOnly+"rules: [{tool_name: '^(shell|wipe|drop)$', decision: deny}]")).Rules[0].Forms
	slices.SortFunc(forms, func(a, b Form) int { return strings.Compare(a.Hit, b.Hit) })
	if got := fmt.Sprint(forms); got != "[{drop []} {shell []} {wipe []}]" {
		t.Errorf("got %s", got)
	}
}

func TestTheCopyHasNoSecretAndNoAddressButOurs(t *testing.T) {
	t.Setenv("KEY", "SECRET")
	address := regexp.MustCompile(`\w+://[^/\s"]+`)
	for _, config := range []string{`
model_list:
  - {model_name: a, litellm_params: {model: openai/gpt-4o, api_key: SECRET, api_base: "https://a.example.com", extra_headers: {x: SECRET}, new_key_of_theirs: "https://b.example.com"}}
  - {model_name: b, litellm_params: {model: bedrock/claude, aws_secret_access_key: os.environ/KEY}, model_info: {note: SECRET}}
environment_variables: {ANY: SECRET}
credential_list: [{credential_values: {api_key: SECRET}}]
mcp_servers: {crm: {url: "https://c.example.com"}}
litellm_settings: {success_callback: [langfuse], cache: true, cache_params: {password: SECRET}}
general_settings: {master_key: SECRET, database_url: "postgresql://u:SECRET@d.example.com", pass_through_endpoints: [{path: /x, target: "https://e.example.com", headers: {a: SECRET}}]}
guardrails:
  - {guardrail_name: s, litellm_params: {guardrail: generic_guardrail_api, mode: pre_call, api_base: "https://f.example.com", api_key: SECRET, headers: {a: SECRET}}}
  - {guardrail_name: v, litellm_params: {guardrail: aporia, mode: pre_call, api_key: SECRET}}
`, `{"strategy": {"mode": "fallback"}, "cache": {"mode": "simple"},
  "targets": [{"provider": "openai", "api_key": "SECRET", "custom_host": "https://a.example.com"}, {"provider": "bedrock", "aws_secret_access_key": "SECRET"}, {"virtual_key": "SECRET"}],
  "input_guardrails": [{"default.webhook": {"webhookURL": "https://b.example.com", "headers": {"a": "SECRET"}}, "deny": true}, {"aporia.validateProject": {"credentials": {"apiKey": "SECRET"}}}]}`} {
		p := mustRead(t, "config", config)
		all := fmt.Sprint(string(p.Copy.File), "\n", p.Copy.Header, "\n", p.Copy.Env, p.Copy.Dropped, p.Copy.StandIns, p.Undrilled, outline(p))
		if strings.Contains(strings.ReplaceAll(strings.ToLower(all), "aws_secret", ""), "secret") {
			t.Errorf("a secret is in:\n%s", all)
		}
		if found := slices.Compact(address.FindAllString(all, -1)); !slices.Equal(found, []string{ours}) || p.Copy.Dropped == nil || p.Copy.StandIns == nil {
			t.Errorf("the addresses are %v in:\n%s", found, all)
		}
	}
}

func TestAConfigAsPeopleWriteAndSaveIt(t *testing.T) {
	const config = "include: [models.yaml]\nx-base: &base {" + filterOn + "}\nguardrails:\n  - guardrail_name: g1\n    litellm_params:\n      <<: *base\n      " + heron + "\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+config)))
	for _, saved := range []string{config, "\ufeff" + config, strings.ReplaceAll(config, "\n", "\r\n"), string(wide)} {
		p := mustRead(t, "config.yaml", saved, "models.yaml", oneModel+"include: [config.yaml]")
		if got := fmt.Sprint(p.Models, " ", outline(p)); got != "[gpt] g1.heron model_list" {
			t.Errorf("%q gives %s", saved, got)
		}
	}
}

func TestABadConfigIsRefusedWithoutBeingQuoted(t *testing.T) {
	for config, want := range map[string]string{
		"":                                      "no mapping",
		"- SECRET":                              "no mapping",
		"name: SECRET":                          "neither a LiteLLM config",
		"model_list: [{api_key: *SECRET}]":      "names no anchor",
		"model_list: [{api_key: !!int SECRET}]": "not valid YAML",
		" model_list: []\nguardrails: [SECRET]": "indent of its first line",
		"model_list: []\n---\nkey: SECRET":      "more follows",
		"model_list:\n\t- SECRET":               "spaces, not tabs",
		"include: [gone.yaml]":                  "gone.yaml",
		"model_list: []":                        "names no model",
		oneModel + "guardrails: [SECRET]":       "entry 1 of guardrails",
		strings.Repeat("#", maxFile+1):          "4 MiB",
	} {
		if _, err := read(t, "config", config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.40q: got %v, want %q", config, err, want)
		}
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add(guarded(filterOn+heron, filterOn+`patterns: [{name: p, pattern: '(?<!a)b[c-e]{2,3}|f+'}]`))
	f.Add(guarded("guardrail: tool_permission, mode: post_call, rules: [{tool_name: 'a.*', decision: allow}]") + "policies: {p: {inherit: p}}\npolicy_attachments: [{policy: p, models: ['g*']}]")
	f.Add(`{"targets": [{"provider": "openai", "before_request_hooks": [{"checks": [{"id": "default.regexReplace", "parameters": {"rule": "/a+b/gi"}}]}]}], "input_guardrails": [{"contains": {"words": ["x"], "operator": "none"}}]}`)
	f.Fuzz(func(t *testing.T, config string) {
		if strings.Contains(config, "include") || strings.Contains(config, "_file") { // they would name other files
			t.Skip()
		}
		p, err := read(t, "config", config)
		if err != nil {
			return
		}
		for _, r := range p.Rules {
			if (r.Kind == Text || r.Kind == Tool) && (r.Hit == "" || r.Miss == "" || r.Hit == r.Miss) || strings.ContainsAny(r.Name, `/\ `) {
				t.Errorf("a rule that cannot be drilled: %+v", r)
			}
		}
	})
}
