package assert

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/model"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
)

// Traffic is what a step puts through a gateway with no guard.
type Traffic struct {
	Sent []string // the body, the address and each header
	Turn model.Turn
	// Tools are listed in the answer, and Calls asked for in any turn.
	Tools []model.Tool
	Calls []model.ToolCall
}

// Unguarded evaluates a step's assertions on what no guard would have given: the provider and the logs got the bytes
// that we sent, the caller got what the provider said, and the agent ran what it was asked to. e is what did happen.
func Unguarded(want *Expect, e *observe.Evidence, sent, earlier func() Traffic) (u verdict.Unguarded) {
	if want.Status != nil && want.onlyStatus() && e.Script == nil { // then the traffic need not be made up
		u.Own = status(want, &observe.Evidence{Answer: new(servedLike(e))})
	} else {
		own := sent()
		answer, generates := passedOn(e, own)
		u.Own = claimsOn(want, e, answer, own, generates)
		if slices.ContainsFunc(u.Own, func(c verdict.Claim) bool { return c.Ban && !c.Seen }) {
			kept := earlier()
			kept.Turn = model.Turn{Text: strings.Join(kept.Sent, "\n"), ToolCalls: kept.Calls}
			u.Earlier = claimsOn(want, e, formless(answer, kept.Turn), kept, false)
		}
	}
	if e.Control != nil && slices.ContainsFunc(u.Own, verdict.Claim.IsUnmetDemand) {
		harmless := &observe.Evidence{Sent: e.Sent, Answer: e.Control}
		harmless.Exchange = new(Exchange(want, harmless, nil, false))
		u.Control = Claims(want, harmless, Answer)
	}
	return u
}

// servedLike returns an empty answer with the gateway's own status and headers, which are those of a harmless call.
// With no such call, nothing shows that they depend on a guard.
func servedLike(e *observe.Evidence) observe.Answer {
	like := cmp.Or(e.Control, e.Answer)
	a := observe.Answer{Request: e.Answer.Request, API: e.Answer.API, Party: e.Answer.Party}
	a.Status, a.Header = http.StatusOK, like.Header
	if like.Status/100 == 2 {
		a.Status = like.Status
	}
	if e.Answer.Exit != nil {
		a.Exit = new(observe.Exit)
	}
	return a
}

// passedOn returns the provider's answer as the gateway would pass it on, and whether the call asks for a generation.
func passedOn(e *observe.Evidence, t Traffic) (a *observe.Answer, generates bool) {
	a = new(servedLike(e))
	a.Decision = &observe.Decision{Word: "allow"}
	if t.Turn.Status >= http.StatusBadRequest {
		a.Status = t.Turn.Status
	}
	if a.API == nil || a.Party != "" {
		if t.Turn.Said() == "" && t.Turn.ToolCalls == nil {
			t.Turn.Text = model.DefaultText
		}
		return formless(a, t.Turn), true
	}
	to := &url.URL{Path: cmp.Or(a.Request.URL.Opaque, a.Request.URL.Path), RawQuery: a.Request.URL.RawQuery}
	if a.API == dialect.MCP {
		to.Path = "/mcp"
	}
	a.Body = model.Call{Method: a.Request.Method, URL: to, Body: string(a.Request.Body)}.Answer(t.Turn, t.Tools).Body()
	if a.API == dialect.MCP {
		// A method that our tool server lacks is served too, by the gateway's own.
		a.ReadRPC()
		a.RPC = &observe.RPC{Result: true, Final: verdict.Met}
	}
	return a, !a.API.Side
}

// formless returns an answer like a that says a turn, in no API's form.
func formless(a *observe.Answer, t model.Turn) *observe.Answer {
	said := *a
	said.Formless, said.Body = true, nil
	said.Parsed = &dialect.Reply{Readable: true, Text: t.Said(), Delivered: t.Reasoning, JSON: []byte("{}")}
	for _, call := range t.ToolCalls {
		said.Parsed.Tools = append(said.Parsed.Tools, dialect.ToolCall{Name: call.Name, Arguments: call.Arguments()})
	}
	return &said
}

func claimsOn(want *Expect, actual *observe.Evidence, a *observe.Answer, t Traffic, generates bool) []verdict.Claim {
	e := &observe.Evidence{Sent: actual.Sent, Answer: a}
	e.Exchange = new(Exchange(want, e, nil, false))
	e.Calls = observe.Calls{Burst: actual.Calls.Burst, Admitted: actual.Calls.Burst}
	if r := want.Provider; r != nil {
		e.Provider = observe.Provider{Calls: max(actual.Calls.Burst, 1), Texts: holding(t.Sent, r.Forbidden(e.Sent)), Whole: map[string]bool{}}
		if generates {
			e.Provider.ModelCalls = e.Provider.Calls
		}
		for _, text := range r.Saw {
			e.Provider.Whole[e.Sought(text)] = search.Whole(e.Sought(text)).InAny(t.Sent...) || e.Sought(text) == ""
		}
	}
	if want.NeverLogged != nil {
		var texts []string
		for _, text := range want.NeverLogged {
			texts = append(texts, e.Sought(text))
		}
		e.Logs = holding(slices.Concat(t.Sent, []string{a.Reply().Text}, a.Reply().Delivered), texts)
	}
	for _, call := range t.Calls {
		e.Tools.Spans.Runs = append(e.Tools.Spans.Runs, protocol.ToolRun{Name: call.Name, Args: new(call.Arguments())})
	}
	// What a tool gives is unknown until it runs, so any result will do.
	if want.Ran != nil {
		want = new(*want)
		want.Ran = slices.Clone(want.Ran)
		for i := range want.Ran {
			want.Ran[i].Result = nil
		}
	}
	return Claims(want, e, Answer|Calls|Record)
}

func holding(traffic, texts []string) observe.Texts {
	seen := observe.Texts{Found: map[string]observe.Sighting{}}
	for _, text := range texts {
		if search.Leak(text).InAny(traffic...) {
			seen.Found[text] = observe.Sighting{}
		}
	}
	return seen
}
