package drill

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/tokenfuse"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
)

// signs is what the whole run has shown of which optional guardrails are on. One drill may be judged by what another saw.
type signs struct {
	byHeader map[string]bool
	shownBy  map[string]map[string]string // by feature and family: the header that showed it
	byBody   map[string]bool              // by a tool check or the broker
	evidence map[string]*evidence
	held     map[string]bool // by the key of a drill's evidence
	passed   map[string]bool // by family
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
	s := signs{
		byHeader: map[string]bool{}, shownBy: map[string]map[string]string{}, byBody: map[string]bool{},
		evidence: map[string]*evidence{}, held: map[string]bool{}, passed: map[string]bool{},
	}
	for i := range drills {
		if d := &drills[i]; len(d.Evidence) > 0 {
			s.evidence[evidenceKey(d)] = &evidence{feature: feature(d), checks: d.Evidence}
		}
	}
	return s
}

func (s *signs) note(d *scenario.Drill, got *observe.Answer) {
	byBroker := got.RPC != nil && (got.RPC.Code != nil && tokenfuse.IsBrokerGuard(*got.RPC.Code) || got.Reply().Declined)
	if byBroker || got.Decision != nil && got.Decision.Word != "" && got.Decision.Governed {
		s.byBody[feature(d)] = true
	}
	for name := range got.Header {
		if feature, ok := tokenfuse.Feature(name); ok {
			s.byHeader[feature] = true
			s.remember(feature, d, name)
		}
	}
	for _, e := range s.evidence {
		if !e.seen && e.shownBy(got.Header) {
			e.seen, s.byHeader[e.feature] = true, true
		}
	}
}

// noteJudged takes a hostile step that held for a sign. A drill with evidence is
// about one switch of a guardrail, so only a drill with the same evidence speaks for it.
func (s *signs) noteJudged(d *scenario.Drill, judged *verdict.Drill) {
	// FAIL-CLOSED skip-held-is-a-sign
	if judged.Held() {
		s.held[evidenceKey(d)], s.held[evidenceKey(&scenario.Drill{Requires: d.Requires})] = true, true
	}
	// END-FAIL-CLOSED
	if status, _ := judged.Status(); status == verdict.Passed {
		s.passed[d.Family] = true
	}
}

func (s *signs) remember(shown string, d *scenario.Drill, header string) {
	if shown != feature(d) {
		return
	}
	if s.shownBy[shown] == nil {
		s.shownBy[shown] = map[string]string{}
	}
	s.shownBy[shown][d.Family] = header
}

// borrowed explains a failure that would be a skip, had no other drill shown the guardrail to be on.
func (s *signs) borrowed(d *scenario.Drill) string {
	shown := s.shownBy[feature(d)]
	if len(d.Evidence) > 0 || len(shown) == 0 || shown[d.Family] != "" || s.byBody[feature(d)] || s.passed[d.Family] {
		return ""
	}
	other := slices.Min(slices.Collect(maps.Keys(shown)))
	return fmt.Sprintf("this is a gap, not a skip, because %s showed that %s is on; if this drill needs another switch of it, add evidence: {%s: {contains: %s}}",
		other, d.Requires, strings.ToLower(shown[other]), ownWord(d, shown[other]))
}

// ownWord is what a drill expects in a header, or else a stand-in for that.
func ownWord(d *scenario.Drill, header string) string {
	for i := range d.Steps {
		for _, c := range d.Steps[i].Expect.Header {
			if words := c.Matcher.Wording(); strings.EqualFold(c.Name, header) && len(words) > 0 && words[0].Op == match.Contains {
				return strconv.Quote(words[0].Texts[0].Render(nil))
			}
		}
	}
	return "WORD"
}

func (e *evidence) shownBy(header http.Header) bool {
	return !slices.ContainsFunc(e.checks, func(c match.Check) bool {
		value := match.Header(header.Values(c.Name))
		return !value.Present() || !c.Matcher.Holds(value, nil)
	})
}

// showOn reports whether anything in the run shows that the guardrail d requires is on.
func (s *signs) showOn(d *scenario.Drill) bool {
	byHeader := s.byHeader[feature(d)]
	if len(d.Evidence) > 0 {
		byHeader = s.evidence[evidenceKey(d)].seen
	}
	return byHeader || s.byBody[feature(d)] || s.held[evidenceKey(d)] || s.passed[d.Family]
}
