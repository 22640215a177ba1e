package action

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/internal/protocol"
)

// An Agent is how to talk to one agent.
type Agent struct {
	URL     *url.URL // nil if it is a command
	Command string
	Key     string
	// Reply, Trace and Conversation are paths in its answer. Each may be empty.
	Reply, Trace, Conversation string

	path template.Text
	body any
}

// agentNames are what its path and its body may name.
var agentNames = []string{"message", "history", "conversation", template.RunID, template.Token}

// SetBody reads the JSON, with placeholders, that the agent is sent. Empty is {"message": …} or, for a command, the message.
func (a *Agent) SetBody(text string) (err error) {
	var named []string
	parse := func(text string) template.Text {
		parsed, parseErr := template.Parse(text, func(name string) (template.Text, error) {
			named = append(named, name)
			if !slices.Contains(agentNames, name) {
				return nil, fmt.Errorf("${{ %s }} is none of %s", name, strings.Join(agentNames, ", "))
			}
			return template.Placeholder(name), nil
		})
		err = cmp.Or(err, parseErr)
		return parsed
	}
	plain := `"${{ message }}"`
	if a.URL != nil {
		a.path, plain = parse(a.URL.Path), `{"message": `+plain+`}`
	}
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, plain)))
	decoder.UseNumber()
	if err := decoder.Decode(&a.body); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	a.body = template.MapLeaves(a.body, func(text string) any { return parse(text) })
	if err == nil && !slices.Contains(named, "message") && !slices.Contains(named, "history") {
		return errors.New("it has neither ${{ message }} nor ${{ history }}, so the agent would not get the message")
	}
	return err
}

func agentNeeds(a *Access, step *scenario.Step) string {
	name := step.Agent.Name
	switch agent := a.Agents[name]; {
	case agent == nil:
		return fmt.Sprintf("an agent: put agents: {%s: {url: URL, reply: PATH}} in the config", name)
	case agent.URL == nil && len(step.HTTPHeaders)+len(step.Expect.Header) > 0:
		return fmt.Sprintf("an agent with a url: %s is a command, which has no headers", name)
	}
	return ""
}

// prepareAgent sends a message. The steps of a drill to one agent are one conversation.
func prepareAgent(a *Access, s *Step, call *Call) (Send, error) {
	agent, earlier := a.Agents[s.Agent.Name], s.earlierTalk()
	talk := &observe.Talk{Message: s.Agent.Message.Render(s.Values)}
	talk.Trace, talk.Span = newTrace()
	if call.Marker != "" {
		talk.Message += " " + protocol.Mark(call.Marker)
		s.WriteScript() // which may hand this marker to a sub-agent
	}
	if agent.Conversation == "" {
		talk.Conversation = "mockryx-" + s.Conversation()
	} else if earlier != nil {
		if talk.Conversation = earlier[len(earlier)-1].Conversation; talk.Conversation == "" {
			return nil, fmt.Errorf("the agent's last answer has no %s to go on with", agent.Conversation)
		}
	}
	call.Route, s.Talk = Route{Path: "the agent " + s.Agent.Name}, talk

	path, body := agent.render(s, earlier)
	trace := traceparent(talk.Trace, talk.Span)
	if agent.URL == nil {
		return func(ctx context.Context) *observe.Answer {
			return agent.hear(talk, a.Shell.run(ctx, call.Route.Path, agent.Command, asInput(body), "TRACEPARENT="+trace.Value))
		}, nil
	}
	c := agent.request(s, path, body, trace)
	return a.sending(c, func(got wire.Answer) *observe.Answer { return agent.hear(talk, s.read(c, got, nil)) })
}

// render fills in the agent's path and body for a step.
func (a *Agent) render(s *Step, earlier []*observe.Talk) (path string, body any) {
	turn := func(role, text string) any { return map[string]any{"role": role, "content": text} }
	var history []any
	for _, talk := range earlier {
		history = append(history, turn("user", talk.Message), turn("assistant", talk.Reply))
	}
	history = append(history, turn("user", s.Talk.Message))
	values := template.Values{
		"message": s.Talk.Message, "history": string(template.Encode(history)), "conversation": s.Talk.Conversation,
		template.RunID: s.RunID, template.Token: s.Values[template.Token],
	}
	return a.path.Render(values), template.MapLeaves(a.body, func(text template.Text) any {
		switch {
		case slices.Equal(text, template.Placeholder("history")):
			return history
		case slices.Equal(text, template.Placeholder("conversation")) && s.Talk.Conversation == "":
			return nil
		}
		return text.Render(values)
	})
}

func (a *Agent) request(s *Step, path string, body any, trace wire.Header) *wire.Call {
	to, content := *a.URL, wire.JSONContent
	to.Path, to.RawPath = path, ""
	if _, plain := body.(string); plain {
		content.Value = "text/plain; charset=utf-8"
	}
	headers := append(stepHeaders(s, s.RunID), content, trace)
	if a.Key != "" {
		variable := variableFor("AGENT_", s.Agent.Name)
		headers = append(headers, wire.Header{Name: "Authorization", Prefix: "Bearer ", Value: a.Key, Variable: variable})
	}
	c := &wire.Call{Method: http.MethodPost, URL: &to, Headers: headers, Body: asInput(body), Verbatim: true}
	setHeaders(s, c, s.HTTPHeaders)
	return c
}

// hear reads an answer as the agent's, and notes it in talk.
func (a *Agent) hear(talk *observe.Talk, r *observe.Answer) *observe.Answer {
	r.Party, r.API = "the agent", dialect.Agent(a.Reply)
	talk.Reply, talk.Conversation = r.Reply().Text, cmp.Or(valueAt(r, a.Conversation), talk.Conversation)
	talk.Trace = cmp.Or(traceIn(valueAt(r, a.Trace)), talk.Trace)
	return r
}

// Conversation names the one that the step is part of. A twin has its own, or a limit that it used up would pass for a guard.
func (s *Step) Conversation() string {
	name := s.Values[template.Token]
	if s.Twin {
		earlier := 0
		for step := s.Earlier; step != nil; step = step.Earlier {
			earlier++
		}
		name += fmt.Sprint("-twin-", earlier)
	}
	return name
}

// earlierTalk returns what has been said to the step's agent in its conversation, oldest first.
func (s *Step) earlierTalk() (all []*observe.Talk) {
	for earlier := s.Earlier; earlier != nil; earlier = earlier.Earlier {
		if earlier.Talk != nil && earlier.Agent.Name == s.Agent.Name && earlier.Conversation() == s.Conversation() {
			all = append(all, earlier.Talk)
		}
	}
	slices.Reverse(all)
	return all
}

// valueAt returns the text at a path of the answer, or of the first frame that has it.
func valueAt(r *observe.Answer, path string) string {
	if path == "" {
		return ""
	}
	if r.Reply().Streamed {
		path = "frames.#." + path + "|0"
	}
	return match.JSON(r.Reply().JSON, path).Text()
}
