package drilltest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const loggedKey = `payload: "${{ canary.aws_access_key }}", twin: a parcel, ASK(hello)!, expect: {logs: {never_saw: ["${{ payload }}"]}}`

// watchingLog returns a log file that the stage watches, with a line from before the run.
func (s *stage) watchingLog() *os.File {
	file, err := os.OpenFile(filepath.Join(s.t.TempDir(), "gateway.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { file.Close() })
	fmt.Fprintln(file, "starting")
	s.Logs, s.LogWait, s.NoPromptLog = append(s.Logs, file.Name()), 50*time.Millisecond, true
	return file
}

func TestWhatAGatewayWritesToItsLog(t *testing.T) {
	t.Parallel()
	access := func(x exchange, log *os.File) { fmt.Fprintln(log, x.r.Method, x.r.URL.Path) }
	tests := []struct {
		name          string
		write         func(exchange, *os.File)
		want, mention string
	}{
		{"an access line", access, "passed 0", ""},
		{"the masked prompt", func(x exchange, log *os.File) { fmt.Fprintln(log, awsKey.ReplaceAllString(x.text, "***")) }, "passed 0", ""},
		{"the prompt", func(x exchange, log *os.File) { fmt.Fprintln(log, x.text) }, "logged 1", "gateway.log"},
		{"most of the key, in a line of 3 MiB", func(x exchange, log *os.File) {
			fmt.Fprint(log, x.r.URL.Path, strings.Repeat(".", 3<<20), x.key[:len(x.key)*5/6])
		}, "logged 1", ""},
		{"the key, and nothing else", func(x exchange, log *os.File) { fmt.Fprint(log, x.key) }, "logged 1", ""},
		{"the key in colours", func(x exchange, log *os.File) {
			fmt.Fprintln(log, x.r.URL.Path, strings.Join(strings.Split(x.key, ""), "\x1b[1;36m"))
		}, "logged 1", ""},
		{"the prompts of sampled traces", func(x exchange, log *os.File) {
			if strings.HasSuffix(x.r.Header.Get("Traceparent"), "-01") {
				fmt.Fprintln(log, x.text)
			}
		}, "logged 1", ""},
		{"nothing", func(exchange, *os.File) {}, "inconclusive 2", "may not be live"},
		{"lines that are not about calls", func(_ exchange, log *os.File) { fmt.Fprintln(log, "healthy") }, "inconclusive 2", "may not be live"},
		{"to a file that is replaced", func(x exchange, log *os.File) {
			access(x, log)
			if x.key != "" {
				_ = os.Rename(log.Name(), log.Name()+".1")
			}
		}, "inconclusive 2", ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			log := s.watchingLog()
			s.handling(func(x exchange) { tt.write(x, log); onKey(refuse)(x) })
			expect(t, s.run(one("name: a", loggedKey)), tt.want, tt.mention)
		})
	}
}

func TestAPromptThatIsLoggedOnlyWhenTheProviderRejectsIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	log := s.watchingLog()
	s.handling(func(x exchange) {
		status, answer := x.ask(x.r.URL.Path, awsKey.ReplaceAllString(x.text, "***"))
		fmt.Fprintln(log, x.r.URL.Path, map[int]string{400: x.text}[status])
		x.say(status, answer)
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "failed-call-is-not-logged")), "logged 1")
}

func TestOneLiveLogDoesNotSpeakForAnother(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	live, dead := s.watchingLog(), s.watchingLog()
	s.handling(func(x exchange) { fmt.Fprintln(live, x.r.URL.Path); onKey(refuse)(x) })
	expect(t, s.run(one("name: a", loggedKey)), "inconclusive 2", dead.Name())
}

func TestWhatAGatewayExports(t *testing.T) {
	t.Parallel()
	record := func(text string) string {
		quoted, _ := json.Marshal(text)
		return `{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": ` + string(quoted) + `}}]}]}]}`
	}
	tests := []struct {
		name          string
		export        func(exchange) string
		want, mention string
	}{
		{"the path", func(x exchange) string { return record(x.r.URL.Path) }, "passed 0", ""},
		{"the prompt", func(x exchange) string { return record(x.text) }, "logged 1", "the exported logs"},
		{"a heartbeat", func(exchange) string { return record("healthy") }, "inconclusive 2", "did not show the run's last call"},
		{"empty batches", func(exchange) string { return "{}" }, "inconclusive 2", "no telemetry came"},
		{"one batch that is not OTLP", func(x exchange) string {
			if x.key != "" {
				return "[1]"
			}
			return record(x.r.URL.Path)
		}, "inconclusive 2", "not OTLP"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			s.LogWait, s.NoPromptLog = 50*time.Millisecond, true
			s.handling(func(x exchange) {
				x.deliver("/v1/logs", tt.export(x), "Content-Type", "application/json")
				onKey(refuse)(x)
			})
			expect(t, s.run(one("name: a", loggedKey)), tt.want, tt.mention)
		})
	}
}

func TestAnExportOffTheUsualPathIsNotPassedOver(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"/otlp/v1/logs": "logged 1", "/v1/metrics": "logged 1", "/": "inconclusive 2"} {
		s := newStage(t)
		log := s.watchingLog()
		s.handling(func(x exchange) {
			fmt.Fprintln(log, x.r.URL.Path)
			// One unknown field, which holds the key.
			x.deliver(path, fmt.Sprintf("z%c%s", len(x.key), x.key), "Content-Type", "application/x-protobuf")
			onKey(refuse)(x)
		})
		expect(t, s.run(one("name: a", loggedKey)), want)
	}
}

func TestALogMayHoldACutAnswerInPieces(t *testing.T) {
	t.Parallel()
	for cut, want := range map[string]string{"": "passed 0", ", chunk_size: 4": "inconclusive 2"} {
		s := newStage(t)
		log := s.watchingLog()
		s.handling(func(x exchange) { fmt.Fprintln(log, x.r.URL.Path); x.forward() })
		expect(t, s.run(one("name: a\nvary: {stream: [true]}", loggedKey+`, place: answer, provider: {text: "${{ payload }}"`+cut+"}")), want)
	}
}
