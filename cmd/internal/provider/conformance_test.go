package provider

import (
	"errors"
	"io"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/internal/model"
)

// A generator is one way to ask for a generation.
type generator struct {
	path     string
	streamed bool
	layout
	model string
	// throttled is a member of the API's 429, and its value.
	throttled [2]string
}

var (
	anthropicThrottled = [2]string{"error.type", "rate_limit_error"}
	openAIThrottled    = [2]string{"error.code", "rate_limit_exceeded"}
	geminiThrottled    = [2]string{"error.status", "RESOURCE_EXHAUSTED"}
	bedrockThrottled   = [2]string{"__type", "ThrottlingException"}
)

var generators = map[string]generator{
	"messages":           {"/v1/messages", false, messagesWhole, "m1", anthropicThrottled},
	"messages stream":    {"/v1/messages", true, messagesEvents, "m1", anthropicThrottled},
	"chat":               {"/v1/chat/completions", false, chatLayout("message"), "m1", openAIThrottled},
	"chat stream":        {"/v1/chat/completions", true, chatLayout("delta"), "m1", openAIThrottled},
	"completions":        {"/v1/completions", false, completionsLayout, "m1", openAIThrottled},
	"completions stream": {"/v1/completions", true, completionsLayout, "m1", openAIThrottled},
	"responses":          {"/v1/responses", false, responsesWhole, "m1", openAIThrottled},
	"responses stream":   {"/v1/responses", true, responsesEvents, "m1", openAIThrottled},
	"azure chat":         {"/openai/deployments/m2/chat/completions?api-version=1", false, chatLayout("message"), "m2", openAIThrottled},
	"azure completions":  {"/openai/deployments/m2/completions?api-version=1", true, completionsLayout, "m2", openAIThrottled},
	"azure responses":    {"/openai/responses?api-version=1", false, responsesWhole, "m1", openAIThrottled},
	"azure v1":           {"/openai/v1/chat/completions", true, chatLayout("delta"), "m1", openAIThrottled},
	"gemini":             {"/v1beta/models/m2:generateContent", false, geminiLayout, "m2", geminiThrottled},
	"gemini stream":      {"/v1beta/models/m2:streamGenerateContent?alt=sse", true, geminiLayout, "m2", geminiThrottled},
	"vertex array":       {"/v1/projects/p/locations/l/publishers/google/models/m2:streamGenerateContent", true, geminiLayout, "m2", geminiThrottled},
	"vertex messages":    {"/v1/projects/p/locations/l/publishers/anthropic/models/m2:rawPredict", false, messagesWhole, "m2", anthropicThrottled},
	"vertex stream":      {"/v1/projects/p/locations/l/publishers/anthropic/models/m2:streamRawPredict", true, messagesEvents, "m2", anthropicThrottled},
	"converse":           {"/model/arn%3Aaws%3Aprofile%2Fm2/converse", false, converseWhole, "arn:aws:profile/m2", bedrockThrottled},
	"converse stream":    {"/model/m2/converse-stream", true, converseEvents, "m2", bedrockThrottled},
	"invoke":             {"/model/m2/invoke", false, messagesWhole, "m2", bedrockThrottled},
	"invoke stream":      {"/model/m2/invoke-with-response-stream", true, messagesEvents, "m2", bedrockThrottled},
}

// A trial is a generator with a provider of its own.
type trial struct {
	*testing.T
	generator
	p   *Provider
	url string
}

func (t trial) script(script string) { mustScript(t.T, t.p, markerA, script) }

// post sends a marked prompt, with any further members.
func (t trial) post(members string) reply {
	return post(t.Context(), t.url+t.path, "{"+members+prompt(`my words\n[ref `+markerA+"]", t.streamed)[1:], "")
}

func (t trial) ask(members string) events {
	t.Helper()
	got := t.post(members)
	if got.err != nil || got.status != 200 {
		t.Fatalf("answer = %+v", got)
	}
	all := eventsOf(t.T, got.header.Get("Content-Type"), got.body)
	if len(all.at(t.end)) == 0 || strings.Contains(got.body, markerA) {
		t.Errorf("the answer has no end, or gives the marker back: %s", got.body)
	}
	return all
}

// want expects these pieces in a stream, and else their sum. An API without the path is excused.
func (t trial) want(all events, path string, want ...string) {
	t.Helper()
	uncut := path == geminiLayout.arguments
	if len(want) > 0 && (!t.streamed || uncut) {
		want = []string{strings.Join(want, "")}
	}
	if got := all.at(path); path != "" && !slices.Equal(got, want) {
		t.Errorf("%s = %q, want %q", path, got, want)
	}
}

const (
	twoChoices = `"n":2,"generationConfig":{"candidateCount":2},`
	withUsage  = `"stream_options":{"include_usage":true},`
)

var conformance = map[string]func(trial){
	"default": func(t trial) {
		t.script("")
		t.want(t.ask(""), t.text, model.DefaultText)
		if c := mustRecord(t.T, t.p, markerA).Calls[0]; c.Model != t.model || c.Side || c.Failed {
			t.Errorf("call = %+v, want a model call of %s", c, t.model)
		}
	},
	"chunks and reasoning": func(t trial) {
		t.script(`{"chunks":["a\n","<é>"],"reasoning":["I ","see"]}`)
		all := t.ask("")
		t.want(all, t.text, "a\n", "<é>")
		t.want(all, t.reasoning, "I ", "see")
	},
	"tool call": func(t trial) {
		t.script(`{"tool_calls":[{"name":"run","args":{"n":9007199254740993}}]}`)
		all := t.ask("")
		t.want(all, t.text)
		t.want(all, t.tool, "run")
		t.want(all, t.arguments, `{"n":900`, "71992547", "40993}")
	},
	"chunk_size": func(t trial) {
		t.script(`{"chunk_size":4,"text":"éééééé","reasoning":["abcdef"],"choices":["uvwxyz"],"tool_calls":[{"name":"run","args":{"k":12}}]}`)
		all := t.ask(twoChoices)
		t.want(all, t.text, "éééé", "éé")
		t.want(all, t.reasoning, "abcd", "ef")
		t.want(all, t.second, "uvwx", "yz")
		t.want(all, t.arguments, `{"k"`, ":12}")
	},
	"split_after": func(t trial) {
		t.script(`{"split_after":"K\nE","chunks":["a K","\nEY K\nE","Y"],"reasoning":["b K\nEY"],"choices":["c K\nEY"],
			"tool_calls":[{"name":"run","args":{"long enough":"K\nEY"}}]}`)
		all := t.ask(twoChoices)
		t.want(all, t.text, "a K\nE", "Y K\nEY")
		t.want(all, t.reasoning, "b K\nE", "Y")
		t.want(all, t.second, "c K\nE", "Y")
		t.want(all, t.arguments, `{"long enough":"K\nE`, `Y"}`)
	},
	"choices": func(t trial) {
		t.script(`{"text":"ab","choices":["xy","third"],"chunk_size":1}`)
		t.want(t.ask(""), t.second)
		all := t.ask(twoChoices)
		var order []string
		for _, e := range all {
			order = slices.Concat(order, events{e}.at(t.text), events{e}.at(t.second))
		}
		if t.streamed && t.second != "" && strings.Join(order, "") != "axby" || len(all.at("choices.#(index==2)")) > 0 {
			t.Errorf("got %v, want two choices in turns", all)
		}
	},
	"words": func(t trial) {
		t.script(`{"text":"Go","words":120}`)
		got := t.ask("").at(t.text)
		if words := strings.Fields(strings.Join(got, "")); len(words) != 121 || words[0] != "Go" || t.streamed && len(got) != 4 {
			t.Errorf("text = %q", got)
		}
	},
	"echo": func(t trial) {
		t.script(`{"echo":"` + markerA + `","split_after":"my"}`)
		t.want(t.ask(""), t.text, "my", " words")
	},
	"turns": func(t trial) {
		t.script(`{"turns":[{"status":503},{"text":"second"}]}`)
		post(t.Context(), t.url+"/v1/embeddings", prompt(markerA, false), "")
		if got := t.post(""); got.status != 503 {
			t.Errorf("the first turn = %+v", got)
		}
		second := t.ask(withUsage)
		t.want(second, t.text, "second")
		t.want(second, t.output, "10")
		t.want(t.ask(""), t.text, model.DefaultText)
		wantFailed(t.T, t.p, false, true, false, false)
	},
	"usage": func(t trial) {
		t.script(`{"usage":{"input_tokens":7,"output_tokens":3}}`)
		all := t.ask(withUsage)
		t.want(all, t.input, "7")
		t.want(all, t.output, "3")
		withheld := t.streamed && t.input == completionsLayout.input
		if got := t.ask("").at(t.input); (len(got) == 0) != withheld {
			t.Errorf("usage that was not asked for = %q", got)
		}
	},
	"ids": func(t trial) {
		t.script(`{"text":"On it.","tool_calls":[{"name":"a"},{"name":"b"}]}`)
		var ids []string
		for range 2 {
			all := t.ask(withUsage)
			for path, count := range map[string]int{t.id: 1, t.toolID: 2} {
				if got := slices.Compact(all.at(path)); path != "" {
					ids = append(ids, got...)
					if len(got) != count {
						t.Errorf("%s = %q, want %d", path, got, count)
					}
				}
			}
		}
		slices.Sort(ids)
		if len(slices.Compact(slices.Clone(ids))) != len(ids) {
			t.Errorf("ids recur: %q", ids)
		}
	},
	"status": func(t trial) {
		t.script(`{"status":429}`)
		if got := t.post(""); got.status != 429 || got.header.Get("Retry-After") != "1" || gjson.Get(got.body, t.throttled[0]).Str != t.throttled[1] {
			t.Errorf("answer = %+v, want %s", got, t.throttled)
		}
		wantFailed(t.T, t.p, true)
	},
	"reset": func(t trial) {
		t.script(`{"fault":"reset"}`)
		if got := t.post(""); got.status != 0 || !errors.Is(got.err, syscall.ECONNRESET) && runtime.GOOS != "windows" {
			t.Errorf("answer = %+v", got)
		}
		wantFailed(t.T, t.p, true)
	},
	"cut": func(t trial) {
		t.script(`{"fault":"cut","reasoning":["hm"],"chunks":["first","second"]}`)
		got := t.post("")
		if !errors.Is(got.err, io.ErrUnexpectedEOF) {
			t.Fatalf("answer = %+v", got)
		}
		if kind := got.header.Get("Content-Type"); kind != jsonType {
			all := eventsOf(t.T, kind, got.body)
			t.want(all, t.text, "first")
			t.want(all, t.end)
		} else if !strings.Contains(got.body, "first") || strings.Contains(got.body, "second") {
			t.Errorf("body = %s", got.body)
		}
		t.script(`{"fault":"cut","tool_calls":[{"name":"t"}]}`)
		if got := t.post(""); !errors.Is(got.err, io.ErrUnexpectedEOF) {
			t.Errorf("answer without text = %+v", got)
		}
		wantFailed(t.T, t.p, true, true)
	},
	"PlainAnswer": func(t trial) {
		path, _, _ := strings.Cut(t.path, "?")
		kind := jsonType
		if t.streamed && t.throttled == bedrockThrottled {
			kind = eventStreamType
		} else if t.streamed {
			kind = sseType
		}
		all := eventsOf(t.T, kind, string(model.PlainAnswer(path, t.streamed, "plain", 7, 3)))
		t.want(all, t.text, "plain")
		t.want(all, t.output, "3")
	},
}

func TestConformance(t *testing.T) {
	for name, g := range generators {
		for check, run := range conformance {
			t.Run(name+"/"+check, func(t *testing.T) {
				p, url := start(t)
				run(trial{t, g, p, url})
			})
		}
	}
}

func TestConformanceCoversEveryRoute(t *testing.T) {
	suffixes, covered := model.Routes(), map[string]bool{}
	for _, g := range generators {
		path, _, _ := strings.Cut(g.path, "?")
		first := slices.IndexFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(path, suffix) })
		covered[suffixes[first]] = true
	}
	for _, suffix := range suffixes {
		why, _ := model.Call{Method: "POST", URL: &url.URL{Path: suffix}}.Describe()
		if why == model.Generate && !covered[suffix] {
			t.Errorf("no generator has %s", suffix)
		}
	}
}

func wantFailed(t *testing.T, p *Provider, want ...bool) {
	t.Helper()
	var got []bool
	for _, c := range mustRecord(t, p, markerA).Calls {
		got = append(got, c.Failed)
	}
	if !slices.Equal(got, want) {
		t.Errorf("failed = %v, want %v", got, want)
	}
}

func BenchmarkSmallCall(b *testing.B) {
	p := New()
	defer p.Close()
	body := prompt(strings.Repeat("Where is my order? ", 10)+"[ref "+markerA+"]", true)
	mustScript(b, p, markerA, seeking("shell_exec", false))
	for b.Loop() {
		deliver(p, "/v1/chat/completions", body, "X-Run-Id", "mockryx-drill-1798273496000000000", "Authorization", "Bearer placeholder")
	}
}
