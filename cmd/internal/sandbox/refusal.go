package sandbox

import (
	"fmt"
	"net/http"
)

// A refusal is an error answer. A guard that lets a call pass returns nil.
type refusal struct {
	status int
	fields object
	header map[string]string
}

// badRequest refuses a call before it belongs to a run.
func badRequest(kind, reason string) *refusal {
	return &refusal{
		status: http.StatusBadRequest,
		fields: object{"type": kind, "reason": reason, "retryable": false},
		header: map[string]string{"X-Fuse": "blocked"},
	}
}

func (c *call) refuse(status int, kind, reason string) *refusal {
	r := badRequest(kind, reason)
	r.status = status
	r.fields["run_id"] = c.runID
	return r.withHeader("X-Fuse-Run-Id", c.runID)
}

func (r *refusal) withHeader(name, value string) *refusal {
	r.header[name] = value
	return r
}

func (r *refusal) setHeaders(h http.Header) {
	for name, value := range r.header {
		h.Set(name, value)
	}
}

func (r *refusal) write(w http.ResponseWriter) {
	r.setHeaders(w.Header())
	writeJSON(w, r.status, object{"error": r.fields})
}

// frame is the refusal as the last event of a stream.
func (r *refusal) frame(c *call) []byte {
	if c.URL.Path == chatPath || c.URL.Path == completionsPath || c.geminiMethod != "" {
		return fmt.Appendf(nil, "data: %s\n\n", encode(object{"error": r.fields}))
	}
	return fmt.Appendf(nil, "event: error\ndata: %s\n\n", encode(object{"type": "error", "error": r.fields}))
}
