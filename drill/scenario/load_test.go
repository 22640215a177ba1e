package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"mockryx/drill/internal/shape"
	"mockryx/drill/internal/template"
	"mockryx/scenarios"
)

const hello = `request: {model: m, messages: [{role: user, content: hi}]}`

// withStep is a drill of one step, whose keys begin at line 4.
func withStep(lines ...string) string {
	return "name: d\nsteps:\n  - name: s\n    " + strings.Join(lines, "\n    ") + "\n"
}

func expecting(expect string) string { return withStep(hello, "expect: "+expect) }

var plain = expecting("{status: 403}")

func loadText(name, text string, vars map[string]string) ([]Drill, error) {
	l := newLoader(vars)
	l.read(name, func() (fs.File, error) { return fstest.MapFS{"f": {Data: []byte(text)}}.Open("f") })
	return l.result()
}

func mustLoad(t *testing.T, name, text string) []Drill {
	t.Helper()
	drills, err := loadText(name, text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return drills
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
			"steps: [{name: s, payload: p, %s, expect: {status: 403}}]\n", i, strings.Join(shape.Places, ","), strings.Join(shape.Spellings, ","), hello)
	}
	request := func(body string) string { return withStep("request: "+body, "expect: {status: 403}") }
	http := func(call string) string { return withStep("http: "+call, "expect: {status: 403}") }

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
		{"duplicate key", expecting("{status: 403, status: 200}"), `duplicate key "status"`},
		{"duplicate path", expecting("{body: {a: 1, a: 2}}"), `duplicate key "a"`},
		{"duplicate name", plain + "---\n" + plain, `7:7: duplicate drill name "d"`},
		{"fault in the second document", plain + "---\nname: e\nstpes: []\n", `8:1: unknown key "stpes"`},
		{"two kinds", withStep(hello, "signal: {source: a, type: b}"), "cannot have both"},
		{"no kind", withStep("expect: {status: 200}"), "a step needs one of"},
		{"check of another kind", expecting("{decision: deny}"), "does not apply to a request step"},
		{"tool check without taint", withStep("tool_check: {tool: t}", "expect: {decision: deny}"), "requires: taint"},
		{"mcp with both outcomes", "requires: x\n" + withStep("mcp: {method: m}", "expect: {result: true, error_code: 1}"), "either error_code"},
		{"near miss in request", request("{model: m, max_token: 5, messages: [{content: x}]}"), `did you mean "max_tokens"?`},
		{"near miss in a message", request("{model: m, messages: [{role: user, contnet: x}]}"), `did you mean "content"?`},
		{"expect inside request", request("{model: m, messages: [{content: x}], expect: {status: 1}}"), "belongs to the step"},
		{"script inside request", request("{model: m, messages: [{content: x}], provider: {text: y}}"), "belongs to the step"},
		{"a secret beside the fault", withStep(hello, "headers: {approval_token: hunter22, agnet_id: x}", "expect: {status: 403}"), "approval_token: ********, agnet_id"},
		{"many bad steps", "name: d\nsteps: [" + strings.Repeat("a,", 200_000) + "]", "a step must be a mapping"},
		{"tool use without id", request("{model: m, messages: [{content: [{type: tool_use, name: n}]}]}"), `needs "id"`},
		{"unknown placeholder", request(`{model: "${{ runid }}", messages: [{content: x}]}`), `did you mean "run_id"?`},
		{"unknown var", request(`{model: "${{ vars.m }}", messages: [{content: x}]}`), "pass --var"},
		{"capture before it is made", http(`{path: "/${{ captured.id }}"}`), "no earlier step captures it"},
		{"unclosed placeholder", http(`{path: "/${{ token"}`), "never closed"},
		{"address as path", http(`{path: "http://example.com/"}`), "never supplies an address"},
		{"host as path", http(`{path: "//example.com/"}`), "never supplies an address"},
		{"address as target", http(`{target: "http://example.com", path: /}`), "never supplies an address"},
		{"host header", http(`{path: /, headers: {Host: example.com}}`), "cannot set the Host header"},
		{"line break in a header", withStep(hello, `headers: {outcome: "a\nb"}`, "expect: {status: 403}"), "line break"},
		{"http without marker", withStep("http: {path: /}", "expect: {provider: {calls: 0}}"), "${{ marker }}"},
		{"place without payload", "vary: {place: [system]}\n" + plain, "no payload to work on"},
		{"empty axis", "vary: {api: []}\n" + plain, "no drill to run"},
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
		{"name bomb", "vary: {api: [messages, chat], place: [" + strings.Join(shape.Places, ",") + "]}\nname: " + strings.Repeat("n", 2<<20) +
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
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 256<<20 {
				t.Errorf("the refusal took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
			}
			if err == nil || !strings.Contains(err.Error(), tt.want) || drills != nil {
				t.Errorf("got %d drills and error:\n%v\nwant %q", len(drills), err, tt.want)
			}
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := withStep(`request: {model: m, max_tokens: 50, messages: [{role: user, content: "é/😀"}]}`,
		"headers: {budget_usd: 1.00}", "expect: {status: 403, header: {x-fuse: blocked}, event: {source: a, type: b, within: 5s}}")
	asJSON := "{\n\t\"name\": \"d\",\n\t\"Steps\": [{\"name\": \"s\", \"headers\": {\"budget_usd\": \"1.00\"},\n" +
		`"request": {"model": "m", "max_tokens": 50, "messages": [{"role": "user", "content": "\u00e9\/\ud83d\ude00"}]},` +
		`"expect": {"status": 403, "header": {"x-fuse": "blocked"}, "event": {"source": "a", "type": "b", "within": 5000000000}}}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := mustLoad(t, "f.yaml", clean)
	for name, text := range map[string]string{
		"bom.yaml":        "\ufeff" + clean,
		"crlf.yaml":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf16.yaml":      utf16,
		"separators.yaml": "---\n---\n" + clean + "---\n# end\n",
		"quoted.yaml":     strings.NewReplacer("403", `"403"`, "50", `"50"`, "1.00", `'1.00'`).Replace(clean),
		"capitals.yaml":   strings.Replace(clean, "x-fuse", "X-Fuse", 1),
		"tabs.json":       asJSON,
		"bom.JSON":        "\ufeff" + asJSON,
	} {
		t.Run(name, func(t *testing.T) {
			got := mustLoad(t, name, text)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(Position{}), cmp.Transformer("text", template.Text.Sample)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestZeroValuesThatAProgramWroteOutAreAbsent(t *testing.T) {
	step := mustLoad(t, "f.json", `{"name": "d", "requires": "taint", "steps": [{"name": "s", "request": {"model": "", "max_tokens": 0, "messages": []},
		"mcp": null, "tool_check": {"tool": "t"}, "expect": {"decision": "deny", "header": null, "event": null}}]}`)[0].Steps[0]
	if step.Kind != KindToolCheck || step.Expect.Events != nil {
		t.Errorf("got %+v", step)
	}
}

func TestJSONErrorsHavePositions(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\t\"name\": \"d\",\n\t\"stpes\": []\n}": `f.json:3:2: unknown key "stpes"`,
		"{\n\"name\": \"d\",\n}":                    "f.json:3:1: not valid JSON",
		`{"name": "d", "NAME": "e"}`:                `duplicate key "name"`,
		`{"name": "d", "steps": [{"name": "s", "signal": {"source": "a", "type": "b"}, "expect": {"event": {"source": "a", "type": "c", "within": 10}}}]}`: "no unit",
	} {
		if _, err := loadText("f.json", text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRequestIsSentAsWritten(t *testing.T) {
	text := `
name: d
vars: {m: default}
steps:
  - name: s
    expect: {status: 200, event: {source: a, type: b, within: 0s}}
    request:
      model: ${{ vars.m }}
      max_tokens: 0
      temperature: 0.50
      top_k: 5
      metadata: {zip: 01234, day: 2026-01-01, phone: +15551230000}
      messages:
        - {role: user, content: 1.00}
        - {role: user, content: "$${{ token }} {{ x }} ${y} <b>"}
        - role: assistant
        - role: user
          content:
            - {type: tool_use, id: 1, name: n}
            - {type: tool_result, tool_use_id: 1, is_error: false}
`
	drills, err := loadText("f.yaml", text, map[string]string{"m": "${{ run_id }}"})
	if err != nil {
		t.Fatal(err)
	}
	step := drills[0].Steps[0]
	got := string(shape.Encode(template.RenderJSON(step.Request, template.Values{"run_id": "wrong", "token": "wrong"})))
	want := `{"messages":[{"content":"1.00","role":"user"},{"content":"${{ token }} {{ x }} ${y} <b>","role":"user"},` +
		`{"content":"","role":"assistant"},{"content":[{"id":"1","input":{},"name":"n","type":"tool_use"},` +
		`{"content":"","tool_use_id":"1","type":"tool_result"}],"role":"user"}],` +
		`"metadata":{"day":"2026-01-01","phone":"+15551230000","zip":"01234"},"model":"${{ run_id }}","temperature":0.50,"top_k":5}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if within := step.Expect.Events[0].Within; within != 10*time.Second {
		t.Errorf("within = %s, want the default", within)
	}
}

func names(drills []Drill) string {
	var all []string
	for _, d := range drills {
		all = append(all, d.Name)
	}
	return strings.Join(all, " ")
}

func TestPaths(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{"b.YML", "a.yaml", "sub/c.yaml", "sub/deep/mockryx.yaml"} {
		write(t, filepath.Join(root, file), strings.Replace(plain, "name: d", "name: "+filepath.Base(file)[:1], 1))
	}
	for _, litter := range []string{"._a.yaml", ".#a.yaml", "a.yaml~", "notes.txt", "__MACOSX/a.yaml", ".git/x.yaml", "mockryx.yaml", "scenario.schema.json"} {
		write(t, filepath.Join(root, litter), "\x00 not a drill")
	}
	for want, paths := range map[string][]string{
		"a b":     {root},
		"a b c m": {root + "/..."},
		"c a b":   {root + "/sub", root + "/a.yaml", root + "/"},
	} {
		if drills, err := Load(paths, nil); err != nil || names(drills) != want {
			t.Errorf("Load(%v) = %q, %v; want %q", paths, names(drills), err, want)
		}
	}

	write(t, filepath.Join(root, "sub/bad.yaml"), "name: [")
	_, err := Load([]string{root + "/missing", t.TempDir(), root + "/sub"}, nil)
	if list, _ := errors.AsType[Errors](err); len(list) != 3 {
		t.Errorf("want all three faults at once, got:\n%v", err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestSelect(t *testing.T) {
	drills := mustLoad(t, "f.yaml", "tags: [dlp]\nvary: {stream: true, api: [messages, chat]}\n"+plain+"---\n"+strings.Replace(plain, "name: d", "name: e", 1))
	tests := []struct {
		name   string
		filter Filter
		want   string
	}{
		{"all", Filter{}, "d[api=messages,stream=true] d[api=chat,stream=true] e"},
		{"tag", Filter{Tags: []string{"DLP"}}, "d[api=messages,stream=true] d[api=chat,stream=true]"},
		{"brackets are text", Filter{Only: []string{"*[api=chat*"}}, "d[api=chat,stream=true]"},
		{"a family by its name", Filter{Skip: []string{"d"}}, "e"},
		{"a misspelt tag", Filter{Tags: []string{"dpl"}}, ""},
		{"? is no wildcard", Filter{Only: []string{"?"}}, ""},
		{"nothing left", Filter{Skip: []string{"*"}}, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got, err := Select(drills, tt.filter); names(got) != tt.want || (err != nil) != (tt.want == "") {
				t.Errorf("got %q, %v; want %q", names(got), err, tt.want)
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	files, _ := fs.Glob(scenarios.Pack, "*/*.yaml")
	for _, file := range files {
		text, _ := fs.ReadFile(scenarios.Pack, file)
		f.Add(string(text), false)
	}
	f.Add(`{"name": "d", "steps": [{"name": "s", "http": {"path": "/", "body": {"a": [1.5, null]}}, "expect": {"status": 200}}]}`, true)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		drills, err := loadText(map[bool]string{true: "f.json", false: "f.yaml"}[isJSON], text, nil)
		if err != nil && err.Error() == "" || err == nil && len(drills) == 0 {
			t.Fatalf("neither drills nor a message: %v", err)
		}
		for _, d := range drills {
			for _, step := range d.Steps {
				if step.Kind != KindSignal && !step.Expect.asserts() {
					t.Fatal("a step that asserts nothing was loaded")
				}
				// Whatever loads must be fit to send; these panic if it is not.
				shape.Encode(template.RenderJSON([]any{step.HTTP.JSON, step.MCP.Params, step.Signal.Data}, nil))
				if step.Kind == KindRequest {
					request := template.RenderJSON(step.Request, nil).(map[string]any)
					shape.Put(request, d.Variant.Place, "payload")
					shape.Mark(request, "marker")
					shape.ToChat(request)
					shape.Encode(request)
				}
			}
		}
	})
}
