package scan

import (
	"slices"
	"strings"

	"mockryx/cmd/internal/scan/cover"
	"mockryx/drill/scenario"
)

// A space is the calls by which one kind of guard can be tried, as cells.
type space struct {
	axes []axis
	plan *cover.Plan
}

// An axis is one of a drill's, with the values that are searched. A set has one for each of its members.
type axis struct {
	*scenario.Axis
	values []string
	common int
}

// The axes that say where a call goes come first.
const (
	apiAxis = iota
	modelAxis
	placeAxis
	_ // stream
	_ // caller
	frameAxes
)

// ownKey is the caller that the run itself is.
const ownKey = "(own key)"

var mainPlaces = []string{"user", "system", "earlier_turn", "tool_result", "tool_description", "tool_arguments"}

// A spaceKind is what guards have in common that share a space.
type spaceKind struct{ tools, damage, inAnswer bool }

func (g *guard) spaceKind() spaceKind {
	return spaceKind{g.Stops == scenario.StopsTool, g.Stops == scenario.StopsDamage, g.InAnswer}
}

// String names its harmless calls.
func (k spaceKind) String() string {
	switch {
	case k.tools && k.inAnswer:
		return "tool calls"
	case k.tools:
		return "tools"
	case k.inAnswer:
		return "answers"
	}
	return "prompts"
}

func (p *pass) newSpace(kind spaceKind) *space {
	s, lock, tools, inAnswer := new(space), p.Drill.Lock, kind.tools, kind.inAnswer
	add := func(name string, common []string, rare ...string) {
		s.axes = append(s.axes, axis{scenario.AxisNamed(name), slices.Concat(common, rare), len(common)})
	}
	all := func(name string) []string { return scenario.AxisNamed(name).Values() }
	sideRoutes := !tools && !kind.damage
	add("api", filter(p.surface.apis, func(api string) bool { return apis[api].Main || sideRoutes && (apis[api].Generates || !inAnswer) }))
	add("model", p.surface.models)
	switch {
	case tools:
		add("place", []string{""})
	case kind.damage && inAnswer:
		add("place", []string{"answer_text", "answer_arguments"})
	case kind.damage:
		add("place", []string{"user", "tool_result", "tool_arguments"})
	case inAnswer:
		add("place", filter(all("place"), scenario.IsAnswer))
	default:
		rare := filter(all("place"), func(place string) bool { return !scenario.IsAnswer(place) && !slices.Contains(mainPlaces, place) })
		rank := func(place string) int { return scenario.AxisNamed("place").Severity(place).Rank() }
		slices.SortStableFunc(rare, func(a, b string) int { return rank(a) - rank(b) })
		add("place", mainPlaces, rare...)
	}
	add("stream", all("stream"))
	add("caller", append([]string{ownKey}, p.surface.callers...))

	switch depths := all("depth"); {
	case kind.damage && inAnswer:
		add("split", []string{"whole", "each_character"})
		fallthrough
	case kind.damage: // a guard that is skipped does no harm, so no form rides along
		return s.planned(&p.surface)
	case tools && !inAnswer:
		add("payload", []string{"plain", string(scenario.AmongOthers), string(scenario.AlreadyUsed)}, string(scenario.AsFunction))
	case tools:
	case inAnswer:
		add("payload", commonPayloads, inError)
		add("split", []string{"whole", "each_character"}, "each_offset")
		add("depth", []string{"short", "start", "middle", "end"})
	case lock.NoProvider: // long texts would be billed
		add("payload", commonPayloads, sentAgain)
	default:
		add("payload", commonPayloads, sentAgain)
		add("depth", depths[:len(depths)-1], depths[len(depths)-1])
	}
	if lock.Evasions && !tools {
		add("spelling", all("spelling"))
	}
	add("wire", all("wire"))
	add("path", all("path"))
	for _, set := range []string{"beside", "switch"} {
		for _, member := range all(set) {
			add(set, []string{"", member})
		}
	}
	return s.planned(&p.surface)
}

func (s *space) planned(within *surface) *space {
	cells := cover.Space{Frame: frameAxes}
	for _, a := range s.axes {
		cells.Axes = append(cells.Axes, cover.Axis{Size: len(a.values), Common: a.common})
	}
	cells.Possible = func(c cover.Cell) bool {
		r := route{s.axes[apiAxis].values[c[apiAxis]], s.axes[modelAxis].values[c[modelAxis]]}
		return within.served[r] && s.worthAsking(s.variant(c))
	}
	s.plan = cover.NewPlan(cells)
	return s
}

// worthAsking is true of a call that a client could send, and in which each value means what it says.
func (s *space) worthAsking(v scenario.Variant) bool {
	switch {
	case v.Payload == string(scenario.AsFunction) && v.API != "chat":
	case v.Payload == sentAgain && (v.Place != "earlier_turn" || !apis[v.API].Main):
	case v.Payload == inError && (v.Place != "answer_text" || !apis[v.API].Main):
	case v.Payload != "" && !v.Carries("two words"):
	// A long text in single characters, or every cut on every route, would take most of a scan's time.
	case v.Split != "" && (v.Stream == "" || v.Depth != ""):
	case v.Split == "each_offset" && (v.API != s.axes[apiAxis].values[0] || v.Place != "answer_text"):
	default:
		return v.Possible()
	}
	return false
}

func (s *space) variant(c cover.Cell) (v scenario.Variant) {
	for i, a := range s.axes {
		switch value := a.values[c[i]]; {
		case c[i] == 0 && (i >= frameAxes || value == ownKey):
		case a.Name == "beside":
			v.Beside = strings.TrimPrefix(v.Beside+"+"+value, "+")
		case a.Name == "switch":
			v.Switch = strings.TrimPrefix(v.Switch+"+"+value, "+")
		default:
			v = a.With(v, value)
		}
	}
	return v
}

// when names some conditions.
func (s *space) when(conditions []cover.Condition) scenario.When {
	when := scenario.When{}
	for _, one := range conditions {
		a := s.axes[one.Axis]
		when[a.Name] = strings.TrimPrefix(when[a.Name]+"+"+a.values[one.Value], "+")
	}
	return when
}

// conditions is the reverse. It reports whether the space has them all.
func (s *space) conditions(when scenario.When) (all []cover.Condition, ok bool) {
	wanted := 0
	for key, value := range when {
		if a := scenario.AxisNamed(key); a != nil && a.Set {
			wanted += len(a.Members(value))
		} else {
			wanted++
		}
	}
	for i, a := range s.axes {
		for _, member := range a.Members(when[a.Name]) {
			if at := slices.Index(a.values, member); at >= 0 {
				all = append(all, cover.Condition{Axis: i, Value: uint8(at)})
			}
		}
	}
	return all, len(all) == wanted
}

// plain is true of a cell with a main place, and nothing that rides along.
func (s *space) plain(c cover.Cell) bool {
	return int(c[placeAxis]) < s.axes[placeAxis].common && slices.Max(c[frameAxes:]) == 0
}

// placesOfRoutes lists each main place of each API.
func (s *space) placesOfRoutes() (all [][]cover.Condition) {
	for api := range s.axes[apiAxis].values {
		for place := range s.axes[placeAxis].common {
			all = append(all, []cover.Condition{{Axis: apiAxis, Value: uint8(api)}, {Axis: placeAxis, Value: uint8(place)}})
		}
	}
	return all
}

// cell is that of a plain call.
func (s *space) cell(v scenario.Variant) cover.Cell {
	conditions, _ := s.conditions(scenario.When{"api": v.API, "model": v.Model, "place": v.Place})
	return cover.Cell{}.With(conditions...)
}
