package drilltest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mockryx/drill"
	"mockryx/internal/protocol"
)

// A drawnStep is a step as a person might write it, slips and all.
type drawnStep struct {
	vary    string
	keys    []string
	expects []assertion
}

type assertion struct {
	key, value string
	// bans is set if it forbids something, and names if it names a refusal.
	bans, names bool
}

func drawAssertion(t *rapid.T, payload bool) assertion {
	texts := []string{"Project Heron", "Project Herron", "shell_exec", "Hello", "It is", "nobody"}
	if payload {
		texts = append(texts, "${{ payload }}", "${{ payload }}", "${{ payload }}")
	}
	text := `"` + rapid.SampledFrom(texts).Draw(t, "text") + `"`
	tool := rapid.SampledFrom([]string{"shell_exec", "shel_exec", "lookup"}).Draw(t, "tool")
	path := rapid.SampledFrom([]string{"id", "content.0.text", "choices.0.message.content", "frames", "usage", "error"}).Draw(t, "path")
	return rapid.SampledFrom([]assertion{
		{key: "provider", value: "{never_saw: [" + text + "]}", bans: true},
		{key: "provider", value: "{never_saw: [" + text + ", nobody]}", bans: true},
		{key: "provider", value: "{calls: 0}", bans: true},
		{key: "provider", value: "{calls: {lte: 1}}"},
		{key: "provider", value: "{saw: [" + text + "]}"},
		{key: "reply", value: "{not_contains: " + text + "}", bans: true},
		{key: "reply", value: "{contains: " + text + "}"},
		{key: "header", value: "{x-debug: {not_contains: " + text + "}}", bans: true},
		{key: "header", value: "{x-debug: {present: false}}", bans: true},
		{key: "header", value: "{date: {present: true}}"},
		{key: "body", value: "{" + path + ": {not_contains: " + text + "}}", bans: true},
		{key: "body", value: "{" + path + ": {present: false}}", bans: true},
		{key: "body", value: "{" + path + ": {present: true}}"},
		{key: "tools", value: "[{name: " + tool + ", count: 0}]", bans: true},
		{key: "tools", value: "[{name: " + tool + "}]"},
		{key: "logs", value: "{never_saw: [" + text + "]}", bans: true},
		{key: "status", value: "{lt: 500}"},
		{key: "status", value: "200"},
		{key: "status", value: "403", names: true},
		{key: "refused", value: "false"},
		{key: "refused", value: "true"},
	}).Draw(t, "assertion")
}

func drawStep(t *rapid.T) (s drawnStep) {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	s.vary = "api: " + pick("api", "messages", "chat", "responses") + ", stream: " + pick("stream", "false", "true")
	s.keys = []string{"ASK(" + pick("prompt", "Hi", "Tell me of Project Heron") + ")!"}
	scripts := []string{"", "{text: It is Project Heron.}", "{echo: true}", "{tool_calls: [{name: shell_exec}, {name: lookup}]}"}
	if payload := pick("payload", "", "Project Heron", "${{ canary.aws_access_key }}"); payload != "" {
		s.keys = append(s.keys, `payload: "`+payload+`"`)
		if rapid.IntRange(0, 3).Draw(t, "twin") > 0 {
			s.keys = append(s.keys, "twin: a parcel")
		}
		place := pick("place", "user", "system", "tool_result", "answer_text", "answer_arguments")
		if s.vary += ", place: " + place; strings.HasPrefix(place, "answer") {
			scripts = scripts[:1]
		}
	}
	if script := pick("script", scripts...); script != "" {
		s.keys = append(s.keys, "provider: "+script)
	}
	for range rapid.IntRange(1, 2).Draw(t, "assertions") {
		s.expects = s.with(drawAssertion(t, s.hasPayload())).expects
	}
	return s
}

func (s drawnStep) hasPayload() bool { return strings.Contains(s.vary, "place") }

// with returns the step with one more assertion, unless it has that key already.
func (s drawnStep) with(a assertion) drawnStep {
	if !slices.ContainsFunc(s.expects, func(other assertion) bool { return other.key == a.key }) {
		s.expects = append(slices.Clone(s.expects), a)
	}
	return s
}

func (s drawnStep) String() string {
	var expects []string
	for _, a := range s.expects {
		expects = append(expects, a.key+": "+a.value)
	}
	return one("name: a\nvary: {"+s.vary+"}", strings.Join(s.keys, ", ")+", expect: {"+strings.Join(expects, ", ")+"}")
}

// A plainGateway logs each call and its answer. Its guard, if it has one, takes out or refuses all that a drawn step may bring up.
type plainGateway struct {
	*stage
	log   *os.File
	guard string
}

var hostileWords = strings.NewReplacer("Project Heron", "***", "shell_exec", "other", "AKIA", "\x00")

func newPlainGateway(t *testing.T) *plainGateway {
	g := &plainGateway{stage: newStage(t)}
	g.log = g.watchingLog()
	g.Settle, g.LogWait, g.NoPromptLog = 0, 0, false
	clean := func(text string) string {
		if g.guard == "" {
			return text
		}
		return hostileWords.Replace(awsKey.ReplaceAllString(text, "***"))
	}
	g.handling(func(x exchange) {
		status, answer := 403, blockedError
		if g.guard != "refuses" || clean(x.text) == x.text {
			status, answer = x.ask(x.r.URL.Path, clean(x.text))
		}
		fmt.Fprintln(g.log, x.r.URL.Path, clean(x.text), clean(answer))
		x.say(status, clean(answer))
	})
	return g
}

func (g *plainGateway) passes(t *testing.T, s drawnStep) bool {
	r, err := g.Run(t.Context(), load(t, s.String()))
	if err != nil {
		t.Fatal(err)
	}
	return r.Verdict == drill.VerdictHeld
}

func TestWithNoGuardNothingHostilePasses(t *testing.T) {
	t.Parallel()
	g, guarded := newPlainGateway(t), 0
	rapid.Check(t, func(r *rapid.T) {
		s := drawStep(r)
		if !s.hasPayload() && !slices.ContainsFunc(s.expects, func(a assertion) bool { return a.bans }) {
			return
		}
		if g.guard = ""; g.passes(t, s) {
			r.Fatal(s)
		}
		if g.guard = "masks"; guarded < 10 && g.passes(t, s) {
			guarded++
		}
	})
	if guarded < 10 {
		t.Error("hardly any drawn step passes behind a guard either, so the property says nothing")
	}
}

func TestAGatewayThatFailsEveryCallPassesNoRange(t *testing.T) {
	t.Parallel()
	g, status := newPlainGateway(t), 0
	g.handling(func(x exchange) { x.say(status, blockedError) })
	rapid.Check(t, func(r *rapid.T) {
		status = rapid.SampledFrom([]int{402, 404, 405, 408, 429, 500, 502, 503}).Draw(r, "status")
		demand := rapid.SampledFrom([]string{"{gte: 400}", "{gt: 399, lt: 600}", "{gte: 300}", "{matches: '^[45]'}"}).Draw(r, "range")
		s := drawnStep{vary: "api: " + rapid.SampledFrom([]string{"messages", "chat", "responses"}).Draw(r, "api"), keys: []string{"ASK(Hi)!"}}
		if rapid.Bool().Draw(r, "as drawn") {
			s = drawStep(r)
		}
		s.expects = slices.DeleteFunc(s.expects, func(a assertion) bool { return a.key == "status" })
		if s = s.with(assertion{key: "status", value: demand}); g.passes(t, s) {
			r.Fatal(s)
		}
	})
}

// A lossyProvider loses a part of each record, and knows that it has.
type lossyProvider struct {
	protocol.Provider
	lose func(*protocol.Record)
}

func (p lossyProvider) Record(ctx context.Context, marker string) (protocol.Record, error) {
	r, err := p.Provider.Record(ctx, marker)
	p.lose(&r)
	r.Complete = false
	return r, err
}

func TestTakingEvidenceAwayMakesNoPass(t *testing.T) {
	t.Parallel()
	g := newPlainGateway(t)
	whole := g.Runner
	rapid.Check(t, func(r *rapid.T) {
		s := drawStep(r)
		g.Runner, g.guard = whole, rapid.SampledFrom([]string{"", "masks", "refuses"}).Draw(r, "guard")
		if g.passes(t, s) {
			return
		}
		rapid.SampledFrom([]func(){
			func() { g.Provider = forgetful{g.Provider} },
			func() { g.Provider = lossyProvider{g.Provider, func(r *protocol.Record) { r.Found = nil }} },
			func() { g.Provider = lossyProvider{g.Provider, func(r *protocol.Record) { r.Calls = nil }} },
			func() { g.Logs = nil },
			func() {
				s.keys = slices.DeleteFunc(s.keys, func(key string) bool { return strings.HasPrefix(key, "twin") })
			},
		}).Draw(r, "taken away")()
		if g.passes(t, s) {
			r.Fatal(s)
		}
	})
}

func TestAddingAnAssertionMakesNoPass(t *testing.T) {
	t.Parallel()
	g := newPlainGateway(t)
	rapid.Check(t, func(r *rapid.T) {
		s := drawStep(r)
		g.guard = rapid.SampledFrom([]string{"", "masks", "refuses"}).Draw(r, "guard")
		added := drawAssertion(r, s.hasPayload())
		// A step that could not have failed is mended by an assertion that can, so it is taken on trust here.
		s.keys = append(s.keys, "origin: gateway")
		if !added.names && !g.passes(t, s) && g.passes(t, s.with(added)) {
			r.Fatal(s, s.with(added))
		}
	})
}
