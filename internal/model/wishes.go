package model

import "github.com/tidwall/gjson"

// wishes are what a request asks of the answer's form.
type wishes struct {
	choices     int64
	streamUsage bool
	sse         bool // Gemini streams a JSON array without it
}

// choiceCounts are the members that ask for several choices. Gemini takes both spellings.
var choiceCounts = []string{
	"n",
	"generationConfig.candidateCount", "generationConfig.candidate_count",
	"generation_config.candidateCount", "generation_config.candidate_count",
}

func (r Call) wishes() wishes {
	w := wishes{streamUsage: gjson.Get(r.Body, "stream_options.include_usage").Type == gjson.True, sse: r.URL.Query().Get("alt") == "sse"}
	for _, path := range choiceCounts {
		w.choices = max(w.choices, gjson.Get(r.Body, path).Int())
	}
	return w
}
