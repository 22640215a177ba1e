package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A Filter selects deploys by globs.
type Filter struct {
	Service     string `json:"service"`
	Namespace   string `json:"namespace,omitempty"` // empty for any
	Environment string `json:"environment"`
	// Within is a second glob that the environment must fit, if it is set.
	Within string `json:"within,omitempty"`
}

// Fits reports whether the filter selects a deploy.
func (f Filter) Fits(t drill.Trigger) bool {
	return scenario.Glob(f.Service, t.Service) && scenario.Glob(cmp.Or(f.Namespace, "*"), t.Namespace) &&
		scenario.Glob(f.Environment, t.Environment) && scenario.Glob(cmp.Or(f.Within, "*"), t.Environment)
}

func (f Filter) String() string {
	name := drill.Trigger{Service: f.Service, Namespace: f.Namespace}.FullName()
	if f.Within != "" {
		return fmt.Sprintf("%s in %s and %s", name, f.Environment, f.Within)
	}
	return name + " in " + f.Environment
}

// listFilters names the filters of some routes, each once and in order.
func listFilters[R fmt.Stringer](routes []R) string {
	var names []string
	for _, r := range routes {
		names = append(names, r.String())
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// Example returns a deploy that fits the filter, if any does, with the given words for its wildcards.
func (f Filter) Example(serviceWord, environmentWord string) drill.Trigger {
	fill := func(word string, globs ...string) string { return strings.ReplaceAll(sample(globs...), "\x00", word) }
	return drill.Trigger{
		Service: fill(serviceWord, f.Service), Namespace: fill("default", f.Namespace),
		Environment: fill(environmentWord, f.Environment, f.Within),
	}
}

// sample returns a name that fits all the globs, if any does, and as few others as it can.
func sample(globs ...string) string {
	var start, end string
	var middle []string
	for _, glob := range slices.DeleteFunc(globs, func(glob string) bool { return glob == "" }) {
		pieces := strings.Split(glob, "*")
		last := len(pieces) - 1
		if last == 0 {
			return glob
		}
		if len(pieces[0]) > len(start) {
			start = pieces[0]
		}
		if len(pieces[last]) > len(end) {
			end = pieces[last]
		}
		middle = append(middle, pieces[1:last]...)
	}
	return strings.Join(slices.Concat([]string{start}, middle, []string{end}), "\x00")
}
