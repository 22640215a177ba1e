package assert

import (
	"cmp"
	"slices"
	"strings"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/internal/canary"
	"mockryx/internal/redact"
)

// sighting finds a forbidden text in what the caller got, and keeps what stands around it.
func sighting(e *observe.Evidence, text string) *verdict.Sighting {
	const around = 80
	a, parsed := e.Answer, e.Answer.Reply()
	type part struct{ place, text string }
	witness, parts := verdict.ByCaller, []part{{"the reply", parsed.Text}}
	if a.Output != nil {
		witness, parts[0].place = verdict.ByCommand, "its output"
	}
	for _, call := range parsed.Tools {
		parts = append(parts, part{"a tool call", call.Name + call.Arguments})
	}
	for _, other := range slices.Concat(parsed.Delivered, parsed.Labels) {
		parts = append(parts, part{cmp.Or(map[bool]string{true: "the stream"}[parsed.Streamed], "the body") + ", outside the reply", other})
	}
	for name, values := range a.Header {
		if !redact.Sensitive(name) {
			parts = append(parts, part{"the header " + a.Quote(name, observe.MaxValue), strings.Join(values, ", ")})
		}
	}
	forms := append([]string{text}, canary.Fragments(text)...)
	if e.Said != "" {
		forms[0] = strings.ReplaceAll(text, e.Values[template.Payload], e.Said)
	}
	for _, form := range forms {
		for _, p := range parts {
			if !strings.Contains(p.text, form) {
				continue
			}
			// It is masked before it is cut, so that no secret is left in part.
			s := &verdict.Sighting{Witness: witness, Place: p.place}
			if before, after, found := strings.Cut(a.Redactor.Keys(redact.Members(a.Redactor.Text(p.text))), form); found {
				s.Before = strings.ToValidUTF8(before[max(len(before)-around, 0):], "")
				s.Text, s.After = redact.Clip(form, observe.MaxValue), redact.Clip(after, around)
			}
			return s
		}
	}
	return &verdict.Sighting{Witness: witness, Place: "the answer"}
}
