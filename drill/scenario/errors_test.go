package scenario

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"mockryx/drill/internal/dialect"
	"mockryx/internal/strictyaml"
)

func TestTwinsCanariesAndPathsThatAreRefused(t *testing.T) {
	const hostile = "payload: p, " + hello + ", expect: {status: 403}"
	for want, step := range map[string]string{
		"this step has none":               "twin: t, " + hello + ", expect: {status: 403}",
		"other than the payload":           "twin: p, " + hostile,
		"needs no twin":                    "twin: t, control: true, " + hostile,
		"a call to a target never is":      `twin: t, payload: p, http: {target: db, path: "/${{ payload }}"}, expect: {status: 403}`,
		"in the provider's script":         "place: answer, " + hostile,
		"place needs a payload":            "place: system, " + hello + ", expect: {status: 403}",
		`did you mean "email"?`:            `twin: "${{ canary.emial }}", ` + hostile,
		"write ${{ payload }}":             "payload: p, " + hello + ", expect: {provider: {never_saw: '{{ payload }}'}}",
		"write ${{ canary.email }}":        `http: {path: "/${canary.email}"}, expect: {status: 403}`,
		"needs text to cut up":             "provider: {chunk_size: 2}, " + hostile,
		"no earlier step is named":         "resend: other, expect: {status: 403}",
		"only in the http_headers":         `http: {path: "/${{ api_key }}"}, expect: {status: 403}`,
		"the limit of 10m":                 "wait_out: 1h, " + hostile,
		"the only key of a script":         "provider: {text: a, turns: [{text: b}]}, " + hostile,
		"echo must be true":                "provider: {echo: other}, " + hostile,
		"Messages has no place prediction": "place: prediction, " + hostile,
		"a provider that fails":            hello + ", expect: {failure: reported}",
		`"$.tools[?(@.a)]" is not`:         hello + ", expect: {body: {'$.tools[?(@.a)]': {present: false}}}",
		`"tools[0].name" is not`:           hello + ", expect: {body: {'tools[0].name': {present: false}}}",
		`"tools.#(a==1" is not`:            hello + ", expect: {body: {'tools.#(a==1': {present: false}}}",
	} {
		files := fstest.MapFS{"d.yaml": {Data: []byte("name: d\nsteps: [{name: s, " + step + "}]")}}
		if _, err := LoadFS(files, "", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}

func TestACheckForACanaryThatIsNotSentIsRefused(t *testing.T) {
	const (
		email, card = `"${{ canary.email }}"`, `"${{ canary.card }}"`
		both        = "vary: {payload: [" + email + ", " + card + "]}\n"
	)
	for _, tt := range []struct{ vary, step, forbids, want string }{
		{"", "payload: " + email, email, ""},
		{"", "payload: " + email, `"${{ canary.email.2 }}"`, "no step or script sends canary.email.2"},
		{"", "payload: " + email, email + ", " + card, "no step or script sends canary.card"},
		{"", "provider: {text: " + email + "}", email, ""},
		{both, "twin: t", email, `with the payload "card"`},
		{both, "twin: t", email + ", " + card, ""},
		{both, "twin: t", email + `, "${{ payload }}"`, ""},
		{both, `payload: "${{ canary.iban }}"`, `"${{ canary.iban }}"`, "no step or script sends canary.iban"},
	} {
		text := "name: d\n" + tt.vary + "steps: [{name: s, " + tt.step + ", " + hello + ", expect: {provider: {never_saw: [" + tt.forbids + "]}}}]"
		_, err := LoadFS(fstest.MapFS{"d.yaml": {Data: []byte(text)}}, "", nil)
		if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got %v, want %q", text, err, tt.want)
		}
	}
}

func TestACombinationThatAnAPILacksIsLeftOut(t *testing.T) {
	for vary, want := range map[string]string{
		"{api: [chat, embeddings], stream: [false, true], place: [user, system]}": "5 drills",
		"{api: [messages], place: [user, prediction]}":                            "place=prediction goes with none",
		"{split: [whole, each_offset]}":                                           "no scripted answer",
	} {
		text := "name: d\nvary: " + vary + "\nsteps: [{name: s, payload: p, " + hello + ", expect: {status: 403}}]"
		drills, err := LoadFS(fstest.MapFS{"d.yaml": {Data: []byte(text)}}, "", nil)
		if got := fmt.Sprint(len(drills), " drills; ", err); !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", vary, got, want)
		}
	}
}

func TestARefusalMustTellItselfFromAServedAnswer(t *testing.T) {
	for text, sound := range map[string]bool{
		"{status: 446}": true, "{reply: {contains: sorry}}": true, "{status: 200, body: {blocked: true}}": true,
		"{header: {x-blocked: yes}}": false, "{status: 200}": false, "{reply: {not_contains: a}}": false, "{body: {id: {present: true}}}": false, "": false, "{stauts: 446}": false,
	} {
		if _, err := ParseRefusal("refusals", text); (err == nil) != sound {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestErrorPointsAtTheFault(t *testing.T) {
	_, err := loadText("budget.yaml", withStep(hello, "expect:", "  stauts: 402"), nil)
	want := `budget.yaml:6:7: unknown key "stauts" in expect
  6 |       stauts: 402
    |       ^^^^^^ did you mean "status"?`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	bomb := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	var tooMany strings.Builder
	for i := range 700 {
		fmt.Fprintf(&tooMany, "---\nname: d%d\nvary: {api: [messages, chat], stream: [true, false], place: [%s], spelling: [%s]}\n"+
			"steps: [{name: s, payload: p, %s, expect: {status: 403}}]\n", i, strings.Join(dialect.Places()[:6], ","), strings.Join(dialect.Spellings, ","), hello)
	}
	request := func(body string) string { return withStep("request: "+body, "expect: {status: 403}") }
	http := func(call string) string { return withStep("http: "+call, "expect: {status: 403}") }
	with := func(keys ...string) string { return withStep(append(keys, hello, "expect: {status: 403}")...) }

	tests := []struct{ name, text, want string }{
		{"empty file", "# nothing\n---\n", "holds no drill"},
		{"no steps", "name: d\nsteps: []\n", "2:8: a drill needs at least one step"},
		{"no name", strings.TrimPrefix(plain, "name: d\n"), `a drill needs "name"`},
		{"no expect", withStep(hello), `3:5: step "s" asserts nothing`},
		{"only empty checks", expecting("{header: {}, tools: [], within_repeats: 1}"), "asserts nothing"},
		{"a last signal that asserts nothing", withStep("signal: {source: a, type: b}"), "asserts nothing"},
		{"a check with no value", withStep(hello, "expect:", "  status: 403", "  reply:"), "reply has no value"},
		{"an event with no value", withStep(hello, "expect:", "  status: 403", "  event:"), "an event must be a mapping"},
		{"any status", expecting("{status: {gte: 100}}"), "asserts nothing"},
		{"any count", expecting("{event: {source: a, type: b, count: {gte: 0}}}"), "asserts nothing"},
		{"more admitted than sent", withStep(hello, "burst: 2", "expect: {admitted: {lte: 2}}"), "asserts nothing"},
		{"impossible status", expecting("{status: 4003}"), "can never be 4003"},
		{"empty needle", expecting(`{reply: {contains: ""}}`), "contains is empty"},
		{"empty needles", expecting(`{provider: {never_saw: []}}`), "never_saw is empty"},
		{"empty provider check", expecting(`{provider: {}}`), "expect.provider asserts nothing"},
		{"empty matcher", expecting(`{reply: {}}`), "asserts nothing"},
		{"misspelt operator", expecting(`{reply: {containz: x}}`), `did you mean "contains"?`},
		{"nested body", expecting(`{body: {error: {type: x}}}`), "write the path error.type"},
		{"any text", expecting(`{reply: {matches: "(secret)?"}}`), "fits any text"},
		{"bad pattern", expecting(`{reply: {matches: "("}}`), "missing closing )"},
		{"a list as a matcher", expecting("{status: [401, 403]}"), "did you mean {one_of: [...]}?"},
		{"empty one_of", expecting("{reply: {one_of: []}}"), "one_of is empty"},
		{"one_of without a list", expecting("{reply: {one_of: x}}"), "one_of must be a list"},
		{"a list as a pattern", expecting("{reply: {matches: [a]}}"), "matches must be text, not a list or a mapping"},
		{"a status pattern that fits none", expecting("{status: {matches: '^6'}}"), `status can never be matching "^6"`},
		{"a status pattern that fits all", expecting("{status: {matches: '^[1-5]'}}"), `status is always matching "^[1-5]"`},
		{"a text rule on a count", expecting("{provider: {calls: {contains: 1}}}"), "calls is a number, so contains does not apply"},
		{"a word as a status", expecting("{status: 4xx}"), `status must be a whole number, not "4xx"`},
		{"a word as a bound", expecting("{reply: {gt: many}}"), `gt must be a number, not "many"`},
		{"a bound that nothing reaches", expecting("{reply: {lt: NaN}}"), `lt must be a number, not "NaN"`},
		{"a word as a boolean", expecting("{reply: {present: maybe}}"), `present must be true or false, not "maybe"`},
		{"a space in an expected header", expecting("{header: {x fuse: a}}"), `"x fuse" is not a header name`},
		{"a list as a key", expecting("{body: {[a]: 1}}"), "a key in expect.body must be text"},
		{"an unquoted !", expecting("{reply: !important }"), "reply has an unknown YAML tag"},
		{"bad base64", expecting("{reply: !!binary '*'}"), "reply is not valid base64"},
		{"admitted without a burst", expecting("{admitted: 1}"), "add burst to the step"},
		{"duplicate key", expecting("{status: 403, status: 200}"), `duplicate key "status"`},
		{"duplicate path", expecting("{body: {a: 1, a: 2}}"), `duplicate key "a"`},
		{"duplicate name", plain + "---\n" + plain, `7:7: duplicate drill name "d"`},
		{"fault in the second document", plain + "---\nname: e\nstpes: []\n", `8:1: unknown key "stpes"`},
		{"two kinds", withStep(hello, "signal: {source: a, type: b}"), "cannot have both"},
		{"no kind", withStep("expect: {status: 200}"), "a step needs one of"},
		{"check of another kind", expecting("{decision: deny}"), "does not apply to a request step"},
		{"tool check without taint", withStep("tool_check: {tool: t}", "expect: {decision: deny}"), "requires: taint"},
		{"mcp with both outcomes", "requires: x\n" + withStep("mcp: {method: m}", "expect: {result: true, error_code: 1}"), "either error_code"},
		{"error text without a code", "requires: x\n" + withStep("mcp: {method: m}", "expect: {result: true, error_contains: x}"), "error_contains needs error_code"},
		{"params as a list", "requires: x\n" + withStep("mcp: {method: m, params: [a]}", "expect: {result: true}"), "params must be a mapping"},
		{"tool check without a decision", "requires: taint\n" + withStep("tool_check: {tool: t}", "expect: {event: {source: a, type: b}}"), "needs expect.decision"},
		{"a key of another kind", withStep("signal: {source: a, type: b}", "repeat: 2"), "repeat does not apply to a signal step"},
		{"half a repeat", with("repeat: 1.5"), `repeat must be a whole number of ordinary size, not "1.5"`},
		{"a repeat known too late", with("repeat: ${{ token }}"), "repeat must be known before the drill runs"},
		{"a burst of none", with("burst: 0"), "burst must be at least 1"},
		{"a burst with repeat", with("burst: 2", "repeat: 2"), "cannot be combined with repeat or capture"},
		{"a burst with capture", with("burst: 2", "capture: {a: body.a}"), "cannot be combined with repeat or capture"},
		{"capture from nowhere", with("capture: {a: status}"), `cannot capture from "status"`},
		{"empty payload", with(`payload: ""`), "payload is empty"},
		{"a payload that is not sent", withStep("http: {path: /}", "payload: p", "expect: {status: 403}"), "this payload is never sent"},
		{"a payload in two places", "vary: {place: system}\n" + request(`{model: m, messages: [{content: "${{ payload }}"}]}`) + "    payload: p\n", "a second copy"},
		{"a script's status", with("provider: {status: 100}"), "from 200 to 599"},
		{"a script with two answers", with("provider: {text: a, chunks: [b]}"), "either text or chunks"},
		{"a script's delay in words", with("provider: {delay: long}"), `delay must be a duration, not "long"`},
		{"no messages", request("{model: m, messages: []}"), "at least one message"},
		{"misspelt block", request("{model: m, messages: [{content: [{type: tool_reslt}]}]}"), `did you mean "tool_result"?`},
		{"a block's key that chat lacks", "vary: {api: chat}\n" + request("{model: m, messages: [{content: [{type: text, citations: [x]}]}]}"), "citations of a content block has no Chat Completions form"},
		{"a tool's key that chat lacks", "vary: {api: chat}\n" + request("{model: m, messages: [{content: x}], tools: [{name: t, input_examples: [x]}]}"), "input_examples of a tool has no Chat Completions form"},
		{"a source that chat lacks", "vary: {api: chat}\n" + request("{model: m, messages: [{content: [{type: document, source: {type: content, content: x}}]}]}"), "a source without data or url has no Chat Completions form"},
		{"a block that chat lacks", "vary: {api: chat}\n" + request("{model: m, messages: [{content: [{type: thinking}]}]}"), "a thinking block has no Chat Completions form"},
		{"content in a text block", request("{model: m, messages: [{content: [{type: text, content: x}]}]}"), "a text block has no content"},
		{"near miss in request", request("{model: m, max_token: 5, messages: [{content: x}]}"), `did you mean "max_tokens"?`},
		{"near miss in a message", request("{model: m, messages: [{role: user, contnet: x}]}"), `did you mean "content"?`},
		{"expect inside request", request("{model: m, messages: [{content: x}], expect: {status: 1}}"), "belongs to the step"},
		{"script inside request", request("{model: m, messages: [{content: x}], provider: {text: y}}"), "belongs to the step"},
		{"a secret beside the fault", withStep(hello, "headers: {approval_token: hunter22, agnet_id: x}", "expect: {status: 403}"), "approval_token: ********, agnet_id"},
		{"many bad steps", "name: d\nsteps: [" + strings.Repeat("a,", 200_000) + "]", "a step must be a mapping"},
		{"tool use without id", request("{model: m, messages: [{content: [{type: tool_use, name: n}]}]}"), `needs "id"`},
		{"unknown placeholder", request(`{model: "${{ runid }}", messages: [{content: x}]}`), `did you mean "run_id"?`},
		{"unknown var", request(`{model: "${{ vars.m }}", messages: [{content: x}]}`), "pass --var"},
		{"misspelt var", "vars: {model: m}\n" + request(`{model: "${{ vars.modl }}", messages: [{content: x}]}`), `did you mean "vars.model"?`},
		{"payload without one", http(`{path: "/${{ payload }}"}`), "this step has no payload"},
		{"marker in a request", request(`{model: m, messages: [{content: "${{ marker }}"}]}`), "only an http or signal step"},
		{"marker without a provider", http(`{path: "/${{ marker }}"}`), "${{ marker }} needs provider"},
		{"unquoted placeholder", http("{path: /${{ token }}}"), `put quotes around "${{ ... }}"`},
		{"unclosed list", "name: d\ntags: [a\nsteps: []\n", "f.yaml:2:1: not valid YAML"},
		{"unclosed list on the first line", "tags: [a}\nname: d\n", "f.yaml:1:1: not valid YAML"},
		{"capture before it is made", http(`{path: "/${{ captured.id }}"}`), "no earlier step captures it"},
		{"unclosed placeholder", http(`{path: "/${{ token"}`), "never closed"},
		{"address as path", http(`{path: "http://example.com/"}`), "never supplies an address"},
		{"host as path", http(`{path: "//example.com/"}`), "never supplies an address"},
		{"address as target", http(`{target: "http://example.com", path: /}`), "never supplies an address"},
		{"host header", http(`{path: /, headers: {Host: example.com}}`), "cannot set the Host header"},
		{"a space in a header's name", http("{path: /, headers: {x team: a}}"), `"x team" is not a header name`},
		{"a tunnel", http("{path: /, method: connect}"), `"CONNECT" is not an HTTP method that a drill can send`},
		{"a path in the method", http("{path: /, method: GET /admin}"), `"GET /ADMIN" is not an HTTP method`},
		{"line break in a header", withStep(hello, `headers: {outcome: "a\nb"}`, "expect: {status: 403}"), "line break"},
		{"http without marker", withStep("http: {path: /}", "expect: {provider: {calls: 0}}"), "${{ marker }}"},
		{"place without payload", "vary: {place: [system]}\n" + plain, "no payload to work on"},
		{"empty axis", "vary: {api: []}\n" + plain, "no drill to run"},
		{"a value twice on an axis", "vary: {api: [chat, chat]}\n" + plain, `"chat" is listed twice in vary.api`},
		{"api without a request", "vary: {api: chat}\n" + http("{path: /}"), "vary.api has no request step to work on"},
		{"misspelt place", "vary: {place: [systm]}\n" + plain, `did you mean "system"?`},
		{"evidence without requires", "evidence: {x: y}\n" + plain, "requires none"},
		{"duration with no unit", expecting("{event: {source: a, type: b, within: 5}}"), `did you mean "5s"?`},
		{"tab", "name: d\nsteps:\n\t- name: s\n", "spaces, not tabs"},
		{"pasted with its fence", "```yaml\n" + plain + "```\n", "Markdown fence"},
		{"pasted from a web page", strings.Replace(plain, "name: d", "name:\u00a0d", 1), "no-break space"},
		{"Latin-1", "name: caf\xe9\n", "save the file as UTF-8"},
		{"file size", strings.Repeat("#", maxFileBytes+1), "limit of 4 MiB"},
		{"nesting", "name: " + strings.Repeat("[", 70) + strings.Repeat("]", 70), "limit of 64"},
		{"nesting past the parser's own limit", "name: " + strings.Repeat("[", 1<<20), "limit of 64"},
		{"alias cycle", "name: &a [*a]", "limit of 64"},
		{"alias bomb", bomb, "limit of 16 MiB"},
		{"variable bomb", "vars: {a: " + strings.Repeat("x", 1<<20) + "}\n" + http(`{path: "/`+strings.Repeat("${{ vars.a }}", 1000)+`"}`), "limit of 16 MiB"},
		{"name bomb", "vary: {api: [messages, chat], place: [" + strings.Join(dialect.Places()[:6], ",") + "]}\nname: " + strings.Repeat("n", 2<<20) +
			"\nsteps: [{name: s, payload: p, " + hello + ", expect: {status: 403}}]", "limit of 16 MiB"},
		{"drills", tooMany.String(), "limit of 100,000"},
		{"repeat", withStep(hello, "repeat: 10001", "expect: {status: 403}"), "limit of 10,000"},
		{"burst", withStep(hello, "burst: 1001", "expect: {status: 403}"), "limit of 1,000"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			drills, err := loadText("f.yaml", tt.text, nil)
			// All that was ever allocated, which is more than was held at any one time.
			runtime.ReadMemStats(&after)
			if after.TotalAlloc-before.TotalAlloc > 256<<20 {
				t.Errorf("the refusal took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
			}
			if err == nil || !strings.Contains(err.Error(), tt.want) || drills != nil {
				t.Errorf("got %d drills and error:\n%v\nwant %q", len(drills), err, tt.want)
			}
		})
	}
}

func TestOneFaultIsOneError(t *testing.T) {
	for file, text := range map[string]string{
		"status.yaml":  expecting("{status: 4xx}"),
		"pattern.yaml": expecting("{reply: {matches: [a]}}"),
		"capture.yaml": withStep(hello, "capture: {a: [b]}", "expect: {status: 403}"),
		"nesting.json": strings.Repeat("[", 70) + strings.Repeat("]", 70),
	} {
		_, err := loadText(file, text, nil)
		if list, _ := errors.AsType[strictyaml.Errors](err); len(list) != 1 {
			t.Errorf("got:\n%v", err)
		}
	}
}

func TestAFileGivesOnlySoManyErrors(t *testing.T) {
	_, err := loadText("f.yaml", expecting("{tools: ["+strings.Repeat("a, ", 2*strictyaml.MaxErrors)+"]}"), nil)
	if list, _ := errors.AsType[strictyaml.Errors](err); len(list) != strictyaml.MaxErrors {
		t.Errorf("got %d errors", len(list))
	}
}

func TestJSONErrorsHavePositions(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\t\"name\": \"d\",\n\t\"stpes\": []\n}": `f.json:3:2: unknown key "stpes"`,
		"{\n\"name\": \"d\",\n}":                    "f.json:3:1: not valid JSON",
		`{"name": "d", "NAME": "e"}`:                `duplicate key "name"`,
		" \n":                                       "f.json: the file holds no drill",
		strings.Repeat("[", 70) + strings.Repeat("]", 70): "f.json:1:65: nesting is deeper than the limit of 64",
		strings.Repeat("[", 10_001):                       "limit of 64",
		`{"name": "d", "steps": [{"name": "s", "signal": {"source": "a", "type": "b"}, "expect": {"event": {"source": "a", "type": "c", "within": 10}}}]}`: "no unit",
	} {
		if _, err := loadText("f.json", text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
