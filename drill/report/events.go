package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/redact"
)

type runData struct {
	Phase         string        `json:"phase"`
	ScenarioCount int           `json:"scenario_count"`
	Gateway       string        `json:"gateway"`
	Trigger       drill.Trigger `json:"trigger"`
}

type openingData struct {
	runData
	Findings int `json:"finding_count"`
}

type closingData struct {
	runData
	drill.Counts
	Verdict    drill.Verdict `json:"verdict"`
	ExitCode   int           `json:"exit_code"`
	LeftOut    int           `json:"left_out_count,omitempty"`
	DurationMS float64       `json:"duration_ms"`
	Error      string        `json:"error,omitempty"`

	Holes  []holeData `json:"holes"`
	New    int        `json:"new_count"`
	Known  int        `json:"known_count"`
	Fixed  int        `json:"fixed_count"`
	Reason string     `json:"reason,omitempty"`
	URL    string     `json:"url,omitempty"`
}

// holeData lists only the first of a hole's findings, and counts them all.
type holeData struct {
	drill.Hole
	FindingCount int `json:"finding_count"`
}

// holeRef names the hole of a finding.
type holeRef struct {
	ID       string            `json:"id"`
	Severity scenario.Severity `json:"severity"`
	Summary  string            `json:"summary"`
}

// findingData repeats the two maps, since in an event they are null when absent.
type findingData struct {
	drill.Finding
	ExpectHeader map[string]string `json:"expect_header"`
	GotHeaders   map[string]string `json:"got_headers"`

	Service     string  `json:"service,omitempty"`
	Namespace   string  `json:"namespace,omitempty"`
	Environment string  `json:"environment,omitempty"`
	Version     string  `json:"version,omitempty"`
	Hole        holeRef `json:"hole,omitzero"`
}

type blastData struct {
	Scenario string `json:"scenario"`
	drill.Metrics
	Status drill.Status `json:"status"`
	Guard  string       `json:"guard"`
}

// Opening returns the sim_run that announces a run of so many drills.
func Opening(r *drill.Report, drills int) envelope.Event {
	return event(r, r.GeneratedAt, "sim_run", "info", "start", openingData{runData: newRunData(r, "start", drills)})
}

// Closing returns each drill's findings and cost, and last the sim_run with the
// verdict. The same report always gives the same events, ids included.
func Closing(r *drill.Report) []envelope.Event {
	ended := r.GeneratedAt.Add(time.Duration(r.DurationMS * float64(time.Millisecond)))
	var events []envelope.Event
	holes := holeRefs(r)
	for i := range r.Results {
		result := &r.Results[i]
		for _, f := range result.Findings {
			data := newFindingData(f, r.Trigger, holes[f.Fingerprint])
			events = append(events, event(r, ended, "sim_finding", "high", f.Fingerprint, data))
		}
		blast := blastData{clip(result.Scenario), result.Metrics, result.Status, clip(result.GuardName())}
		events = append(events, event(r, ended, "blast_radius_measured", "medium", result.Scenario, blast))
	}
	return append(events, event(r, ended, "sim_run", "info", "end", newClosingData(r)))
}

func newClosingData(r *drill.Report) closingData {
	holes := r.HoleCounts()
	data := closingData{
		runData: newRunData(r, "end", len(r.Results)), Verdict: r.Verdict, ExitCode: r.ExitCode, DurationMS: r.DurationMS,
		Counts: r.Counts(), LeftOut: len(r.LeftOut),
		Holes: []holeData{}, New: holes.New, Known: holes.Known, Fixed: holes.Fixed,
		Reason: clip(reason(r)), URL: clip(r.URL),
	}
	if len(r.Errors) > 0 {
		data.Error = clip(r.Errors[0])
	}
	for _, h := range r.Holes[:min(len(r.Holes), maxEventHoles)] {
		data.Holes = append(data.Holes, newHoleData(h))
	}
	return data
}

const interrupted = "the run was interrupted"

// reason says why a run could not tell, and is empty if it could.
func reason(r *drill.Report) string {
	switch {
	case r.Verdict == drill.VerdictHeld || r.Verdict == drill.VerdictGap:
		return ""
	case len(r.Errors) > 0:
		return r.Errors[0]
	case r.Interrupted:
		return interrupted
	}
	for i := range r.Results {
		if doubt := view.Doubt(&r.Results[i]); doubt != "" {
			return fmt.Sprintf("%s: %s", r.Results[i].Scenario, doubt)
		}
	}
	return "no drill passed, so nothing was proven"
}

func newHoleData(h drill.Hole) holeData {
	count, when := len(h.Findings), map[string]string{}
	for key, value := range h.When {
		when[key] = redact.Clip(value, maxHoleName)
	}
	h.Guard, h.When, h.Findings = redact.Clip(h.Guard, maxHoleName), when, h.Findings[:min(count, maxHoleFindings)]
	h.Summary, h.Fix = redact.Clip(h.Summary, maxHoleText), redact.Clip(h.Fix, maxHoleText)
	if a := h.Accepted; a != nil {
		h.Accepted = &drill.Accepted{Reason: redact.Clip(a.Reason, maxHoleText), Until: a.Until}
	}
	return holeData{h, count}
}

// holeRefs returns the hole of each finding, by fingerprint.
func holeRefs(r *drill.Report) map[string]holeRef {
	refs := map[string]holeRef{}
	for i := range r.Holes {
		h := &r.Holes[i]
		ref := holeRef{h.ID, h.Severity, redact.Clip(h.Summary, maxHoleText)}
		for _, fingerprint := range h.Findings {
			refs[fingerprint] = cmp.Or(refs[fingerprint], ref) // the fixed holes come last
		}
	}
	return refs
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
	clipAll(&t.Service, &t.Namespace, &t.Environment, &t.Version, &t.Source, &t.ID)
	return runData{Phase: phase, ScenarioCount: drills, Gateway: clip(r.Gateway), Trigger: t}
}

func newFindingData(f drill.Finding, t drill.Trigger, hole holeRef) findingData {
	clipAll(&f.Scenario, &f.Step, &f.Detail, &f.Expect, &f.Got, &f.Expected, &f.Seen,
		&f.ExpectEventSource, &f.ExpectEventType, &f.DrillRunID, &f.At.File)
	if f.Accepted != nil {
		f.Accepted = &drill.Accepted{Reason: clip(f.Accepted.Reason), Until: f.Accepted.Until}
	}
	return findingData{
		Finding: f, ExpectHeader: clipHeaders(f.ExpectHeader), GotHeaders: clipHeaders(f.GotHeaders),
		Service: clip(t.Service), Namespace: clip(t.Namespace), Environment: clip(t.Environment), Version: clip(t.Version),
		Hole: hole,
	}
}

// These bounds keep an event under 1 MiB even if JSON escapes every byte to six.
const (
	maxEventText    = 4096
	maxEventHeaders = 64
	maxHeaderText   = 400

	maxEventHoles   = 20
	maxHoleFindings = 5
	maxHoleName     = 100
	maxHoleText     = 400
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
