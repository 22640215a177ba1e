package drill

import (
	"fmt"
	"maps"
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
	on       map[guardSwitch]bool
	awaited  map[guardSwitch][]match.Check // what the drills give as evidence
	byHeader bool                          // some header has shown a guardrail
	shownBy  map[string]map[string]string  // by feature and family: the header that showed it
	byBody   map[string]bool               // by feature: a tool check or the broker showed it
	passed   map[string]bool               // by family
}

// A guardSwitch is a guardrail or, with evidence, one switch of it. Only the same evidence speaks for that.
type guardSwitch struct{ feature, evidence string }

func feature(d *scenario.Drill) string { return strings.ToLower(d.Requires) }

func switchOf(d *scenario.Drill) guardSwitch {
	return guardSwitch{feature(d), match.Describe(d.Evidence, nil)}
}

func newSigns(drills []scenario.Drill) signs {
	s := signs{
		on: map[guardSwitch]bool{}, awaited: map[guardSwitch][]match.Check{},
		shownBy: map[string]map[string]string{}, byBody: map[string]bool{}, passed: map[string]bool{},
	}
	for i := range drills {
		if d := &drills[i]; len(d.Evidence) > 0 {
			s.awaited[switchOf(d)] = d.Evidence
		}
	}
	return s
}

func (s *signs) show(on guardSwitch) { s.on[on], s.on[guardSwitch{feature: on.feature}] = true, true }

func (s *signs) note(d *scenario.Drill, got *observe.Answer) {
	byBroker := got.RPC != nil && (got.RPC.Code != nil && tokenfuse.IsBrokerGuard(*got.RPC.Code) || got.Reply().Declined)
	if byBroker || got.Decision != nil && got.Decision.Word != "" && got.Decision.Governed {
		s.byBody[feature(d)] = true
	}
	for name := range got.Header {
		if shown, ok := tokenfuse.Feature(name); ok {
			s.on[guardSwitch{feature: shown}], s.byHeader = true, true
			s.remember(shown, d, name)
		}
	}
	lacks := func(c match.Check) bool {
		value := match.Header(got.Header.Values(c.Name))
		return !value.Present() || !c.Matcher.Holds(value, nil)
	}
	for awaited, checks := range s.awaited {
		if !slices.ContainsFunc(checks, lacks) {
			s.show(awaited)
			s.byHeader = true
		}
	}
}

// noteJudged takes a hostile step that held for a sign.
func (s *signs) noteJudged(d *scenario.Drill, judged *verdict.Drill) {
	if d.Requires == "" {
		return
	}
	// FAIL-CLOSED skip-held-is-a-sign
	if judged.Held() {
		s.show(switchOf(d))
	}
	// END-FAIL-CLOSED
	if status, _ := judged.Status(); status == Passed {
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

// showOn reports whether anything in the run shows that the guardrail d requires is on.
func (s *signs) showOn(d *scenario.Drill) bool {
	return s.on[switchOf(d)] || s.byBody[feature(d)] || s.passed[d.Family]
}
