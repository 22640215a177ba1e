package scenario

import (
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"mockryx/drill/internal/template"
)

// A lookout is what one step's expect asks about.
type lookout struct {
	at       *yaml.Node
	canaries []string
	payload  bool
}

// expectNoting reads a step's expect. It notes which canaries the step has sent, and which it looks for.
func (r *reader) expectNoting(n *yaml.Node, s *Step, keys []string) Expect {
	r.sent = append(r.sent, r.usedNames(template.Canary)...)
	before := r.used
	r.used = map[string]bool{}
	want := r.expect(n, s, keys)
	if names := r.usedNames(template.Canary); names != nil {
		r.lookouts = append(r.lookouts, lookout{n, names, r.used[template.Payload]})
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
	for _, look := range r.lookouts {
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
