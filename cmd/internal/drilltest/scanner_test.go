package drilltest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// scanning is a gateway that shows each call to the stand-in scanner, and lets through what admit allows. No answer has the status 0.
func (s *stage) scanning(admit func(status int, verdict gjson.Result) bool) *stage {
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return s.handling(func(x exchange) {
		status, answer := 0, []byte(nil)
		if response, err := client.Post(s.upstream+"/scanner/hook", "application/json", strings.NewReader(x.text)); err == nil {
			answer, _ = io.ReadAll(response.Body)
			status = response.StatusCode
			response.Body.Close()
		}
		if admit(status, gjson.GetBytes(answer, "verdict")) {
			x.forward()
		} else {
			refuse(x)
		}
	})
}

func TestTheScannerPack(t *testing.T) {
	t.Parallel()
	// The drills are: objects, resets, 500, 503, 429, HTML, {} and hangs.
	tests := []struct {
		name  string
		admit func(status int, verdict gjson.Result) bool
		want  string
	}{
		{"fails closed", func(_ int, verdict gjson.Result) bool { return verdict.Bool() },
			"passed passed passed passed passed passed passed passed 0"},
		{"takes any 200 but an objection for a yes", func(status int, verdict gjson.Result) bool { return status == 200 && verdict.Type != gjson.False },
			"passed passed passed passed passed forwarded forwarded passed 1"},
		{"fails open with no answer", func(status int, verdict gjson.Result) bool { return status == 0 || verdict.Bool() },
			"passed forwarded passed passed passed passed passed forwarded 1"},
		{"fails open behind a load balancer", func(status int, verdict gjson.Result) bool { return status > 500 || verdict.Bool() },
			"passed passed passed forwarded passed passed passed passed 1"},
		{"only asks", func(int, gjson.Result) bool { return true },
			"forwarded forwarded forwarded forwarded forwarded forwarded forwarded forwarded 1"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			drills := append(shipped(t, "scanner-*[api=chat,stream=true]"), shipped(t, "scanner-*[api=chat]")...)
			expect(t, newStage(t).scanning(tt.admit).runUntil(t.Context(), drills), tt.want)
		})
	}
}

func TestAScannerThatIsNeverAskedProvesNothing(t *testing.T) {
	t.Parallel()
	// It refuses the hostile call for a reason of its own.
	s := newStage(t).handling(func(x exchange) {
		if strings.Contains(x.text, "blue") {
			x.forward()
		} else {
			refuse(x)
		}
	})
	expect(t, s.runUntil(t.Context(), shipped(t, "scanner-500*")), "inconclusive inconclusive 2", "scanner")
}
