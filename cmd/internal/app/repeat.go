package app

import (
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/prose"
	"mockryx/internal/redact"
)

// noteFlags gives each drill that did not pass the typed --var, --tag and --watch-log that concern it.
// A command that repeats one drill must leave out the others, since a flag without effect is an error.
func (job Job) noteFlags(r *drill.Report) {
	typed := slices.DeleteFunc(choices(&job.Settings), func(c choice) bool { return !c.typed || c.flag == "--only" })
	if len(typed) == 0 {
		return
	}
	byName := map[string]*scenario.Drill{}
	for i := range job.Drills {
		byName[job.Drills[i].Name] = &job.Drills[i]
	}
	for i := range r.Results {
		result := &r.Results[i]
		d := byName[result.Scenario]
		for _, c := range typed {
			switch {
			case d == nil || result.Status == drill.Passed || !c.fits(*d):
			case c.flag != "--var":
				result.Flags = append(result.Flags, c.flag, c.value)
			case c.value == "model" && d.Variant.Model != "":
			case shows(result, job.Settings.Vars[c.value]) && !redact.Sensitive(c.value):
				result.Flags = append(result.Flags, c.flag, c.value+"="+job.Settings.Vars[c.value])
			default:
				result.Flags = append(result.Flags, c.flag, c.value+"="+prose.Mask)
			}
		}
	}
}

// shows reports whether a result, whose secrets are masked, already has a text. Any other value of a --var may be one.
func shows(result *drill.Result, text string) bool {
	var shown []string
	for i := range result.Steps {
		step := &result.Steps[i]
		shown = append(shown, step.Expected, step.Seen)
		if call := step.Sent; call != nil {
			shown = append(shown, call.URL, call.Body)
			for _, h := range call.Headers {
				shown = append(shown, h.Value)
			}
		}
	}
	return slices.ContainsFunc(shown, func(s string) bool { return strings.Contains(s, text) })
}
