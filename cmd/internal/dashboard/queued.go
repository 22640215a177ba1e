package dashboard

import (
	"slices"

	"mockryx/cmd/internal/agent"
	"mockryx/drill"
)

// A queued is a deploy that was announced, shown as the run that will answer it.
type queued struct {
	*run
	deploy drill.Trigger // not clipped, for the agents' filters
}

// announce folds in new deploys, and notes for each that waits whether an agent would take it.
func (h *history) announce(deploys []agent.Sighting, watches []agent.Watch) {
	h.watches = watches
	for _, d := range deploys {
		h.queue(d)
	}
	for _, s := range h.services {
		if s.next == nil {
			continue
		}
		s.next.queued = noAgent
		if h.taken(s.next.deploy) {
			s.next.queued = waiting
		}
	}
}

// taken reports whether a running agent takes such a deploy.
func (h *history) taken(t drill.Trigger) bool {
	return slices.ContainsFunc(h.watches, func(w agent.Watch) bool { return w.Alive && w.Fits(t) })
}

func (h *history) queue(d agent.Sighting) {
	begun := h.runs[d.RunID]
	if begun != nil && begun.service == h.unplaced {
		begun = nil
	}
	past := h.forgotten.Contains(d.RunID) || h.expired.Contains(d.RunID)
	if begun != nil && begun.Started.Before(d.At) || begun == nil && past {
		return // it repeats an earlier deploy, or is long past
	}
	if begun != nil {
		begun.service.next = nil
		return
	}
	r := &run{ID: d.RunID, Trigger: clipTrigger(d.Trigger), Started: d.At.UTC(), queued: waiting, summary: &summary{}}
	// The stream may also carry deploys that are nobody's to drill, such as those to production.
	if slices.ContainsFunc(h.watches, func(w agent.Watch) bool { return w.Owes(d.Trigger, d.At) }) {
		r.service = h.serviceFor(r)
		r.service.next = &queued{r, d.Trigger}
	}
}

// agentsGone reports whether an agent has run on this bus, and none does now.
func (h *history) agentsGone() bool {
	return len(h.watches) > 0 && !slices.ContainsFunc(h.watches, func(w agent.Watch) bool { return w.Alive })
}

// find returns a run or a waiting deploy, or nil.
func (h *history) find(id string) *run {
	if r := h.runs[id]; r != nil && r.service != h.unplaced {
		return r
	}
	for _, s := range h.services {
		if s.next != nil && s.next.ID == id {
			return s.next.run
		}
	}
	return nil
}
