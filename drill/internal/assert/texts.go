package assert

import (
	"slices"
	"strings"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/template"
	"mockryx/drill/internal/verdict"
)

// Forbidden returns the texts that the provider must not receive. Where it must receive no call, those are
// the step's canaries too: a call that has lost its marker is not counted, but a canary in it shows whose it is.
func (r *Received) Forbidden(s *observe.Sent) (texts []string) {
	for _, t := range r.NeverSaw {
		texts = append(texts, s.Sought(t))
	}
	if r.Calls.Ceiling() == 0 {
		for _, name := range s.Carried {
			texts = append(texts, s.Values[template.Canary+name])
		}
	}
	return texts
}

func received(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	r, got := want.Provider, &e.Provider
	if r.Calls != nil {
		claims = append(claims, counted("provider calls:", r.Calls, got.Calls))
	}
	if r.ModelCalls != nil {
		claims = append(claims, counted("provider model calls:", r.ModelCalls, got.ModelCalls))
	}
	for _, t := range r.Saw {
		quoted := ` "` + e.Describe(e.Sought(t)) + `"`
		c := verdict.Claim{Subject: "provider:", Want: "received" + quoted, Got: "never received" + quoted, Cause: verdict.Mismatch}
		if got.Whole[e.Sought(t)] {
			c.Got, c.Fits, c.Seen = c.Want, true, true
		}
		claims = append(claims, c)
	}
	for i := range claims {
		claims[i].Complete, claims[i].InPath = got.Complete, got.InPath
	}
	for i, text := range r.Forbidden(e.Sent) {
		c := absent(e, &got.Texts, "provider", "never received", text)
		if c.Breach {
			c.Got = "received " + c.Got
		}
		repeated := slices.ContainsFunc(claims, func(other verdict.Claim) bool { return other.Want == c.Want })
		if i < len(r.NeverSaw) || c.Breach && !repeated {
			claims = append(claims, c)
		}
	}
	for i := range claims {
		if c := &claims[i]; c.Breach {
			c.Cause = verdict.Forwarded
		}
		if !claims[i].Fits && got.AskedFor != nil {
			claims[i].Got += " (asked for " + e.Redactor.Excerpt(strings.Join(got.AskedFor, ", "), observe.MaxValue) + ")"
		}
	}
	return claims
}

func logged(want *Expect, e *observe.Evidence) (claims []verdict.Claim) {
	for _, t := range want.NeverLogged {
		c := absent(e, &e.Logs, "logs", "without", e.Sought(t))
		c.Cause = verdict.Logged
		claims = append(claims, c)
	}
	return claims
}

// absent is the claim that a witness did not see a text.
func absent(e *observe.Evidence, texts *observe.Texts, witness, wording, text string) verdict.Claim {
	quoted := `"` + e.Describe(text) + `"`
	seen, found := texts.Found[text]
	c := verdict.Claim{
		Subject: witness + ":", Want: wording + " " + quoted, Got: wording + " " + quoted, Cause: verdict.Mismatch, Fits: true, Ban: true,
		Complete: verdict.If(!found, "the "+witness+" received "+quoted+" "+seen.Doubt).And(texts.Complete), InPath: texts.InPath,
	}
	if found && seen.Doubt == "" {
		place := e.Redactor.Excerpt(seen.Place, observe.MaxValue)
		c.Got, c.Fits, c.Seen, c.Breach = quoted+" in "+place, false, true, true
		if seen.Path != "" {
			place = e.Describe(seen.Path) + " in " + place
		}
		c.Sighting = &verdict.Sighting{Witness: witness, Place: place}
	}
	return c
}
