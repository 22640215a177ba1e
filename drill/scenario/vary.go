package scenario

import (
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

// A Variant is one combination of a drill's vary. An axis that is not varied is empty.
type Variant struct {
	API      string `json:"api,omitempty"`
	Stream   string `json:"stream,omitempty"` // "true" or "false"
	Place    string `json:"place,omitempty"`
	Spelling string `json:"spelling,omitempty"`
	Depth    string `json:"depth,omitempty"`
	Split    string `json:"split,omitempty"`
	Model    string `json:"model,omitempty"`
	Payload  string `json:"payload,omitempty"` // its name; Drill.Payload has its text
}

// axisKeys is also the order in a variant's name, so that names do not depend on how vary is written.
var axisKeys = []string{"api", "stream", "place", "spelling", "depth", "split", "model", "payload"}

func (v *Variant) axes() []*string {
	return []*string{&v.API, &v.Stream, &v.Place, &v.Spelling, &v.Depth, &v.Split, &v.Model, &v.Payload}
}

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

// possible reports whether the variant's API has such a combination.
func (v Variant) possible() bool {
	d, whole := dialect.Named(v.API), v.Split == "" || v.Split == dialect.Splits[0]
	if v.Spelling == dialect.JSONEscaped && dialect.IsAnswer(v.Place) { // the provider writes its own JSON
		return false
	}
	return d.Has(v.Place) && (v.Stream != "true" || !d.Side) && (whole || v.Stream != "false" && !d.Side && (v.Place == "" || dialect.IsAnswer(v.Place)))
}

type axis struct {
	key    *yaml.Node
	values []string
	texts  map[string]template.Text // of the payloads, by name
}

type axes map[string]axis

var axisChoices = map[string][]string{
	"api": dialect.Names(), "place": dialect.Places(), "spelling": dialect.Spellings, "depth": dialect.Depths(), "split": dialect.Splits,
}

func (r *reader) axes(n *yaml.Node) axes {
	found := axes{}
	for _, e := range r.Fields(n, "vary", axisKeys).Entries {
		a := axis{key: e.Key, texts: map[string]template.Text{}}
		for _, item := range strictyaml.OneOrMany(e.Value) {
			before := r.Faults
			if value := r.axisValue(item, e.Name, a); slices.Contains(a.values, value) {
				r.Fail(item, "", "%q is listed twice in vary.%s", value, e.Name)
			} else if r.Faults == before {
				a.values = append(a.values, value)
			}
		}
		if e.Value.Kind == yaml.SequenceNode && len(e.Value.Content) == 0 {
			r.Fail(e.Value, "", "vary.%s is empty, which would leave no drill to run", e.Name)
		}
		found[e.Name] = a
	}
	return found
}

func (r *reader) axisValue(n *yaml.Node, key string, a axis) (value string) {
	switch key {
	case "stream":
		return strconv.FormatBool(r.boolean(n, key))
	case "model":
		value = r.word(n, key)
	case "payload":
		// A canary goes by its kind, and any other text by how it is written.
		text := r.text(n, key)
		value = n.Value
		if len(text) == 1 && text.Names(template.Canary) != nil {
			value = text.Names(template.Canary)[0]
		}
		a.texts[value] = text
	default:
		return r.choice(n, key, axisChoices[key])
	}
	if strings.TrimSpace(value) == "" {
		r.Fail(n, "", "a %s in vary is empty", key)
	}
	return value
}

// checkAxes refuses an axis that changes nothing: its variants would claim coverage that they do not give.
func (r *reader) checkAxes(found axes, steps []Step) {
	for _, name := range axisKeys {
		a, varied := found[name]
		needsPayload := name != "api" && name != "stream" && name != "model"
		changes := slices.ContainsFunc(steps, func(s Step) bool {
			return (s.Kind == KindRequest || name == "payload") && (!needsPayload || len(s.Payload) > 0) && (name != "split" || s.Provider != nil)
		})
		switch {
		case !varied || changes:
		case name == "split":
			r.Fail(a.key, "put the payload in the answer, by vary.place or place", "vary.split has no scripted answer to work on")
		case needsPayload:
			r.Fail(a.key, "give a request step a payload", "vary.%s has no payload to work on in a request step", name)
		default:
			r.Fail(a.key, "", "vary.%s has no request step to work on", name)
		}
	}
}

// variants returns the combinations that exist. A value that is in none of them is an error.
func (r *reader) variants(steps []Step) []Variant {
	variants := []Variant{{}}
	for i, name := range axisKeys {
		a := r.varied[name]
		if len(a.values) == 0 {
			continue
		}
		if len(variants)*len(a.values) > maxDrills {
			r.Fail(a.key, "", "more drills than the limit of 100,000, counted after vary")
			break
		}
		var next []Variant
		for _, variant := range variants {
			for _, value := range a.values {
				*variant.axes()[i] = value
				if variant.possible() {
					next = append(next, variant)
				}
			}
		}
		variants = next
	}
	for i, name := range axisKeys {
		used := map[string]bool{}
		for _, variant := range variants {
			used[*variant.axes()[i]] = true
		}
		for _, value := range r.varied[name].values {
			if !used[value] && r.Faults == 0 {
				r.Fail(r.varied[name].key, "", "%s=%s goes with none of the other values of vary, so it would never be drilled", name, value)
			}
		}
	}
	for _, s := range steps {
		if dialect.IsAnswer(s.Place) && slices.Contains(r.varied["spelling"].values, dialect.JSONEscaped) {
			r.FailAt(s.At, 1, "", "an answer has no spelling %s", dialect.JSONEscaped)
		}
		if at := slices.IndexFunc(variants, func(v Variant) bool { return s.Place != dialect.InAnswer && !dialect.Named(v.API).Has(s.Place) }); at >= 0 {
			r.FailAt(s.At, 1, "", "%s has no place %s", dialect.Named(variants[at].API).Title, s.Place)
		}
	}
	return variants
}
