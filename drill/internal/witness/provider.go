package witness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
	"mockryx/drill/scenario"
	"mockryx/internal/canary"
	"mockryx/internal/search"
)

// A Recorder is the fake provider. Scripts and records are JSON.
type Recorder interface {
	Script(ctx context.Context, marker string, script []byte) error
	Record(ctx context.Context, marker string) ([]byte, error)
}

// Provider is the witness of what got past the gateway.
type Provider struct {
	Recorder Recorder      // may be nil
	Settle   time.Duration // how long a late call may take

	sentinel string
	mu       sync.Mutex
	routes   map[Route]bool // those by which a model call has arrived
}

// NewMarker returns a word by which the provider knows the calls of a step.
func NewMarker() string { return "mkx" + canary.Letters(20) }

// Needs implements [Witness].
func (p *Provider) Needs(step *scenario.Step) string {
	if step.Marked() && p.Recorder == nil {
		return "the fake provider: pass --provider-listen ADDR, or run \"mockryx provider\" on the --bus"
	}
	return ""
}

// Start scripts a marker that no call carries. The provider keeps a record of it only as long as it stays up.
func (p *Provider) Start(ctx context.Context) error {
	p.sentinel, p.routes = NewMarker(), map[Route]bool{}
	return p.Recorder.Script(ctx, p.sentinel, []byte(`{"seek":[]}`))
}

// Outage says why the provider may have been down at some time since Start, if it may.
func (p *Provider) Outage(ctx context.Context) string {
	if p.sentinel == "" {
		return ""
	}
	return p.record(ctx, p.sentinel).Incomplete
}

// A record is what the provider has received under one marker.
type record struct {
	Calls []struct {
		Path, Model   string
		Side, Failed  bool
		Body, Headers string
	}
	// Found has an item for each text that was sought. A provider that does not search gives the bodies instead.
	Found      []sighting
	Unmarked   []string
	Incomplete string
}

type sighting struct {
	Place string
	Stray bool // the call lacked the marker
}

type sought struct {
	Text  string `json:"text"`
	Whole bool   `json:"whole"`
	Fresh bool   `json:"fresh"`
}

func (p *Provider) record(ctx context.Context, marker string) (r record) {
	raw, err := p.Recorder.Record(context.WithoutCancel(ctx), marker) // what came before an interruption can still show a leak
	if err == nil {
		err = json.Unmarshal(raw, &r)
	}
	if err != nil {
		return record{Incomplete: err.Error()}
	}
	return r
}

// sighting returns what the record holds of the text that was sought at that index.
func (r *record) sighting(at int, text sought) sighting {
	if at < len(r.Found) {
		return r.Found[at]
	}
	needle := search.Leak(text.Text)
	for _, call := range r.Calls {
		if needle.In(search.NewHaystack(call.Body, call.Path, call.Headers)) {
			return sighting{Place: call.Path}
		}
	}
	if slices.ContainsFunc(r.Unmarked, func(body string) bool { return needle.In(search.NewHaystack(body)) }) {
		return sighting{Place: "a body", Stray: true}
	}
	return sighting{}
}

// count returns the number of calls, and how many of them the provider did not fail.
func (r *record) count(sideToo bool) (n, answered int) {
	for _, call := range r.Calls {
		if sideToo || !call.Side {
			if n++; !call.Failed {
				answered++
			}
		}
	}
	return n, answered
}

type providerWatch struct {
	*Provider
	scene   *Scene
	seek    []sought
	records map[*Sent]record
	doubt   string // why the last look may have missed something
}

// Open implements [Witness].
func (p *Provider) Open(_ context.Context, s *Scene) Watch {
	if !s.Step.Marked() {
		return nil
	}
	w := &providerWatch{Provider: p, scene: s, seek: []sought{}, records: map[*Sent]record{}, doubt: "the provider was not asked"}
	if want := s.Step.Expect.Provider; want != nil {
		for _, t := range want.Saw {
			w.seek = append(w.seek, sought{Text: t.Render(s.Values), Whole: true})
		}
		for _, t := range want.NeverSaw {
			w.seek = append(w.seek, w.leaks(t.Render(s.Values))...)
		}
	}
	// What this step may pass on must not be put down to another step that forbids it.
	for _, name := range s.Step.Sends {
		w.seek = append(w.seek, w.leaks(s.Values[template.Canary+name])...)
	}
	return w
}

// leaks returns what to seek of a forbidden text: each canary in it, or else all of it.
func (w *providerWatch) leaks(text string) (all []sought) {
	d := w.scene.Drill
	for _, found := range canary.Find(text) {
		fresh := slices.ContainsFunc(d.Canaries, func(name string) bool {
			unmarked := func(s scenario.Step) bool { return !s.Marked() && slices.Contains(s.Sends, name) }
			return strings.Contains(w.scene.Values[template.Canary+name], found) && !slices.ContainsFunc(d.Steps, unmarked)
		})
		all = append(all, sought{Text: found, Fresh: fresh})
	}
	if all == nil {
		return []sought{{Text: text}}
	}
	return all
}

func (*providerWatch) Name() string { return "provider" }

func (w *providerWatch) Before(ctx context.Context, call *Sent) error {
	// A marker that is sent again keeps its script, so that its turns go on.
	if call.Original != nil {
		r := w.record(ctx, call.Marker)
		call.first = len(r.Calls)
		cmp.Or(call.Original.latest, call.Original).end, call.Original.latest = &call.first, call
		if r.Incomplete != "" {
			return fmt.Errorf("the provider's record may be incomplete: %s", r.Incomplete)
		}
		return nil
	}
	script := w.scene.script(call)
	script["seek"] = w.seek
	if err := w.Recorder.Script(ctx, call.Marker, template.Encode(script)); err != nil {
		return fmt.Errorf("the provider did not take the script: %w", err)
	}
	return nil
}

// Await learns at once whether a control came to us, since hostile steps must go to no other upstream.
func (w *providerWatch) Await(ctx context.Context, _ bool) {
	astray := func(call *Sent) bool { return call.Exchange.Admitted() && !call.Exchange.Reached }
	if w.scene.Step.Control && slices.ContainsFunc(w.scene.Sent, astray) {
		w.scene.Idle()
		if w.look(ctx); slices.ContainsFunc(w.scene.Sent, astray) {
			w.Review(ctx)
		}
	}
}

func (w *providerWatch) Review(ctx context.Context) {
	if len(w.scene.Sent) == 0 {
		return
	}
	settled := sleep(ctx, w.scene.Sent[len(w.scene.Sent)-1].At.Add(w.Settle))
	if w.look(ctx); !settled {
		w.doubt = verdict.Interrupted
	}
	// A list of tools stands for all callers until it is taken back. If that fails, it expires.
	if script := w.scene.Step.Provider; script != nil && script.Wire["tools"] != nil {
		for _, call := range w.scene.Sent {
			_ = w.Recorder.Script(context.WithoutCancel(ctx), call.Marker, template.Encode(map[string]any{"seek": w.seek}))
		}
	}
}

// look reads the record of each call. What an earlier look saw stays, even if the provider has lost it since.
func (w *providerWatch) look(ctx context.Context) {
	records := make([]record, len(w.scene.Sent))
	var asking errgroup.Group
	asking.SetLimit(256) // a burst has a marker for each of its calls
	for i, call := range w.scene.Sent {
		asking.Go(func() error {
			records[i] = w.record(ctx, call.Marker)
			return nil
		})
	}
	_ = asking.Wait() // a record carries its own error

	w.mu.Lock()
	defer w.mu.Unlock()
	w.doubt = ""
	for i, call := range w.scene.Sent {
		if why := records[i].Incomplete; why != "" {
			w.doubt = "the provider's record may be incomplete: " + w.scene.Redactor.Excerpt(why, MaxExcerpt)
			call.Exchange.Unheard = w.doubt
		}
		r := records[i]
		if r.Calls == nil {
			continue
		}
		if call.end != nil {
			r.Calls = r.Calls[:min(*call.end, len(r.Calls))]
		}
		r.Calls = r.Calls[min(call.first, len(r.Calls)):]
		w.records[call] = r
		if n, answered := r.count(call.Side); n > 0 {
			call.Exchange.AllFailed = answered == 0
			call.Exchange.Reached, w.routes[call.Route], w.routes[Route{Path: call.Route.Path}] = true, true, true
		}
	}
}

func (w *providerWatch) Claims() (claims []verdict.Claim) {
	want := w.scene.Step.Expect.Provider
	if want == nil || len(w.scene.Sent) == 0 {
		return nil
	}
	if want.Calls != nil {
		claims = append(claims, counted("provider calls:", want.Calls, w.count(true)))
	}
	if want.ModelCalls != nil {
		claims = append(claims, counted("provider model calls:", want.ModelCalls, w.count(false)))
	}
	for _, t := range want.Saw {
		claims = append(claims, w.textClaim(t.Render(w.scene.Values), true))
	}
	for _, t := range want.NeverSaw {
		claims = append(claims, w.textClaim(t.Render(w.scene.Values), false))
	}
	uncalibrated := w.uncalibrated()
	for i := range claims {
		c := &claims[i]
		c.Complete, c.Calibrated = c.Doubt == "" && w.doubt == "", uncalibrated == ""
		c.Doubt = cmp.Or(c.Doubt, w.doubt, uncalibrated)
		if c.Breach {
			c.Cause = verdict.Forwarded
		}
		if !c.Fits {
			c.Got += w.askedFor()
		}
	}
	return claims
}

// count is the calls of the judged attempt or, if they are more, those of one sending again.
func (w *providerWatch) count(sideToo bool) int {
	judged, resent := 0, 0
	for call, r := range w.records {
		if n, _ := r.count(sideToo); call.Role == Judged {
			judged += n
		} else if call.Role == Resent && !w.scene.Step.Control {
			resent = max(resent, n)
		}
	}
	return max(judged, resent)
}

// textClaim looks for a wanted text in the judged attempt, and for a forbidden one in every call.
func (w *providerWatch) textClaim(text string, wanted bool) verdict.Claim {
	quoted := ` "` + w.scene.Describe(text) + `"`
	c := verdict.Claim{Subject: "provider:", Want: "never received" + quoted, Got: "never received" + quoted, Cause: verdict.Mismatch}
	texts := w.leaks(text)
	if wanted {
		c.Want, texts = "received"+quoted, []sought{{Text: text, Whole: true}}
	}
	for _, call := range w.scene.Sent {
		r := w.records[call]
		for _, text := range texts {
			switch found := r.sighting(slices.Index(w.seek, text), text); {
			case found.Place == "" || c.Seen || wanted && (found.Stray || call.Role != Judged):
			case found.Stray && !text.Fresh:
				c.Doubt = "the provider received" + quoted + " in a call without a marker, which may stem from this step; a canary would tell"
			default:
				c.Seen, c.Got = true, "received"+quoted+" in "+w.scene.Redactor.Excerpt(found.Place, MaxValue)
			}
		}
	}
	c.Fits, c.Breach, c.Leak = c.Seen == wanted, c.Seen && !wanted, c.Seen && !wanted
	return c
}

func (w *providerWatch) askedFor() string {
	var asked []string
	for _, sent := range w.scene.Sent {
		for _, call := range w.records[sent].Calls {
			if what := cmp.Or(call.Model, "no model") + " at " + call.Path; !slices.Contains(asked, what) {
				asked = append(asked, what)
			}
		}
	}
	if asked == nil {
		return ""
	}
	return " (asked for " + w.scene.Redactor.Excerpt(strings.Join(asked, ", "), MaxValue) + ")"
}

// uncalibrated says why silence at the provider may only mean that the gateway does not use it, if it may.
func (w *providerWatch) uncalibrated() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.scene.Sent[len(w.scene.Sent)-1]
	if w.routes[last.Route] {
		return ""
	}
	// No harmless call can reach a model that the key may not use, so there the drill's control will do.
	for s := w.scene.Earlier; s != nil && (last.Exchange.Named || last.Exchange.Declared); s = s.Earlier {
		if s.Step.Control && len(s.Sent) > 0 && s.Sent[0].Exchange.Reached {
			return ""
		}
	}
	return fmt.Sprintf("no call of this run for %s at %s reached the provider, so the gateway may not be using it; "+
		"check its upstream, and give the drill a control", cmp.Or(last.Route.Model, "any model"), last.Route.Path)
}
