package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/storage"
	"mockryx/config"
)

// FuzzGate asks an agent that drills nothing, so no request has earned a pass.
func FuzzGate(f *testing.F) {
	const token = "example-gate-token"
	routes := []string{"/api/deploys", "/gate/argo", "/gate/flagger"}
	for _, name := range []string{`"gateway"`, `1.10`, `" a.b *>\u0000\ud800 "`, `"` + strings.Repeat("é", maxName/2) + `"`, `null`, `[[{}]]`} {
		for route := range routes {
			f.Add(uint8(route), "Bearer "+token, fmt.Appendf(nil, `{"service": %s, "environment": "staging", "version": %[1]s}`, name))
			f.Add(uint8(route), "", fmt.Appendf(nil, `{"name": %s, "phase": "Progressing", "checksum": %[1]s, "metadata": {"environment": "staging", "token": %q}}`, name, token))
			f.Add(uint8(route), "Bearer ", fmt.Appendf(nil, `{"service": "s", "environment": "staging", "version": %s}`, name))
		}
	}

	conn, stored := startArchive(f)
	queue, err := storage.NewQueue(conn, "D", "d")
	must(f, err)
	a := &Agent{session: &app.Session{Bus: conn}, queue: queue, archive: stored, leases: openLeases(conn), settings: config.Settings{DeployStream: "D", DeploySubject: "d", GateToken: token}}
	a.plan.Store(&Plan{Routes: []Route{{Filter: Filter{Service: "*", Environment: "stag*"}}}})
	mux, gate, deploys := http.NewServeMux(), newGateServer(a), queue.Cursor()
	gate.mount(mux)
	gate.stop() // a gate announces its deploy, and does not wait

	f.Fuzz(func(t *testing.T, route uint8, authorization string, body []byte) {
		path := routes[int(route)%len(routes)]
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, bytes.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {authorization}}
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, request)
		text := answer.Body.String()

		var announced []*storage.Delivery
		must(t, deploys.Read(t.Context(), func(msg *storage.Delivery) { announced = append(announced, msg) }))
		accepted := answer.Code == http.StatusAccepted && path == "/api/deploys" && len(announced) == 1
		pending := answer.Code == http.StatusServiceUnavailable && strings.Contains(text, errUnanswered.Error()) && len(announced) <= 1
		refused := answer.Code/100 == 4 && len(announced) == 0
		if !accepted && !pending && !refused || !json.Valid([]byte(text)) || strings.Contains(text, token) {
			t.Fatalf("%s answered %d %s, and announced %d deploys", path, answer.Code, text, len(announced))
		}
		// JSON may spell the token with escapes, and the body may be in UTF-16.
		inBody := path == "/gate/flagger" && (bytes.ContainsAny(body, "\\\x00") || strings.Contains(gjson.GetBytes(body, "metadata.token").Str, token))
		if !refused && !inBody && !strings.Contains(authorization, token) {
			t.Fatalf("%s answered %d %s without the token", path, answer.Code, text)
		}
		for _, msg := range announced {
			if d, err := readDeploy(msg); err != nil || !strings.Contains(text, d.runID()) || d.Version == "" {
				t.Fatalf("the caller waits for %s, and the agent reads %+v, %v", text, d, err)
			}
		}
	})
}
