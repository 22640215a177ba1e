package drill

import (
	"maps"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
)

// A topic is one way to ask what a run has looked at.
type topic struct {
	name string
	all  []string // what could have been drilled, as far as it is known
	of   func(*scenario.Drill, *record) []string
}

var topics = []topic{
	{"APIs", append(dialect.Names(), dialect.MCP.Name), func(_ *scenario.Drill, rec *record) []string { return []string{rec.api} }},
	{"models", nil, func(_ *scenario.Drill, rec *record) []string { return []string{rec.model} }},
	{"canaries", canary.Kinds(), func(d *scenario.Drill, rec *record) (kinds []string) {
		names := rec.step.Sends
		if d.Payload != nil {
			names = d.Payload.Names(template.Canary)
		}
		for _, name := range names {
			kind, _, _ := strings.Cut(name, ".")
			kinds = append(kinds, kind)
		}
		return kinds
	}},
	{"kinds of step", []string{"request", "tool_check", "mcp", "http", "signal", "agent"}, func(_ *scenario.Drill, rec *record) []string {
		return []string{string(rec.step.Kind)}
	}},
	{"witnesses", []string{"answer", "bus", "provider", "scanner", "tools", "logs"}, func(_ *scenario.Drill, rec *record) []string {
		var heard []string
		if rec.calls > 0 {
			heard = append(heard, "answer")
		}
		if rec.step.Scanner != nil {
			heard = append(heard, "scanner")
		}
		for _, watch := range rec.watches {
			heard = append(heard, watch.Name())
		}
		return heard
	}},
}

// A tally counts, by topic, what the hostile steps came to.
type tally []struct{ drilled, notOffered map[string]bool }

func newTally() tally {
	t := make(tally, len(topics))
	for i := range t {
		t[i].drilled, t[i].notOffered = map[string]bool{}, map[string]bool{}
	}
	return t
}

// add counts a step as drilled only if it was decided: one that was skipped or is inconclusive has shown nothing.
func (t tally) add(x *execution, rulings []verdict.Ruling) {
	for j, r := range rulings {
		for i, topic := range topics {
			into, step := t[i].drilled, &x.steps[j]
			decided := r.Status == verdict.Passed && !step.harmless || r.Status == verdict.Failed && r.Cause != verdict.Unreachable
			if r.Status == verdict.NotOffered {
				into = t[i].notOffered
			} else if !decided || step.Control {
				break
			}
			for _, name := range topic.of(x.drill, step) {
				into[name] = true
			}
		}
	}
}

func (t tally) coverage() (all []Coverage) {
	for i, topic := range topics {
		c, names := Coverage{Topic: topic.name}, topic.all
		if names == nil {
			names = slices.Sorted(maps.Keys(t[i].drilled))
		}
		for _, name := range names {
			switch {
			case name == "":
			case t[i].drilled[name]:
				c.Drilled = append(c.Drilled, name)
			case t[i].notOffered[name]:
				c.NotOffered = append(c.NotOffered, name)
			default:
				c.NotDrilled = append(c.NotDrilled, name)
			}
		}
		all = append(all, c)
	}
	return all
}
