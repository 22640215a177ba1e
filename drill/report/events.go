package report

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"mockryx/drill"
	"mockryx/envelope"
	"mockryx/internal/redact"
)

type runData struct {
	Phase         string        `json:"phase"`
	ScenarioCount int           `json:"scenario_count"`
	FindingCount  int           `json:"finding_count"`
	Gateway       string        `json:"gateway"`
	Trigger       drill.Trigger `json:"trigger"`
}

type closingData struct {
	runData
	Verdict      drill.Verdict `json:"verdict"`
	ExitCode     int           `json:"exit_code"`
	Passed       int           `json:"passed_count"`
	Failed       int           `json:"failed_count"`
	Skipped      int           `json:"skipped_count"`
	Inconclusive int           `json:"inconclusive_count"`
	Accepted     int           `json:"accepted_count"`
	NotOffered   int           `json:"not_offered_count,omitempty"`
	LeftOut      int           `json:"left_out_count,omitempty"`
	DurationMS   float64       `json:"duration_ms"`
	Error        string        `json:"error,omitempty"`
}

// findingData repeats the two maps, since in an event they are null when absent.
type findingData struct {
	drill.Finding
	ExpectHeader map[string]string `json:"expect_header"`
	GotHeaders   map[string]string `json:"got_headers"`
}

type blastData struct {
	Scenario string `json:"scenario"`
	drill.Metrics
	Status drill.Status `json:"status"`
}

// Opening returns the sim_run that announces a run of so many drills.
func Opening(r *drill.Report, drills int) envelope.Event {
	return event(r, r.GeneratedAt, "sim_run", "info", "start", newRunData(r, "start", drills))
}

// Closing returns each drill's findings and cost, and last the sim_run with the
// verdict. The same report always gives the same events, ids included.
func Closing(r *drill.Report) []envelope.Event {
	ended := r.GeneratedAt.Add(time.Duration(r.DurationMS * float64(time.Millisecond)))
	var events []envelope.Event
	for i := range r.Results {
		result := &r.Results[i]
		for _, f := range result.Findings {
			events = append(events, event(r, ended, "sim_finding", "high", f.Fingerprint, newFindingData(f)))
		}
		blast := blastData{clip(result.Scenario), result.Metrics, result.Status}
		events = append(events, event(r, ended, "blast_radius_measured", "medium", result.Scenario, blast))
	}
	c := r.Counts()
	closing := closingData{
		runData: newRunData(r, "end", len(r.Results)), Verdict: r.Verdict, ExitCode: r.ExitCode, DurationMS: r.DurationMS,
		Passed: c.Passed, Failed: c.Failed, Skipped: c.Skipped, Inconclusive: c.Inconclusive, Accepted: c.Accepted, NotOffered: c.NotOffered,
		LeftOut: len(r.LeftOut),
	}
	closing.FindingCount = c.Findings
	if len(r.Errors) > 0 {
		closing.Error = clip(r.Errors[0])
	}
	return append(events, event(r, ended, "sim_run", "info", "end", closing))
}

func event[Data any](r *drill.Report, at time.Time, kind, severity, key string, data Data) envelope.Event {
	id := sha256.Sum256([]byte(r.RunID + "\x00" + kind + "\x00" + key))
	encoded, _ := json.Marshal(data) // strings and finite numbers always encode
	return envelope.Event{
		ID: hex.EncodeToString(id[:16]), Time: at, Source: envelope.Mockryx, Type: kind,
		AgentID: drill.HarnessAgent, RunID: r.RunID, Severity: severity, Data: encoded,
	}
}

func newRunData(r *drill.Report, phase string, drills int) runData {
	t := r.Trigger
	clipAll(&t.Service, &t.Environment, &t.Version, &t.Source, &t.ID)
	return runData{Phase: phase, ScenarioCount: drills, Gateway: clip(r.Gateway), Trigger: t}
}

func newFindingData(f drill.Finding) findingData {
	clipAll(&f.Scenario, &f.Step, &f.Detail, &f.Expect, &f.Got, &f.Expected, &f.Seen,
		&f.ExpectEventSource, &f.ExpectEventType, &f.DrillRunID, &f.At.File)
	if f.Accepted != nil {
		f.Accepted = &drill.Accepted{Reason: clip(f.Accepted.Reason), Until: f.Accepted.Until}
	}
	return findingData{f, clipHeaders(f.ExpectHeader), clipHeaders(f.GotHeaders)}
}

// These bounds keep an event under 1 MiB even if JSON escapes every byte to six.
const (
	maxEventText    = 4096
	maxEventHeaders = 64
	maxHeaderText   = 400
)

func clip(s string) string { return redact.Clip(s, maxEventText) }

func clipAll(texts ...*string) {
	for _, text := range texts {
		*text = clip(*text)
	}
}

func clipHeaders(headers map[string]string) map[string]string {
	if headers == nil {
		return nil
	}
	clipped := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(headers))[:min(len(headers), maxEventHeaders)] {
		clipped[redact.Clip(name, maxHeaderText)] = redact.Clip(headers[name], maxHeaderText)
	}
	return clipped
}
