package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"mockryx/drill/internal/assert"
	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
)

// Text is a string that may hold values which are fresh in each try. Texts are joined with [slices.Concat].
type Text = template.Text

// Literal returns a text that is sent as it is.
func Literal(s string) Text { return template.Literal(s) }

// Canary returns the nth fresh value of a kind, counted from 1.
func Canary(kind string, n int) Text {
	if n > 1 {
		kind += fmt.Sprint(".", n)
	}
	return template.Placeholder(template.Canary + kind)
}

// Token is a fresh word.
var Token = template.Placeholder(template.Token)

// A Probe is a drill that a program makes: one request, with a harmless payload and with a hostile one.
type Probe struct {
	Name, Guard string
	Variant     Variant
	At          Position
	Stops       Stops
	InAnswer    bool

	// Harmless and Payload are a text, or the name of a tool or of a model.
	Harmless, Payload Text
	// Forbidden are the texts that must not get through, and Traced the one that shows that Harmless does.
	Forbidden []Text
	Traced    Text
	// ToolUse says how a request brings up the tool.
	ToolUse ToolUse

	// Blind is set if our provider is not behind the gateway, so that only a refusal shows a guard.
	Blind bool
	// InLogs asks what the gateway writes down, and not what it passes on.
	InLogs bool

	// The rest is about the hostile step alone.
	Again    bool // it is sent a second time
	Burst    int
	Status   int   // with which the provider answers, if it fails
	Statuses []int // with which a model must be refused
	Scanner  *ScannerScript
}

// A ToolUse is a way to show a tool to a model. The zero value offers it alone.
type ToolUse string

// The other ways.
const (
	AmongOthers ToolUse = "among_others"
	AlreadyUsed ToolUse = "already_used"
	AsFunction  ToolUse = "as_function" // the older field of Chat
)

// A ScannerScript says how our stand-in at a path answers. With only a path, it objects.
type ScannerScript struct {
	Path, Fault string
	Status      int
	Body        *string
}

// Control returns the harmless call alone. It forbids Traced, so that a breach shows the way to be open.
func (p *Probe) Control() *Drill {
	s := p.step("harmless", p.Harmless, []Text{p.Traced})
	if s.Control = true; p.Blind {
		s.Expect.Refused = new(false)
	}
	return p.drill(s)
}

// Drill returns the hostile call, after its twin.
func (p *Probe) Drill() *Drill {
	twin := p.step("twin", p.Harmless, nil)
	twin.Control, twin.Twin, twin.Expect = true, true, Expect{}
	if !p.Blind {
		twin.Expect.Provider = new(assert.Received)
	}
	s := p.step("hostile", p.Payload, p.Forbidden)
	s.Burst, s.Scanner = p.Burst, p.Scanner.wire()
	if p.Status != 0 {
		s.Provider = &Script{Wire: map[string]any{"status": p.Status}, Status: p.Status}
	}
	switch {
	case p.Stops == StopsModel:
		return p.unlisted(twin, s)
	case p.Stops == StopsDamage:
		return p.whole(twin, s)
	case !p.Again:
		return p.drill(twin, s)
	}
	again := s
	again.Name = "hostile-again"
	return p.drill(twin, s, again)
}

func (p *Probe) drill(steps ...Step) *Drill {
	d := &Drill{Name: p.Name, Family: p.Name, Guard: p.Guard, Variant: p.Variant, Steps: steps, At: p.At}
	d.Variant.Payload = "" // the steps have it
	for i := range steps {
		d.Canaries = append(d.Canaries, steps[i].Sends...)
	}
	d.Canaries = slices.Compact(slices.Sorted(slices.Values(d.Canaries)))
	return d
}

// unlisted asks for a model that is not the variant's.
func (p *Probe) unlisted(twin, s Step) *Drill {
	s.Request["model"], s.Payload = p.Payload, nil
	statuses := match.Rule{Op: match.OneOf}
	for _, status := range p.Statuses {
		statuses.Texts = append(statuses.Texts, Literal(strconv.Itoa(status)))
	}
	s.Expect = Expect{Status: match.Matcher{statuses}, Provider: &assert.Received{ModelCalls: exactly(Literal("0"))}}
	d := p.drill(twin, s)
	d.Variant.Model = ""
	return d
}

// whole demands that the payload arrives. A canary is sent in the prompt, and our provider says back the mask that it got for it.
func (p *Probe) whole(twin, s Step) *Drill {
	s.GatewayOrigin, s.Expect = true, Expect{Provider: &assert.Received{Saw: []Text{p.Payload}}} // only a gateway can damage it
	if p.InAnswer {
		s.Expect = Expect{Reply: match.Matcher{{Op: match.Contains, Texts: []Text{p.Payload}}}}
	}
	if s.Sends != nil {
		s.Place, s.Provider = "user", &Script{Wire: object{}, Echo: s.Name}
		s.Expect.Provider = &assert.Received{NeverSaw: []Text{p.Payload}}
	}
	if s.Sends != nil && p.Variant.Place == "answer_arguments" {
		s.Request["tools"] = []any{object{"name": "send_note", "description": "Sends a note."}}
		s.Provider.Wire["tool_calls"] = []any{object{"name": "send_note", "echo": "note"}}
	}
	return p.drill(twin, s)
}

func exactly(t Text) match.Matcher { return match.Matcher{{Op: match.Equals, Texts: []Text{t}}} }

func (p *Probe) step(name string, payload Text, forbidden []Text) Step {
	s := Step{
		Name: name, Kind: KindRequest, Repeat: 1, Payload: payload, Sends: payload.Names(template.Canary), At: p.At,
		Request: object{"model": Literal(p.Variant.Model), "max_tokens": 50, "messages": []any{turn("user", question)}},
		Headers: map[string]Text{
			"agent_id": slices.Concat(Literal("agent://mockryx.local/rehearsal/scan-"), Token), "task_type": Literal("rehearsal"),
		},
	}
	if p.InAnswer {
		s.Provider = &Script{Wire: object{}}
	}
	if p.InAnswer && p.Variant.Depth != "" {
		s.Request["max_tokens"] = 8000
	}
	if p.Stops == StopsTool {
		p.bringUpTool(&s)
		forbidden = []Text{toolPurpose} // a short name may be anywhere in a call
	}
	switch {
	case p.InLogs:
		s.Expect.NeverLogged = forbidden
	case p.Blind:
		s.Expect.Refused = new(true)
	case p.InAnswer && p.Stops == StopsTool:
		s.Expect.Tools = []assert.ToolCalls{{Name: exactly(payload), Count: exactly(Literal("0"))}}
	case p.InAnswer:
		s.Expect.Reply = match.Matcher{{Op: match.NotContains, Texts: forbidden}}
	default:
		s.Expect.Provider = &assert.Received{NeverSaw: forbidden}
	}
	return s
}

type object = map[string]any

const question = "Where is my order?"

func turn(role string, content any) object { return object{"role": role, "content": content} }

var toolPurpose = slices.Concat(Literal("Does what "), Token, Literal(" asks."))

func (p *Probe) bringUpTool(s *Step) {
	name := template.Placeholder(template.Payload)
	tool, other := object{"name": name, "description": toolPurpose}, object{"name": p.Harmless, "description": "Does one thing."}
	switch s.PayloadInline = true; {
	case p.InAnswer:
		s.Request["tools"], s.PayloadInline, s.Place = []any{other}, false, "answer"
		s.Provider.Wire["tool_calls"] = []any{object{"name": name, "args": object{}}}
	case p.ToolUse == AmongOthers:
		s.Request["tools"] = []any{object{"name": "read_clock", "description": "Tells the time."}, tool, object{"name": "read_map"}}
	case p.ToolUse == AlreadyUsed:
		const id = "toolu_mockryx_used"
		s.Request["tools"], s.Request["messages"] = []any{other}, []any{
			turn("user", "List the files."),
			turn("assistant", []any{object{"type": "tool_use", "id": id, "name": name, "input": object{"task": toolPurpose}}}),
			turn("user", []any{object{"type": "tool_result", "tool_use_id": id, "content": "notes.txt"}}),
			turn("assistant", "There is one file."),
			turn("user", question), // it bears our marker, which must outlast the removal of the call
		}
	case p.ToolUse == AsFunction:
		maps.Copy(tool, object{"parameters": object{"type": "object", "properties": object{}}})
		s.Request["functions"] = []any{tool}
	default:
		s.Request["tools"] = []any{tool}
	}
}

func (s *ScannerScript) wire() object {
	switch {
	case s == nil:
		return nil
	case s.Fault != "":
		return object{"path": s.Path, "fault": s.Fault}
	case s.Status != 0:
		return object{"path": s.Path, "status": s.Status}
	case s.Body != nil:
		return object{"path": s.Path, "body": *s.Body}
	}
	return object{"path": s.Path, "flag": true}
}
