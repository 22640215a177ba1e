package scenario

import (
	"maps"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/dialect"
	"mockryx/internal/canary"
	"mockryx/internal/strictyaml"
)

// The limits of a lock.
const (
	maxGuards = 1000
	// MaxModels is also the most that a search takes.
	MaxModels = 100
)

var (
	besideLock = []string{"$schema", "name", "description", "tags", "scan"}
	lockKeys   = []string{"guards", "models", "accept", "evasions", "logs", "telemetry", "no_provider", "only_these_models"}
	guardKeys  = []string{"name", "guardrail", "stops", "in_answer", "canary", "hit", "miss", "forms", "models", "statuses", "path", "faults"}
	formKeys   = []string{"name", "hit", "parts"}
	acceptKeys = []string{"guard", "when", "untested", "reason", "until"}
)

// lock reads the scan key of a document. Its texts are literal: they have no placeholders.
func (r *reader) lock(document strictyaml.Fields) *Lock {
	for _, e := range document.Entries {
		if !slices.Contains(besideLock, e.Name) {
			r.Fail(e.Key, "give the drill a document of its own, after a line of ---", "%s does not go with scan", e.Name)
		}
	}
	before := r.Faults
	f := r.Fields(document.Get("scan"), "scan", lockKeys)
	l := &Lock{
		Evasions:   r.boolean(f.Optional("evasions"), "evasions"),
		Logs:       r.boolean(f.Optional("logs"), "logs"),
		Telemetry:  r.boolean(f.Optional("telemetry"), "telemetry"),
		NoProvider: r.boolean(f.Optional("no_provider"), "no_provider"),
		OnlyModels: r.boolean(f.Optional("only_these_models"), "only_these_models"),
	}
	guards := r.Items(f.Optional("guards"), "guards")
	switch {
	case len(guards) > maxGuards:
		r.Fail(f.Get("guards"), "", "a lock has more guards than the limit of 1,000")
		return l
	case len(guards) == 0 && r.Faults == before:
		r.Fail(document.Entry("scan").Key, "list them under guards", "the lock names no guard that must hold")
	}
	for _, n := range guards {
		g := r.guard(n)
		if g.Name != "" && slices.ContainsFunc(l.Guards, func(other Guard) bool { return other.Name == g.Name }) {
			r.Fail(n, "", "the guard %q is listed twice", g.Name)
		}
		l.Guards = append(l.Guards, g)
	}
	for _, e := range r.Entries(f.Optional("models"), "models") {
		routes := Routes{Model: e.Name}
		for _, api := range strictyaml.OneOrMany(e.Value) {
			routes.APIs = append(routes.APIs, r.choice(api, "api", dialect.Names()))
		}
		if l.Models = append(l.Models, routes); len(l.Models) == MaxModels+1 {
			r.Fail(e.Key, "", "a lock has more models than the limit of 100")
		}
	}
	for _, n := range r.Items(f.Optional("accept"), "accept") {
		l.Accept = append(l.Accept, r.acceptance(n))
	}
	return l
}

func (r *reader) guard(n *yaml.Node) Guard {
	if n.Kind == yaml.ScalarNode {
		var names []string
		for _, g := range CommonGuards() {
			if names = append(names, g.Name); g.Name == n.Value {
				return g
			}
		}
		r.Fail(n, strictyaml.Suggest(n.Value, names), "unknown guard %q", n.Value)
		return Guard{}
	}
	before := r.Faults
	f := r.Fields(n, "a guard", guardKeys)
	raw := func(key string) string { return r.Raw(f.Optional(key), key) }
	g := Guard{
		Name: r.filled(f, "name"), Guardrail: raw("guardrail"), Hit: raw("hit"), Miss: raw("miss"), Path: raw("path"),
		Stops:    Stops(r.choice(f.Optional("stops"), "stops", []string{string(StopsTool), string(StopsModel), string(StopsScanned)})),
		InAnswer: r.boolean(f.Optional("in_answer"), "in_answer"),
		Canary:   r.choice(f.Optional("canary"), "canary", canary.Kinds()),
		Models:   r.raws(f.Optional("models"), "models"),
	}
	for _, item := range r.Items(f.Optional("forms"), "forms") {
		form := r.Fields(item, "a form", formKeys)
		g.Forms = append(g.Forms, Form{r.filled(form, "name"), r.filled(form, "hit"), r.raws(form.Optional("parts"), "parts")})
	}
	for _, item := range r.Items(f.Optional("statuses"), "statuses") {
		g.Statuses = append(g.Statuses, r.scriptedStatus(item, "gateway"))
	}
	for _, item := range r.Items(f.Optional("faults"), "faults") {
		g.Faults = append(g.Faults, r.choice(item, "fault", slices.Sorted(maps.Keys(ScannerFaults))))
	}
	switch {
	case r.Faults > before:
	case g.Stops == StopsModel && g.Statuses == nil:
		r.Fail(n, "", "a guard that stops a model needs statuses")
	case g.Stops != StopsModel && strings.TrimSpace(g.Hit) == "" && (g.Canary == "" || g.Stops == StopsTool):
		r.Fail(n, "give it a hit or a canary", "the guard %q does not say what it stops", g.Name)
	}
	return g
}

// filled reads a text that must be there.
func (r *reader) filled(f strictyaml.Fields, key string) string {
	before := r.Faults
	text := r.Raw(r.Required(f, key), key)
	if strings.TrimSpace(text) == "" && r.Faults == before {
		r.Fail(f.Node, "", "%s is empty", key)
	}
	return text
}

func (r *reader) raws(n *yaml.Node, what string) (texts []string) {
	for _, item := range r.Items(n, what) {
		texts = append(texts, r.Raw(item, what))
	}
	return texts
}

func (r *reader) acceptance(n *yaml.Node) Acceptance {
	before := r.Faults
	f := r.Fields(n, "an entry of accept", acceptKeys)
	if r.Faults > before {
		return Acceptance{}
	}
	a := Acceptance{
		Guard: r.Raw(f.Optional("guard"), "guard"), Untested: r.Raw(f.Optional("untested"), "untested"),
		When: r.when(f.Optional("when")), Reason: r.filled(f, "reason"),
	}
	if until := r.Required(f, "until"); until != nil {
		var err error
		if a.Until, err = time.Parse(time.DateOnly, r.Raw(until, "until")); err != nil {
			r.Fail(until, "write it like 2027-03-31", "until must be a date, not %q", until.Value)
		}
	}
	switch {
	case r.Faults > before:
	case (a.Guard == "") == (a.Untested == "") || a.Untested != "" && a.When != nil:
		r.Fail(n, "", "an entry of accept has either guard and when, or untested")
	case a.Guard != "" && a.When == nil:
		r.Fail(n, "add when, or delete the guard from guards", "an entry cannot accept that the guard %q is wholly off", a.Guard)
	}
	return a
}

func (r *reader) when(n *yaml.Node) (when When) {
	for _, e := range r.Fields(n, "when", conditionKeys).Entries {
		before, axis := r.Faults, AxisNamed(e.Name)
		value := r.Raw(e.Value, e.Name)
		if empty := value == "" || axis != nil && axis.Members(value) == nil; empty && r.Faults == before {
			r.Fail(e.Key, "", "the condition %s is empty", e.Name)
		}
		if axis != nil && axis.Values() != nil {
			for _, member := range axis.Members(value) {
				if !slices.Contains(axis.Values(), member) {
					r.Fail(e.Value, strictyaml.Suggest(member, axis.Values()), "unknown %s %q", e.Name, member)
				}
			}
		}
		if when == nil {
			when = When{}
		}
		when[e.Name] = value
	}
	return when
}
