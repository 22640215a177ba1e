package scenario

import (
	"cmp"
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
	Caller   string `json:"caller,omitempty"`
	Path     string `json:"path,omitempty"`
	Wire     string `json:"wire,omitempty"`
	Beside   string `json:"beside,omitempty"` // a set, like Switch
	Switch   string `json:"switch,omitempty"`
}

// fields is in the order of a variant's name, so that names do not depend on how vary is written.
func (v *Variant) fields() [13]*string {
	return [...]*string{
		&v.API, &v.Stream, &v.Place, &v.Spelling, &v.Depth, &v.Split, &v.Model, &v.Payload,
		&v.Caller, &v.Path, &v.Wire, &v.Beside, &v.Switch,
	}
}

// axisKeys has the name of each of those fields.
var axisKeys = func() []string {
	keys := make([]string, len(Axes))
	for _, a := range Axes {
		keys[a.field] = a.Name
	}
	return keys
}()

// Name is that of this variant of a drill, such as "secret[api=chat]".
func (v Variant) Name(family string) string {
	var parts []string
	for i, value := range v.fields() {
		if *value != "" {
			parts = append(parts, axisKeys[i]+"="+*value)
		}
	}
	if parts == nil {
		return family
	}
	return family + "[" + strings.Join(parts, ",") + "]"
}

// Form says how the variant's prompt is sent.
func (v Variant) Form() dialect.Form {
	return dialect.Form{
		Place: v.Place, Spelling: v.Spelling, Depth: v.Depth, Path: v.Path, Wire: v.Wire, Beside: v.Beside, Switch: v.Switch,
	}
}

// writable reports whether the variant's API has such a combination.
func (v Variant) writable() bool {
	d, whole := dialect.Named(v.API), v.Split == "" || v.Split == dialect.Splits[0]
	cuttable := v.Stream != "false" && !d.Side && (v.Place == "" || IsAnswer(v.Place))
	return (v.Stream != "true" || !d.Side) && (whole || cuttable) && d.Takes(v.Form())
}

// Possible reports whether a client could send such a call, and each value changes it. That stays so when
// [Axis.With] puts any axis but api and place back to its default, or drops a member of a set.
func (v Variant) Possible() bool { return v.writable() && v.Form().Natural() }

// Carries reports whether the variant's place can hold a text unchanged.
func (v Variant) Carries(payload string) bool {
	return dialect.Carries(v.Place, dialect.Spell(payload, v.Spelling))
}

// AsCaller returns a step as the drill's variant sends it. A request that names no caller takes the variant's.
func (d *Drill) AsCaller(s *Step) *Step {
	if d.Variant.Caller == "" || s.Caller != "" || cmp.Or(s.Kind, KindRequest) != KindRequest {
		return s
	}
	own := *s
	own.Caller = d.Variant.Caller
	return &own
}

type axis struct {
	key    *yaml.Node
	values []string
	texts  map[string]template.Text // of the payloads, by name
}

type axes map[string]axis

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
	case "model", "caller":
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
		if of := AxisNamed(key); !of.Set {
			return r.choice(n, key, of.Values())
		}
		return r.set(n, AxisNamed(key))
	}
	if strings.TrimSpace(value) == "" {
		r.Fail(n, "", "a %s in vary is empty", key)
	}
	return value
}

// set reads names joined by "+", in any order.
func (r *reader) set(n *yaml.Node, a *Axis) string {
	written, known := r.word(n, a.Name), a.Values()
	members := a.Members(strings.ReplaceAll(written, " ", ""))
	for _, name := range members {
		if !slices.Contains(known, name) {
			r.Fail(n, strictyaml.Suggest(name, known), "unknown %s %q", a.Name, name)
		}
	}
	if written == "" {
		r.Fail(n, "write none for the empty set", "a value of vary.%s is empty", a.Name)
	}
	return a.Of(a.With(Variant{}, strings.Join(members, "+")))
}

// checkAxes refuses an axis that changes nothing: its variants would claim coverage that they do not give.
func (r *reader) checkAxes(found axes, steps []Step) {
	for _, name := range axisKeys {
		a, varied := found[name]
		needsPayload := slices.Contains([]string{"place", "spelling", "depth", "split", "payload"}, name)
		changes := slices.ContainsFunc(steps, func(s Step) bool {
			if name == "caller" && s.Caller != "" {
				return false
			}
			return (s.Kind == KindRequest || name == "payload") && (!needsPayload || len(s.Payload) > 0) && (name != "split" || s.Provider != nil)
		})
		switch {
		case !varied || changes:
		case name == "split":
			r.Fail(a.key, "put the payload in the answer, by vary.place or place", "vary.split has no scripted answer to work on")
		case name == "caller":
			r.Fail(a.key, "", "vary.caller has no request step to work on that does not name its own caller")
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
				*variant.fields()[i] = value
				if variant.writable() {
					next = append(next, variant)
				}
			}
		}
		variants = next
	}
	for i, name := range axisKeys {
		used := map[string]bool{}
		for _, variant := range variants {
			used[*variant.fields()[i]] = true
		}
		for _, value := range r.varied[name].values {
			if !used[value] && r.Faults == 0 {
				r.Fail(r.varied[name].key, "", "%s=%s goes with none of the other values of vary, so it would never be drilled", name, value)
			}
		}
	}
	for _, s := range steps {
		r.checkPlace(s, variants)
	}
	return variants
}

// checkPlace refuses a step's own place if one of the variants cannot have it.
func (r *reader) checkPlace(s Step, variants []Variant) {
	if s.Place == "" {
		return
	}
	if IsAnswer(s.Place) && slices.Contains(r.varied["spelling"].values, dialect.JSONEscaped) {
		r.FailAt(s.At, 1, "", "an answer has no spelling %s", dialect.JSONEscaped)
		return
	}
	for _, v := range variants {
		d, form := dialect.Named(v.API), v.Form()
		switch form.Place = s.Place; {
		case s.Place == dialect.InAnswer:
		case !d.Has(s.Place):
			r.FailAt(s.At, 1, "", "%s has no place %s", d.Title, s.Place)
			return
		case !d.Takes(form):
			r.FailAt(s.At, 1, "", "the place %s does not go with %s", s.Place, v.Name(""))
			return
		}
	}
}
