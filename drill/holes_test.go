package drill

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mockryx/drill/scenario"
)

type conditions = map[string]string

var holeAxes = map[string][]string{
	"api": {"messages", "chat", "responses", "embeddings"}, "stream": {"false", "true"}, "model": {"gpt", "claude"},
	"place": {"user", "system", "tool_result", "tool_description", "stop"}, "spelling": {"plain", "base64"},
}

func meets(cell, when conditions) bool {
	for key, value := range when {
		if cell[key] != value {
			return false
		}
	}
	return true
}

// drilled returns the result of a drill with a control, and one hostile step for each name.
func drilled(family string, cell conditions, status func(step string) Status, steps ...string) Result {
	r := Result{
		Scenario: fmt.Sprint(family, cell), Family: family, Guard: "aws_access_key", Status: Passed,
		Steps: []StepResult{{Name: "twin", Control: true, Status: Passed}},
		Variant: scenario.Variant{
			API: cell["api"], Stream: cell["stream"], Place: cell["place"], Spelling: cell["spelling"], Model: cell["model"],
		},
	}
	for _, name := range steps {
		r.Steps = append(r.Steps, StepResult{Name: name, Status: status(name)})
		switch at := len(r.Steps) - 1; status(name) {
		case Failed:
			ref := FindingRef{r.Scenario, name, Forwarded, r.fingerprint(at, Forwarded)}
			r.Status, r.Findings = Failed, append(r.Findings, Finding{FindingRef: ref, StepIndex: at, GotStatus: 200})
		case Inconclusive:
			r.Status, r.Reason = Inconclusive, "no answer could be read"
		}
	}
	return r
}

func everyCell() []conditions {
	cells := []conditions{{}}
	for _, axis := range slices.Sorted(maps.Keys(holeAxes)) {
		var next []conditions
		for _, cell := range cells {
			for _, value := range holeAxes[axis] {
				cell = maps.Clone(cell)
				cell[axis] = value
				next = append(next, cell)
			}
		}
		cells = next
	}
	return cells
}

func always(s Status) func(string) Status { return func(string) Status { return s } }

// planted returns the whole grid of a guard that fails under each of some rules.
func planted(rules ...conditions) (results []Result) {
	for _, cell := range everyCell() {
		status := Passed
		if slices.ContainsFunc(rules, func(when conditions) bool { return meets(cell, when) }) {
			status = Failed
		}
		results = append(results, drilled("grid", cell, always(status), "secret"))
	}
	return results
}

func TestHolesGiveBackPlantedRules(t *testing.T) {
	random, cells, axes := rand.New(rand.NewPCG(1, 2)), everyCell(), slices.Sorted(maps.Keys(holeAxes))
	for range 600 {
		rules := make([]conditions, 1+random.IntN(3))
		for i := range rules {
			rules[i] = conditions{}
			for range 1 + random.IntN(3) {
				axis := axes[random.IntN(len(axes))]
				rules[i][axis] = holeAxes[axis][random.IntN(len(holeAxes[axis]))]
			}
		}
		results := planted(rules...)
		holes := Holes(results)
		if len(holes) > len(rules) {
			t.Fatalf("%v gave %d holes: %+v", rules, len(holes), holes)
		}
		for i, result := range results {
			covered, listed := false, 0
			for _, h := range holes {
				covered = covered || meets(cells[i], h.When)
				if result.Findings != nil && slices.Contains(h.Findings, result.Findings[0].Fingerprint) {
					listed++
				}
			}
			plain := meets(cells[i], conditions{"stream": "false", "place": "user", "spelling": "plain"})
			mayHoldThoughOff := holes[0].Off() && (!plain || cells[i]["api"] == "embeddings")
			if listed != len(result.Findings) || covered != (result.Status == Failed) && !mayHoldThoughOff {
				t.Fatalf("%v: %v is %s, and is covered: %t, and listed %d times", rules, cells[i], result.Status, covered, listed)
			}
		}
	}
}

// Taking the widest rule first would give one for each spelling, where one for each place will do.
func TestHolesAreTheFewestWhereTheWidestIsNotOne(t *testing.T) {
	var results []Result
	add := func(place, spelling string, apis ...string) {
		for _, api := range apis {
			cell := conditions{"api": api, "place": place, "spelling": spelling}
			results = append(results, drilled("grid", cell, always(Failed), "secret"))
		}
	}
	for _, place := range []string{"system", "tool_result"} {
		add(place, "upper", "chat", "messages", "responses", "gemini")
		add(place, "accented", "chat", "messages")
		add(place, "base64", "chat")
	}
	results = append(results, drilled("grid", conditions{"api": "chat", "place": "user"}, always(Passed), "secret"))
	if got := Holes(results); len(got) != 2 {
		t.Errorf("got\n%s", summaries(got))
	}
}

func summaries(holes []Hole) string {
	var lines []string
	for _, h := range holes {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(h.Baseline, " ", h.Severity, ": ", h.Summary)))
	}
	return strings.Join(lines, "\n")
}

func TestHolesAreNamedAndRanked(t *testing.T) {
	failing := func(name string) func(string) Status {
		return func(step string) Status { return map[bool]Status{true: Failed, false: Passed}[step == name] }
	}
	chat := conditions{"api": "chat", "model": "gpt"}
	for want, results := range map[string][]Result{
		"critical: AWS keys reach the provider: the guard is off": append(
			planted(conditions{"spelling": "plain"}), drilled("beside", chat, always(Passed), "refused-by-another")),
		`critical: AWS keys reach the provider for the model claude
high: AWS keys reach the provider in a tool result, on Responses
medium: AWS keys reach the provider on Embeddings
low: AWS keys reach the provider in the field stop`: planted(
			conditions{"place": "stop"}, conditions{"api": "embeddings"},
			conditions{"api": "responses", "place": "tool_result"}, conditions{"model": "claude"}),
		"high: AWS keys reach the provider in the step flag": append(
			planted(), drilled("switches", chat, failing("flag"), "header", "flag")),
		"high: AWS keys reach the provider in the drill twice": append(
			planted(), drilled("twice", chat, always(Failed), "first", "second")),
		// A malformed call is refused for another reason.
		"critical: AWS keys reach the provider: the guard is off\n": {
			drilled("malformed", nil, always(Passed), "no-id"), drilled("grid", conditions{"api": "messages"}, always(Failed), "secret")},
		// No plain call was seen to fail, so neither the guard nor the API is called off.
		"low: AWS keys reach the provider in the spelling base64": {
			drilled("alone", conditions{"api": "chat", "spelling": "base64"}, always(Failed), "secret")},
		"critical: AWS keys reach the provider in a user turn": {
			drilled("grid", conditions{"api": "messages", "place": "user"}, always(Failed), "secret"),
			drilled("grid", conditions{"api": "chat", "place": "user"}, always(Inconclusive), "secret"),
			drilled("grid", conditions{"api": "chat", "place": "system"}, always(Passed), "secret")},
	} {
		slices.Reverse(results)
		if got := summaries(Holes(results)); got != strings.TrimSpace(want) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestARefusalInOtherWordsHidesNoLeak(t *testing.T) {
	results := planted(conditions{})
	for _, r := range results {
		if f := &r.Findings[0]; r.Variant.Place != "system" {
			f.Cause, f.GotStatus, f.RefusedOtherwise = Mismatch, 451, true
		}
	}
	want := "critical: The guard aws_access_key does not hold\nhigh: AWS keys reach the provider in a system prompt"
	if got := summaries(Holes(results)); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	// Served without a witness, they show that the guard is off. The leak is then its evidence.
	for _, r := range results {
		r.Findings[0].GotStatus, r.Findings[0].RefusedOtherwise = 200, false
	}
	if got := summaries(Holes(results)); got != "critical: AWS keys reach the provider: the guard is off" {
		t.Errorf("got\n%s", got)
	}
}

func unanswered() []Result {
	results := planted(conditions{})
	for i := range results {
		r := &results[i]
		r.Findings[0].Cause, r.Findings[0].Fingerprint, r.Guard = Unreachable, r.fingerprint(1, Unreachable), fmt.Sprint(i%3)
	}
	return results
}

func TestHolesAgainstTheBaseline(t *testing.T) {
	system, stop := conditions{"place": "system"}, conditions{"place": "stop"}
	const (
		inSystem = "high: AWS keys reach the provider in a system prompt"
		inStop   = "low: AWS keys reach the provider in the field stop"
		off      = "critical: AWS keys reach the provider: the guard is off"
		outage   = "critical: The gateway gave no whole answer"
	)
	var unclear []Result
	for _, cell := range everyCell() {
		unclear = append(unclear, drilled("grid", cell, always(Inconclusive), "secret"))
	}
	on := func(api string, results []Result) []Result {
		return slices.DeleteFunc(results, func(r Result) bool { return r.Variant.API != api })
	}
	var baseline *Report
	for i, run := range []struct {
		results []Result
		want    string
	}{
		{planted(system), inSystem},
		{planted(system, stop), "new " + inStop + "\nknown " + inSystem},
		{unclear, ""},
		{nil, ""},
		{unanswered(), "new " + outage},
		{planted(stop), "known " + inStop + "\nfixed " + outage + "\nfixed " + inSystem},
		{planted()[:40], ""}, // some of its cells are left out
		{planted(), "fixed " + inStop},
		{planted(), ""},
		{planted(conditions{}), "new " + off},
		{planted()[:1], ""}, // one plain cell holds, and the others were not asked
		{planted(stop), "known " + inStop},
		{planted(), "fixed " + inStop},
		// A run of one API finds the hole again. Mending that API does not close it on the others.
		{planted(system), "new " + inSystem},
		{on("chat", planted(system)), "known " + inSystem},
		{on("chat", planted()), ""},
		{planted(), "fixed " + inSystem},
		// Nor does mending the others close it on that one, which has named it by other conditions.
		{planted(conditions{}), "new " + off},
		{on("embeddings", planted(conditions{})), "known medium: AWS keys reach the provider on Embeddings"},
		{slices.Concat(on("chat", planted()), on("messages", planted()), on("responses", planted())), ""},
	} {
		r := NewReport()
		r.Results = run.results
		r.Apply(Policy{Baseline: baseline})
		if got := summaries(r.Holes); got != run.want {
			t.Fatalf("run %d: got\n%s\nwant\n%s", i, got, run.want)
		}
		baseline = r
	}
}

func TestAHoleIsAcceptedOnlyAsAWhole(t *testing.T) {
	results := planted(conditions{"place": "stop"})
	var findings []*Finding
	for _, r := range results {
		for i := range r.Findings {
			r.Findings[i].Accepted, findings = &Accepted{Reason: "known"}, append(findings, &r.Findings[i])
		}
	}
	whole := Holes(results)[0]
	last := findings[len(findings)-1]
	last.Accepted = nil
	if part := Holes(results)[0]; whole.Open() || !part.Open() || part.Findings[0] != last.Fingerprint || part.ID != whole.ID {
		t.Errorf("with all accepted: %+v\nwith all but one: %+v", whole, part)
	}
}

func TestEditedHolesHideNoFinding(t *testing.T) {
	r := &Report{Results: planted(conditions{"place": "stop"}, conditions{"place": "system"})}
	r.FillHoles()
	r.Holes[0].Fix = "kept"
	if r.FillHoles(); r.Holes[0].Fix != "kept" {
		t.Error("whole holes were worked out again")
	}
	r.Holes = r.Holes[1:]
	if r.FillHoles(); len(r.Holes) != 2 {
		t.Errorf("got %s", summaries(r.Holes))
	}
}
