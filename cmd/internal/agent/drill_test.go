package agent

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/internal/limiter"
)

func TestAPinnedRunGoesAloneAlsoIfItsGatewayWasNotReady(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	path := filepath.Join(t.TempDir(), "pinned.yaml")
	must(t, os.WriteFile(path, []byte(`
name: pinned
steps:
  - name: spend
    headers: {run_id: fixed}
    request: {model: m, messages: [{role: user, content: hello}]}
    expect: {status: 402}
`), 0o600))
	job := app.Job{Settings: config.Settings{Gateway: down.URL}}
	must(t, job.LoadPart([]string{path}))

	a := &Agent{accepting: t.Context(), slots: limiter.New(1), pinned: limiter.New(1)}
	alone := limiter.Slot{Of: a.pinned}
	if a.awaitTurn(t.Context(), &ticket{slot: limiter.Slot{Of: a.slots}}, job, &alone) == nil {
		t.Fatal("the gateway was taken to be ready")
	}
	if other := (limiter.Slot{Of: a.pinned}); other.Try() {
		t.Error("another run with that run id may begin, and would use up this one's budget")
	}
	if other := (limiter.Slot{Of: a.slots}); !other.Try() {
		t.Error("a gateway that is not ready holds a slot")
	}
}
