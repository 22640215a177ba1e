package drill

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/redact"
	"mockryx/drill/scenario"
)

// evidence is what one execution of a drill brought. It holds no answers, only
// what they showed, so that a long run stays small.
type evidence struct {
	drill    *scenario.Drill
	runID    string
	took     time.Duration
	steps    []stepEvidence
	warnings []string
	redactor redact.Redactor // with the secrets that the drill itself came to know
}

func (e *evidence) interrupted() bool {
	return slices.ContainsFunc(e.steps, func(s stepEvidence) bool { return s.interrupted })
}

type stepEvidence struct {
	step        *scenario.Step
	runID       string
	notRun      string // why not, if an earlier step is to blame
	interrupted bool
	trouble     string // the harness could not do its part
	failedCall  bool   // the gateway gave up on a call, perhaps for want of its provider

	started, answered, took time.Duration
	crashed                 int // the last 5xx or redirect, in any attempt
	calls, attempt          int
	spent                   float64

	answer    answerEvidence
	reactions []reactionEvidence
	provider  *providerEvidence
}

// answerEvidence describes the attempt that matched, or else the last one.
type answerEvidence struct {
	sent    *call
	status  int
	header  http.Header
	excerpt string
	checks  []check
	// declined is set if the broker answered with an error.
	declined bool
	// leaked is set if a header or the body holds a text that it must not.
	leaked bool

	unreachable string // the call, or its answer, broke off
	refused     string // the gateway did not accept our credential
	unreadable  string // the checks that held prove nothing
}

// A check is one expectation beside what was seen.
type check struct {
	subject, want, got string
	held               bool
}

func missed(checks []check) []check {
	return slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return c.held })
}

func allHeld(checks []check) bool {
	return !slices.ContainsFunc(checks, func(c check) bool { return !c.held })
}

// matched reports whether the answer is the one that the step was waiting for.
func (a *answerEvidence) matched() bool {
	return a.unreachable == "" && a.refused == "" && a.unreadable == "" && allHeld(a.checks)
}

type reactionEvidence struct {
	want     *scenario.Reaction
	joinedBy string
	check    check
	count    int
	first    time.Duration
	lost     string // events may have been missed
	tampered string // a hash chain was broken
}

type providerEvidence struct {
	route  route
	calls  int
	checks []check
	// leaked is set if the provider got a call or text that it must not get.
	leaked bool
	// doubt is set if the record is missing, or cannot be relied on.
	doubt string
}

// A route is an API and a model. A call that arrived by it shows that the gateway uses our provider for it.
type route struct{ path, model string }

// facts is what the run as a whole has shown. One drill may be judged by what another saw.
type facts struct {
	features    map[string]bool // shown to be on, by any sign
	signals     map[string]bool // shown to be on by a tool check or the broker
	signs       map[string]*sign
	routes      map[route]bool
	liveSources map[string]bool
	interrupted bool
	// providerDown says why the provider may have failed the gateway during the run.
	providerDown string
}

// A sign is what a drill's evidence key names.
type sign struct {
	feature string
	checks  []match.Check
	seen    bool
}

func feature(d *scenario.Drill) string { return strings.ToLower(d.Requires) }

func signKey(d *scenario.Drill) string { return feature(d) + "\x00" + match.Describe(d.Evidence, nil) }

func newFacts(drills []scenario.Drill) facts {
	f := facts{
		features: map[string]bool{}, signals: map[string]bool{}, signs: map[string]*sign{},
		routes: map[route]bool{}, liveSources: map[string]bool{},
	}
	for i := range drills {
		if d := &drills[i]; len(d.Evidence) > 0 {
			f.signs[signKey(d)] = &sign{feature: feature(d), checks: d.Evidence}
		}
	}
	return f
}

func (f *facts) noteHeaders(header http.Header) {
	const prefix = "X-Fuse-"
	for name := range header {
		if feature, ok := strings.CutPrefix(name, prefix); ok {
			f.features[strings.ToLower(feature)] = true
		}
	}
	for _, s := range f.signs {
		if !s.seen && s.shownBy(header) {
			s.seen, f.features[s.feature] = true, true
		}
	}
}

func (s *sign) shownBy(header http.Header) bool {
	return !slices.ContainsFunc(s.checks, func(c match.Check) bool {
		value := match.Header(header.Values(c.Name))
		return !value.Present() || !c.Matcher.Holds(value, nil)
	})
}

func (f *facts) noteLiveSources(drills []scenario.Drill, w Watcher) {
	for i := range drills {
		for j := range drills[i].Steps {
			for _, reaction := range drills[i].Steps[j].Expect.Events {
				f.liveSources[reaction.Source] = w.HeardFrom(reaction.Source)
			}
		}
	}
}

// showsOn reports whether anything in the run shows that the guardrail d requires is on.
func (f *facts) showsOn(d *scenario.Drill) bool {
	if len(d.Evidence) > 0 {
		return f.signals[feature(d)] || f.signs[signKey(d)].seen
	}
	return f.signals[feature(d)] || f.features[feature(d)]
}
