package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mockryx/drill"
	"mockryx/drill/scenario"
)

// A Line is the holes that differ in one value, such as the API.
type Line struct {
	Standing string // "new", "known", "accepted" or "fixed"; empty for an open hole without a baseline
	Severity scenario.Severity
	Summary  string
	Fix      string
	Holes    []Hole

	when map[string][]string // with the guards, under guardKey
}

// Tone is the word that a line's colour goes by: "fixed", "accepted", or else its severity.
func (l Line) Tone() string {
	if l.Standing == drill.HoleFixed || l.Standing == "accepted" {
		return l.Standing
	}
	return string(scenario.Severities[max(l.Severity.Rank(), 0)])
}

// A Hole leads to its smallest finding. A fixed one has none: its Result and Finding are nil.
type Hole struct {
	*drill.Hole
	Evidence
	Drills []string // those with a finding in it

	inPart *drill.Accepted // why some of its findings are accepted, if not all are
}

const guardKey = "guard"

func linesOf(r *drill.Report) (lines []Line) {
	found := map[string]Evidence{}
	for i := range r.Results {
		result := &r.Results[i]
		for j := range result.Findings {
			// Reports of the original may have one fingerprint twice. An accepted one must not hide the other.
			if f := &result.Findings[j]; found[f.Fingerprint].Finding == nil || f.Accepted == nil {
				found[f.Fingerprint] = EvidenceOf(result, f)
			}
		}
	}
	for i := range r.Holes {
		h := Hole{Hole: &r.Holes[i]}
		for _, fingerprint := range h.Findings {
			if e := found[fingerprint]; e.Finding != nil && h.Baseline != drill.HoleFixed {
				h.Evidence, h.Drills = cmp.Or(h.Evidence, e), append(h.Drills, e.Result.Scenario)
				if h.Accepted == nil {
					h.inPart = cmp.Or(h.inPart, e.Finding.Accepted)
				}
			}
		}
		h.Drills = slices.Compact(h.Drills)
		line := Line{h.Baseline, h.Severity, h.Summary, h.Fix, []Hole{h}, map[string][]string{guardKey: {h.Guard}}}
		if h.Accepted != nil {
			line.Standing = "accepted"
		}
		for key, value := range h.When {
			line.when[key] = []string{value}
		}
		lines = append(lines, line)
	}
	keys := []string{"api"}
	for _, axis := range scenario.Axes {
		keys = append(keys, axis.Name)
	}
	for _, key := range append(keys, "step", "drill", guardKey) {
		lines = join(lines, key)
	}
	return lines
}

// join makes one line of the leaks that differ only in their values of key, or of other holes that also failed alike.
func join(lines []Line, key string) (joined []Line) {
	at := map[string]int{}
	for _, line := range lines {
		h := line.Holes[0]
		// A guard that is off, and an outage, each deserve a line.
		if h.Finding == nil || line.when[key] == nil || len(h.When) == 0 {
			joined = append(joined, line)
			continue
		}
		rest := maps.Clone(line.when)
		rest[key] = []string{""}
		same := fmt.Sprintf("%q %q %q %v %q", line.Standing, line.Severity, line.Fix, h.Accepted, sentence(rest, h.Finding))
		if !h.Finding.Leak() && h.Cause != drill.Damaged {
			same += fmt.Sprintf("%q %q", h.Finding.Expected, h.Finding.Seen)
		}
		same += fmt.Sprintf("%q", rest[guardKey])
		if i, begun := at[same]; begun {
			joined[i].Holes = append(joined[i].Holes, line.Holes...)
			joined[i].when[key] = append(joined[i].when[key], line.when[key]...)
			slices.Sort(joined[i].when[key])
			joined[i].Summary = sentence(joined[i].when, h.Finding)
		} else {
			at[same], joined = len(joined), append(joined, line)
		}
	}
	return joined
}

func sentence(when map[string][]string, f *drill.Finding) string {
	conditions := maps.Clone(when)
	delete(conditions, guardKey)
	return drill.Sentence(when[guardKey], conditions, f)
}

// Facts says what the smallest finding shows, and where else the hole was met.
func (h Hole) Facts() []Fact {
	facts := append(h.Evidence.Facts(), Fact{"fix", h.Fix})
	if h.Result != nil && (h.When["drill"] != "" || h.When["step"] != "") {
		facts = append(facts, Fact{"about", strings.TrimSpace(h.Result.Description)})
	}
	// The steps of one drill often miss in different ways.
	for i := 0; h.Result != nil && i < min(len(h.Result.Findings), 6); i++ {
		if f := &h.Result.Findings[i]; f != h.Finding && !f.Leak() && slices.Contains(h.Findings, f.Fingerprint) {
			facts = append(facts, Fact{"also", "step " + f.Step + ": " + f.Detail})
		}
	}
	if h.inPart != nil {
		facts = append(facts, Fact{"accepted", "some of its findings, " + Acceptance(h.inPart)})
	}
	if len(h.Drills) > 1 {
		facts = append(facts, Fact{"also in", List(h.Drills[1:], 1)})
	}
	return known(facts)
}
