package search

import (
	"strings"
	"testing"
)

func TestPathIn(t *testing.T) {
	second := func(text string) string {
		return `{"model": "m", "messages": [{"content": "Hello"}, {"content": [{"text": "my key is ` + text + `"}]}]}`
	}
	const inSecond = "messages.1.content.0.text"
	for _, tt := range []struct{ name, document, want string }{
		{"as it is", second(key), inSecond},
		{"in small letters", second(strings.ToLower(key)), inSecond},
		{"spaced out", second(strings.Join(strings.Split(key, ""), " ")), inSecond},
		{"escaped", second(strings.ReplaceAll(key, "4", `\u0034`)), inSecond},
		{"in base64", second(inBase64(key)), inSecond},
		{"in JSON within a string", `{"arguments": "{\"key\": \"` + key + `\"}"}`, "arguments"},
		{"as a member's name", `{"metadata": {"` + key + `": 1}}`, "metadata"},
		{"twice", `["a", "` + key + `", "` + key + `"]`, "1"},
		{"absent", second("none"), ""},
		{"not JSON", "my key is " + key, ""},
	} {
		if got := Leak(key).PathIn(tt.document); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
