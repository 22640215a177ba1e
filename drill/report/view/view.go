// Package view works out what the reports and the dashboard both show of a run:
// its marks, its grids, its coverage, and the commands that repeat its findings.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mockryx/drill"
)

// Doubt says what could not be told about a drill, or is empty.
func Doubt(result *drill.Result) string {
	explained := slices.Contains([]drill.Status{drill.Passed, drill.Skipped, drill.NotOffered}, result.Status) ||
		result.Status == drill.Failed && len(result.Findings) > 0
	if result.Reason == "" && !explained {
		return fmt.Sprintf("the status is %q, and no reason is given", result.Status)
	}
	return result.Reason
}

// Coverage says, a topic a line, what was drilled and what was not.
func Coverage(r *drill.Report) (lines []string) {
	for _, c := range r.Coverage {
		line := c.Topic + ": " + cmp.Or(strings.Join(c.Drilled, ", "), "none")
		if c.NotOffered != nil {
			line += "; not offered: " + strings.Join(c.NotOffered, ", ")
		}
		if c.NotDrilled != nil {
			line += "; not drilled: " + strings.Join(c.NotDrilled, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}
