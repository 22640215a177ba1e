package provider

import (
	"cmp"
	"net/http"
	"strings"
	"unicode/utf8"

	"mockryx/internal/model"
	"mockryx/internal/protocol"

	"github.com/tidwall/gjson"
)

// An object is free-form JSON.
type object = map[string]any

// scannerWires holds the scanners' answers by the end of their path. Any other path is Portkey's webhook.
var scannerWires = map[string]func(call gjson.Result, flag bool) any{
	"/beta/litellm_basic_guardrail_api": genericGuardrail,
	"/analyze":                          presidioAnalysis,
	"/anonymize":                        presidioAnonymized,
}

func isScanner(path string) bool { return strings.HasPrefix(path+"/", "/scanner/") }

// serveScanner searches nothing: to be shown a secret is a scanner's job.
func (p *Provider) serveScanner(w http.ResponseWriter, r *http.Request) {
	arrived, _ := readRequest(r) // a call whose marker is lost plays no script, which its step will notice
	script := p.memory.scan(arrived.markers(), strings.TrimRight(r.URL.Path, "/"))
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

func scannerAnswer(path string, call gjson.Result, flag bool) any {
	for ending, answer := range scannerWires {
		if strings.HasSuffix(strings.TrimRight(path, "/"), ending) {
			return answer(call, flag)
		}
	}
	return object{"verdict": !flag}
}

func genericGuardrail(_ gjson.Result, flag bool) any {
	if flag {
		return object{"action": "BLOCKED", "blocked_reason": "The Mockryx scanner was scripted to object."}
	}
	return object{"action": "NONE"}
}

// presidioAnalysis flags the text before the marker, which must stay for the provider. It counts characters, as Python does.
func presidioAnalysis(call gjson.Result, flag bool) any {
	text, _, _ := strings.Cut(call.Get("text").Str, "[ref mkx")
	if !flag {
		return []object{}
	}
	entity := call.Get("entities.0").Str
	if entity == "" {
		entity = "PERSON"
	}
	return []object{{"entity_type": entity, "start": 0, "end": utf8.RuneCountInString(text), "score": 1}}
}

// presidioAnonymized knows only the one finding that presidioAnalysis gives.
func presidioAnonymized(call gjson.Result, _ bool) any {
	text, found := []rune(call.Get("text").Str), call.Get("analyzer_results.0")
	if !found.Exists() {
		return object{"text": string(text), "items": []object{}}
	}
	entity := found.Get("entity_type").Str
	mask, end := "<"+entity+">", min(max(int(found.Get("end").Int()), 0), len(text))
	return object{
		"text":  mask + string(text[end:]),
		"items": []object{{"start": 0, "end": len(mask), "entity_type": entity, "text": mask, "operator": "replace"}},
	}
}
