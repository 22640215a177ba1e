package scenario

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/template"
)

// A canaryCheck is what one step's expect asks about.
type canaryCheck struct {
	at       *yaml.Node
	canaries []string
	payload  bool
}

// expectNoting reads a step's expect. It notes which canaries the step has sent, and which it looks for.
func (r *reader) expectNoting(n *yaml.Node, s *Step) Expect {
	r.sent = append(r.sent, r.usedNames(template.Canary)...)
	before := r.used
	r.used = map[string]bool{}
	want := r.expect(n, s)
	if names := r.usedNames(template.Canary); names != nil {
		r.canaryChecks = append(r.canaryChecks, canaryCheck{n, names, r.used[template.Payload]})
	}
	maps.Copy(r.used, before)
	return want
}

// checkCanaries refuses a check for a canary that is not sent. Each is fresh, so nothing else could bring it.
func (r *reader) checkCanaries(steps []Step) {
	varied := r.varied["payload"]
	for _, s := range steps {
		if s.Control || varied.key == nil {
			r.sent = append(r.sent, s.Payload.Names(template.Canary)...)
		}
	}
	sentWith := func(payload, name string) bool {
		return slices.Contains(r.sent, name) || slices.Contains(varied.texts[payload].Names(template.Canary), name)
	}
	for _, look := range r.canaryChecks {
		for _, name := range look.canaries {
			if !sentWith("", name) && !slices.ContainsFunc(varied.values, func(payload string) bool { return sentWith(payload, name) }) {
				r.Fail(look.at, "check for one that the drill sends", "no step or script sends canary.%s", name)
				return
			}
		}
		for _, payload := range varied.values {
			if !look.payload && !slices.ContainsFunc(look.canaries, func(name string) bool { return sentWith(payload, name) }) {
				r.Fail(look.at, "check for ${{ payload }}", "with the payload %q, no canary of this check is sent", payload)
				return
			}
		}
	}
}
