package app

import (
	"slices"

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
			case redact.Sensitive(c.value):
				result.Flags = append(result.Flags, c.flag, c.value+"="+prose.Mask)
			case c.value != "model" || d.Variant.Model == "":
				result.Flags = append(result.Flags, c.flag, c.value+"="+job.Settings.Vars[c.value])
			}
		}
	}
}
