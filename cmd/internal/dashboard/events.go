package dashboard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"mockryx/drill"
	"mockryx/envelope"
)

// clockSkew is how far a publisher's clock may lag before its event is taken for an old one.
const clockSkew = 5 * time.Minute

type runData struct {
	Phase    string        `json:"phase"`
	Drills   int           `json:"scenario_count"`
	Findings int           `json:"finding_count"`
	Gateway  string        `json:"gateway"`
	Trigger  drill.Trigger `json:"trigger"`
	Verdict  drill.Verdict `json:"verdict"`
	Duration float64       `json:"duration_ms"`
	Error    string        `json:"error"`
	counts
}

// add folds in one event. Adding it again changes nothing.
func (h *history) add(e envelope.Event, stored time.Time) error {
	var err error
	switch {
	case e.Type != "sim_run" && e.Type != "sim_finding" && e.Type != "blast_radius_measured", h.forgotten.contains(e.RunID):
		return nil
	case e.RunID == "" || len(e.RunID) > maxName:
		return fmt.Errorf("%s: it needs a run id of 1 to %d bytes", e.Type, maxName)
	case e.Type == "sim_run":
		err = h.addRun(e, happened(e.Time, stored))
	case e.Type == "sim_finding":
		err = h.addFinding(e, stored)
	default:
		err = h.addStatus(e, stored)
	}
	if err != nil {
		return fmt.Errorf("%s of run %s: %w", e.Type, e.RunID, err)
	}
	h.grew(len(e.Data))
	return nil
}

// happened dates an event by when the bus stored it, so that a publisher's wrong clock cannot
// make an older run look current. Only an event that is plainly old keeps its own time.
func happened(claimed, stored time.Time) time.Time {
	if claimed.Unix() > 0 && stored.Sub(claimed) > clockSkew {
		return claimed.UTC()
	}
	return stored.UTC()
}

func (h *history) addRun(e envelope.Event, at time.Time) error {
	var data runData
	if err := json.Unmarshal(e.Data, &data); err != nil {
		return err
	}
	if data.Phase != "start" && data.Phase != "end" {
		return errors.New("its phase is neither start nor end")
	}
	r := h.run(e.RunID, at)
	if r.Closed {
		return nil
	}
	r.Drills = max(0, data.Drills)
	if data.Phase == "end" {
		r.Closed, r.verdict, r.Error = true, drill.Verdict(clipName(string(data.Verdict))), clip(data.Error, maxText)
		r.findings = max(r.findings, data.Findings)
		r.count(data.counts)
		r.Duration = min(max(0, data.Duration), float64(24*time.Hour/time.Millisecond))
	}
	if r.service == h.unplaced {
		r.Trigger = clipTrigger(data.Trigger)
		r.Gateway, r.Started = clipName(data.Gateway), at.Add(-time.Duration(r.Duration*float64(time.Millisecond)))
		h.place(r)
	}
	if r.Closed {
		r.service.closeFindings(r)
	}
	return nil
}

func clipTrigger(t drill.Trigger) drill.Trigger {
	return drill.Trigger{
		Kind: clipName(cmp.Or(t.Kind, "run")), Service: clipName(t.Service), Environment: clipName(t.Environment),
		Version: clipName(t.Version), Source: clipName(t.Source), ID: clipName(t.ID),
	}
}

func (h *history) addFinding(e envelope.Event, stored time.Time) error {
	var data struct {
		finding
		Baseline string `json:"baseline"`
	}
	if err := json.Unmarshal(e.Data, &data); err != nil {
		return err
	}
	f := &data.finding
	if f.Scenario == "" {
		return errors.New("it names no scenario")
	}
	f.known = data.Baseline == "known"
	f.clip()
	r := h.run(e.RunID, stored)
	if r.found[f.Fingerprint] != nil {
		return nil
	}
	r.addFinding(f)
	if r.service != h.unplaced {
		r.service.openFinding(r, f)
	}
	return nil
}

func (f *finding) clip() {
	// The original Mockryx gives neither a fingerprint nor a cause.
	f.Fingerprint = clipName(cmp.Or(f.Fingerprint, drill.Fingerprint(f.Scenario, f.Step, f.Cause)))
	f.Scenario, f.Step, f.Cause = clipName(f.Scenario), clipName(f.Step), drill.Cause(clipName(string(f.Cause)))
	f.Detail, f.Expected, f.Seen = clip(f.Detail, maxText), clip(f.Expected, maxText), clip(f.Seen, maxText)
	if a := f.Accepted; a != nil {
		a.Reason, a.Until = clip(a.Reason, maxText), clipName(a.Until)
	}
}

func (h *history) addStatus(e envelope.Event, stored time.Time) error {
	var data struct {
		Scenario string       `json:"scenario"`
		Status   drill.Status `json:"status"`
	}
	if err := json.Unmarshal(e.Data, &data); err != nil {
		return err
	}
	if data.Scenario == "" {
		return errors.New("it names no scenario")
	}
	r, name := h.run(e.RunID, stored), clipName(data.Scenario)
	// Findings come first, and outrank whatever is said of their drill afterwards.
	if r.status(name) != drill.NotRun {
		return nil
	}
	switch data.Status {
	case "":
		r.setStatus(name, noFinding)
	case drill.Passed, drill.Failed, drill.Skipped, drill.NotOffered:
		r.setStatus(name, data.Status)
	default:
		r.setStatus(name, drill.Inconclusive)
	}
	return nil
}
