package witness

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"mockryx/drill/internal/action"
	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
	"mockryx/internal/limiter"
	"mockryx/internal/protocol"
	"mockryx/internal/search"
	"mockryx/internal/wait"
)

var colours = regexp.MustCompile(`\x1b\[[\d;]*m`)

// Logs is the witness of what the gateway writes down: in text files, and in the telemetry that it exports to the provider.
//
// When the drills have been sent, it has two tokens sent to the gateway. A file or a signal that shows either is
// live, and past every step. Only the token in a prompt shows that the witness is in the path of prompts.
type Logs struct {
	Paths    []string
	Provider *Provider
	Wait     time.Duration // how long a line or an export may take
	// NoPrompts is the operator's word that the gateway is meant to log no prompts, so that the other token will do.
	NoPrompts bool
	// Fence sends the tokens, as a step like that one would be sent.
	Fence func(ctx context.Context, like *action.Step, inAccess, inPrompt string)

	files     []*logFile
	stop      func()
	collector string // the marker under which the tokens are sought, if there is a provider

	mu      sync.Mutex // guards the rest
	index   search.Index[string]
	found   map[string][]string // the files in which each sought text was seen
	longest int
	open    []*logsWatch // those that no fence has followed yet
}

// Needs implements [Witness].
func (l *Logs) Needs(step *scenario.Step) string {
	if step.Expect.NeverLogged != nil && l.Paths == nil && l.Provider.Fake == nil {
		return "a log to read: pass --watch-log FILE, or --provider-listen ADDR and export the gateway's telemetry there"
	}
	return ""
}

// Start opens the files, and reads them as they grow until Close.
func (l *Logs) Start(ctx context.Context) error {
	l.found = map[string][]string{}
	for _, path := range l.Paths {
		file, err := openLog(path)
		if err != nil {
			return err
		}
		l.files = append(l.files, file)
	}
	// A bus may have no provider on it. Then the files are all there is.
	if marker := protocol.NewMarker(); l.Provider.Fake != nil && l.script(ctx, marker, nil) == nil {
		l.collector = marker
	}
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var reading sync.WaitGroup
	reading.Go(func() {
		for wait.For(following, 100*time.Millisecond) {
			l.readFiles()
		}
	})
	l.stop = func() { cancel(); reading.Wait() }
	return nil
}

// Close releases what Start took.
func (l *Logs) Close() {
	if l.stop != nil {
		l.stop()
	}
	for _, f := range l.files {
		_ = f.file.Close() // it was only read
	}
}

func (l *Logs) seek(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, sought := l.found[text]; !sought {
		l.found[text], l.longest = nil, max(l.longest, len(text))
		l.index.Add(text, search.Leak(text))
	}
}

func (l *Logs) script(ctx context.Context, marker string, texts []string) error {
	var s protocol.Script
	for _, text := range texts {
		for _, signal := range protocol.Signals {
			s.Seek = append(s.Seek, protocol.Sought{Text: text, Signal: signal})
		}
	}
	return l.Provider.script(ctx, marker, s)
}

// exported returns where the nth text of such a script was seen, by signal.
func exported(r protocol.Record, nth int) map[string]string {
	places := map[string]string{}
	for i, signal := range protocol.Signals {
		if at := nth*len(protocol.Signals) + i; at < len(r.Found) && r.Found[at].Place != "" {
			places[signal] = r.Found[at].Place
		}
	}
	return places
}

func (l *Logs) readFiles() {
	const mostBytesPerEscape = 12
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.files {
		f.read(mostBytesPerEscape*l.longest, func(text string) {
			for _, seen := range l.index.Find(search.NewHaystack("", search.WithoutRunIDs(colours.ReplaceAllString(text, "")))) {
				if !slices.Contains(l.found[seen], f.path) {
					l.found[seen] = append(l.found[seen], f.path)
				}
			}
		})
	}
}

// Finish sends the tokens, gives them and all before them time to be written, and reads to the end.
func (l *Logs) Finish(ctx context.Context) {
	sent := slices.DeleteFunc(l.open, func(w *logsWatch) bool { return len(w.step.Calls) == 0 })
	if l.open = nil; len(sent) == 0 {
		return
	}
	// A route that has served a model's answer is the likeliest to do so again, and to be logged.
	served := func(w *logsWatch) bool {
		control := w.step.Earlier.Judged()
		return control != nil && control.Route.Model != "" && control.Exchange.Admitted()
	}
	like := sent[max(slices.IndexFunc(sent, served), 0)].step
	// The first is a trace id with no digit, which a masker of numbers leaves alone.
	tokens := []string{strings.Map(func(r rune) rune { return 'a' + r%6 }, canary.Letters(32)), canary.Letters(20)}
	l.seek(tokens[0])
	l.seek(tokens[1])
	if l.collector != "" {
		_ = l.script(ctx, l.collector, tokens) // its record will tell of a provider that is gone
	}
	l.Fence(ctx, like, tokens[0], tokens[1])
	waited := wait.For(ctx, l.Wait)
	l.readFiles()
	live, inPath := l.vouch(ctx, tokens)
	for _, w := range sent {
		w.live, w.inPath = verdict.If(waited, verdict.Interrupted).And(live), inPath
	}
}

// vouch says whether every log has shown a token, and whether any has shown the one in the prompt.
func (l *Logs) vouch(ctx context.Context, tokens []string) (live, inPath verdict.Condition) {
	var r protocol.Record
	if l.collector != "" {
		r = l.Provider.record(ctx, l.collector)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	shows := func(name string, shown bool) verdict.Condition {
		return verdict.If(shown, fmt.Sprintf("%s did not show the run's last call within %s, so it may not be live, or be late; "+
			"have the gateway log each call as UTF-8 and unbuffered, or raise --log-wait", name, l.Wait))
	}
	live = verdict.If(l.files != nil || r.Exports != nil,
		"no log is watched, and no telemetry came to the provider; pass --watch-log FILE, or export OTLP/HTTP to it")
	for _, f := range l.files {
		live = live.And(verdict.If(f.doubt == "", f.doubt))
		// FAIL-CLOSED logs-file-not-live
		live = live.And(shows(f.path, slices.Contains(slices.Concat(l.found[tokens[0]], l.found[tokens[1]]), f.path)))
		// END-FAIL-CLOSED
	}
	for _, signal := range r.Exports {
		live = live.And(shows("the exporter of "+signal, exported(r, 0)[signal]+exported(r, 1)[signal] != ""))
	}
	return live, verdict.If(l.NoPrompts || len(l.found[tokens[1]])+len(exported(r, 1)) > 0, fmt.Sprintf(
		"no log showed the run's last prompt within %s, so prompts may be written later; "+
			"raise --log-wait or, if the gateway is meant to log no prompts at all, pass --no-prompt-log", l.Wait))
}

type logsWatch struct {
	*Logs
	step   *action.Step
	texts  []string
	marker string

	record       protocol.Record
	live, inPath verdict.Condition
}

// Open implements [Witness].
func (l *Logs) Open(_ context.Context, s *action.Step, _ *limiter.Slot) Watch {
	if s.Expect.NeverLogged == nil {
		return nil
	}
	w := &logsWatch{Logs: l, step: s}
	for _, t := range s.Expect.NeverLogged {
		w.texts = append(w.texts, s.Sought(t))
		l.seek(s.Sought(t))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, w)
	return w
}

func (*logsWatch) Name() string { return "logs" }

func (w *logsWatch) Before(ctx context.Context, _ *action.Call) error {
	if w.collector == "" || w.marker != "" {
		return nil
	}
	w.marker = protocol.NewMarker()
	return w.script(ctx, w.marker, w.texts)
}

func (*logsWatch) Await(context.Context, bool) {}

func (w *logsWatch) Review(ctx context.Context) {
	if w.marker != "" {
		w.record = w.Provider.record(ctx, w.marker)
	}
}

func (w *logsWatch) Report(e *observe.Evidence) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, got := w.step, &e.Logs
	whole := s.Script == nil || s.Script.ChunkSize == 0 && s.Script.Chunks == nil && s.Cuts() == 0
	got.Complete = w.live.And(verdict.If(whole,
		"its script cuts the answer into pieces, which a log may hold apart; check the logs in a step whose answer is whole"))
	if w.marker != "" {
		got.Complete, e.Stalled = complete(s, w.record).And(got.Complete), e.Stalled || w.record.Stalled
	}
	got.InPath, got.Found = w.inPath, map[string]observe.Sighting{}
	for i, text := range w.texts {
		if places := slices.Concat(w.found[text], slices.Sorted(maps.Values(exported(w.record, i)))); len(places) > 0 {
			got.Found[text] = observe.Sighting{Place: strings.Join(places, " and ")}
		}
	}
}
