package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"mockryx/drill"
	"mockryx/internal/decode"
)

// Read loads a JSON report, ours or the original Mockryx's. The verdict is
// worked out again from the results, so an edited field cannot hide a finding.
func Read(from io.Reader) (*drill.Report, error) {
	raw, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	text := decode.Text(raw)
	var version struct{ Format int }
	if json.Unmarshal(text, &version) == nil && version.Format > drill.Format {
		return nil, fmt.Errorf("the report has format %d, and this Mockryx reads up to format %d", version.Format, drill.Format)
	}
	var r drill.Report
	if err := json.Unmarshal(text, &r); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("not a Mockryx report: %s is of the wrong type", cmp.Or(wrong.Field, "the file"))
		}
		return nil, fmt.Errorf("not a Mockryx report: %w", err)
	}
	if r.RunID == "" {
		return nil, errors.New("not a Mockryx report: it has no run_id")
	}
	upgrade(&r)
	r.FillHoles()
	saved := r.ExitCode
	r.Conclude()
	if r.ExitCode == 0 && saved != 0 {
		r.AddError(fmt.Errorf("the report says that its run exited with %d, and shows no cause", saved))
	}
	return &r, nil
}

// upgrade fills in what the original's reports lack.
func upgrade(r *drill.Report) {
	r.Format, r.Trigger.Kind = drill.Format, cmp.Or(r.Trigger.Kind, "run")
	if r.Results == nil {
		r.Results = []drill.Result{}
	}
	for _, result := range r.Results {
		for _, findings := range [][]drill.Finding{result.Findings, result.SkippedFindings} {
			for i := range findings {
				if f := &findings[i]; f.Fingerprint == "" {
					f.Cause = cmp.Or(f.Cause, originalCause(result.Status, f))
					f.Fingerprint = drill.Fingerprint(result.Scenario, f.Step, f.Cause)
				}
			}
		}
	}
}

func originalCause(status drill.Status, f *drill.Finding) drill.Cause {
	switch {
	case status == drill.Skipped:
		return drill.NotConfigured
	case f.ExpectEventSource != "":
		return drill.NoReaction
	case f.GotStatus == 0 && f.Kind == "":
		return drill.Unreachable
	default:
		return drill.Mismatch
	}
}
