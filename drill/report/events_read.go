package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/prose"
)

const (
	// maxCollected bounds what a Collector keeps, in bytes.
	maxCollected = 16 << 20
	// entrySize is about what a finding or a result takes beside its texts.
	entrySize = 400
)

// A Collector puts together as much of a report as the events of its run tell. They may be of any release,
// come in any order or twice, and some may be gone. The zero Collector is ready.
type Collector struct {
	// Opened is set once a sim_run has come, and Closed once the last has.
	Opened, Closed bool
	// Trimmed is set if some drills or findings did not fit.
	Trimmed bool
	// Size is about how many bytes it holds.
	Size int

	run      closingData
	failed   bool // a finding has come that counts against the verdict
	results  []drill.Result
	position map[string]int     // in results, by name
	holes    map[string]holeRef // of each finding, by fingerprint
}

// Collects reports whether a Collector has any use for an event.
func Collects(e envelope.Event) bool {
	return e.Type == "sim_run" || e.Type == "sim_finding" || e.Type == "blast_radius_measured"
}

// Add takes one event. An error means that it is malformed, and has changed nothing.
func (c *Collector) Add(e envelope.Event) error {
	switch e.Type {
	case "sim_run":
		return c.addRun(e.Data)
	case "sim_finding":
		return c.addFinding(e.Data)
	default:
		return c.addDrill(e.Data)
	}
}

func (c *Collector) addRun(text []byte) error {
	var data closingData
	if err := json.Unmarshal(text, &data); err != nil {
		return err
	}
	if data.Phase != "start" && data.Phase != "end" {
		return errors.New("its phase is neither start nor end")
	}
	if c.Closed || c.Opened && data.Phase == "start" {
		return nil
	}
	c.run, c.Opened, c.Closed = data, true, data.Phase == "end"
	c.Size += len(text)
	return nil
}

func (c *Collector) addFinding(text []byte) error {
	var data findingData
	if err := json.Unmarshal(text, &data); err != nil {
		return err
	}
	f := data.Finding
	if f.Scenario == "" {
		return errNoScenario
	}
	// The original Mockryx gives neither a fingerprint nor a cause.
	f.Fingerprint = cmp.Or(f.Fingerprint, drill.Fingerprint(f.Scenario, f.Step, f.Cause))
	c.failed = c.failed || f.Accepted == nil
	if _, repeated := c.holes[f.Fingerprint]; repeated {
		return nil
	}
	if result := c.result(f.Scenario, len(text)); result != nil {
		result.Status, result.Findings, c.holes[f.Fingerprint] = drill.Failed, append(result.Findings, f), data.Hole
	}
	return nil
}

var errNoScenario = errors.New("it names no scenario")

func (c *Collector) addDrill(text []byte) error {
	var data blastData
	if err := json.Unmarshal(text, &data); err != nil {
		return err
	}
	if data.Scenario == "" {
		return errNoScenario
	}
	result := c.result(data.Scenario, len(text))
	if result == nil {
		return nil
	}
	result.Guard, result.Metrics = data.Guard, data.Metrics
	switch {
	case result.Status != "": // its findings outrank whatever is said of it
	case data.Status == "":
		result.Status, result.Reason = drill.Inconclusive, "its event does not say whether it passed or was skipped"
	case slices.Contains([]drill.Status{drill.Passed, drill.Failed, drill.Skipped, drill.NotOffered}, data.Status):
		result.Status = data.Status
	default:
		result.Status, result.Reason = drill.Inconclusive, "only the run's own report says why"
	}
	return nil
}

// result returns a drill's result, to which so many bytes will be added, or nil if there is no room for them.
func (c *Collector) result(name string, size int) *drill.Result {
	if c.Size+size > maxCollected {
		c.Trimmed = true
		return nil
	}
	c.Size += size + entrySize
	if c.position == nil {
		c.position, c.holes = map[string]int{}, map[string]holeRef{}
	}
	at, known := c.position[name]
	if !known {
		at, c.results = len(c.results), append(c.results, drill.Result{Scenario: name})
		c.position[name] = at
	}
	return &c.results[at]
}

// Trim lets go of all but the verdict, the counts and what names the run.
func (c *Collector) Trim() {
	c.results, c.position, c.holes, c.run.Holes, c.Size = nil, nil, nil, nil, 0
	run, t := &c.run, &c.run.Trigger
	clipAll(&run.Gateway, &run.Error, &run.Reason, &run.URL)
	clipAll(&t.Kind, &t.Service, &t.Namespace, &t.Environment, &t.Version, &t.Source, &t.ID)
}

// Announced returns how many drills the run has and its counts, as its sim_run gives them.
func (c *Collector) Announced() (drills, leftOut int, counts drill.Counts) {
	return c.run.ScenarioCount, c.run.LeftOut, c.run.Counts
}

// Report returns the run so far, without its id, its time or any step. It is valid until the next Add.
// The verdict is empty until the run has closed, and for the original Mockryx if that found nothing.
func (c *Collector) Report() *drill.Report {
	run := &c.run
	r := &drill.Report{
		Gateway: run.Gateway, Trigger: run.Trigger, ExitCode: run.ExitCode, DurationMS: run.DurationMS,
		Interrupted: run.Reason == interrupted, Verdict: c.verdict(), Results: c.results, Holes: c.collectHoles(),
	}
	if run.Error != "" {
		r.Errors = []string{run.Error}
	}
	for i := range r.Results {
		if why, named := strings.CutPrefix(run.Reason, r.Results[i].Scenario+": "); named {
			r.Results[i].Reason = why
		}
	}
	if run.LeftOut > 0 {
		r.LeftOut = append(r.LeftOut, prose.Plural(run.LeftOut, "part")+" of the gateway")
	}
	if seen := r.Counts(); run.Skipped > seen.Skipped || run.NotOffered > seen.NotOffered || run.Accepted > seen.Accepted {
		r.LeftOut = append(r.LeftOut, "drills that did not pass, and whose events are gone")
	}
	return r
}

// verdict is a gap if any finding counts, whatever the closing event says. An unknown one is inconclusive.
func (c *Collector) verdict() drill.Verdict {
	switch said := c.run.Verdict; {
	case !c.Closed:
		return ""
	case c.failed || c.run.Findings > 0:
		return drill.VerdictGap
	case slices.Contains([]drill.Verdict{"", drill.VerdictHeld, drill.VerdictGap, drill.VerdictSkipped}, said):
		return said
	default:
		return drill.VerdictInconclusive
	}
}

// collectHoles returns the holes that the closing event lists, and then the others that the findings name.
func (c *Collector) collectHoles() (holes []drill.Hole) {
	position := map[string]int{}
	for _, h := range c.run.Holes {
		if h.Baseline != drill.HoleFixed {
			position[h.ID] = len(holes)
		}
		h.Findings = slices.Clone(h.Findings)
		holes = append(holes, h.Hole)
	}
	listed := len(holes)
	for i := range c.results {
		result := &c.results[i]
		for j := range result.Findings {
			f := &result.Findings[j]
			own := holeOf(result, f, c.holes[f.Fingerprint])
			at, known := position[own.ID]
			if !known {
				at, holes = len(holes), append(holes, own)
				position[own.ID] = at
			}
			h := &holes[at]
			if at >= listed || !slices.Contains(c.run.Holes[at].Findings, f.Fingerprint) {
				h.Findings = append(h.Findings, f.Fingerprint)
			}
			if f.Accepted == nil {
				h.Accepted = nil
			}
		}
	}
	return holes
}

// holeOf returns what one finding tells of its hole. Events from before there were holes do not say under which
// conditions a drill ran, so their findings are one hole for each scenario file, at the severity of their event.
func holeOf(result *drill.Result, f *drill.Finding, ref holeRef) drill.Hole {
	h := drill.Hole{
		ID: ref.ID, Guard: result.GuardName(), When: map[string]string{"drill": f.Scenario}, Cause: f.Cause,
		Severity: ref.Severity, Baseline: f.Baseline, Summary: ref.Summary, Accepted: f.Accepted,
	}
	switch {
	case ref.ID != "":
	case f.Cause == drill.Unreachable:
		h = drill.Holes([]drill.Result{{Findings: []drill.Finding{*f}}})[0]
		h.Findings = nil
	default:
		h.Guard = cmp.Or(f.At.File, f.Scenario)
		h.ID, h.Severity = drill.Fingerprint(h.Guard, "", f.Cause)[:8], scenario.High
		h.Summary = fmt.Sprintf("In %s: %s", h.Guard, f.Detail)
	}
	return h
}
