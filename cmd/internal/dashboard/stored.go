package dashboard

import (
	"time"

	"mockryx/drill"
	"mockryx/envelope"
)

// addReport folds in a stored report, given its closing events, and then what only the report tells.
func (h *history) addReport(stored *drill.Report, closing []envelope.Event, at time.Time) error {
	for _, e := range closing {
		if err := h.add(e, at); err != nil {
			return err
		}
	}
	r := h.runs[stored.RunID]
	if r == nil {
		return nil
	}
	for _, f := range stored.Fixed[:min(len(stored.Fixed), maxFindings)] {
		r.fixed[clipName(f.Fingerprint)] = true
	}
	r.size += len(r.fixed) * 2 * overhead
	if r.service.runs[0] == r {
		r.inherit(stored)
	}
	r.service.closeFindings(r)
	return nil
}

// inherit opens what the oldest known run carried over from earlier ones, and could not tell about.
func (r *run) inherit(stored *drill.Report) {
	for i := range stored.Results {
		for _, ref := range stored.Results[i].Standing.Open {
			f := &finding{FindingRef: ref, Detail: "It was found by a run whose report has expired, and no later run could tell.", known: true, inherited: true}
			f.clip()
			if r.service.open[f.Fingerprint] == nil && !r.settles(f) {
				r.service.openFinding(r, f)
			}
		}
	}
}
