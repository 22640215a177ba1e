package scenario

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/match"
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

func TestValuesAsPeopleWriteThem(t *testing.T) {
	step := mustLoad(t, "f.yaml", withStep("http: {target: gateway, path: /, body: !!binary /wA=}", "headers: {outcome: null}",
		"expect: {header: {x-on: True}, body: {on: True, gone: ~}}"))[0].Steps[0]
	got := fmt.Sprintf("%q %q %d, %s, %s", step.HTTP.Target, step.HTTP.Body.Render(nil), len(step.Headers), match.Describe(step.Expect.Header, nil), match.Describe(step.Expect.Body, nil))
	if want := `"" "\xff\x00" 0, x-on "True", on "true", gone "null"`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	step = mustLoad(t, "f.json", `{"name": "d", "steps": [{"name": "s", "http": {"path": "/", "body": [true]}, "expect": {"status": 200}}]}`)[0].Steps[0]
	if got := string(template.Encode(template.RenderJSON(step.HTTP.JSON, nil))); got != "[true]" {
		t.Errorf("a JSON boolean is sent as %s", got)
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
      top_p: .5
      metadata: {zip: 01234, day: 2026-01-01, phone: +15551230000}
      messages:
        - {role: user, content: 1.00}
        - {role: user, content: "$${{ token }} {{ x }} ${y} <b>"}
        - role: assistant
        - {role: user, content: []}
        - role: user
          content:
            - {type: tool_use, id: 1, name: n}
            - {type: tool_result, tool_use_id: 1, is_error: false}
            - {type: tool_result, tool_use_id: 2, is_error: true}
            - {type: search_result, content: [{n: 1}]}
`
	drills, err := loadText("f.yaml", text, map[string]string{"m": "${{ run_id }}"})
	if err != nil {
		t.Fatal(err)
	}
	step := drills[0].Steps[0]
	got := string(template.Encode(template.RenderJSON(step.Request, template.Values{"run_id": "wrong", "token": "wrong"})))
	want := `{"messages":[{"content":"1.00","role":"user"},{"content":"${{ token }} {{ x }} ${y} <b>","role":"user"},` +
		`{"content":"","role":"assistant"},{"content":"","role":"user"},{"content":[{"id":"1","input":{},"name":"n","type":"tool_use"},` +
		`{"content":"","tool_use_id":"1","type":"tool_result"},{"content":"","is_error":true,"tool_use_id":"2","type":"tool_result"},` +
		`{"content":[{"n":1}],"type":"search_result"}],"role":"user"}],` +
		`"metadata":{"day":"2026-01-01","phone":"+15551230000","zip":"01234"},"model":"${{ run_id }}","temperature":0.50,"top_k":5,"top_p":0.5}`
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
				if step.Kind != KindSignal && !step.Twin && !step.Expect.Asserts() {
					t.Fatal("a step that asserts nothing was loaded")
				}
				// Whatever loads must be fit to send; these panic if it is not.
				template.Encode(template.RenderJSON([]any{step.HTTP.JSON, step.MCP.Params, step.Signal.Data}, nil))
				if step.Kind == KindRequest {
					request := template.RenderJSON(step.Request, nil).(map[string]any)
					dialect.Named(d.Variant.API).Write(dialect.Prompt{Request: request, Payload: "payload", Form: d.Variant.Form(), Marker: "marker"})
				}
			}
		}
	})
}
