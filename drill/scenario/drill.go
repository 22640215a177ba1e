package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/template"
	"mockryx/internal/strictyaml"
)

var drillKeys = []string{"$schema", "name", "description", "guard", "requires", "evidence", "tags", "vars", "serial", "vary", "steps", "scan"}

// drill reads one document. It returns at least one variant.
func (r *reader) drill(n *yaml.Node) (Drill, []Variant) {
	f := r.Fields(n, "a drill", drillKeys)
	r.openScope(f.Optional("vars"))
	d := Drill{
		Description: r.Raw(f.Optional("description"), "description"),
		Requires:    strings.TrimSpace(r.Raw(f.Optional("requires"), "requires")),
		Serial:      r.boolean(f.Optional("serial"), "serial"),
		At:          r.Position(n),
	}
	if name := r.Required(f, "name"); name != nil {
		d.Family, d.At = r.Raw(name, "name"), r.Position(name)
	}
	d.Guard = cmp.Or(strings.TrimSpace(r.Raw(f.Optional("guard"), "guard")), d.Requires, d.Family)
	for _, tag := range strictyaml.OneOrMany(f.Optional("tags")) {
		d.Tags = append(d.Tags, r.Raw(tag, "a tag"))
	}
	if f.Entry("scan").Key != nil {
		d.Lock, r.varied = r.lock(f), nil
		return d, []Variant{{}}
	}
	if e := f.Entry("evidence"); e.Value != nil {
		d.Evidence = r.headerChecks(e.Value, "evidence")
		if d.Requires == "" {
			r.Fail(e.Key, "add requires, or remove this", "evidence shows that a required guardrail is on, but this drill requires none")
		}
	}
	r.runtime[template.RunID], r.runtime[template.Token] = true, true
	r.varied = r.axes(f.Optional("vary"))
	before := r.Faults
	steps := r.Required(f, "steps")
	for _, step := range r.Items(steps, "steps") {
		if r.Faults < strictyaml.MaxErrors {
			d.Steps = append(d.Steps, r.step(step, &d)...)
		}
	}
	if steps != nil && r.Faults == before {
		r.checkSteps(steps, d.Steps)
		r.checkAxes(r.varied, d.Steps)
		r.checkCanaries(d.Steps)
	}
	d.Vars, d.Canaries = r.usedNames("vars."), slices.Sorted(maps.Keys(r.canaries))
	return d, r.variants(d.Steps)
}

// openScope starts a drill's scope. A default may use run_id and token, but no other var.
func (r *reader) openScope(vars *yaml.Node) {
	r.scope = scope{runtime: map[string]bool{template.RunID: true, template.Token: true}, used: map[string]bool{}, canaries: map[string]bool{}}
	defaults := map[string]template.Text{}
	for _, e := range r.Entries(vars, "vars") {
		defaults[e.Name] = r.text(e.Value, "vars."+e.Name)
	}
	r.vars = defaults
	clear(r.runtime)
}

// usedNames returns the names with a prefix that have been read, without the prefix.
func (r *reader) usedNames(prefix string) []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(r.used)) {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			names = append(names, rest)
		}
	}
	return names
}

func (r *reader) checkSteps(n *yaml.Node, steps []Step) {
	// FAIL-CLOSED loader-no-steps
	if len(steps) == 0 {
		r.Fail(n, "", "a drill needs at least one step")
	}
	// END-FAIL-CLOSED
	for i, step := range steps {
		// A signal may set the scene for the step that follows it.
		if step.Expect.Asserts() || step.Twin || step.Kind == KindSignal && i < len(steps)-1 {
			continue
		}
		// FAIL-CLOSED loader-empty-step
		r.FailAt(step.At, 1, "add a check under expect", "step %q asserts nothing", step.Name)
		// END-FAIL-CLOSED
	}
}
