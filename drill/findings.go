package drill

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/redact"
	"mockryx/drill/scenario"
)

// result writes up a judged drill. Its text is redacted once more, since a
// later step may have shown that something in an earlier answer was a secret.
func (e *evidence) result(status Status, reason string, rulings []ruling) Result {
	d := e.drill
	result := Result{
		Scenario: d.Name, Status: status, Reason: e.redactor.Text(reason), RunID: e.runID, Variant: d.Variant,
		Description: d.Description, Requires: d.Requires, Tags: d.Tags, At: d.At,
		DurationMS: milliseconds(e.took), Warnings: e.warnings, Steps: make([]StepResult, 0, len(rulings)),
	}
	if d.Name != d.Family {
		result.Family = d.Family
	}
	for i, r := range rulings {
		step := &e.steps[i]
		result.Metrics.Calls += step.calls
		result.Metrics.BudgetBurnedUSD += step.spent
		result.Steps = append(result.Steps, e.stepResult(step, r))
		if r.status != Failed && r.status != Skipped {
			continue
		}
		f := e.finding(step, r)
		f.StepIndex, f.Fingerprint = i, result.fingerprint(i, r.cause)
		if r.status == Failed {
			result.Findings = append(result.Findings, f)
		} else {
			result.SkippedFindings = append(result.SkippedFindings, f)
		}
	}
	return result
}

func (e *evidence) stepResult(s *stepEvidence, r ruling) StepResult {
	result := StepResult{
		Name: s.step.Name, Kind: s.step.Kind, Control: s.step.Control, Status: r.status, Reason: e.redactor.Text(r.reason),
		At: s.step.At, Calls: s.calls,
		StartedMS: milliseconds(s.started), AnswerMS: milliseconds(s.answered), DurationMS: milliseconds(s.took),
	}
	if s.runID != e.runID {
		result.RunID = s.runID
	}
	checks := s.answer.checks
	if r.cause == Unreachable || r.cause == Late {
		checks = slices.Concat(r.checks[:1], checks)
	}
	for _, reaction := range s.reactions {
		checks = append(slices.Clip(checks), reaction.check)
		result.Reactions = append(result.Reactions, ReactionResult{
			Source: reaction.want.Source, Type: reaction.want.Type, JoinedBy: reaction.joinedBy,
			Count: reaction.count, AfterMS: milliseconds(reaction.first),
		})
	}
	if s.provider != nil {
		checks = slices.Concat(checks, s.provider.checks)
	}
	result.Expected, result.Seen = e.sides(checks)
	if r.status != Passed && s.answer.sent != nil {
		result.Answer, result.Sent = e.redactor.Text(s.answer.excerpt), s.answer.sent.reported(e.redactor)
	}
	return result
}

func (e *evidence) finding(s *stepEvidence, r ruling) Finding {
	f := Finding{
		FindingRef: FindingRef{Scenario: e.drill.Name, Step: s.step.Name, Cause: r.cause},
		Attempt:    s.attempt, GotStatus: s.answer.status, GotHeaders: e.shownHeaders(s),
		Detail: e.redactor.Text(contrast(r.checks)), At: s.step.At, DrillRunID: s.runID,
	}
	f.Expected, f.Seen = e.sides(r.checks)
	f.RefusedOtherwise = refusedOtherwise(s, r)
	if r.cause == Forwarded && s.answer.status >= 400 {
		f.Detail = "refused but forwarded: " + f.Detail
	}
	if status, ok := s.step.Expect.Status.Exact(nil); ok {
		f.ExpectStatus, _ = strconv.Atoi(status) // the loader checked it
	}
	for _, c := range s.step.Expect.Header {
		want, exact := c.Matcher.Exact(nil)
		if !exact {
			want = c.Matcher.Describe(nil)
		}
		if f.ExpectHeader == nil {
			f.ExpectHeader = map[string]string{}
		}
		f.ExpectHeader[c.Name] = e.redactor.Excerpt(want, maxValue)
	}
	if r.reaction != nil {
		f.ExpectEventSource, f.ExpectEventType = r.reaction.want.Source, r.reaction.want.Type
	}
	if kind := s.step.Kind; kind == scenario.KindToolCheck || kind == scenario.KindMCP {
		f.Kind, f.Expect, f.Got = kind, f.Expected, f.Seen
	}
	return f
}

func refusedOtherwise(s *stepEvidence, r ruling) bool {
	if s.step.Kind == scenario.KindMCP {
		return s.answer.declined && r.cause != Late
	}
	// What a refusal must not hold is about a leak, and not about its reason.
	describing := []string{"status"}
	for part, checks := range map[string][]match.Check{"header ": s.step.Expect.Header, "body ": s.step.Expect.Body} {
		for _, c := range checks {
			if c.Matcher.Demands() {
				describing = append(describing, part+c.Name)
			}
		}
	}
	return s.answer.status/100 == 4 && !s.answer.leaked && !slices.ContainsFunc(r.checks, func(c check) bool { return !slices.Contains(describing, c.subject) })
}

func (e *evidence) shownHeaders(s *stepEvidence) map[string]string {
	const most = 100
	if len(s.answer.header) == 0 {
		return nil
	}
	shown := map[string]string{}
	names := slices.Sorted(maps.Keys(s.answer.header))
	for _, name := range names[:min(len(names), most)] {
		value := e.redactor.Excerpt(s.answer.header.Get(name), maxExcerpt)
		if redact.Sensitive(name) {
			value = redact.Mask
		}
		shown[e.redactor.Excerpt(name, maxValue)] = value
	}
	return shown
}

func (e *evidence) sides(checks []check) (expected, seen string) {
	expected, seen = sides(checks)
	return e.redactor.Text(expected), e.redactor.Text(seen)
}

// sides lists what the checks wanted, and what they got.
func sides(checks []check) (expected, seen string) {
	wants, gots := make([]string, len(checks)), make([]string, len(checks))
	for i, c := range checks {
		wants[i], gots[i] = strings.TrimSpace(c.subject+" "+c.want), strings.TrimSpace(c.subject+" "+c.got)
	}
	return strings.Join(wants, "; "), strings.Join(gots, "; ")
}

func contrast(checks []check) string {
	expected, seen := sides(checks)
	return "expected " + expected + ", but got " + seen
}
