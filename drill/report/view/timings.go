package view

import (
	"fmt"
	"maps"
	"slices"

	"mockryx/drill"
)

// timings has a line for each kind of event that a step awaited. Times count from the start of the step.
func timings(r *drill.Report) (lines []string) {
	awaited, heard := map[string]int{}, map[string][]float64{}
	for i := range r.Results {
		for _, step := range r.Results[i].Steps {
			for _, reaction := range step.Reactions {
				event := reaction.Source + " " + reaction.Type
				awaited[event]++
				if reaction.Count > 0 {
					heard[event] = append(heard[event], reaction.AfterMS)
				}
			}
		}
	}
	for _, event := range slices.Sorted(maps.Keys(awaited)) {
		times := slices.Sorted(slices.Values(heard[event]))
		line := fmt.Sprintf("%s: heard %d of %d", event, len(times), awaited[event])
		if n := len(times); n > 0 {
			line += fmt.Sprintf(", median %s, slowest %s", Duration((times[(n-1)/2]+times[n/2])/2), Duration(times[n-1]))
		}
		lines = append(lines, line)
	}
	return lines
}
