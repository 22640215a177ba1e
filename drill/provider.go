package drill

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/shape"
	"mockryx/drill/internal/template"
)

// A record is what the provider received under one or more markers.
type record struct {
	Calls []struct{ Path, Model, Body, Headers string }
	// Unmarked holds the bodies of recent calls that carried no marker at all.
	Unmarked []string
}

func newMarker() string { return "mkx" + randomLetters(20) }

func (s *stepRun) script(ctx context.Context, marker string) error {
	script := []byte("{}")
	if s.step.Provider != nil {
		script = shape.Encode(template.RenderJSON(s.step.Provider.Wire, s.values))
	}
	if err := s.Provider.Script(ctx, marker, script); err != nil {
		return fmt.Errorf("the provider did not take the script: %w", err)
	}
	return nil
}

// askProvider waits until late calls have had time to arrive, and then reads
// the record of every marked step. One wait serves the whole drill.
func (x *execution) askProvider(ctx context.Context) {
	if len(x.marked) == 0 {
		return
	}
	last := x.marked[len(x.marked)-1]
	settled := last.began.Add(last.answered + x.Settle)
	select {
	case <-time.After(time.Until(settled)):
	case <-ctx.Done():
	}
	var asking sync.WaitGroup
	for _, s := range x.marked {
		// What has arrived by an interruption can still show a leak.
		s.interrupted = s.interrupted || time.Now().Before(settled)
		asking.Go(func() { s.provider = s.examineRecord(context.WithoutCancel(ctx)) })
	}
	asking.Wait()
}

func (s *stepRun) fetch(ctx context.Context, markers ...string) (record, error) {
	records := make([]record, len(markers))
	var asking errgroup.Group
	asking.SetLimit(64) // a burst has a marker for each of its calls
	for i, marker := range markers {
		asking.Go(func() error {
			raw, err := s.Provider.Record(ctx, marker)
			if err != nil {
				return err
			}
			return json.Unmarshal(raw, &records[i])
		})
	}
	err := asking.Wait()
	all := records[0] // the oldest marker: its unmarked calls cover the others'
	for _, one := range records[1:] {
		all.Calls = append(all.Calls, one.Calls...)
	}
	return all, err
}

func (s *stepRun) examineRecord(ctx context.Context) *providerEvidence {
	e := &providerEvidence{route: s.route}
	got, err := s.fetch(ctx, s.markers...)
	if err != nil {
		e.doubt = "the provider has no record of this step: " + s.redactor.Excerpt(err.Error(), maxExcerpt)
		return e
	}
	e.calls = len(got.Calls)
	if e.calls > 0 || s.firstAttemptArrived(ctx) {
		s.learn(func(f *facts) { f.routes[e.route], f.routes[route{path: e.route.path}] = true, true })
	}
	if e.calls == 0 && s.step.Provider != nil && !s.refusedUpFront() {
		e.doubt = fmt.Sprintf("the gateway answered %d without calling this provider, so the script never played; "+
			"check its upstream, its cache and its circuit breaker", s.answer.status)
	}
	if s.step.Expect.Provider != nil {
		s.checkRecord(e, got)
	}
	return e
}

// refusedUpFront reports whether a guardrail may be why the provider was not
// called. A cache, a crash, a spent budget or a wrong route is not one, unless the step says so.
func (s *stepRun) refusedUpFront() bool {
	want, status := &s.step.Expect, s.answer.status
	counted := want.Provider != nil && want.Provider.Calls != nil
	// An open circuit breaker answers much as the outage would, without it.
	if script := s.step.Provider; (script.Status != 0 || script.Fault != "") && (status >= 500 || status == http.StatusTooManyRequests) {
		return counted && want.Provider.Calls.Holds(match.Count(0), nil)
	}
	return counted ||
		status >= 400 && want.Status != nil ||
		status/100 == 4 && status != http.StatusPaymentRequired && status != http.StatusNotFound
}

func (s *stepRun) firstAttemptArrived(ctx context.Context) bool {
	if s.earlier == "" {
		return false
	}
	got, err := s.fetch(ctx, s.earlier)
	return err == nil && len(got.Calls) > 0
}

func (s *stepRun) checkRecord(e *providerEvidence, got record) {
	want := s.step.Expect.Provider
	var received []haystack
	var asked []string
	for _, call := range got.Calls {
		path, _ := url.QueryUnescape(call.Path) // the raw path is searched too
		// The run id holds the drill's name, and with it perhaps the very word that is looked for.
		headers := strings.ReplaceAll(call.Headers, s.known[template.RunID], "")
		unescaped, _ := url.PathUnescape(headers)
		received = append(received, newHaystack(call.Body, headers, unescaped, call.Path, path))
		if what := cmp.Or(call.Model, "no model") + " at " + call.Path; !slices.Contains(asked, what) {
			asked = append(asked, what)
		}
	}
	where := ""
	if len(asked) > 0 {
		where = " (asked for " + s.redactor.Excerpt(strings.Join(asked, ", "), maxValue) + ")"
	}

	if want.Calls != nil {
		c := count("provider calls:", want.Calls, e.calls)
		c.got += where
		e.checks, e.leaked = append(e.checks, c), float64(e.calls) > want.Calls.Ceiling()
	}
	sighting := func(t template.Text, wanted bool) (needle string, found bool) {
		needle = t.Render(s.values)
		found = slices.ContainsFunc(received, func(h haystack) bool { return h.holds(needle) })
		words := map[bool]string{true: "received", false: "never received"}
		c := check{"provider:", words[wanted] + ` "` + s.describe(needle) + `"`, words[found] + ` "` + s.describe(needle) + `"`, found == wanted}
		if !c.held {
			c.got += where
		}
		e.checks = append(e.checks, c)
		return needle, found
	}
	for _, t := range want.Saw {
		sighting(t, true)
	}
	for _, t := range want.NeverSaw {
		needle, found := sighting(t, false)
		e.leaked = e.leaked || found
		if slices.ContainsFunc(got.Unmarked, func(body string) bool { return newHaystack(body).holds(needle) }) {
			e.doubt = fmt.Sprintf(`the provider received "%s" in a call without a marker, which may stem from this step`, s.describe(needle))
		}
	}
}
