package dashboard

import (
	"bytes"
	"cmp"
	"html/template"
	"net/http"
	"strings"

	"mockryx/drill"
	"mockryx/drill/report/view"
	"mockryx/internal/prose"
)

// A page is what every template is given.
type page struct {
	Status int
	Title  string
	Bus    string // empty on a page that is not live
	Lost   string
	Locked bool // the reader has signed in, and may sign out
	Body   any  // the template's own view
}

// A look is how a verdict or a mark is shown: by word and shape, as well as by colour.
// Only a verdict that the view does not have needs a Meaning.
type look struct{ Word, Icon, Tone, Meaning string }

var verdictLooks = map[drill.Verdict]look{
	drill.VerdictHeld:         {"Held", "check", "good", ""},
	drill.VerdictGap:          {"Gap", "cross", "bad", ""},
	drill.VerdictInconclusive: {"Inconclusive", "query", "doubt", ""},
	drill.VerdictSkipped:      {"Nothing proven", "skip", "plain", ""},

	waiting:    {"Waiting", "clock", "busy", "The agent is busy, or waiting for the gateway."},
	noAgent:    {"No agent", "query", "doubt", "No running agent takes this deploy. It is drilled once one does."},
	pending:    {"No verdict yet", "clock", "busy", "This run is in progress, or was interrupted."},
	noFindings: {"No findings", "ring", "plain", "The events do not say which drills passed and which were skipped."},
}

// sentence says what a run came to or how far it has come, in the same words on its card and on its page.
func (h *history) sentence(r *run) string {
	if progress, drilling := h.progress[r.ID]; drilling && !r.Closed {
		return "This run has " + progress.String() + "."
	}
	return cmp.Or(verdictLooks[r.Verdict()].Meaning, r.Summary().Sentence)
}

// markLooks has those of the view's marks, and of guardMark's.
var markLooks = map[string]look{
	"LEAK":     {Word: "Leak", Icon: "cross", Tone: "bad"},
	"FAIL":     {Word: "Failed", Icon: "cross", Tone: "bad"},
	"UNCLEAR":  {Word: "Unclear", Icon: "query", Tone: "doubt"},
	"outage":   {Word: "Outage", Icon: "query", Tone: "doubt"},
	"accepted": {Word: "Accepted", Icon: "flag", Tone: "doubt"},
	"skipped":  {Word: "Skipped", Icon: "skip", Tone: "plain"},
	"held":     {Word: "Held", Icon: "check", Tone: "good"},
	"n/a":      {Word: "Not offered", Icon: "slash", Tone: "none"},
	"":         {Word: "No result", Icon: "dot", Tone: "none"},
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"verdict": func(v drill.Verdict) look { return verdictLooks[v] },
	"look":    func(mark string) look { return markLooks[mark] },
	"text":    func(s string) string { return clip(s, maxText) },
	"fold":    func(s string) string { return strings.Join(strings.Fields(s), " ") },
	"name":    clipName,
	"shorten": shorten,
	"digest":  digest,
	"mark":    view.Mark,
	"worst":   guardMark,
	"skip":    view.Skip,
	"ms":      view.Duration,
	"plural":  prose.Plural,
}).ParseFS(files, "templates/*.html"))

// render shows a page of the history, or only the state of the bus until the history is whole.
func (d *Dashboard) render(name string, view func(*history) page) answer {
	s := d.state
	s.mu.Lock()
	defer s.mu.Unlock()
	p := page{Title: "Reading the history", Body: s.unread}
	if s.replayed {
		p = view(s.history)
	} else {
		name = "replaying"
	}
	p.Bus, p.Lost, p.Locked = s.busState(), s.lost, d.auth.token != ""
	return render(name, p)
}

func render(name string, p page) answer {
	var body bytes.Buffer
	err := templates.ExecuteTemplate(&body, name, p)
	return answer{cmp.Or(p.Status, http.StatusOK), "text/html; charset=utf-8", body.Bytes(), err}
}
