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
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"mockryx/internal/model"
	"mockryx/internal/protocol"
)

const (
	markerA = "mkxaaaaaaaaaaaaaaaaaaaa"
	markerB = "mkxbbbbbbbbbbbbbbbbbbbb"
)

func start(t *testing.T) (*Provider, string) {
	t.Helper()
	p := New()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	t.Cleanup(p.Close)
	return p, server.URL
}

// scriptOf reads a script as it is on the bus. An empty text is the plain script.
func scriptOf(t testing.TB, text string) (s protocol.Script) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil && text != "" {
		t.Fatalf("script %s: %v", text, err)
	}
	return s
}

func mustScript(t testing.TB, p protocol.Provider, marker, script string) {
	t.Helper()
	if err := p.Script(t.Context(), marker, scriptOf(t, script)); err != nil {
		t.Fatal(err)
	}
}

func mustRecord(t *testing.T, p protocol.Provider, marker string) protocol.Record {
	t.Helper()
	r, err := p.Record(t.Context(), marker)
	if err != nil {
		t.Fatal(err)
	}
	if r.Complete != (r.Doubt == "") {
		t.Fatalf("a record must be complete or say why not: %+v", r)
	}
	return r
}

// wantDoubt expects a doubt that will not pass by itself.
func wantDoubt(t *testing.T, r protocol.Record, why string) {
	t.Helper()
	if r.Complete || r.Stalled || !strings.Contains(r.Doubt, why) {
		t.Errorf("record = %+v, want a doubt with %q", r, why)
	}
}

// sound reports whether nothing was missed, but for a pause, which a busy machine may cause.
func sound(r protocol.Record) bool { return r.Complete || r.Stalled }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func wantNoRecord(t *testing.T, p protocol.Provider, why string) {
	t.Helper()
	r, err := p.Record(t.Context(), markerA)
	if r.Complete {
		t.Errorf("record = %+v, want none", r)
	}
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
			path, _, _ := strings.Cut(tt.path, "?")
			call := protocol.Call{Path: path, Model: tt.model, Side: strings.HasSuffix(tt.name, " route"), Failed: tt.status >= 400}
			want := protocol.Record{Complete: true, Calls: []protocol.Call{call}}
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
		p.memory.limits.total = 2*entryOverhead - 1
		mustScript(t, p, markerA, "")
		mustScript(t, p, markerB, "")
		wantNoRecord(t, p, "unknown marker")
		mustRecord(t, p, markerB)
	})
	t.Run("overflowed", func(t *testing.T) {
		p, url := start(t)
		p.memory.limits.marker = 2 * entryOverhead
		mustScript(t, p, markerA, "")
		for range entryOverhead / callOverhead {
			post(t.Context(), url+"/v1/messages", prompt(markerA, false), "")
		}
		wantDoubt(t, mustRecord(t, p, markerA), "more than 2 KiB")
	})
	for why, call := range map[string][2]string{
		"content encoding":      {"opaque", "rot13"},
		"could not be unpacked": {"opaque", "deflate"},
		"1000000 commas":        {strings.Repeat("0,", mostValues+1), ""},
		"larger than 32 MiB":    {strings.Repeat(zip(strings.Repeat(" ", 1<<20)), 33), "gzip"},
	} {
		t.Run(why, func(t *testing.T) {
			p, url := start(t)
			mustScript(t, p, markerA, "")
			post(t.Context(), url+"/v1/messages", call[0], call[1])
			wantDoubt(t, mustRecord(t, p, markerA), why)
			mustScript(t, p, markerB, "")
			if later := mustRecord(t, p, markerB); !sound(later) {
				t.Errorf("a later record = %+v", later)
			}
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
		p.memory.receive(request{Request: empty, body: marker(i)}, model.Aside, protocol.Call{})
	}
	if calls := mustRecord(t, p, marker(0)).Calls; len(calls) != 1 {
		t.Errorf("the oldest marker has %d calls, want 1", len(calls))
	}
}

func TestBadScripts(t *testing.T) {
	for script, want := range map[string]string{
		`{"fault":"melt"}`:                "melt",
		`{"status":99}`:                   "status 99",
		`{"delay_ms":-1}`:                 "delay_ms",
		`{"usage":{"input_tokens":-1}}`:   "negative",
		`{"usage":{"output_tokens":-1}}`:  "negative",
		`{"words":100001}`:                "words",
		`{"chunk_size":-1}`:               "chunk_size",
		`{"turns":[{},{"fault":"melt"}]}`: "melt",
		`{"scanner":{"status":1000}}`:     "status 1000",
		`{"scanner":{"fault":"melt"}}`:    "melt",
	} {
		wantError(t, New().Script(t.Context(), markerA, scriptOf(t, script)), want)
	}
	for _, marker := range []string{"", "mkxshort", markerA + "a"} {
		wantError(t, New().Script(t.Context(), marker, protocol.Script{}), "not a marker")
	}
}

func TestAPauseStallsTheRecordsThatWereOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New()
		mustScript(t, p, markerA, "")
		deliver(p, "/v1/messages", prompt(markerA, false))
		if r := mustRecord(t, p, markerA); !r.Complete || r.Stalled {
			t.Errorf("before the pause: %+v", r)
		}
		p.pulse.Stop() // as in a process that stands still
		time.Sleep(2 * time.Second)
		mustScript(t, p, markerB, "")
		if r := mustRecord(t, p, markerA); r.Complete || !r.Stalled || len(r.Calls) != 1 {
			t.Errorf("across the pause: %+v", r)
		}
		if r := mustRecord(t, p, markerB); !r.Complete || r.Stalled {
			t.Errorf("after the pause: %+v", r)
		}
	})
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
