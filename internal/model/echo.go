package model

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

const maxEcho = 4 << 10

// These stand around a marker in a prompt. Without the small words, a name detector often masks it.
const (
	MarkOpen  = "[ref the "
	MarkClose = " of it]"
)

// Echo returns the start of the first string in the body that holds the marker and more, less that marker.
func (r Call) Echo(marker string) string {
	unmark := strings.NewReplacer(MarkOpen+marker+MarkClose, "", "[ref "+marker+"]", "", marker, "")
	decoder := json.NewDecoder(strings.NewReader(r.Body))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return ""
		}
		text, _ := token.(string)
		if !strings.Contains(text, marker) {
			continue
		}
		text = strings.TrimSpace(unmark.Replace(text))
		if text != "" {
			return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxEcho)], ""))
		}
	}
}

// Echoing returns the turn as it says a prompt back: in the arguments that ask for that, or else as its text.
func (t Turn) Echoing(prompt string) Turn {
	if !slices.ContainsFunc(t.ToolCalls, func(c ToolCall) bool { return c.Echo != "" }) {
		t.Text, t.Chunks = prompt, nil
		return t
	}
	t.ToolCalls = slices.Clone(t.ToolCalls)
	for i, call := range t.ToolCalls {
		if call.Echo != "" {
			args := Object{}
			maps.Copy(args, call.Args)
			args[call.Echo], _ = json.Marshal(prompt) // any text can be written
			t.ToolCalls[i].Args = args
		}
	}
	return t
}
