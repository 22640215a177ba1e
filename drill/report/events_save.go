package report

import (
	"encoding/json"

	"mockryx/drill"
)

// savedCollector is in JSON, as the events were, so it loses nothing of them.
type savedCollector struct {
	Opened, Closed, Trimmed, Failed bool
	Size                            int
	Run                             closingData
	Results                         []drill.Result
	Position                        map[string]int
	Holes                           map[string]holeRef
}

// MarshalBinary saves all that the collector has been told.
func (c *Collector) MarshalBinary() ([]byte, error) {
	return json.Marshal(savedCollector{c.Opened, c.Closed, c.Trimmed, c.failed, c.Size, c.run, c.results, c.position, c.holes})
}

// UnmarshalBinary makes the collector go on from what was saved.
func (c *Collector) UnmarshalBinary(text []byte) error {
	var s savedCollector
	err := json.Unmarshal(text, &s)
	*c = Collector{
		Opened: s.Opened, Closed: s.Closed, Trimmed: s.Trimmed, failed: s.Failed, Size: s.Size,
		run: s.Run, results: s.Results, position: s.Position, holes: s.Holes,
	}
	return err
}
