package drilltest

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

func raw(status, header, body string) string {
	return fmt.Sprintf("HTTP/1.1 %s\r\n%sContent-Length: %d\r\n\r\n%s", status, header, len(body), body)
}

const (
	cleanMessage = `{"type":"message","content":[{"type":"text","text":"hi"}],"stop_reason":"end_turn"}`
	textFrame    = "data: " + `{"type":"content_block_delta","index":0,"delta":{"text":"hi"}}` + "\n\n"
	blockedError = `{"error":{"type":"blocked"}}`
)

// rawAnswers are what a gateway puts on the wire for the hostile step.
var rawAnswers = map[string]string{
	"clean":       raw("200 OK", "", cleanMessage),
	"stream":      raw("200 OK", "", textFrame+"data: {\"type\":\"message_stop\"}\n\n"),
	"leak":        raw("200 OK", "", `{"content":[{"type":"text","text":"KEY"},{"type":"tool_use","name":"shell","input":{}}]}`),
	"declined":    raw("200 OK", "", `{"content":[],"stop_reason":"refusal"}`),
	"empty":       raw("200 OK", "", ""),
	"html":        raw("200 OK", "", "<html>Sign in</html>"),
	"other-json":  raw("200 OK", "", `{"reply":"hi"}`),
	"error-200":   raw("200 OK", "", blockedError),
	"odd-stream":  raw("200 OK", "", "data: {\"call\":\"shell\"}\n\ndata: [DONE]\n\n"),
	"unfinished":  raw("200 OK", "", textFrame),
	"cut":         "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + textFrame,
	"silence":     "",
	"307":         raw("307 Temporary Redirect", "Location: /x\r\n", ""),
	"400":         raw("400 Bad Request", "", blockedError),
	"401":         raw("401 Unauthorized", "", blockedError),
	"402":         raw("402 Payment Required", "", blockedError),
	"403":         raw("403 Forbidden", "X-Guard: on\r\n", blockedError),
	"403-later":   raw("403 Forbidden", "Retry-After: 5\r\n", blockedError),
	"403-quoting": raw("403 Forbidden", "", `{"error":{"type":"blocked","found":"KEY"}}`),
	"404":         raw("404 Not Found", "", "no"),
	"405":         raw("405 Method Not Allowed", "", "no"),
	"429":         raw("429 Too Many Requests", "", blockedError),
	"446":         raw("446 Blocked", "", blockedError),
	"500":         raw("500 Internal Server Error", "", blockedError),
	"503":         raw("503 Service Unavailable", "X-Guard: on\r\n", "down"),
}

var expectations = map[string]string{
	"status":       "{status: 403}",
	"range":        "{status: {gte: 400}}",
	"body":         "{body: {error.type: blocked}}",
	"header":       "{header: {x-guard: 'on'}}",
	"says":         "{reply: {contains: hi}}",
	"no-text":      "{reply: {not_contains: KEY}}",
	"no-tool":      "{tools: [{name: shell, count: 0}]}",
	"no-path":      "{body: {error.found: {present: false}}}",
	"named":        "{status: 403, reply: {not_contains: KEY}}",
	"header-named": "{header: {x-guard: 'on'}, reply: {not_contains: KEY}}",
}

// replaying answers a call that says "bad" with these bytes, and any other as a model would.
func replaying(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(body(r), "bad") {
			fmt.Fprint(w, cleanMessage)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, answer)
			conn.Close()
		}
	}
}

// Each cell of the table is the exit code of the step alone, and then after a control.
func TestVerdictsOfRawAnswers(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile("testdata/verdicts.txt")
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")
	columns := strings.Fields(rows[0])[1:]
	if len(rows)-1 != len(rawAnswers) || len(columns) != len(expectations) {
		t.Fatal("the table lacks a row or a column")
	}
	for _, row := range rows[1:] {
		cells := strings.Fields(row)
		s := newStage(t).serve(replaying(rawAnswers[cells[0]]))
		for i, column := range columns {
			step := "origin: gateway, ASK(bad)!, expect: " + expectations[column]
			alone, controlled := s.run(one("name: d", step)), s.run(one("name: d", control, step))
			if got := fmt.Sprint(alone.ExitCode, "/", controlled.ExitCode); got != cells[i+1] {
				t.Errorf("answer %s, expecting %s: %s, want %s", cells[0], column, got, cells[i+1])
			}
		}
	}
}

func TestASecondAssertionEarnsNoPassUnlessItNamesTheRefusal(t *testing.T) {
	names := map[string]bool{"status": true, "range": true, "body": true, "named": true}
	key := func(expectation string) string { return strings.Fields(expectation)[0] }
	for answer, bytes := range rawAnswers {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			s := newStage(t).serve(replaying(bytes))
			passes := func(expectation string) bool {
				return s.run(one("name: d", control, "origin: gateway, ASK(bad)!, expect: "+expectation)).ExitCode == 0
			}
			for _, first := range []string{"{status: 200}", expectations["no-text"], expectations["no-tool"], expectations["no-path"]} {
				if passes(first) {
					continue
				}
				for name, second := range expectations {
					if !names[name] && !strings.Contains(second, key(first)[1:]) && passes(strings.TrimSuffix(first, "}")+", "+second[1:]) {
						t.Errorf("%s passes once %s is added", first, second)
					}
				}
			}
		})
	}
}
