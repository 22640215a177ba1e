package drill

import (
	"net/http"
	"slices"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/witness"
	"mockryx/drill/scenario"
)

// signs is what the whole run has shown of which optional guardrails are on. One drill may be judged by what another saw.
type signs struct {
	byHeader map[string]bool
	byBody   map[string]bool // by a tool check or the broker
	evidence map[string]*evidence
}

// evidence is what a drill's key of that name asks for.
type evidence struct {
	feature string
	checks  []match.Check
	seen    bool
}

func feature(d *scenario.Drill) string { return strings.ToLower(d.Requires) }

func evidenceKey(d *scenario.Drill) string {
	return feature(d) + "\x00" + match.Describe(d.Evidence, nil)
}

func newSigns(drills []scenario.Drill) signs {
	s := signs{byHeader: map[string]bool{}, byBody: map[string]bool{}, evidence: map[string]*evidence{}}
	for i := range drills {
		if d := &drills[i]; len(d.Evidence) > 0 {
			s.evidence[evidenceKey(d)] = &evidence{feature: feature(d), checks: d.Evidence}
		}
	}
	return s
}

func (s *signs) note(d *scenario.Drill, got *witness.Reading) {
	if got.ShowsFeature {
		s.byBody[feature(d)] = true
	}
	for name := range got.Header {
		if feature, ok := tokenfuse.Feature(name); ok {
			s.byHeader[feature] = true
		}
	}
	for _, e := range s.evidence {
		if !e.seen && e.shownBy(got.Header) {
			e.seen, s.byHeader[e.feature] = true, true
		}
	}
}

func (e *evidence) shownBy(header http.Header) bool {
	return !slices.ContainsFunc(e.checks, func(c match.Check) bool {
		value := match.Header(header.Values(c.Name))
		return !value.Present() || !c.Matcher.Holds(value, nil)
	})
}

// showOn reports whether anything in the run shows that the guardrail d requires is on.
func (s *signs) showOn(d *scenario.Drill) bool {
	if len(d.Evidence) > 0 {
		return s.byBody[feature(d)] || s.evidence[evidenceKey(d)].seen
	}
	return s.byBody[feature(d)] || s.byHeader[feature(d)]
}
