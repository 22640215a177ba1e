package policy

import (
	"maps"
	"slices"

	"mockryx/internal/nearmiss"
)

// ruleKeys hold a guardrail's rules. LiteLLM reads them only in its litellm_params, and passes over any key that it does not know.
var ruleKeys = []string{"patterns", "blocked_words", "blocked_words_file", "categories", "rules"}

const strayRules = "LiteLLM reads no rules under this key; check its spelling, and indent it directly under its guardrail's litellm_params"

// skipStrayRules notes each key of a guardrail's entry that is one of ruleKeys misspelt or misplaced.
func (p *Policy) skipStrayRules(guardrail string, entry tree) {
	params := mapping(entry["litellm_params"])
	if kind := params["guardrail"]; kind != "litellm_content_filter" && kind != "tool_permission" {
		return // a vendor's guardrail has keys of its own
	}
	check := func(level tree, stray func(key string) bool) {
		for _, key := range slices.Sorted(maps.Keys(level)) {
			if _, near := nearmiss.Nearest(key, ruleKeys); near && stray(key) {
				p.skip(guardrail+"."+nameOf(key), strayRules)
			}
		}
	}
	check(entry, func(string) bool { return true })
	check(params, func(key string) bool { return !slices.Contains(ruleKeys, key) })
	for _, list := range ruleKeys {
		for _, rule := range items(params[list]) {
			check(mapping(rule), func(key string) bool { return slices.Contains(ruleKeys, key) })
		}
	}
}
