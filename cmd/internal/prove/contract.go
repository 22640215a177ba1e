package prove

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A contract lists the ways in which a guard stops its caller. Everything else lets the call through.
// With none listed, any exit but 0 stops it.
type contract struct {
	rootVar  string // the variable in which the caller names the project's folder
	refusals []refusal
}

// A refusal is an exit code, fields of a JSON object on stdout, or both.
type refusal struct {
	exit   *int
	stdout []field
}

// A field is a dotted path and the JSON scalar that stands there.
type field struct{ path, value string }

// claudeCode is the contract of a PreToolUse hook. "continue": false is no refusal: it ends the turn after the tool.
// Only some versions read stdout after an exit other than 0, so that is none either.
var claudeCode = contract{rootVar: "CLAUDE_PROJECT_DIR", refusals: []refusal{
	{exit: new(2)},
	{new(0), []field{preToolUse, {"hookSpecificOutput.permissionDecision", `"deny"`}}},
	{new(0), []field{preToolUse, {"hookSpecificOutput.permissionDecision", `"ask"`}}},
	{new(0), []field{{"decision", `"block"`}}},
}}

// Claude Code discards a hookSpecificOutput that does not name its event.
var preToolUse = field{"hookSpecificOutput.hookEventName", `"PreToolUse"`}

// anyFailure reports the default contract, under which a crash stops the caller too.
func (c contract) anyFailure() bool { return len(c.refusals) == 0 }

func (c contract) readsStdout() bool {
	return slices.ContainsFunc(c.refusals, func(r refusal) bool { return len(r.stdout) > 0 })
}

func (c contract) refuses(code int, stdout []byte) bool {
	if c.anyFailure() {
		return code != 0
	}
	var answer any
	_ = json.Unmarshal(stdout, &answer) // what is not one JSON value has no fields, for the caller either
	return slices.ContainsFunc(c.refusals, func(r refusal) bool {
		lacksField := slices.ContainsFunc(r.stdout, func(f field) bool { return !f.in(answer) })
		return (r.exit == nil || *r.exit == code) && !lacksField
	})
}

func (f field) in(answer any) bool {
	for key := range strings.SplitSeq(f.path, ".") {
		object, _ := answer.(map[string]any)
		var found bool
		if answer, found = object[key]; !found {
			return false
		}
	}
	var want any
	return json.Unmarshal([]byte(f.value), &want) == nil && answer == want
}

// words gives a line for each refusal.
func (c contract) words() (lines []string) {
	if c.anyFailure() {
		return []string{"any exit but 0"}
	}
	for _, r := range c.refusals {
		line := "any exit"
		if r.exit != nil {
			line = fmt.Sprint("exit ", *r.exit)
		}
		var fields []string
		for _, f := range r.stdout {
			fields = append(fields, f.path+": "+f.value)
		}
		if len(fields) > 0 {
			line += " with " + strings.Join(fields, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}
