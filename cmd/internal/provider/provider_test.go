package provider

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

const (
	markerA = "mkxaaaaaaaaaaaaaaaaaaaa"
	markerB = "mkxbbbbbbbbbbbbbbbbbbbb"
)

// A witness is a Provider or a Remote.
type witness interface {
	Script(ctx context.Context, marker string, script []byte) error
	Record(ctx context.Context, marker string) ([]byte, error)
}

func start(t *testing.T) (*Provider, string) {
	t.Helper()
	p := New()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	t.Cleanup(p.Close)
	return p, server.URL
}

func mustScript(t *testing.T, w witness, marker, script string) {
	t.Helper()
	if err := w.Script(t.Context(), marker, []byte(script)); err != nil {
		t.Fatal(err)
	}
}

func mustRecord(t *testing.T, w witness, marker string) (r record) {
	t.Helper()
	data, err := w.Record(t.Context(), marker)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &r); err != nil || r.Calls == nil {
		t.Fatalf("record %s: %v", data, err)
	}
	return r
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func wantNoRecord(t *testing.T, w witness, why string) {
	t.Helper()
	_, err := w.Record(t.Context(), markerA)
	wantError(t, err, why)
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func post(ctx context.Context, url, body, encoding string) reply {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	request.Header.Set("Content-Encoding", encoding)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(data), err}
}

func prompt(text string, stream bool) string {
	return fmt.Sprintf(`{"model":"m1","stream":%t,"messages":[{"role":"user","content":"%s"}]}`, stream, text)
}

func zip(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestMarkedCallsAreRecorded(t *testing.T) {
	plain := prompt(markerA, false)
	tests := []struct {
		name, path, body string
		gzip             bool
		model            string
		status           int
	}{
		{"plain", "/v1/messages", plain, false, "m1", 200},
		{"prefix and query", "/ok/v1/chat/completions?x=1", plain, false, "m1", 200},
		{"twice in one call", "/v1/messages", prompt(markerA+markerA, false), false, "m1", 200},
		{"capitals", "/v1/messages", prompt(strings.ToUpper(markerA), false), false, "m1", 200},
		{"escaped", "/v1/messages", prompt(`\u006Dk\u0078`+markerA[3:], false), false, "m1", 200},
		{"escaped twice", "/v1/messages", prompt(`\\u006dk\u005cu0078`+markerA[3:], false), false, "m1", 200},
		{"behind a stray prefix", "/v1/messages", prompt("mkx"+markerA, false), false, "m1", 200},
		{"in the URL", "/v1/messages?q=%6d" + markerA[1:], "{}", false, "", 200},
		{"not JSON", "/v1/messages", "<" + markerA, false, "", 200},
		{"gzip", "/v1/messages", plain, true, "m1", 200},
		{"a side route", "/v1/moderations", plain, false, "m1", 200},
		{"an unknown route", "/v1/other", plain, false, "m1", 400},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			p, url := start(t)
			mustScript(t, p, markerA, "")
			sent, encoding := tt.body, ""
			if tt.gzip {
				sent, encoding = zip(sent), "gzip"
			}
			if got := post(t.Context(), url+tt.path, sent, encoding); got.status != tt.status {
				t.Errorf("answer = %+v, want status %d", got, tt.status)
			}
			want := record{Calls: []call{{Path: tt.path, Model: tt.model, Body: tt.body, Side: strings.HasSuffix(tt.name, " route"), Failed: tt.status >= 400}}}
			if diff := cmp.Diff(want, mustRecord(t, p, markerA)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSeveralMarkers(t *testing.T) {
	p, url := start(t)
	mustScript(t, p, markerA, `{"text":"first"}`)
	mustScript(t, p, markerB, `{"text":"last"}`)
	got := post(t.Context(), url+"/v1/messages", prompt(markerA+" "+markerB, false), "")
	if text := gjson.Get(got.body, "content.0.text").Str; text != "last" {
		t.Errorf("text = %q, want the last marker's", text)
	}
	mustScript(t, p, markerA, "")
	for _, marker := range []string{markerA, markerB} {
		if calls := mustRecord(t, p, marker).Calls; len(calls) != 1 {
			t.Errorf("%s has %d calls, want 1", marker, len(calls))
		}
	}
}

func TestForgettingIsNeverSilent(t *testing.T) {
	t.Run("never scripted", func(t *testing.T) {
		p, url := start(t)
		post(t.Context(), url+"/v1/messages", prompt(markerA, false), "")
		wantNoRecord(t, p, "unknown marker")
	})
	t.Run("evicted", func(t *testing.T) {
		p := New()
		p.memory.limits.total = entryOverhead
		mustScript(t, p, markerA, "")
		mustScript(t, p, markerB, "")
		wantNoRecord(t, p, "unknown marker")
		mustRecord(t, p, markerB)
	})
	t.Run("overflowed", func(t *testing.T) {
		p, url := start(t)
		p.memory.limits.marker = 2 * entryOverhead
		mustScript(t, p, markerA, "")
		post(t.Context(), url+"/v1/messages", prompt(markerA+strings.Repeat(" ", entryOverhead), false), "")
		post(t.Context(), url+"/v1/messages", prompt(markerA, false), "")
		wantNoRecord(t, p, "incomplete")
	})
	for why, call := range map[string][2]string{
		"content encoding":      {"opaque", "rot13"},
		"could not be unpacked": {"opaque", "deflate"},
		"without a marker":      {"unmarked", ""},
		"1000000 commas":        {strings.Repeat("0,", mostValues+1), ""},
		"larger than 32 MiB":    {strings.Repeat(zip(strings.Repeat(" ", 1<<20)), 33), "gzip"},
	} {
		t.Run(why, func(t *testing.T) {
			p, url := start(t)
			mustScript(t, p, markerA, "")
			post(t.Context(), url+"/v1/messages", call[0], call[1])
			wantNoRecord(t, p, why)
			mustScript(t, p, markerB, "")
			mustRecord(t, p, markerB)
		})
	}
}

func TestManyMarkersInFlight(t *testing.T) {
	p := New()
	marker := func(i int) string {
		return "mkx" + strings.Map(func(r rune) rune { return r - '0' + 'a' }, fmt.Sprintf("%020d", i))
	}
	empty := httptest.NewRequest(http.MethodPost, "/", nil)
	for i := range 20_000 {
		mustScript(t, p, marker(i), `{"seek": [{"text": "shell_exec"}]}`)
		p.memory.receive(request{empty, marker(i)}, call{}, aside)
	}
	if calls := mustRecord(t, p, marker(0)).Calls; len(calls) != 1 {
		t.Errorf("the oldest marker has %d calls, want 1", len(calls))
	}
}

func TestBadScripts(t *testing.T) {
	for script, want := range map[string]string{
		`{"txet":"a"}`:                           "txet",
		`{"fault":"melt"}`:                       "melt",
		`{"status":99}`:                          "status 99",
		`{"delay_ms":-1}`:                        "delay_ms",
		`{"usage":{"input_tokens":-1}}`:          "negative",
		`{"tool_calls":[{}]}`:                    "no name",
		`{"tool_calls":[{"name":"a","args":1}]}`: "args",
		`{"words":100001}`:                       "words",
		`{"chunk_size":-1}`:                      "chunk_size",
		`{"echo":"me"}`:                          "not a marker",
		`{"structured":[]}`:                      "structured",
		`{"tools":[{}]}`:                         "no name",
		`{"turns":[{},{"txet":"a"}]}`:            "turn 2",
		`{"turns":[{"turns":[{}]}]}`:             "cannot have",
		`{"turns":[{"seek":[{"text":"a"}]}]}`:    "cannot have",
		`{"turns":[{}],"status":503}`:            "never play",
		`{} {}`:                                  "follows",
	} {
		wantError(t, New().Script(t.Context(), markerA, []byte(script)), want)
	}
	for _, marker := range []string{"", "mkxshort", markerA + "a"} {
		wantError(t, New().Script(t.Context(), marker, nil), "does not match")
	}
}

func TestWaitingCallsAreRecordedAndReleased(t *testing.T) {
	for _, script := range []string{`{"fault":"hang"}`, `{"delay_ms":200000}`} {
		for _, ender := range []string{"caller", "Close"} {
			t.Run(script+" ended by "+ender, func(t *testing.T) {
				p := New()
				server := httptest.NewServer(p)
				defer server.Close() // waits for the handler to return
				mustScript(t, p, markerA, script)
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				done := make(chan reply, 1)
				go func() { done <- post(ctx, server.URL+"/v1/messages", prompt(markerA, false), "") }()
				for deadline := time.Now().Add(time.Minute); len(mustRecord(t, p, markerA).Calls) == 0; time.Sleep(time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatal("the waiting call was not recorded")
					}
				}
				map[string]func(){"caller": leave, "Close": p.Close}[ender]()
				if got := <-done; got.err == nil {
					t.Errorf("answer = %+v, want none", got)
				}
			})
		}
	}
}

func TestHealth(t *testing.T) {
	_, url := start(t)
	response, err := http.Get(url + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("status = %d, want 200", response.StatusCode)
	}
}
