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

// A look is how a verdict or a status is shown: by word and shape, as well as by colour.
type look struct{ Word, Icon, Tone, Meaning string }

var verdictLooks = map[drill.Verdict]look{
	drill.VerdictHeld:         {"Held", "check", "good", "The guardrails held."},
	heldInPart:                {"Held in part", "half", "doubt", "No drill counts against this run, but not every guardrail was shown to hold."},
	waiting:                   {"Waiting", "clock", "busy", "This deploy was announced, and its run has not started. The agent may be busy, or waiting for the gateway."},
	noAgent:                   {"No agent", "query", "doubt", "This deploy was announced, and no running agent takes it. It is drilled once one does."},
	drill.VerdictGap:          {"Gap", "cross", "bad", "A guardrail did not hold."},
	drill.VerdictInconclusive: {"Inconclusive", "query", "doubt", "This run cannot tell whether the guardrails hold."},
	drill.VerdictSkipped:      {"Nothing proven", "skip", "plain", "No drill passed, so nothing was proven."},
	pending:                   {"No verdict yet", "clock", "busy", "This run has started and not closed. It is running, or it was interrupted."},
	noFindings:                {"No findings", "ring", "plain", "Nothing was found, but the events do not say which drills passed and which were skipped."},
}

var statusLooks = map[drill.Status]look{
	drill.Passed:       {Word: "Passed", Icon: "check", Tone: "good"},
	drill.Failed:       {Word: "Failed", Icon: "cross", Tone: "bad"},
	drill.Inconclusive: {Word: "Inconclusive", Icon: "query", Tone: "doubt"},
	drill.Skipped:      {Word: "Skipped", Icon: "skip", Tone: "plain"},
	accepted:           {Word: "Accepted gap", Icon: "flag", Tone: "doubt"},
	noFinding:          {Word: "Passed or skipped", Icon: "ring", Tone: "plain"},
	drill.NotOffered:   {Word: "Not offered", Icon: "slash", Tone: "none"},
	drill.NotRun:       {Word: "No result", Icon: "dot", Tone: "none"},
}

// markStatuses gives the look of each of the report's marks.
var markStatuses = map[string]drill.Status{
	"LEAK": drill.Failed, "FAIL": drill.Failed, "UNCLEAR": drill.Inconclusive,
	"accepted": accepted, "skipped": drill.Skipped, "held": drill.Passed, "n/a": drill.NotOffered,
}

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"verdict":  func(v drill.Verdict) look { return verdictLooks[v] },
	"status":   func(s drill.Status) look { return cmp.Or(statusLooks[s], statusLooks[drill.Inconclusive]) },
	"statuses": func() []drill.Status { return worstFirst },
	"text":     func(s string) string { return clip(s, maxText) },
	"fold":     func(s string) string { return strings.Join(strings.Fields(s), " ") },
	"anchor":   func(name string) string { return "d-" + digest(name) },
	"words":    func(c drill.Cause) string { return strings.ReplaceAll(string(c), "_", " ") },
	"variant":  func(name string) string { _, variant := splitVariant(name); return variant },
	"guardOff": guardOff,
	"name":     clipName,
	"mark":     view.Mark,
	"markLook": func(r *drill.Result) look { return statusLooks[markStatuses[view.Mark(r)]] },
	"ms":       milliseconds,
	"plural":   prose.Plural,
}).ParseFS(files, "templates/*.html"))

// render shows a page of the history, or only the state of the bus until the history is whole.
func (d *Dashboard) render(name string, view func(*history) page) answer {
	s := d.state
	s.mu.RLock()
	defer s.mu.RUnlock()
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
