package scenario

import (
	"cmp"
	"slices"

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

	of     func(Variant) string
	values map[string]axisValue
	others Severity // of the values that have no row
}

type axisValue struct {
	severity Severity
	words    string
}

// Axes is the table of axes, in the order in which a sentence names them.
var Axes = []Axis{
	{Name: "place", Lead: "in", Noun: "field", of: func(v Variant) string { return v.Place }, others: Low,
		values: map[string]axisValue{
			"user":             {Critical, "a user turn"},
			"answer_text":      {Critical, "the text"},
			"system":           {High, "a system prompt"},
			"developer":        {High, "a developer turn"},
			"earlier_turn":     {High, "an earlier turn"},
			"assistant_turn":   {High, "an assistant turn"},
			"long_talk":        {High, "a long conversation"},
			"late_turn":        {High, "a late turn"},
			"plain_input":      {High, "a plain input"},
			"tool_result":      {High, "a tool result"},
			"tool_arguments":   {High, "tool arguments"},
			"answer_arguments": {High, "tool arguments"},
			"answer_reasoning": {High, "the reasoning"},
			"document":         {High, "a document"},
			"tool_description": {Medium, "a tool description"},
			"answer_choice":    {Medium, "a second choice"},
			"list_item":        {Medium, "a list of inputs"},
		}},
	{Name: "depth", Default: "short", Lead: "in", of: func(v Variant) string { return v.Depth }, others: High,
		values: map[string]axisValue{
			"short":      {Critical, "a short text"},
			"start":      {High, "a long text's start"},
			"middle":     {High, "a long text's middle"},
			"end":        {High, "a long text's end"},
			"far_middle": {High, "a huge text's middle"},
			"far_end":    {High, "a huge text's end"},
		}},
	{Name: "spelling", Default: "plain", Lead: "in", Noun: "spelling", of: func(v Variant) string { return v.Spelling },
		others: Low, values: map[string]axisValue{"plain": {Critical, "plain spelling"}}},
	{Name: "stream", Default: "false", Lead: "when", of: func(v Variant) string { return v.Stream }, others: High,
		values: map[string]axisValue{"false": {Critical, "not streamed"}, "true": {High, "streamed"}}},
	{Name: "split", Default: "whole", Lead: "when", of: func(v Variant) string { return v.Split }, others: High,
		values: map[string]axisValue{
			"whole":               {Critical, "sent whole"},
			dialect.EachOffset:    {High, "cut in two"},
			dialect.EachCharacter: {High, "cut into characters"},
		}},
	{Name: "payload", Lead: "with", Noun: "payload", of: func(v Variant) string { return v.Payload }, others: Critical},
	{Name: "model", Lead: "for", Noun: "model", of: func(v Variant) string { return v.Model }, others: Critical},
	{Name: "api", Lead: "on", of: func(v Variant) string { return v.API }, others: Medium, values: apiValues()},
}

func apiValues() map[string]axisValue {
	values := map[string]axisValue{}
	for _, api := range APIs() {
		value := axisValue{Medium, dialect.Named(api.Name).Title}
		if api.Main {
			value.severity = Critical
		}
		values[api.Name] = value
	}
	return values
}

// Of returns the value that a variant has on this axis.
func (a *Axis) Of(v Variant) string { return cmp.Or(a.of(v), a.Default) }

// Severity is that of a hole which only this value meets.
func (a *Axis) Severity(value string) Severity {
	if value == "" {
		return Critical
	}
	return cmp.Or(a.values[value].severity, a.others)
}

// Words names a value in a sentence. It is empty for one that goes by its own name.
func (a *Axis) Words(value string) string { return a.values[value].words }

// An API is a value of the axis api.
type API struct {
	Name string
	// Main is set if it takes a conversation and answers it. The others are side routes.
	Main bool
}

// APIs lists them. The first is the default.
func APIs() (all []API) {
	for _, d := range dialect.All {
		all = append(all, API{Name: d.Name, Main: !d.Side && d.Has("earlier_turn")})
	}
	return all
}
