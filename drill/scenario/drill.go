package scenario

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/template"
)

var drillKeys = []string{"$schema", "name", "description", "guard", "requires", "evidence", "tags", "vars", "serial", "vary", "steps"}

// drill reads one document. It returns at least one variant.
func (r *reader) drill(n *yaml.Node) (Drill, []Variant) {
	f := r.fields(n, "a drill", drillKeys)
	r.openScope(f.optional("vars"))
	d := Drill{
		Description: r.raw(f.optional("description"), "description"),
		Requires:    strings.TrimSpace(r.raw(f.optional("requires"), "requires")),
		Serial:      r.boolean(f.optional("serial"), "serial"),
		At:          r.position(n),
	}
	if name := r.required(f, "name"); name != nil {
		d.Family, d.At = r.raw(name, "name"), r.position(name)
	}
	d.Guard = cmp.Or(strings.TrimSpace(r.raw(f.optional("guard"), "guard")), d.Requires, d.Family)
	for _, tag := range r.oneOrMany(f.optional("tags")) {
		d.Tags = append(d.Tags, r.raw(tag, "a tag"))
	}
	if e := f.entry("evidence"); e.value != nil {
		d.Evidence = r.headerChecks(e.value, "evidence")
		if d.Requires == "" {
			r.fail(e.key, "add requires, or remove this", "evidence shows that a required guardrail is on, but this drill requires none")
		}
	}
	r.runtime[template.RunID], r.runtime[template.Token] = true, true
	r.varied = r.axes(f.optional("vary"))
	before := r.faults
	steps := r.required(f, "steps")
	for _, step := range r.items(steps, "steps") {
		if r.faults < maxErrorsPerFile {
			d.Steps = append(d.Steps, r.step(step, &d)...)
		}
	}
	if steps != nil && r.faults == before {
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
	for _, e := range r.entries(vars, "vars") {
		defaults[e.name] = r.text(e.value, "vars."+e.name)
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
		r.fail(n, "", "a drill needs at least one step")
	}
	// END-FAIL-CLOSED
	for i, step := range steps {
		// A signal may set the scene for the step that follows it.
		if step.Expect.asserts() || step.Twin || step.Kind == KindSignal && i < len(steps)-1 {
			continue
		}
		// FAIL-CLOSED loader-empty-step
		r.failAt(step.At, 1, "add a check under expect", "step %q asserts nothing", step.Name)
		// END-FAIL-CLOSED
	}
}
