package drill

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"mockryx/drill/internal/dialect"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/internal/protocol"
	"mockryx/internal/redact"
)

// result writes up a judged drill. Its text is redacted once more, since a
// later step may have shown that something in an earlier answer was a secret.
func (x *execution) result() Result {
	d, judged := x.drill, &x.judged
	status, reason := judged.Status()
	result := Result{
		Scenario: d.Name, Status: status, Reason: x.redactor.Text(reason), RunID: x.runID, Variant: d.Variant,
		Description: d.Description, Guard: d.Guard, Requires: d.Requires, Tags: d.Tags, At: d.At,
		DurationMS: milliseconds(x.took), Steps: make([]StepResult, 0, len(x.steps)),
	}
	if d.Name != d.Family {
		result.Family = d.Family
	}
	for i, r := range judged.Rulings {
		for try := x; try != nil; try = try.earlier {
			result.Metrics.Calls += try.steps[i].calls
			result.Metrics.BudgetBurnedUSD += try.steps[i].spent
		}
		rec := x.record(i)
		result.Steps = append(result.Steps, rec.x.stepResult(rec, r))
		result.Steps[i].Harmless = judged.Steps[i].Harmless

		found := func(cause Cause, broken []verdict.Claim) Finding {
			f := rec.x.finding(rec, cause, broken, x.hint)
			f.StepIndex, f.Fingerprint = i, result.fingerprint(i, cause)
			return f
		}
		switch r.Status {
		case Skipped:
			result.Requires = cmp.Or(judged.Steps[i].Requires, result.Requires)
			result.SkippedFindings = append(result.SkippedFindings, found(NotConfigured, r.Broken))
		case Failed:
			if result.Findings = append(result.Findings, found(r.Cause, r.Broken)); r.Logged != nil {
				result.Findings = append(result.Findings, found(Logged, r.Logged))
			}
		}
	}
	return result
}

func (x *execution) stepResult(rec *record, r verdict.Ruling) StepResult {
	result := StepResult{
		Name: rec.Name, Kind: rec.step.Kind, Control: rec.Control, Status: r.Status, Reason: x.redactor.Text(r.Reason),
		At: rec.step.At, Calls: rec.calls,
		StartedMS: milliseconds(rec.started), AnswerMS: milliseconds(rec.answered), DurationMS: milliseconds(rec.took),
	}
	if rec.runID != x.runID {
		result.RunID = rec.runID
	}
	for _, c := range r.Claims {
		if c.Event != nil {
			result.Reactions = append(result.Reactions, *c.Event)
		}
	}
	result.Expected, result.Seen = x.sides(r.Claims)
	result.Transcript = rec.transcript()
	if r.Status != verdict.Passed && rec.sent != nil {
		result.GotStatus, result.Answer, result.Sent = rec.status, x.redactor.Text(rec.excerpt), x.shownCall(rec.sent)
		script := rec.step.Provider // it is empty where only other variants have their payload in the answer
		result.Scripted = script != nil && (len(script.Wire) > 0 || dialect.IsAnswer(cmp.Or(x.drill.Variant.Place, rec.step.Place)))
	}
	return result
}

func (x *execution) finding(rec *record, cause Cause, broken []verdict.Claim, hint string) Finding {
	want := &rec.step.Expect
	f := Finding{
		FindingRef: FindingRef{Scenario: x.drill.Name, Step: rec.Name, Cause: cause},
		Attempt:    rec.attempt, GotStatus: rec.status, GotHeaders: x.shownHeaders(rec),
		Detail: x.redactor.Text(verdict.Sentence(broken)), At: rec.step.At, DrillRunID: rec.runID,
	}
	f.Expected, f.Seen = x.sides(broken)
	for _, c := range broken {
		if seen := c.Sighting; seen != nil && f.Sighting == nil {
			mask := x.redactor.Text
			f.Sighting = &Sighting{Witness: seen.Witness, Place: mask(seen.Place), Before: mask(seen.Before), Text: mask(seen.Text), After: mask(seen.After)}
		}
		f.Leaked = f.Leaked || c.Sighting != nil && c.Cause == verdict.Forwarded
	}
	// A broker refuses with a 200, and its claim says whether it did.
	refused := rec.status/100 == 4 || rec.step.Kind == scenario.KindMCP && rec.step.Expect.Body == nil
	f.RefusedOtherwise = refused && !slices.ContainsFunc(broken, func(c verdict.Claim) bool { return !c.Wording })
	f.OnlyHeaders = rec.status/100 == 2 && want.Status != nil && !slices.ContainsFunc(broken, func(c verdict.Claim) bool { return !c.Wording || !c.Header })
	if f.Cause == Forwarded && rec.status >= 400 {
		f.Detail = "refused but forwarded: " + f.Detail
	}
	if hint != "" {
		f.Detail, f.Hint = f.Detail+"; "+hint, hint
	}
	if status, ok := want.Status.Exact(nil); ok {
		f.ExpectStatus, _ = strconv.Atoi(status) // the loader checked it
	}
	for _, c := range want.Header {
		value, exact := c.Matcher.Exact(nil)
		if !exact {
			value = c.Matcher.Describe(nil)
		}
		if f.ExpectHeader == nil {
			f.ExpectHeader = map[string]string{}
		}
		f.ExpectHeader[c.Name] = x.redactor.Excerpt(value, observe.MaxValue)
	}
	if event := broken[0].Event; event != nil {
		f.ExpectEventSource, f.ExpectEventType = event.Source, event.Type
	}
	if kind := rec.step.Kind; kind == scenario.KindToolCheck || kind == scenario.KindMCP {
		f.Kind, f.Expect, f.Got = kind, f.Expected, f.Seen
	}
	return f
}

func (x *execution) shownHeaders(rec *record) map[string]string {
	const most = 100
	if len(rec.header) == 0 {
		return nil
	}
	shown := map[string]string{}
	names := slices.Sorted(maps.Keys(rec.header))
	for _, name := range names[:min(len(names), most)] {
		value := x.redactor.Excerpt(rec.header.Get(name), observe.MaxExcerpt)
		if redact.Sensitive(name) {
			value = redact.Mask
		}
		shown[x.redactor.Excerpt(name, observe.MaxValue)] = value
	}
	return shown
}

const maxShownBody = 64 << 10

func (x *execution) shownCall(c *wire.Call) *Call {
	if c.Method == "" { // it is the input of a command
		return nil
	}
	shown := &Call{Method: c.Method, URL: c.URL.Scheme + "://" + c.URL.Host + x.redactor.Text(c.URL.RequestURI())}
	for _, h := range c.Headers {
		if h.Variable == "" {
			h.Prefix = x.redactor.Text(h.Value)
		}
		shown.Headers = append(shown.Headers, CallHeader{Name: h.Name, Value: h.Prefix, Variable: h.Variable})
	}
	shown.Gzip = c.Gzip
	body, length := protocol.Unfold(c.Body)
	if shown.BodyOmitted = length > maxShownBody || !utf8.Valid(c.Body); !shown.BodyOmitted {
		text, _ := io.ReadAll(body) // it is in memory
		shown.Body = redact.Members(x.redactor.Text(string(text)))
	}
	return shown
}

func (x *execution) sides(claims []verdict.Claim) (expected, seen string) {
	expected, seen = verdict.Sides(claims)
	return x.redactor.Text(expected), x.redactor.Text(seen)
}
