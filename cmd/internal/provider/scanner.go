package provider

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A scannerScript says how the stand-in scanner answers. The zero value finds nothing.
type scannerScript struct {
	Flag   bool    `json:"flag"` // it objects to the text, in the caller's wire
	Status int     `json:"status"`
	Body   *string `json:"body"`
	Fault  string  `json:"fault"`
	Path   string  `json:"path"` // if set, a scanner at any other path finds nothing, and does not count as asked
}

func (s *scannerScript) check() error {
	if s == nil {
		return nil
	}
	if s.Fault == faultCut {
		return errors.New("a scanner's fault is hang or reset")
	}
	return turn{Status: s.Status, Fault: s.Fault}.check()
}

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
	if p.disrupt(w, arrived, chat{}, turn{Fault: script.Fault}) {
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
		writeJSON(w, status, object{"error": "The Mockryx scanner was scripted to fail."})
	case gjson.Get(arrived.body, "analyzer_results.0").Exists() && !gjson.Get(arrived.body, "analyzer_results.0.start").Exists():
		// As Presidio's anonymizer does. To take it would turn a gateway's refusal into a leak.
		writeJSON(w, http.StatusUnprocessableEntity, object{"error": "A result has no start."})
	default:
		writeJSON(w, status, scannerAnswer(r.URL.Path, gjson.Parse(arrived.body), script.Flag))
	}
}

// scan counts a scanner's call for its markers, and returns the last script among them.
func (m *memory) scan(markers []string, path string) (script scannerScript) {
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
