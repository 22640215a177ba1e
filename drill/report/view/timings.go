package view

import (
	"maps"
	"slices"
)

// A Timing sums up the steps that listened for one kind of event.
type Timing struct {
	Event               string
	Awaited, Heard      int
	MedianMS, SlowestMS float64
}

// Timings has one for each kind of event that a step awaited.
func (r *Run) Timings() []Timing {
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
	var all []Timing
	for _, event := range slices.Sorted(maps.Keys(awaited)) {
		times := slices.Sorted(slices.Values(heard[event]))
		t := Timing{Event: event, Awaited: awaited[event], Heard: len(times)}
		if n := len(times); n > 0 {
			t.MedianMS, t.SlowestMS = (times[(n-1)/2]+times[n/2])/2, times[n-1]
		}
		all = append(all, t)
	}
	return all
}
