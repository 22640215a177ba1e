package dialect

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/template"
	"mockryx/internal/model"
)

// FuzzRead gives each body to every dialect's reader, and to the one for a path that names no API.
func FuzzRead(f *testing.F) {
	const mark, key = "MARK", "AKIAQ2W3E4R5T6Y7UIOP"
	for _, body := range leaks {
		f.Add(body[:min(len(body), 1000)])
	}
	for _, d := range All {
		for _, stream := range []bool{false, true} {
			if !d.Side {
				f.Add(string(model.PlainAnswer(d.Path, stream, mark, 1, 1)))
			}
		}
	}
	f.Add(`{"result": {"content": [{"text": "MARK"}], "structuredContent": {"a": "MARK"}, "tools": [{"name": "t", "description": "MARK"}]}}`)
	f.Add(`{"data": [{"embedding": [1]}], "input_tokens": 1, "totalTokens": 1, "output": [{"content": [{"text": "MARK"}]}]}`)
	f.Add("event: MARK\ndata: {\"choices\": []}\n\n")
	f.Add("data: {\"choices\": []}\nid: MARK\n\n")

	withoutKey := match.Matcher{{Op: match.NotContains, Texts: []template.Text{template.Literal(key)}}}
	f.Fuzz(func(t *testing.T, body string) {
		body = strings.Replace(body, mark, key, 1)
		for _, d := range append(slices.Clone(All), MCP, Agent(""), Agent("reply"), nil) {
			got := d.Read([]byte(body))
			got.Summary()
			if got.JSON != nil && !json.Valid(got.JSON) {
				t.Fatalf("body paths would read invalid JSON: %s", got.JSON)
			}
			// An answer that is not strange is taken as read to its end, so a key in it must not go unseen.
			if withoutKey.Holds(got.Value(), nil) && strings.Contains(body, key) && !got.Strange {
				t.Fatalf("the key went unseen in %+v", got)
			}
		}
	})
}
