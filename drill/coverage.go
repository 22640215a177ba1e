package drill

import (
	"maps"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/internal/canary"
)

// topics are the ways to ask what a run has looked at, each with what could have been drilled, as far as that is known.
var topics = []struct {
	name string
	all  []string
}{
	{"APIs", append(dialect.Names(), dialect.MCP.Name)},
	{"models", nil},
	{"canaries", canary.Secrets()},
	{"kinds of step", []string{"request", "tool_check", "mcp", "http", "signal", "agent", "command"}},
	{"witnesses", []string{"answer", "bus", "provider", "scanner", "tools", "logs"}},
}

// A tally has the names that hostile steps have met, by topic. One that is false was only ever not offered.
type tally map[string]map[string]bool

// add counts a step as drilled only if it was decided: one that was skipped or is inconclusive has shown nothing.
func (t tally) add(x *execution) {
	for i, r := range x.judged.Rulings {
		step := x.judged.Steps[i]
		decided := r.Status == Passed && !step.Harmless || r.Status == Failed && r.Cause != Unreachable
		if decided && !step.Control || r.Status == NotOffered {
			t.addStep(&x.steps[i], decided)
		}
	}
}

func (t tally) addStep(rec *record, drilled bool) {
	note := func(topic, name string) {
		if t[topic] == nil {
			t[topic] = map[string]bool{}
		}
		t[topic][name] = t[topic][name] || drilled
	}
	note("APIs", rec.api)
	note("kinds of step", string(rec.step.Kind))
	if drilled && rec.model != "" {
		note("models", rec.model)
	}
	canaries := rec.step.Sends
	if payload := rec.x.drill.Payload; payload != nil {
		canaries = payload.Names(template.Canary)
	}
	for _, name := range canaries {
		kind, _, _ := strings.Cut(name, ".")
		note("canaries", kind)
	}
	if rec.calls > 0 {
		note("witnesses", "answer")
	}
	if rec.step.Scanner != nil {
		note("witnesses", "scanner")
	}
	for _, watch := range rec.watches {
		note("witnesses", watch.Name())
	}
}

func (t tally) coverage() (all []Coverage) {
	for _, topic := range topics {
		c, met := Coverage{Topic: topic.name}, t[topic.name]
		if topic.all == nil {
			c.Drilled = slices.Sorted(maps.Keys(met))
		}
		for _, name := range topic.all {
			switch drilled, known := met[name]; {
			case drilled:
				c.Drilled = append(c.Drilled, name)
			case known:
				c.NotOffered = append(c.NotOffered, name)
			default:
				c.NotDrilled = append(c.NotDrilled, name)
			}
		}
		all = append(all, c)
	}
	return all
}
