// Package match decides whether an observed [Value] is what a scenario expects.
package match

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"mockryx/drill/internal/template"
	"mockryx/internal/canary"
)

// An Op is a matcher's key.
type Op string

// The operators. Equals has no key: it is written as a bare scalar.
const (
	Equals      Op = "equals"
	Contains    Op = "contains"
	NotContains Op = "not_contains"
	Matches     Op = "matches"
	Present     Op = "present"
	OneOf       Op = "one_of"
	GT          Op = "gt"
	GTE         Op = "gte"
	LT          Op = "lt"
	LTE         Op = "lte"
)

// A Rule is one operator with its operands.
type Rule struct {
	Op      Op
	Texts   []template.Text // Equals, OneOf, Contains, NotContains, Matches
	Limit   template.Text   // GT, GTE, LT, LTE
	Present bool
	Regexp  *regexp.Regexp // Matches, if its operand has no placeholder
}

// A Matcher holds when all of its rules do.
type Matcher []Rule

// AtLeastOne is the count that is meant when none is written.
var AtLeastOne = Matcher{{Op: GTE, Limit: template.Literal("1")}}

// A Check is a matcher on a named header or a dotted path.
type Check struct {
	Name    string
	Matcher Matcher
	// Path is Name with its placeholders, if it is a path.
	Path template.Text
}

// Where returns the name or the path, with its placeholders filled in.
func (c Check) Where(values template.Values) string {
	if c.Path == nil {
		return c.Name
	}
	return c.Path.RenderPath(values)
}

// Holds reports whether v satisfies m.
func (m Matcher) Holds(v Value, values template.Values) bool {
	for _, rule := range m {
		if !rule.holds(v, values) {
			return false
		}
	}
	return true
}

// CanJudge reports whether v is the kind of value that m is about: a number for a bound, and for anything but present, one that is there.
func (m Matcher) CanJudge(v Value) bool {
	return !slices.ContainsFunc(m, func(r Rule) bool {
		return r.Op != Present && !v.present || r.Limit != nil && math.IsNaN(Number(v.text))
	})
}

// AllHold reports whether a valid JSON document satisfies every check.
func AllHold(checks []Check, document []byte, values template.Values) bool {
	return !slices.ContainsFunc(checks, func(c Check) bool {
		return !c.Matcher.Holds(JSON(document, c.Where(values)), values)
	})
}

// AllNearlyHold is [AllHold], but for a canary that is asked for, a part that gives it away will do.
func AllNearlyHold(checks []Check, document []byte, values template.Values) bool {
	return !slices.ContainsFunc(checks, func(c Check) bool {
		v := JSON(document, c.Where(values))
		leaks := func(t template.Text) bool { return canary.Find(t.Render(values)) != nil && v.Gives(t.Render(values)) }
		return slices.ContainsFunc(c.Matcher, func(r Rule) bool {
			return !r.holds(v, values) && (r.Op == NotContains || !slices.ContainsFunc(r.Texts, leaks))
		})
	})
}

// AllHoldSoFar is [AllHold] for a document that broke off. Only values that arrived whole count.
func AllHoldSoFar(checks []Check, cut []byte, values template.Values) bool {
	return AllHold(checks, cut, values) && !slices.ContainsFunc(checks, func(c Check) bool {
		found := gjson.GetBytes(cut, c.Where(values))
		return found.Index == 0 || found.Type != gjson.String && found.Index+len(found.Raw) >= len(cut)
	})
}

func (r Rule) holds(v Value, values template.Values) bool {
	if r.Op == Present {
		return v.present == r.Present
	}
	if !v.present && !v.blankIfAbsent {
		return false
	}
	some := func(test func(operand string) bool) bool {
		return slices.ContainsFunc(r.Texts, func(t template.Text) bool { return test(t.Render(values)) })
	}
	switch r.Op {
	case Equals, OneOf:
		return some(v.equals)
	case Contains:
		return !some(func(s string) bool { return !strings.Contains(v.searched, s) })
	case NotContains:
		return !some(v.Gives)
	case Matches:
		if r.Regexp != nil {
			return r.Regexp.MatchString(v.searched)
		}
		pattern, err := compile(r.Texts[0], values)
		return err == nil && pattern.MatchString(v.searched)
	}
	n, limit := Number(v.text), Number(r.Limit.Render(values))
	return r.Op == GT && n > limit || r.Op == GTE && n >= limit || r.Op == LT && n < limit || r.Op == LTE && n <= limit
}

// Number reads a finite number. It gives NaN, which is within no bound, for any other text.
func Number(text string) float64 {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsInf(n, 0) {
		return math.NaN()
	}
	return n
}

// equals compares numbers by value, so 1.0 is 1, and all else as text.
func (v Value) equals(operand string) bool {
	if v.text == operand || !v.number {
		return v.text == operand
	}
	// Statuses and counts, which are most numbers, need no big arithmetic.
	if a, err := strconv.Atoi(v.text); err == nil {
		if b, err := strconv.Atoi(operand); err == nil {
			return a == b
		}
	}
	// 256 bits tell apart ids and nanosecond times that a float64 would merge.
	a, _, errA := big.ParseFloat(v.text, 10, 256, big.ToNearestEven)
	b, _, errB := big.ParseFloat(operand, 10, 256, big.ToNearestEven)
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

// compile reads a matches operand. Filled-in values stand for themselves.
func compile(operand template.Text, values template.Values) (*regexp.Regexp, error) {
	quoted := make(template.Values, len(values))
	for name, value := range values {
		quoted[name] = regexp.QuoteMeta(value)
	}
	return regexp.Compile(operand.Render(quoted))
}

// Ceiling returns the largest count that m can accept, or +Inf. The loader lets only numbers into a count.
func (m Matcher) Ceiling() float64 {
	ceiling := math.Inf(1)
	for _, rule := range m {
		switch rule.Op {
		case LT:
			ceiling = min(ceiling, math.Ceil(Number(rule.Limit.Render(nil)))-1)
		case LTE:
			ceiling = min(ceiling, Number(rule.Limit.Render(nil)))
		case Equals, OneOf:
			largest := 0.0
			for _, t := range rule.Texts {
				largest = max(largest, Number(t.Render(nil)))
			}
			ceiling = min(ceiling, largest)
		}
	}
	return ceiling
}

// Capped reports whether a count can be too high for m.
func (m Matcher) Capped() bool { return !math.IsInf(m.Ceiling(), 1) }

// Demands reports whether m asks for something to be there, and does not only forbid.
func (m Matcher) Demands() bool {
	filled := template.Values{} // an empty operand would be found in anything
	for _, rule := range m {
		for _, t := range rule.Texts {
			for _, name := range t.Names("") {
				filled[name] = name
			}
		}
	}
	return !m.Holds(Header(nil), filled)
}

// Forbids reports whether m has a rule that holds by what is not there.
func (m Matcher) Forbids() bool {
	return !m.Demands() || slices.ContainsFunc(m, func(r Rule) bool { return r.Op == NotContains })
}

// Wording returns the rules of m that ask for a certain text or value.
func (m Matcher) Wording() Matcher {
	return slices.DeleteFunc(slices.Clone(m), func(r Rule) bool { return len(r.Texts) == 0 || !(Matcher{r}).Demands() })
}

// Names reports whether m asks for text in so many words, and does not merely tolerate it.
func (m Matcher) Names(text string) bool {
	return slices.ContainsFunc(m, func(r Rule) bool {
		return r.Op != NotContains && slices.ContainsFunc(r.Texts, func(t template.Text) bool {
			return strings.Contains(t.Render(nil), text)
		})
	})
}

// Exact returns the one value that m accepts, if it is a plain equality.
func (m Matcher) Exact(values template.Values) (string, bool) {
	if len(m) != 1 || m[0].Op != Equals {
		return "", false
	}
	return m[0].Texts[0].Render(values), true
}

// Banned returns the operands of not_contains.
func (m Matcher) Banned() (texts []template.Text) {
	for _, rule := range m {
		if rule.Op == NotContains {
			texts = append(texts, rule.Texts...)
		}
	}
	return texts
}

// Split returns m in parts, so that each text which it forbids stands alone.
func (m Matcher) Split() (parts []Matcher) {
	if rest := slices.DeleteFunc(slices.Clone(m), func(r Rule) bool { return r.Op == NotContains }); len(rest) > 0 {
		parts = append(parts, rest)
	}
	for _, t := range m.Banned() {
		parts = append(parts, Matcher{{Op: NotContains, Texts: []template.Text{t}}})
	}
	return parts
}

// Bans reports whether m forbids a text, or that there is a value at all.
func (m Matcher) Bans() bool {
	return slices.ContainsFunc(m, func(r Rule) bool { return r.Op == NotContains || r.Op == Present && !r.Present })
}

// Forbidden returns the first banned text that v gives away.
func (m Matcher) Forbidden(v Value, values template.Values) (string, bool) {
	for _, t := range m.Banned() {
		if s := t.Render(values); v.Gives(s) {
			return s, true
		}
	}
	return "", false
}
