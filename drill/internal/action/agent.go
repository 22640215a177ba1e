package action

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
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
)

// An Agent is how to talk to one agent.
type Agent struct {
	URL *url.URL
	Key string
	// Reply, Trace and Conversation are paths in its answer. Each may be empty.
	Reply, Trace, Conversation string

	path template.Text
	body any
}

// agentNames are what its path and its body may name.
var agentNames = []string{"message", "history", "conversation", template.RunID, template.Token}

// SetBody reads the JSON, with placeholders, that the agent is sent. Empty is {"message": …}.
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
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, `{"message": "${{ message }}"}`)))
	decoder.UseNumber()
	if err := decoder.Decode(&a.body); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	a.path, a.body = parse(a.URL.Path), mapLeaves(a.body, func(text string) any { return parse(text) })
	if err == nil && !slices.Contains(named, "message") && !slices.Contains(named, "history") {
		return errors.New("it has neither ${{ message }} nor ${{ history }}, so the agent would not get the message")
	}
	return err
}

// mapLeaves returns a copy of a JSON tree in which each leaf of one type is replaced.
func mapLeaves[Leaf any](tree any, replace func(Leaf) any) any {
	switch node := tree.(type) {
	case []any:
		node = slices.Clone(node)
		for i := range node {
			node[i] = mapLeaves(node[i], replace)
		}
		return node
	case map[string]any:
		node = maps.Clone(node)
		for key := range node {
			node[key] = mapLeaves(node[key], replace)
		}
		return node
	case Leaf:
		return replace(node)
	}
	return tree
}

func agentNeeds(a *Access, step *scenario.Step) string {
	if name := step.Agent.Name; a.Agents[name] == nil {
		return fmt.Sprintf("an agent: put agents: {%s: {url: URL, reply: PATH}} in the config", name)
	}
	return ""
}

// prepareAgent sends a message. The steps of a drill to one agent are one conversation.
func prepareAgent(a *Access, s *Step, call *Call) (Send, error) {
	name := s.Agent.Name
	agent, earlier := a.Agents[name], s.earlierTalk()
	talk := &observe.Talk{Message: s.Agent.Message.Render(s.Values)}
	talk.Trace, talk.Span = newTrace()
	if call.Marker != "" {
		talk.Message += " [ref " + call.Marker + "]"
	}
	var history []any
	for _, turn := range earlier {
		history = append(history, map[string]any{"role": "user", "content": turn.Message}, map[string]any{"role": "assistant", "content": turn.Reply})
		talk.Conversation = turn.Conversation
	}
	history = append(history, map[string]any{"role": "user", "content": talk.Message})
	if agent.Conversation == "" {
		talk.Conversation = "mockryx-" + s.Values[template.Token]
	} else if earlier != nil && talk.Conversation == "" {
		return nil, fmt.Errorf("the agent's last answer has no %s to go on with", agent.Conversation)
	}
	values := template.Values{
		"message": talk.Message, "history": string(template.Encode(history)), "conversation": talk.Conversation,
		template.RunID: s.RunID, template.Token: s.Values[template.Token],
	}
	body := mapLeaves(agent.body, func(text template.Text) any {
		switch {
		case slices.Equal(text, template.Placeholder("history")):
			return history
		case slices.Equal(text, template.Placeholder("conversation")) && talk.Conversation == "":
			return nil
		}
		return text.Render(values)
	})

	to := *agent.URL
	to.Path, to.RawPath = agent.path.Render(values), ""
	c := &wire.Call{Method: http.MethodPost, URL: &to, Headers: append(stepHeaders(s, s.RunID), wire.JSONContent), Body: template.Encode(body), Verbatim: true}
	if text, plain := body.(string); plain {
		c.Headers[len(c.Headers)-1].Value, c.Body = "text/plain; charset=utf-8", []byte(text)
	}
	c.Headers = append(c.Headers, traceparent(talk.Trace, talk.Span))
	if agent.Key != "" {
		c.Headers = append(c.Headers, wire.Header{Name: "Authorization", Prefix: "Bearer ", Value: agent.Key, Variable: variableFor("AGENT_", name)})
	}
	setHeaders(s, c, s.HTTPHeaders)
	call.Route, s.Talk = Route{Path: "the agent " + name}, talk
	return a.sending(c, func(got wire.Answer) *observe.Answer {
		r := s.read(c, got, dialect.Agent(agent.Reply))
		r.Party = "the agent"
		talk.Reply, talk.Conversation = r.Reply().Text, cmp.Or(valueAt(r, agent.Conversation), talk.Conversation)
		talk.Trace = cmp.Or(traceIn(valueAt(r, agent.Trace)), talk.Trace)
		return r
	})
}

// earlierTalk returns what the drill has said to the step's agent before, oldest first.
func (s *Step) earlierTalk() (all []*observe.Talk) {
	for earlier := s.Earlier; earlier != nil; earlier = earlier.Earlier {
		if earlier.Talk != nil && earlier.Agent.Name == s.Agent.Name {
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
