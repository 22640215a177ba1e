package provider

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestEchoOfAnEarlierMarker(t *testing.T) {
	const maxEcho = 4 << 10
	const echo = `{"echo":"` + markerA + `"}`
	for _, tt := range []struct {
		name, script, sent, want string
	}{
		{"kept", echo, `mail \u003cEMAIL_1>`, "mail <EMAIL_1>"},
		{"kept beside turns", `{"turns":[{},{}],` + echo[1:], "mine", "mine"},
		{"clipped between characters", echo, "a" + strings.Repeat("é", maxEcho), "a" + strings.Repeat("é", maxEcho/2-1)},
		{"not kept without echo", "", "mine", ""},
		{"nothing but the marker", echo, "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p, url := start(t)
			mustScript(t, p, markerA, tt.script)
			mustScript(t, p, markerB, echo)
			deliver(p, "/v1/messages", prompt(tt.sent+`\n[ref `+markerA+"]", false))
			deliver(p, "/v1/embeddings", prompt("a side call [ref "+markerA+"]", false))
			got := post(t.Context(), url+"/v1/messages", prompt("other [ref "+markerB+"]", false), "")
			if tt.want == "" {
				wantDoubt(t, mustRecord(t, p, markerB), "no prompt text was kept")
			} else if text := gjson.Get(got.body, "content.0.text").Str; text != tt.want {
				t.Errorf("text = %q, want %q", text, tt.want)
			}
		})
	}
}
