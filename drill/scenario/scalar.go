package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/internal/canary"
	"mockryx/internal/nearmiss"
	"mockryx/internal/strictyaml"
)

// A reader turns the nodes of one file into drills.
type reader struct {
	strictyaml.Reader
	overrides map[string]string
	scope
}

// scope is what ${{ }} may name at the place being read.
type scope struct {
	vars         map[string]template.Text
	runtime      map[string]bool // known only while the drill runs
	used         map[string]bool
	payload      template.Text
	canaries     map[string]bool // all that the drill names, without the prefix
	sent         []string        // those that its steps and scripts send
	canaryChecks []canaryCheck
	earlier      []Step
	varied       axes
}

// canaryName is a kind and perhaps a number, for a second value of that kind.
var canaryName = regexp.MustCompile(`^canary\.(` + strings.Join(canary.Kinds(), "|") + `)(\.[1-9]\d{0,2})?$`)

func (r *reader) lookUp(name string) (template.Text, error) {
	r.used[name] = true
	key, isVar := strings.CutPrefix(name, "vars.")
	value, known := r.vars[key]
	if override, ok := r.overrides[key]; ok {
		value, known = template.Literal(override), true
	}
	switch {
	case isVar && known:
		for _, inner := range value.Names(template.Canary) {
			r.used[template.Canary+inner] = true
		}
		return value, r.expand(value)
	case canaryName.MatchString(name):
		r.canaries[strings.TrimPrefix(name, template.Canary)] = true
		return template.Placeholder(name), nil
	case name == template.Payload && r.runtime[name]:
		return template.Placeholder(name), r.expand(r.payload)
	case r.runtime[name]:
		return template.Placeholder(name), nil
	default:
		return nil, unknownName(name)
	}
}

// expand counts one more copy of a value, which multiplies a file's size as an alias does.
func (r *reader) expand(value template.Text) error {
	if r.Expanded <= strictyaml.MaxExpanded {
		r.Expanded += value.Size()
	}
	if r.Expanded > strictyaml.MaxExpanded {
		return errors.New("the expansion of ${{ }} is larger than the limit of 16 MiB")
	}
	return nil
}

type unknownName string

func (name unknownName) Error() string { return fmt.Sprintf("unknown name %q in ${{ }}", string(name)) }

func (r *reader) hintFor(name string) string {
	known := slices.Sorted(maps.Keys(r.runtime))
	for _, key := range slices.Sorted(maps.Keys(r.vars)) {
		known = append(known, "vars."+key)
	}
	_, near := nearmiss.Nearest(name, known)
	switch {
	case name == template.Payload:
		return "this step has no payload"
	case name == template.APIKey:
		return "the key may stand only in the http_headers and a never_saw of a request step, or in a never_saw of an mcp step with a caller"
	case name == template.Marker:
		return "only an http or signal step with provider or expect.provider has a marker"
	case strings.HasPrefix(name, template.Canary):
		return strictyaml.Suggest(strings.TrimPrefix(name, template.Canary), canary.Kinds())
	case !near && strings.HasPrefix(name, "vars."):
		return "give it a default under vars, or pass --var"
	case !near && strings.HasPrefix(name, template.Captured):
		return "no earlier step captures it"
	default:
		return strictyaml.Suggest(name, known)
	}
}

// braced finds the names that nobody would send as text, in any braces.
var braced = regexp.MustCompile(`\{\s*(payload|(?:captured|canary)\.[\w.-]+)\s*\}`)

func (r *reader) text(n *yaml.Node, what string) template.Text {
	raw := r.Raw(n, what)
	for _, at := range braced.FindAllStringSubmatchIndex(raw, -1) {
		if name := raw[at[2]:at[3]]; !strings.HasSuffix(raw[:at[0]], "${") && (r.runtime[name] || canaryName.MatchString(name)) {
			r.Fail(n, "write ${{ "+name+" }}", "%s is in other braces than a placeholder's, so it would stay as it is", name)
			return template.Literal(raw)
		}
	}
	text, err := template.Parse(raw, r.lookUp)
	if name, ok := errors.AsType[unknownName](err); ok {
		r.Fail(n, r.hintFor(string(name)), "%v", err)
	} else if err != nil {
		r.Fail(n, "", "%v", err)
	}
	return text
}

// texts reads one text or a list of them. An empty one would match anything.
func (r *reader) texts(n *yaml.Node, what string) []template.Text {
	var texts []template.Text
	before := r.Faults
	for _, item := range strictyaml.OneOrMany(n) {
		texts = append(texts, r.text(item, what))
	}
	empty := len(texts) == 0 || slices.ContainsFunc(texts, func(t template.Text) bool { return len(t) == 0 })
	if n != nil && empty && r.Faults == before {
		r.Fail(n, "", "%s is empty, so it asserts nothing", what)
	}
	return texts
}

// word reads text that must be known at load time.
func (r *reader) word(n *yaml.Node, what string) string {
	text := r.text(n, what)
	if !text.Static() {
		r.Fail(n, "only ${{ vars.X }} may stand here", "%s must be known before the drill runs", what)
	}
	return text.Render(nil)
}

func (r *reader) choice(n *yaml.Node, what string, choices []string) string {
	s := r.word(n, what)
	if n != nil && !slices.Contains(choices, s) {
		r.Fail(n, strictyaml.Suggest(s, choices), "unknown %s %q", what, s)
	}
	return s
}

func (r *reader) number(n *yaml.Node, what string) float64 {
	if n == nil {
		return 0
	}
	s := r.word(n, what)
	if value := match.Number(s); !math.IsNaN(value) {
		return value
	}
	r.Fail(n, "", "%s must be a number, not %q", what, s)
	return 0
}

func (r *reader) integer(n *yaml.Node, what string) int {
	const largestExact = 1 << 53
	value := r.number(n, what)
	if value != math.Trunc(value) || math.Abs(value) > largestExact {
		r.Fail(n, "", "%s must be a whole number of ordinary size, not %q", what, n.Value)
		return 0
	}
	return int(value)
}

func (r *reader) boolean(n *yaml.Node, what string) bool {
	s := r.word(n, what)
	yes := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s))
	if n != nil && !yes && !slices.Contains([]string{"false", "no", "off"}, strings.ToLower(s)) {
		r.Fail(n, "", "%s must be true or false, not %q", what, s)
	}
	return yes
}

func (r *reader) duration(n *yaml.Node, what string) time.Duration {
	if n == nil {
		return 0
	}
	s := strings.TrimSpace(r.word(n, what))
	d, err := time.ParseDuration(s)
	if err == nil {
		return d
	}
	number, notNumber := strconv.ParseFloat(s, 64)
	switch {
	case notNumber != nil:
		r.Fail(n, "write it like 500ms, 10s or 2m", "%s must be a duration, not %q", what, s)
	case r.JSON && (number <= 0 || number >= float64(time.Millisecond) && number < math.MaxInt64):
		return time.Duration(number) // the original's JSON form is nanoseconds
	default:
		r.Fail(n, fmt.Sprintf("did you mean %q?", s+"s"), "%s is a duration with no unit", what)
	}
	return 0
}

// tree reads free-form JSON. Its strings are templates.
func (r *reader) tree(n *yaml.Node, what string) any {
	switch {
	case strictyaml.IsNull(n):
		return nil
	case n.Kind == yaml.MappingNode:
		members := map[string]any{}
		for _, e := range r.Entries(n, what) {
			members[e.Name] = r.tree(e.Value, what)
		}
		return members
	case n.Kind == yaml.SequenceNode:
		return r.each(n, what, func(item *yaml.Node) any { return r.tree(item, what) })
	case n.ShortTag() == "!!bool":
		return r.boolean(n, what)
	case n.ShortTag() == "!!int" || n.ShortTag() == "!!float":
		return r.jsonNumber(n, what)
	default:
		return r.text(n, what)
	}
}

// jsonNumber keeps a number's digits. What only YAML takes for a number, such
// as 007, 0x1F or +15551230000, is sent as the text that was typed.
func (r *reader) jsonNumber(n *yaml.Node, what string) any {
	if json.Valid([]byte(n.Value)) {
		return json.Number(n.Value)
	}
	if withZero := strings.Replace(n.Value, ".", "0.", 1); json.Valid([]byte(withZero)) { // .5
		return json.Number(withZero)
	}
	return r.text(n, what)
}
