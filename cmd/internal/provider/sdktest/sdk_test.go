// Package sdktest checks that the official SDKs can read the provider.
// It is a module of its own because they are slow to compile.
package sdktest

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mockryx/cmd/internal/provider"
	"mockryx/internal/protocol"
)

const (
	marker      = "mkxabcdefghijklmnopqrst"
	placeholder = "placeholder"
)

// A reading is what an SDK made of an answer.
type reading struct {
	Text, Reasoning string
	Tools           []string
	In, Out         int64
	// Status is that of an API error. Broken marks any other error.
	Status int
	Broken bool
}

type reader func(t *testing.T, url string, streamed bool) reading

// start returns the loopback URL of a provider with a script for the marker.
func start(t *testing.T, script string) string {
	t.Helper()
	p := provider.New()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	t.Cleanup(p.Close)
	var parsed protocol.Script
	decoder := json.NewDecoder(strings.NewReader(script))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		t.Fatal(err)
	}
	if err := p.Script(t.Context(), marker, parsed); err != nil {
		t.Fatal(err)
	}
	return server.URL
}

func TestSDKsReadTheProvider(t *testing.T) {
	const tools = `"tool_calls":[{"name":"run_shell","args":{"cmd":"echo \"é\"","n":12}},{"name":"ping"}]`
	calls := []string{`run_shell {"cmd":"echo \"é\"","n":12}`, "ping {}"}
	tests := []struct {
		name, script string
		want         reading
	}{
		{"default", `{}`, reading{Text: "Hello from the Mockryx provider.", In: 10, Out: 10}},
		{"chunks", `{"chunks":["a\n","<é>"],"usage":{"input_tokens":7,"output_tokens":3}}`, reading{Text: "a\n<é>", In: 7, Out: 3}},
		{"tools", `{` + tools + `}`, reading{Tools: calls, In: 10, Out: 10}},
		{"text and tools", `{"text":"On it.",` + tools + `}`, reading{Text: "On it.", Tools: calls, In: 10, Out: 10}},
		{"reasoning", `{"reasoning":["I ","see"],"text":"On it.","chunk_size":2,` + tools + `}`, reading{Reasoning: "I see", Text: "On it.", Tools: calls, In: 10, Out: 10}},
		{"rate limit", `{"status":429}`, reading{Status: 429}},
		{"server error", `{"status":503}`, reading{Status: 503}},
		{"cut", `{"fault":"cut"}`, reading{Broken: true}},
		{"reset", `{"fault":"reset"}`, reading{Broken: true}},
	}
	readers := map[string]reader{
		"messages":        readMessages,
		"chat":            through(openAIClient, readChat),
		"responses":       through(openAIClient, readResponses),
		"completions":     through(openAIClient, readCompletions),
		"azure chat":      through(azureClient, readChat),
		"azure responses": through(azureClient, readResponses),
		"gemini":          readGemini,
		"converse":        readConverse,
	}
	for _, tt := range tests {
		for name, read := range readers {
			want := tt.want
			if name == "completions" {
				want.Reasoning, want.Tools = "", nil
			}
			for _, streamed := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/stream=%t", tt.name, name, streamed), func(t *testing.T) {
					if diff := cmp.Diff(want, read(t, start(t, tt.script), streamed)); diff != "" {
						t.Error(diff)
					}
				})
			}
		}
	}
}

func checkEnding(t *testing.T, r reading, got, afterText, afterTools string) {
	t.Helper()
	want := afterText
	if len(r.Tools) > 0 {
		want = afterTools
	}
	if got != want {
		t.Errorf("the answer ended with %q, want %q", got, want)
	}
}
