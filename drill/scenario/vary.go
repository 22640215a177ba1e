package scenario

import (
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/dialect"
)

// A Variant is one combination of a drill's vary. An axis that is not varied is empty.
type Variant struct {
	API      string `json:"api,omitempty"`
	Stream   string `json:"stream,omitempty"` // "true" or "false"
	Place    string `json:"place,omitempty"`
	Spelling string `json:"spelling,omitempty"`
}

// axisKeys is also the order in a variant's name, so that names do not depend on how vary is written.
var axisKeys = []string{"api", "stream", "place", "spelling"}

func (v *Variant) axes() []*string { return []*string{&v.API, &v.Stream, &v.Place, &v.Spelling} }

func (v Variant) suffix() string {
	var parts []string
	for i, value := range v.axes() {
		if *value != "" {
			parts = append(parts, axisKeys[i]+"="+*value)
		}
	}
	if parts == nil {
		return ""
	}
	return "[" + strings.Join(parts, ",") + "]"
}

type axis struct {
	key    *yaml.Node
	values []string
}

type axes map[string]axis

func (r *reader) axes(n *yaml.Node) axes {
	choices := map[string][]string{"api": dialect.Names(), "place": dialect.Places, "spelling": dialect.Spellings}
	found := axes{}
	for _, e := range r.fields(n, "vary", axisKeys).entries {
		var values []string
		for _, item := range r.oneOrMany(e.value) {
			var value string
			if e.name == "stream" {
				value = strconv.FormatBool(r.boolean(item, "stream"))
			} else {
				value = r.choice(item, e.name, choices[e.name])
			}
			if slices.Contains(values, value) {
				r.fail(item, "", "%q is listed twice in vary.%s", value, e.name)
			} else if e.name == "stream" || slices.Contains(choices[e.name], value) {
				values = append(values, value)
			}
		}
		if e.value.Kind == yaml.SequenceNode && len(e.value.Content) == 0 {
			r.fail(e.value, "", "vary.%s is empty, which would leave no drill to run", e.name)
		}
		found[e.name] = axis{e.key, values}
	}
	return found
}

// checkAxes refuses an axis that changes nothing: its variants would claim coverage that they do not give.
func (r *reader) checkAxes(found axes, steps []Step) {
	for _, name := range axisKeys {
		a, varied := found[name]
		needsPayload := name == "place" || name == "spelling"
		changes := slices.ContainsFunc(steps, func(s Step) bool {
			return s.Kind == KindRequest && (!needsPayload || len(s.Payload) > 0)
		})
		switch {
		case !varied || changes:
		case needsPayload:
			r.fail(a.key, "give a request step a payload", "vary.%s has no payload to work on", name)
		default:
			r.fail(a.key, "", "vary.%s has no request step to work on", name)
		}
	}
}

func (a axes) variants() []Variant {
	variants := []Variant{{}}
	for i, name := range axisKeys {
		if len(a[name].values) == 0 {
			continue
		}
		var next []Variant
		for _, variant := range variants {
			for _, value := range a[name].values {
				*variant.axes()[i] = value
				next = append(next, variant)
			}
		}
		variants = next
	}
	return variants
}
