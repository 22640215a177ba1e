package scenario

import (
	"slices"

	"mockryx/drill/internal/assert"
	"mockryx/internal/strictyaml"

	"gopkg.in/yaml.v3"
)

// original returns the last step so far that has this name.
func (r *reader) original(name string) *Step {
	for i, s := range slices.Backward(r.earlier) {
		if s.Name == name {
			return &r.earlier[i]
		}
	}
	return nil
}

func (r *reader) resend(n *yaml.Node, s *Step) {
	name := r.Raw(n, "resend")
	switch from := r.original(name); {
	case from == nil:
		r.Fail(n, "", "no earlier step is named %q", name)
	case from.Kind != KindRequest && from.Kind != KindHTTP || from.HTTP.Target != "" || from.Resend != "" || from.Burst > 0:
		r.Fail(n, "", "only one call of a request step, or of an http step to the gateway, can be sent again")
	default:
		s.Resend, s.Kind, s.Request, s.HTTP, s.Headers, s.HTTPHeaders = name, from.Kind, from.Request, from.HTTP, from.Headers, slices.Clip(from.HTTPHeaders)
	}
}

// checkResend lets the provider know of a step that is sent again just if it knew of the first sending.
func (r *reader) checkResend(f strictyaml.Fields, s *Step) {
	if s.Resend == "" {
		return
	}
	switch want, marked := s.Expect.Provider, r.original(s.Resend).Marked(); {
	case want != nil && !marked:
		r.Fail(f.Get("resend"), "give that step a provider script or check", "the body of %q has no marker, so the provider could not tell its calls", s.Resend)
	case want != nil && len(want.Saw)+len(want.NeverSaw) > 0:
		r.Fail(f.Get("resend"), "put saw and never_saw on the first step", "a body that is sent again can only have its calls counted")
	case want == nil && marked:
		s.Expect.Provider = new(assert.Received)
	}
}
