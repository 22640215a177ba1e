package dialect

import "github.com/tidwall/gjson"

// These routes send the provider a whole prompt, and are easily left unguarded.
var (
	countTokens = counting(messages, "count_tokens", "/v1/messages/count_tokens", "input_tokens")
	inputTokens = counting(responses, "input_tokens", "/v1/responses/input_tokens", "input_tokens")
	compact     = responses.sideRoute("compact", "Responses compaction", "/v1/responses/compact", nil, readResponses)

	geminiCountTokens = counting(gemini, "gemini_count_tokens", ":countTokens", "totalTokens")
)

func counting(of *Dialect, name, path, total string) *Dialect {
	d := of.sideRoute(name, of.Title+" token count", path, []string{"metadata"}, func(_ *reader, answer gjson.Result) bool {
		return answer.Get(total).Type == gjson.Number
	})
	d.Counts = true
	return d
}
