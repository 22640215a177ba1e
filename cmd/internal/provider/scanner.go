package provider

import (
	"cmp"
	"net/http"
	"strings"

	"mockryx/internal/model"
	"mockryx/internal/protocol"

	"github.com/tidwall/gjson"
)

// An object is free-form JSON.
type object = map[string]any

func isScanner(path string) bool { return strings.HasPrefix(path+"/", "/scanner/") }

// serveScanner records no leak: to be shown a secret is a scanner's job.
func (p *Provider) serveScanner(w http.ResponseWriter, r *http.Request) {
	arrived, err := p.readRequest(w, r)
	script := p.memory.scan(arrived.markers(), strings.TrimRight(r.URL.Path, "/"))
	arrived.release() // the script may hang
	if err != nil {
		// To approve what it has not read would make a leak of ours look like the gateway's. The miss keeps the refusal from being a pass.
		p.memory.miss(err)
		script = protocol.Scanner{Flag: true}
	}
	if p.disrupt(w, r, model.Turn{Fault: script.Fault}) {
		return
	}
	status := max(script.Status, http.StatusOK)
	switch {
	case script.Body != nil && gjson.Valid(*script.Body):
		w.Header().Set("Content-Type", "application/json")
		fallthrough
	case script.Body != nil:
		w.WriteHeader(status)
		_, _ = w.Write([]byte(*script.Body))
	case status >= http.StatusBadRequest:
		send(w, model.JSON(status, object{"error": "The Mockryx scanner was scripted to fail."}))
	case gjson.Get(arrived.body, "analyzer_results.0").Exists() && !gjson.Get(arrived.body, "analyzer_results.0.start").Exists():
		// As Presidio's anonymizer does. To take it would turn a gateway's refusal into a leak.
		send(w, model.JSON(http.StatusUnprocessableEntity, object{"error": "A result has no start."}))
	default:
		send(w, model.JSON(status, scannerAnswer(r.URL.Path, gjson.Parse(arrived.body), script.Flag)))
	}
}

// scan counts a scanner's call for its markers, and returns the last script among them.
func (m *memory) scan(markers []string, path string) (script protocol.Scanner) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, marker := range markers {
		if e, known := m.entries.Get(marker); known && e.script.Scanner != nil && cmp.Or(e.script.Scanner.Path, path) == path {
			e.scans++
			script = *e.script.Scanner
		}
	}
	return script
}
