package dashboard

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"time"

	"mockryx/bus"
	"mockryx/drill"
	"mockryx/drill/report"
)

const (
	// checkpointFormat must rise with any change that would have an older checkpoint misread. One of another format is made anew.
	checkpointFormat = 1
	// checkpointRuns is how many runs come between two checkpoints, and so about the most that a restart reads.
	checkpointRuns = 10
)

// A checkpoint is the history, saved on the bus so that a restart reads only what has come since.
type checkpoint struct {
	Format                  int
	Heard                   time.Time
	Serial, DroppedServices int
	BadEvents               failures
	Forgotten, Expired      []string
	Services                []savedService
	Unplaced                savedService
}

type savedService struct {
	ID, Name, Bare, Place string
	Deployed              bool
	Before                standing
	Runs                  []savedRun
	Next                  *savedRun
	NextDeploy            drill.Trigger
}

type savedRun struct {
	ID, Gateway string
	Trigger     drill.Trigger
	Started     time.Time
	Closed      bool
	Serial      int
	Queued      drill.Verdict
	Events      *report.Collector
	Summary     *summary
}

func (h *history) save() ([]byte, error) {
	c := checkpoint{
		Format: checkpointFormat, Heard: h.heard, Serial: h.serial, DroppedServices: h.DroppedServices,
		Forgotten: h.forgotten.Keys(), Expired: h.expired.Keys(), BadEvents: h.badEvents, Unplaced: h.unplaced.save(),
	}
	for _, s := range h.services {
		c.Services = append(c.Services, s.save())
	}
	var saved bytes.Buffer
	err := gob.NewEncoder(&saved).Encode(c)
	return saved.Bytes(), err
}

func (s *service) save() savedService {
	saved := savedService{ID: s.ID, Name: s.Name, Bare: s.Bare, Place: s.Place, Deployed: s.Deployed, Before: s.before}
	for _, r := range s.runs {
		saved.Runs = append(saved.Runs, r.save())
	}
	if s.next != nil {
		saved.Next, saved.NextDeploy = new(s.next.save()), s.next.deploy
	}
	return saved
}

func (r *run) save() savedRun {
	return savedRun{r.ID, r.Gateway, r.Trigger, r.Started, r.Closed, r.serial, r.queued, r.events, r.summary}
}

func restoreHistory(saved []byte) (*history, error) {
	var c checkpoint
	if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(&c); err != nil {
		return nil, err
	}
	if c.Format != checkpointFormat {
		return nil, fmt.Errorf("it has format %d, and this Mockryx reads format %d", c.Format, checkpointFormat)
	}
	h := newHistory()
	h.heard, h.serial, h.unplaced = c.Heard, c.Serial, c.Unplaced.restore(h)
	h.DroppedServices, h.badEvents = c.DroppedServices, c.BadEvents
	for _, id := range c.Forgotten {
		h.forgotten.Add(id, true)
	}
	for _, id := range c.Expired {
		h.expired.Add(id, true)
	}
	for i := range c.Services {
		s := c.Services[i].restore(h)
		h.services[s.ID] = s
	}
	return h, nil
}

func (saved *savedService) restore(h *history) *service {
	s := &service{ID: saved.ID, Name: saved.Name, Bare: saved.Bare, Place: saved.Place, Deployed: saved.Deployed}
	s.before = saved.Before.clone()
	for i := range saved.Runs {
		r := saved.Runs[i].restore(s)
		s.runs, h.runs[r.ID] = append(s.runs, r), r
	}
	if saved.Next != nil {
		s.next = &queued{saved.Next.restore(s), saved.NextDeploy}
	}
	return s
}

func (r *savedRun) restore(in *service) *run {
	return &run{
		ID: r.ID, Gateway: r.Gateway, Trigger: r.Trigger, Started: r.Started, Closed: r.Closed,
		serial: r.Serial, queued: r.Queued, events: r.Events, summary: r.Summary, service: in,
	}
}

// resume begins from the last checkpoint, and returns when the bus stored its last event. Without one, all is read.
func (p *poller) resume(ctx context.Context) (heard time.Time) {
	err := p.opts.Agents.Resume(ctx, func(saved []byte) error {
		h, err := restoreHistory(saved)
		if err != nil {
			return err
		}
		if h.badEvents.Count > 0 && p.opts.Bus.Expired(ctx, h.badEvents.At) {
			h.badEvents = failures{}
		}
		heard, p.savedRuns = h.heard, h.serial
		p.state.update(func() { p.state.history = h })
		return nil
	})
	if err != nil {
		p.state.log.Warn("the dashboard cannot use its checkpoint, and reads the whole history", "error", err)
	}
	return heard
}

// checkpoint saves the history if that is due.
func (p *poller) checkpoint(ctx context.Context) {
	saved, err := p.dueCheckpoint()
	if saved != nil && err == nil {
		err = p.opts.Agents.Save(ctx, saved)
	}
	// A user that may only read the bus makes do with the agent's checkpoints.
	if p.readOnly = p.readOnly || bus.Denied(err); err != nil && !p.readOnly && ctx.Err() == nil {
		p.state.log.Warn("the dashboard cannot save a checkpoint, so its next start reads more", "error", err)
	}
}

// dueCheckpoint returns none of a history that lacks a report or a deploy, since a restart would never ask for that again.
func (p *poller) dueCheckpoint() ([]byte, error) {
	p.state.mu.Lock()
	defer p.state.mu.Unlock()
	h := p.state.history
	whole := p.state.replayed && len(p.unread)+len(p.announced)+h.badReports.Count == 0
	if !whole || p.readOnly || h.serial < p.savedRuns+checkpointRuns {
		return nil, nil
	}
	p.savedRuns = h.serial
	return h.save()
}
