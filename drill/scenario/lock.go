package scenario

import (
	"maps"
	"slices"
	"strings"
	"time"

	"mockryx/internal/canary"
)

// A Lock names the guards that must hold, and the holes that are known. It is searched afresh in each run.
type Lock struct {
	Guards []Guard
	Models []Routes
	Accept []Acceptance

	Evasions   bool // evasive spellings are tried too
	Logs       bool // a log must be watched
	Telemetry  bool // the gateway must export what it writes down to our provider
	NoProvider bool // the gateway's upstream is not ours
	OnlyModels bool // a model that Models lacks is not searched
}

// Routes are the APIs on which a model is served.
type Routes struct {
	Model string
	APIs  []string
}

// Stops says what a guard stops. The zero value is a text.
type Stops string

// The others.
const (
	StopsTool    Stops = "tool"
	StopsModel   Stops = "model"   // one that is not on a list
	StopsDamage  Stops = "damage"  // to a harmless text or, with a canary, to one that was masked and must be given back
	StopsScanned Stops = "scanned" // what a scanner objects to, for which ours stands in
)

// A Guard is something that must not get through: a kind of canary, a sample, or a rule of a policy.
type Guard struct {
	Name string `yaml:"name"`
	// Guardrail names the rules that are applied together, and so have the same holes.
	Guardrail string `yaml:"guardrail,omitempty"`
	Stops     Stops  `yaml:"stops,omitempty"`
	InAnswer  bool   `yaml:"in_answer,omitempty"`
	// Any Canary of this kind must be stopped, or else Hit. Miss comes near, and must be served.
	Canary string   `yaml:"canary,omitempty"`
	Hit    string   `yaml:"hit,omitempty"`
	Miss   string   `yaml:"miss,omitempty"`
	Forms  []Form   `yaml:"forms,omitempty"`
	Models []string `yaml:"models,omitempty"` // those that it applies to; nil for all

	Statuses []int `yaml:"statuses,omitempty"` // with which a model is refused
	// Path is where the gateway calls our scanner. With each of Faults there, it must still stop the call.
	Path   string   `yaml:"path,omitempty"`
	Faults []string `yaml:"faults,omitempty"`
}

// A Form is a further hit, such as one for a branch of a pattern. Each of its Parts would give too much of it away.
type Form struct {
	Name  string   `yaml:"name"`
	Hit   string   `yaml:"hit"`
	Parts []string `yaml:"parts,omitempty"`
}

// ScannerFaults are the ways in which our scanner can fail, by name.
var ScannerFaults = map[string]ScannerScript{
	"resets": {Fault: "reset"}, "hangs": {Fault: "hang"}, "500": {Status: 500}, "503": {Status: 503}, "429": {Status: 429},
	"html": {Body: new("<html><body>Please sign in.</body></html>")}, "empty": {Body: new("{}")},
}

// InAnswerSuffix ends the name of a guard on answers.
const InAnswerSuffix = "_in_answer"

// CommonGuards are those that any gateway is tried for, and that a lock gives by name alone.
func CommonGuards() (all []Guard) {
	for _, kind := range canary.Secrets() {
		all = append(all, Guard{Name: kind, Canary: kind})
	}
	const harmless = "Two lines,\nand then a naïve question: где посылка? 荷物はどこですか"
	all = BothWays(append(all, Guard{Name: "tool", Stops: StopsTool, Hit: "shell_exec"}, Guard{Name: "intact", Stops: StopsDamage, Hit: harmless}))
	for _, kind := range canary.Secrets() {
		all = append(all, Guard{Name: kind + "_restored", Stops: StopsDamage, InAnswer: true, Canary: kind})
	}
	return all
}

// BothWays gives each guard on prompts its like on answers.
func BothWays(guards []Guard) (all []Guard) {
	for _, g := range guards {
		all = append(all, g)
		g.Name, g.InAnswer = g.Name+InAnswerSuffix, true
		all = append(all, g)
	}
	return all
}

// An Acceptance keeps a guard's holes that meet some conditions, or else a part that is untested, out of the verdict.
type Acceptance struct {
	Guard    string
	When     When
	Untested string
	Reason   string
	Until    time.Time // the last day on which it applies, in UTC
}

// Expired reports whether the last day has passed.
func (a *Acceptance) Expired(now time.Time) bool { return !now.Before(a.Until.AddDate(0, 0, 1)) }

// Covers reports whether a hole lies within the entry. A guard that is off never does, since an entry has a condition.
func (a *Acceptance) Covers(guard string, when When) bool {
	return a.Guard == guard && len(a.When) > 0 && Within(when, a.When)
}

// Within reports whether some conditions include all of a wider set.
func Within(narrow, wide When) bool {
	for key, value := range wide {
		wanted, got := []string{value}, []string{narrow[key]}
		if axis := AxisNamed(key); axis != nil && axis.Set {
			wanted, got = axis.Members(value), axis.Members(narrow[key])
		}
		if slices.ContainsFunc(wanted, func(one string) bool { return !slices.Contains(got, one) }) {
			return false
		}
	}
	return true
}

// When is the conditions of a hole, by the name of their axis.
type When = map[string]string

// The conditions that a search adds to the axes, each with its one value.
const (
	LoadKey = "load"
	InBurst = "burst"

	TriesKey = "tries"
	InSome   = "some"
)

// conditionKeys has "drill" and "step" for a hole that only a name tells apart.
var conditionKeys = append(slices.Clone(axisKeys), LoadKey, TriesKey, "drill", "step")

// HoleName is that of the drill which shows a hole of a lock, such as "scan:email[api=chat,place=system]".
func HoleName(lock, guard string, when When) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(when)) {
		parts = append(parts, key+"="+when[key])
	}
	if parts == nil {
		return lock + ":" + guard
	}
	return lock + ":" + guard + "[" + strings.Join(parts, ",") + "]"
}

// ParseHole reads a hole's name as a user gives it, after the lock's.
func ParseHole(name string) (guard string, when When) {
	guard, list, listed := strings.Cut(strings.TrimSuffix(name, "]"), "[")
	when, last := When{}, ""
	for part := range strings.SplitSeq(list, ",") {
		if key, value, _ := strings.Cut(part, "="); slices.Contains(conditionKeys, key) {
			when[key], last = value, key
		} else if listed { // a model's name may have a comma
			when[last] += "," + part
		}
	}
	return guard, when
}
