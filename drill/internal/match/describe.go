package match

import (
	"strconv"
	"strings"

	"mockryx/drill/internal/template"
)

var phrases = map[Op]string{
	Contains: "containing ", NotContains: "without ", Matches: "matching ", OneOf: "one of ",
	GT: "above ", GTE: "at least ", LT: "below ", LTE: "at most ",
}

// Describe says in words what m accepts.
func (m Matcher) Describe(values template.Values) string {
	words := make([]string, len(m))
	for i, rule := range m {
		words[i] = phrases[rule.Op] + rule.operands(values)
	}
	return strings.Join(words, " and ")
}

func (r Rule) operands(values template.Values) string {
	switch {
	case r.Op == Present && r.Present:
		return "present"
	case r.Op == Present:
		return "absent"
	case r.Limit != nil:
		return quote(r.Limit.Render(values))
	}
	operands := make([]string, len(r.Texts))
	for i, t := range r.Texts {
		operands[i] = quote(t.Render(values))
	}
	return strings.Join(operands, ", ")
}

// Describe says in words what a list of checks accepts.
func Describe(checks []Check, values template.Values) string {
	words := make([]string, len(checks))
	for i, c := range checks {
		words[i] = c.Where(values) + " " + c.Matcher.Describe(values)
	}
	return strings.Join(words, ", ")
}

// String shows the value. It escapes nothing, so that redaction still finds a secret in it.
func (v Value) String() string {
	if !v.present {
		return "absent"
	}
	return quote(v.text)
}

func quote(s string) string {
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		return s
	}
	return `"` + s + `"`
}
