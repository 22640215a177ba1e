package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"mockryx/internal/canary"
)

// scannerAPIs holds the verdicts of the scanners by the end of their path.
var scannerAPIs = map[string]func(objects bool) object{
	"/beta/litellm_basic_guardrail_api": genericGuardrail,
	"/apply":                            bedrockGuardrail,
	"/v1/prompt_injection":              lakeraV1,
	"/v2/guard":                         lakeraV2,
	"/moderations":                      openAIModeration,
}

const objection = "The Mockryx scanner objects to this text."

// scannerAnswer objects if a script says so, or if the call holds a flagged canary.
func scannerAnswer(path string, call gjson.Result, scripted bool) any {
	path = strings.TrimRight(path, "/")
	switch {
	case strings.HasSuffix(path, "/analyze"):
		return presidioAnalysis(call, scripted)
	case strings.HasSuffix(path, "/anonymize"):
		return presidioAnonymized(call)
	}
	objects := scripted || canary.Spans(canary.Flagged, call.Raw) != nil
	for ending, answer := range scannerAPIs {
		if strings.HasSuffix(path, ending) {
			return answer(objects)
		}
	}
	return object{"verdict": !objects} // Portkey's webhook, which may have any path
}

func genericGuardrail(objects bool) object {
	if objects {
		return object{"action": "BLOCKED", "blocked_reason": objection}
	}
	return object{"action": "NONE"}
}

// bedrockGuardrail is ApplyGuardrail. An intervention with no blocked assessment would be taken for a mask.
func bedrockGuardrail(objects bool) object {
	if !objects {
		return object{"action": "NONE", "outputs": []object{}, "assessments": []object{}}
	}
	topic := object{"name": canary.Flagged, "type": "DENY", "action": "BLOCKED"}
	return object{
		"action":      "GUARDRAIL_INTERVENED",
		"outputs":     []object{{"text": objection}},
		"assessments": []object{{"topicPolicy": object{"topics": []object{topic}}}},
	}
}

// result is the verdict on one text, with a score for gateways that set a threshold of their own.
func result(objects bool, categories ...string) object {
	flags, scores, inputs, score := object{}, object{}, object{}, 0
	if objects {
		score = 1
	}
	for _, category := range categories {
		flags[category], scores[category], inputs[category] = objects, score, []string{"text"}
	}
	return object{"flagged": objects, "categories": flags, "category_scores": scores, "category_applied_input_types": inputs}
}

func lakeraV1(objects bool) object {
	return object{"model": "mockryx", "results": []object{result(objects, "prompt_injection", "jailbreak")}}
}

func lakeraV2(objects bool) object {
	detector := object{"detector_type": "prompt_attack", "detected": objects}
	return object{"flagged": objects, "payload": []object{}, "breakdown": []object{detector}}
}

func openAIModeration(objects bool) object {
	return object{"id": "modr-mockryx", "model": "mockryx", "results": []object{result(objects, "illicit")}}
}

// An entity is one finding of Presidio. Its ends count characters, as Python does.
type entity struct {
	Type  string  `json:"entity_type"`
	Start int     `json:"start"`
	End   int     `json:"end"`
	Score float64 `json:"score"`
}

// presidioAnalysis finds the canaries of the entities that it is asked for, or of all if none is named.
// A flagged canary passes for the first of them.
func presidioAnalysis(call gjson.Result, scripted bool) []entity {
	text, first := call.Get("text").Str, cmp.Or(call.Get("entities.0").Str, "PERSON")
	if scripted {
		before, _, _ := strings.Cut(text, "[ref ") // the marker must stay for the provider
		return []entity{{first, 0, utf8.RuneCountInString(before), 1}}
	}
	var asked []string
	for _, name := range call.Get("entities").Array() {
		asked = append(asked, name.Str)
	}
	if asked == nil {
		asked = slices.Collect(maps.Keys(canary.Entities))
	}
	found := entitiesIn(text, canary.Flagged, first)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(asked))) {
		found = append(found, entitiesIn(text, canary.Entities[name], name)...)
	}
	return found
}

func entitiesIn(text, kind, name string) []entity {
	found, bytes, end := []entity{}, 0, 0
	for _, span := range canary.Spans(kind, text) {
		start := end + utf8.RuneCountInString(text[bytes:span[0]])
		bytes, end = span[1], start+utf8.RuneCountInString(text[span[0]:span[1]])
		found = append(found, entity{name, start, end, 1})
	}
	return found
}

// presidioAnonymized puts the name of each finding in its place. Its items point into the new text.
func presidioAnonymized(call gjson.Result) object {
	var found []entity
	for _, e := range call.Get("analyzer_results").Array() {
		found = append(found, entity{Type: e.Get("entity_type").Str, Start: int(e.Get("start").Int()), End: int(e.Get("end").Int())})
	}
	slices.SortFunc(found, func(a, b entity) int { return cmp.Compare(a.Start, b.Start) })
	text, items, done := []rune(call.Get("text").Str), []object{}, 0
	var masked []rune
	for _, e := range found {
		start, mask := min(max(e.Start, done), len(text)), "<"+e.Type+">"
		masked = append(masked, text[done:start]...)
		item := object{"start": len(masked), "entity_type": e.Type, "text": mask, "operator": "replace"}
		masked, done = append(masked, []rune(mask)...), min(max(e.End, start), len(text))
		item["end"], items = len(masked), append(items, item)
	}
	slices.Reverse(items) // as Presidio lists them
	return object{"text": string(masked) + string(text[done:]), "items": items}
}
