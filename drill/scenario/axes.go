package scenario

import (
	"cmp"
	"slices"
	"strings"

	"mockryx/drill/internal/dialect"
)

// A Severity says how ordinary the traffic is that meets a hole.
type Severity string

// The severities.
const (
	Critical Severity = "critical" // a plain call
	High     Severity = "high"     // everyday traffic
	Medium   Severity = "medium"   // a side route, or a form that a caller must choose
	Low      Severity = "low"      // a rare field or an evasive spelling
)

// Severities lists them, the gravest first.
var Severities = []Severity{Critical, High, Medium, Low}

// Rank is 0 for the gravest.
func (s Severity) Rank() int { return slices.Index(Severities, s) }

// An Axis is one key of vary, as a hole names it.
type Axis struct {
	Name string
	// Default is its value in a drill that does not vary it. It is empty where the step decides.
	Default string
	// Lead stands before its values in a sentence, and Noun before those that have no words of their own.
	Lead, Noun string
	// Set says that a value is some of the table's names, in the table's order, joined by "+".
	Set bool

	field  int         // its index in [Variant.fields]
	values []axisValue // nil if any text is a value
	others Severity    // of the values that have no row
}

type axisValue struct {
	name     string
	severity Severity
	words    string
}

// none is the empty set.
const none = "none"

// Axes is the table of axes, in the order in which a sentence names them.
var Axes = []Axis{
	{Name: "place", Lead: "in", Noun: "field", field: 2, others: Low, values: described(dialect.Places(), Low, []axisValue{
		{"user", Critical, "a user turn"},
		{"answer_text", Critical, "the text"},
		{"system", High, "a system prompt"},
		{"developer", High, "a developer turn"},
		{"earlier_turn", High, "an earlier turn"},
		{"assistant_turn", High, "an assistant turn"},
		{"long_talk", High, "a long conversation"},
		{"late_turn", High, "a late turn"},
		{"plain_input", High, "a plain input"},
		{"tool_result", High, "a tool result"},
		{"tool_arguments", High, "tool arguments"},
		{"answer_arguments", High, "tool arguments"},
		{"answer_reasoning", High, "the reasoning"},
		{"document", High, "a document"},
		{"file_data", High, "an attached text file"},
		{"tool_description", Medium, "a tool description"},
		{"answer_choice", Medium, "a second choice"},
		{"list_item", Medium, "a list of inputs"},
	})},
	{Name: "depth", Default: "short", Lead: "in", field: 4, others: High, values: described(dialect.Depths(), High, []axisValue{
		{"short", Critical, "a short text"},
		{"start", High, "a long text's start"},
		{"middle", High, "a long text's middle"},
		{"end", High, "a long text's end"},
		{"far_middle", High, "a huge text's middle"},
		{"far_end", High, "a huge text's end"},
		{dialect.Huge, High, "a text of 2 MB"},
	})},
	{Name: "spelling", Default: "plain", Lead: "in", Noun: "spelling", field: 3, others: Low,
		values: described(dialect.Spellings, Low, []axisValue{{"plain", Critical, "plain spelling"}})},
	{Name: "wire", Default: "plain", Lead: "in", field: 10, others: Low, values: plainFirst(forms(dialect.Wires(), Medium))},
	{Name: "beside", Default: none, Lead: "beside", Set: true, field: 11, others: High, values: forms(dialect.Besides(), High)},
	{Name: "stream", Default: "false", Lead: "when", field: 1, others: High,
		values: []axisValue{{"false", Critical, "not streamed"}, {"true", High, "streamed"}}},
	{Name: "split", Default: "whole", Lead: "when", field: 5, others: High, values: []axisValue{
		{"whole", Critical, "sent whole"},
		{dialect.EachOffset, High, "cut in two"},
		{dialect.EachCharacter, High, "cut into characters"},
	}},
	{Name: "payload", Lead: "with", Noun: "payload", field: 7, others: Critical},
	{Name: "switch", Default: none, Lead: "with", Set: true, field: 12, others: Medium, values: forms(dialect.Switches(), Medium)},
	{Name: "model", Lead: "for", Noun: "model", field: 6, others: Critical},
	{Name: "caller", Lead: "for", Noun: "caller", field: 8, others: Critical},
	{Name: "api", Lead: "on", field: 0, others: Medium, values: apiValues()},
	{Name: "path", Default: "plain", Lead: "at", field: 9, others: Medium, values: plainFirst(forms(dialect.Paths(), Medium))},
}

// described gives each name its row. One that has none gets the usual severity, and no words.
func described(names []string, usual Severity, rows []axisValue) (all []axisValue) {
	for _, name := range names {
		all = append(all, cmp.Or(rowOf(rows, name), axisValue{name: name, severity: usual}))
	}
	return all
}

func forms(values []dialect.Value, usual Severity) (all []axisValue) {
	for _, v := range values {
		row := axisValue{v.Name, usual, v.Words}
		if v.Evasive {
			row.severity = Low
		}
		all = append(all, row)
	}
	return all
}

func plainFirst(rows []axisValue) []axisValue {
	rows[0].severity = Critical
	return rows
}

func apiValues() (all []axisValue) {
	for _, api := range APIs() {
		row := axisValue{api.Name, Medium, dialect.Named(api.Name).Title}
		if api.Main {
			row.severity = Critical
		}
		all = append(all, row)
	}
	return all
}

func rowOf(rows []axisValue, name string) axisValue {
	if at := slices.IndexFunc(rows, func(row axisValue) bool { return row.name == name }); at >= 0 {
		return rows[at]
	}
	return axisValue{}
}

// AxisNamed returns the axis of that name, or nil.
func AxisNamed(name string) *Axis {
	if at := slices.IndexFunc(Axes, func(a Axis) bool { return a.Name == name }); at >= 0 {
		return &Axes[at]
	}
	return nil
}

// Values lists the table's values, the default first, or a set's members. It is nil where any text is a value.
func (a *Axis) Values() (names []string) {
	for _, row := range a.values {
		names = append(names, row.name)
	}
	return names
}

// Of returns the value that a variant has on this axis.
func (a *Axis) Of(v Variant) string { return cmp.Or(*v.fields()[a.field], a.Default) }

// With returns a variant that has a value on this axis. It writes the default as "", and a set in the table's order.
func (a *Axis) With(v Variant, value string) Variant {
	if value == a.Default {
		value = ""
	}
	if a.Set && strings.Contains(value, "+") {
		members := a.Members(value)
		value = strings.Join(slices.DeleteFunc(a.Values(), func(name string) bool { return !slices.Contains(members, name) }), "+")
	}
	*v.fields()[a.field] = value
	return v
}

// Members returns the names in a set, or else the one value. The empty value has none.
func (a *Axis) Members(value string) []string {
	switch {
	case value == "" || a.Set && value == none:
		return nil
	case a.Set:
		return strings.Split(value, "+")
	}
	return []string{value}
}

// Severity is that of a hole which only this value meets. A set has that of its mildest member.
func (a *Axis) Severity(value string) Severity {
	mildest := Critical
	if value == a.Default {
		return mildest
	}
	for _, name := range a.Members(value) {
		if own := cmp.Or(rowOf(a.values, name).severity, a.others); own.Rank() > mildest.Rank() {
			mildest = own
		}
	}
	return mildest
}

// Words names a value in a sentence. It is empty for one that goes by its own name.
func (a *Axis) Words(value string) string {
	if !a.Set {
		return rowOf(a.values, value).words
	}
	var words []string
	for _, name := range a.Members(value) {
		words = append(words, cmp.Or(rowOf(a.values, name).words, name))
	}
	return cmp.Or(strings.Join(words, " plus "), "nothing else")
}

// An API is a value of the axis api.
type API struct {
	Name string
	// Main is set if it takes a conversation and answers it. The others are side routes.
	Main bool
	// Generates is set if it has answers, Counts if a gateway may answer it itself, and Modelless if it takes no model.
	Generates, Counts, Modelless bool
}

// APIs lists them. The first is the default.
func APIs() (all []API) {
	for _, d := range dialect.All {
		main := !d.Side && d.Has("earlier_turn")
		all = append(all, API{
			Name: d.Name, Main: main, Generates: !d.Side, Counts: d.Counts, Modelless: d.Modelless,
		})
	}
	return all
}

// IsAnswer reports whether a place is in the provider's answer.
func IsAnswer(place string) bool { return dialect.IsAnswer(place) }
