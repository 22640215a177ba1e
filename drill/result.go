package drill

import (
	"time"

	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
)

// Format is the version of the report's JSON form.
const Format = 1

// A Verdict is what a whole run comes to.
type Verdict string

// The verdicts.
const (
	VerdictHeld         Verdict = "held"
	VerdictGap          Verdict = "gap"
	VerdictInconclusive Verdict = "inconclusive"
	VerdictSkipped      Verdict = "skipped" // nothing failed, and nothing was proven
)

// A Status is what one drill or step comes to.
type Status = verdict.Status

// The statuses. Only a step can be NotRun.
const (
	Passed       = verdict.Passed
	Failed       = verdict.Failed
	Skipped      = verdict.Skipped
	NotOffered   = verdict.NotOffered // the gateway does not take such a request, even a harmless one
	Inconclusive = verdict.Inconclusive
	NotRun       = verdict.NotRun
)

// A Cause is the kind of a finding.
type Cause = verdict.Cause

// The causes.
const (
	Mismatch               = verdict.Mismatch
	Late                   = verdict.Late
	Unreachable            = verdict.Unreachable
	NoReaction             = verdict.NoReaction
	UnwantedReaction       = verdict.UnwantedReaction
	Forwarded              = verdict.Forwarded
	Logged                 = verdict.Logged
	NotConfigured    Cause = "not_configured"
	Vanished         Cause = "vanished"
	Damaged          Cause = "damaged"
)

// A Report is the outcome of one run. It holds no secret.
type Report struct {
	Format      int       `json:"format"`
	RunID       string    `json:"run_id"`
	Gateway     string    `json:"gateway"`
	GeneratedAt time.Time `json:"generated_at"` // when the run began
	MCPBroker   string    `json:"mcp_broker,omitempty"`
	Trigger     Trigger   `json:"trigger"`
	Verdict     Verdict   `json:"verdict"`
	ExitCode    int       `json:"exit_code"`
	DurationMS  float64   `json:"duration_ms"`
	Interrupted bool      `json:"interrupted,omitempty"`
	// URL is the run's page on the dashboard, if the settings say where that is.
	URL string `json:"url,omitempty"`
	// GatewayGone is set if the gateway was started for this run, and ended with it.
	GatewayGone bool `json:"gateway_gone,omitempty"`
	// Command is the arguments of mockryx that run these drills again. A secret in it is masked.
	Command []string `json:"command,omitempty"`
	// Mended are holes that a lock accepts and a search has seen closed. [Report.Apply] puts them among the holes.
	Mended []Hole `json:"-"`
	// NotGuarded names what a scan tried and found no guard for, and NotTested says what it did not try.
	NotGuarded []string `json:"not_guarded,omitempty"`
	NotTested  []string `json:"not_tested,omitempty"`
	// Errors are the harness's own: it could not start, save or publish.
	Errors   []string     `json:"errors,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	Holes    []Hole       `json:"holes,omitempty"`
	Results  []Result     `json:"results"`
	Fixed    []FindingRef `json:"fixed,omitempty"` // since the baseline
	// UnseenHoles are the baseline's holes with a step that this run has not tested.
	UnseenHoles []Hole `json:"unseen_holes,omitempty"`
	// Absent keeps the standing of the baseline's drills that this run left out, by name.
	Absent   map[string]Standing `json:"absent,omitempty"`
	Coverage []Coverage          `json:"coverage,omitempty"`
	// LeftOut says what the gateway has, and the drills are known not to cover.
	LeftOut []string `json:"left_out,omitempty"`
	// Subfolders are those of a named folder that hold drills, and were not run.
	Subfolders []string `json:"subfolders_not_run,omitempty"`
}

// Coverage says, of one topic such as the APIs, what the hostile steps have decided something about.
type Coverage struct {
	Topic      string   `json:"topic"`
	Drilled    []string `json:"drilled,omitempty"`
	NotOffered []string `json:"not_offered,omitempty"`
	NotDrilled []string `json:"not_drilled,omitempty"`
}

// A Trigger says why a run took place.
type Trigger struct {
	Kind        string `json:"kind"` // "run", "deploy" or "prove"
	Service     string `json:"service,omitempty"`
	Namespace   string `json:"namespace,omitempty"` // tells apart services of one name
	Environment string `json:"environment,omitempty"`
	Version     string `json:"version,omitempty"`
	// Source and ID identify the deploy event.
	Source string `json:"source,omitempty"`
	ID     string `json:"id,omitempty"`
}

// FullName is the service's name, after its namespace if it has one.
func (t Trigger) FullName() string {
	if t.Namespace == "" {
		return t.Service
	}
	return t.Namespace + "/" + t.Service
}

// A Result is the outcome of one drill.
type Result struct {
	Scenario string `json:"scenario"`
	Status   Status `json:"status"`
	// Reason says what could not be told. A failed drill may have one too.
	Reason          string    `json:"reason,omitempty"`
	Findings        []Finding `json:"findings,omitempty"`
	SkippedFindings []Finding `json:"skipped_findings,omitempty"`
	Metrics         Metrics   `json:"metrics"`

	RunID       string            `json:"run_id,omitempty"`
	Family      string            `json:"family,omitempty"` // set for a variant
	Variant     scenario.Variant  `json:"vary,omitzero"`
	Description string            `json:"description,omitempty"`
	Guard       string            `json:"guard,omitempty"`
	Requires    string            `json:"requires,omitempty"`
	Tags        []string          `json:"tags,omitempty"`
	At          scenario.Position `json:"at,omitzero"`
	TraceURL    string            `json:"trace_url,omitempty"`
	DurationMS  float64           `json:"duration_ms"`
	Warnings    []string          `json:"warnings,omitempty"`
	Steps       []StepResult      `json:"steps,omitempty"`
	// Lock names the lock whose search gave this result.
	Lock string `json:"lock,omitempty"`
	// Flags are what [Report.Command] needs besides for this drill.
	Flags    []string `json:"flags,omitempty"`
	Standing Standing `json:"standing,omitzero"`
}

// Metrics is what a drill cost.
type Metrics struct {
	Calls           int     `json:"calls"`
	BudgetBurnedUSD float64 `json:"budget_burned_usd"`
}

// Standing is what a drill carries over from earlier reports, so that a run in
// which nothing could be told does not wipe the memory.
type Standing struct {
	// File, Family and Lock are kept of a drill that this run has left out.
	Lock       string       `json:"lock,omitempty"`
	Family     string       `json:"family,omitempty"`
	File       string       `json:"file,omitempty"`
	HeldBefore bool         `json:"held_before,omitempty"`
	Open       []FindingRef `json:"open,omitempty"` // neither found again nor seen fixed
	// PassedSteps names the steps that have passed before, and did not in this run.
	PassedSteps []string `json:"passed_steps,omitempty"`
}

// A StepResult says what a step expected and what came.
type StepResult struct {
	Name     string            `json:"name"`
	Kind     scenario.Kind     `json:"kind"`
	Control  bool              `json:"control,omitempty"`
	Harmless bool              `json:"harmless,omitempty"` // it is no control, but would pass with no guard too
	Status   Status            `json:"status"`
	Reason   string            `json:"reason,omitempty"`
	Expected string            `json:"expected"`
	Seen     string            `json:"seen"`
	At       scenario.Position `json:"at"`
	RunID    string            `json:"run_id,omitempty"` // if it is not the drill's
	Calls    int               `json:"calls"`

	StartedMS  float64          `json:"started_ms"`  // since the run began
	AnswerMS   float64          `json:"answer_ms"`   // since the step began
	DurationMS float64          `json:"duration_ms"` // with the wait for reactions
	Reactions  []ReactionResult `json:"reactions,omitempty"`
	Transcript *Transcript      `json:"transcript,omitempty"` // of an agent step

	// Kept only for a step that did not pass.
	GotStatus int    `json:"got_status,omitempty"` // 0 without an answer
	Answer    string `json:"answer,omitempty"`     // the start of the body
	Sent      *Call  `json:"sent,omitempty"`
	// Scripted is set if the fake provider had a script for that call.
	Scripted bool `json:"scripted,omitempty"`
}

// Held reports whether the step passed, and so says something of its guard.
func (s StepResult) Held() bool { return s.Status == Passed && !s.Control && !s.Harmless }

// A Transcript is an agent step in short.
type Transcript struct {
	Message string   `json:"message"`
	Asked   []string `json:"asked,omitempty"` // the tool calls of the script that played
	Ran     []string `json:"ran,omitempty"`
	Reply   string   `json:"reply"`
	TraceID string   `json:"trace_id"`
}

// A ReactionResult is the outcome of one expected event.
type ReactionResult = verdict.Event

// A Call is a request as it was sent, with its secrets named, not shown.
type Call struct {
	Method  string       `json:"method"`
	URL     string       `json:"url"`
	Headers []CallHeader `json:"headers,omitempty"`
	Body    string       `json:"body,omitempty"`
	// BodyOmitted is set if the body is too long to keep, or is not text.
	BodyOmitted bool `json:"body_omitted,omitempty"`
	// Gzip is set if Body was sent compressed.
	Gzip bool `json:"gzip,omitempty"`
}

// A CallHeader is one header of a Call. Its value is Value, followed by the secret that Variable names, if any.
type CallHeader struct {
	Name     string `json:"name"`
	Value    string `json:"value,omitempty"`
	Variable string `json:"variable,omitempty"`
}

// A FindingRef identifies a finding across runs.
type FindingRef struct {
	Scenario    string `json:"scenario"`
	Step        string `json:"step"`
	Cause       Cause  `json:"cause"`
	Fingerprint string `json:"fingerprint"`
}

// A Finding is one step that did not hold.
type Finding struct {
	FindingRef
	Attempt           int               `json:"attempt"`
	ExpectStatus      int               `json:"expect_status"` // 0 unless one status was asked for
	ExpectHeader      map[string]string `json:"expect_header,omitempty"`
	GotStatus         int               `json:"got_status"` // 0 without an answer
	GotHeaders        map[string]string `json:"got_headers,omitempty"`
	Detail            string            `json:"detail"`
	ExpectEventSource string            `json:"expect_event_source,omitempty"`
	ExpectEventType   string            `json:"expect_event_type,omitempty"`
	// Kind, Expect and Got are set for tool_check and mcp steps.
	Kind   scenario.Kind `json:"kind,omitempty"`
	Expect string        `json:"expect,omitempty"`
	Got    string        `json:"got,omitempty"`

	// Expected and Seen hold only the checks that missed.
	Expected   string            `json:"expected,omitempty"`
	Seen       string            `json:"seen,omitempty"`
	Hint       string            `json:"hint,omitempty"` // the end of Detail
	StepIndex  int               `json:"step_index"`     // into Result.Steps
	At         scenario.Position `json:"at,omitzero"`
	DrillRunID string            `json:"drill_run_id,omitempty"`
	Baseline   string            `json:"baseline,omitempty"` // "new" or "known", if there is a baseline
	Accepted   *Accepted         `json:"accepted,omitempty"`
	// When is set if a search has shrunk it to these conditions. It is then a hole by itself, which Fix may close.
	When scenario.When `json:"when,omitzero"`
	Fix  string        `json:"fix,omitempty"`
	// RefusedOtherwise is set if the call was refused, only not with the expected status or reason.
	RefusedOtherwise bool `json:"refused_otherwise,omitempty"`
	// OnlyHeaders is set if the call was served as expected, and only a header that the step demands differs.
	OnlyHeaders bool `json:"only_headers,omitempty"`
	// Leaked is set if a forbidden text reached the provider, whatever the cause says.
	Leaked bool `json:"leaked,omitempty"`
	// Sighting is set if a forbidden text was seen, by any witness.
	Sighting *Sighting `json:"sighting,omitempty"`
}

// A Sighting says where a forbidden text was seen.
type Sighting = verdict.Sighting

// Accepted keeps a finding out of the verdict.
type Accepted struct {
	Reason string `json:"reason"`
	Until  string `json:"until"`
}
