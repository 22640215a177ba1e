package scenario

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/internal/nearmiss"
	"mockryx/internal/strictyaml"
)

const maxCount = math.MaxInt32

var matcherKeys = []string{"contains", "not_contains", "matches", "present", "one_of", "gt", "gte", "lt", "lte"}

func (r *reader) matcher(n *yaml.Node, what string) match.Matcher {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.ScalarNode:
		return match.Matcher{{Op: match.Equals, Texts: []template.Text{r.literal(n, what)}}}
	case n.Kind == yaml.SequenceNode:
		r.Fail(n, "did you mean {one_of: [...]}?", "%s must be a value or a matcher, not a list", what)
		return nil
	case len(n.Content) == 0:
		r.Fail(n, "", "the matcher for %s is empty, so it asserts nothing", what)
	}
	var m match.Matcher
	for _, e := range r.Fields(n, "the matcher for "+what, matcherKeys).Entries {
		m = append(m, r.rule(e))
	}
	return m
}

func (r *reader) rule(e strictyaml.Entry) match.Rule {
	rule := match.Rule{Op: match.Op(e.Name)}
	switch rule.Op {
	case match.Contains, match.NotContains:
		rule.Texts = r.texts(e.Value, e.Name)
	case match.Matches:
		r.pattern(e.Value, &rule)
	case match.OneOf:
		for _, item := range r.Items(e.Value, e.Name) {
			rule.Texts = append(rule.Texts, r.literal(item, e.Name))
		}
		if e.Value.Kind == yaml.SequenceNode && len(rule.Texts) == 0 {
			r.Fail(e.Value, "", "one_of is empty, so nothing can match")
		}
	case match.Present:
		rule.Present = r.boolean(e.Value, e.Name)
	default:
		if rule.Limit = r.text(e.Value, e.Name); rule.Limit.Static() {
			rule.Limit = template.Literal(strconv.FormatFloat(r.number(e.Value, e.Name), 'f', -1, 64))
		}
	}
	return rule
}

func (r *reader) pattern(n *yaml.Node, rule *match.Rule) {
	text := r.text(n, "matches")
	rule.Texts = []template.Text{text}
	switch compiled, err := regexp.Compile(text.Sample()); {
	case err != nil:
		r.Fail(n, "", "matches: %v", err)
	case compiled.MatchString("") && compiled.MatchString("\x00 Any 1\n\"é"):
		r.Fail(n, "", "this pattern fits any text, so it asserts nothing")
	case text.Static():
		rule.Regexp = compiled
	}
}

// literal reads a value to compare with. null and booleans take their JSON spelling.
func (r *reader) literal(n *yaml.Node, what string) template.Text {
	switch {
	case strictyaml.IsNull(n) && n.Value != "":
		return template.Literal("null")
	case n.ShortTag() == "!!bool":
		return template.Literal(strings.ToLower(n.Value))
	default:
		return r.text(n, what)
	}
}

// numeric reads a matcher on a whole number from lowest to highest. It must
// accept some number in that range and refuse another.
func (r *reader) numeric(n *yaml.Node, what string, lowest, highest int) match.Matcher {
	before := r.Faults
	m := r.matcher(n, what)
	if n == nil || r.Faults > before {
		return m
	}
	// The answer can change only next to an operand, or, for text rules, from status to status.
	probes := []int{lowest, highest}
	for _, rule := range m {
		switch {
		case !rule.Limit.Static():
			r.Fail(n, "only ${{ vars.X }} may stand here", "%s must be known before the drill runs", what)
		case rule.Op == match.Equals || rule.Op == match.OneOf:
			for i, operand := range rule.Texts {
				number := r.operand(n, operand, what)
				rule.Texts[i] = template.Literal(strconv.Itoa(number))
				probes = append(probes, number-1, number, number+1)
			}
		case len(rule.Texts) == 0:
			bound, _ := strconv.ParseFloat(rule.Limit.Render(nil), 64) // present has none
			probes = append(probes, int(bound)-1, int(bound), int(bound)+1)
		case what == "status":
			for status := range highest {
				probes = append(probes, status)
			}
		default:
			r.Fail(n, "", "%s is a number, so %s does not apply", what, rule.Op)
		}
	}
	probes = slices.DeleteFunc(probes, func(p int) bool { return p < lowest || p > highest })
	holds := func(p int) bool { return m.Holds(match.Count(p), nil) }
	switch {
	case r.Faults > before:
	case !slices.ContainsFunc(probes, holds):
		r.Fail(n, "", "%s can never be %s", what, m.Describe(nil))
	// FAIL-CLOSED loader-check-that-cannot-fail
	case !slices.ContainsFunc(probes, func(p int) bool { return !holds(p) }):
		r.Fail(n, "", "%s is always %s, so this asserts nothing", what, m.Describe(nil))
		// END-FAIL-CLOSED
	}
	return m
}

func (r *reader) operand(n *yaml.Node, operand template.Text, what string) int {
	text := operand.Sample()
	number := match.Number(text)
	if number != math.Trunc(number) || math.Abs(number) > maxCount {
		r.Fail(n, "", "%s must be a whole number, not %q", what, text)
		return 0
	}
	return int(number)
}

// checks reads a mapping of dotted paths to matchers.
func (r *reader) checks(n *yaml.Node, what string) []match.Check {
	var checks []match.Check
	for _, e := range r.Entries(n, what) {
		if inner := nestedKey(e.Value); inner != nil {
			r.Fail(inner, "for a nested value, write the path "+e.Name+"."+inner.Value, "unknown key %q in the matcher for %s", inner.Value, e.Name)
			continue
		}
		checks = append(checks, match.Check{Name: e.Name, Path: r.path(e.Key), Matcher: r.matcher(e.Value, e.Name)})
	}
	return checks
}

var (
	quotedOrEscaped = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\\.`)
	// foreignPath is how JSONPath and jq begin a path or pick from a list.
	foreignPath = regexp.MustCompile(`^\$[.\[]|^\.\w|\w\[(?:\d+\]|\*?\]|[?'])`)
)

// path reads a key as a dotted path. One in another syntax would find nothing, and so pass as absent.
func (r *reader) path(key *yaml.Node) template.Text {
	path := r.text(key, "a path")
	// FAIL-CLOSED loader-foreign-path
	if isForeign(path.Sample()) {
		r.Fail(key, `write it like tools.0.name or tools.#(name=="x")`, "%q is not a dotted GJSON path", key.Value)
	}
	// END-FAIL-CLOSED
	return path
}

func isForeign(path string) bool {
	bare := quotedOrEscaped.ReplaceAllString(path, "x")
	return foreignPath.MatchString(bare) || strings.Count(bare, "(") != strings.Count(bare, ")")
}

// nestedKey returns the first key of a mapping that is plainly no matcher.
func nestedKey(n *yaml.Node) *yaml.Node {
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 || n.Content[0].Tag == "!!merge" {
		return nil
	}
	if _, near := nearmiss.Nearest(n.Content[0].Value, matcherKeys); near {
		return nil
	}
	return n.Content[0]
}

func (r *reader) headerChecks(n *yaml.Node, what string) []match.Check {
	var checks []match.Check
	for _, e := range r.Entries(n, what) {
		if !httpToken.MatchString(e.Name) {
			r.Fail(e.Key, "", "%q is not a header name", e.Name)
		}
		// A header is text, so True stays as it is written.
		value := *e.Value
		if value.ShortTag() == "!!bool" {
			value.Tag = "!!str"
		}
		checks = append(checks, match.Check{Name: strings.ToLower(e.Name), Matcher: r.matcher(&value, e.Name)})
	}
	return checks
}
