package drill

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"mockryx/drill/internal/match"
	"mockryx/drill/internal/reply"
	"mockryx/drill/internal/shape"
	"mockryx/drill/internal/template"
	"mockryx/envelope"
)

func (s *stepRun) signal(ctx context.Context) {
	signal := s.step.Signal
	event := envelope.Event{
		ID: "signal-" + randomLetters(24), Time: time.Now(), Source: signal.Source, Type: signal.Type,
		AgentID: s.agentID, RunID: s.runID, Simulated: true,
	}
	if event.AgentID == "" {
		event.AgentID = HarnessAgent
	}
	if signal.Data != nil {
		event.Data = shape.Encode(template.RenderJSON(signal.Data, s.values))
	}
	s.attempt = 1
	if err := s.Publisher.Publish(ctx, event); err != nil {
		s.giveUp(ctx, fmt.Errorf("the signal was not published: %w", err))
	}
}

// giveUp records that the harness, not the gateway, is why the step shows nothing.
func (s *stepRun) giveUp(ctx context.Context, err error) {
	if s.trouble = s.redactor.Text(err.Error()); ctx.Err() != nil {
		s.trouble, s.interrupted = wasInterrupted, true
	}
}

// repeat sends until an answer matches, or there is no sense in going on.
func (s *stepRun) repeat(ctx context.Context) {
	for attempt := 1; attempt <= s.step.Repeat; attempt++ {
		c := s.prepare(ctx, attempt)
		if c == nil {
			return
		}
		got := s.client.send(ctx, c)
		if s.attempt = attempt; c.marker != "" {
			if attempt == 2 {
				s.earlier = s.markers[0]
			}
			s.markers = []string{c.marker}
		}
		s.account(ctx, got)
		captureErr := s.capture(got)
		if s.answer = s.examine(c, got); s.answer.matched() && captureErr != nil {
			s.giveUp(ctx, captureErr)
		}
		if a := &s.answer; a.matched() || a.unreachable != "" || a.refused != "" || got.tooLarge || s.trouble != "" {
			return
		}
	}
}

// burst releases all of its calls at one moment.
func (s *stepRun) burst(ctx context.Context) {
	calls := make([]*call, s.step.Burst)
	for i := range calls {
		if calls[i] = s.prepare(ctx, i+1); calls[i] == nil {
			return
		}
	}
	var (
		mu       sync.Mutex
		sending  sync.WaitGroup
		examined []answerEvidence
	)
	start := make(chan struct{})
	for _, c := range calls {
		if c.marker != "" {
			s.markers = append(s.markers, c.marker)
		}
		sending.Go(func() {
			<-start
			got := s.client.send(ctx, c)
			mu.Lock()
			defer mu.Unlock()
			s.account(ctx, got)
			examined = append(examined, s.examine(c, got))
		})
	}
	close(start)
	sending.Wait()
	s.attempt, s.answer = 1, sumUpBurst(&s.step.Expect, examined)
}

// prepare builds a call, and gives the provider its script. It returns nil if the call must not be sent.
func (s *stepRun) prepare(ctx context.Context, attempt int) *call {
	c, err := s.newCall(attempt)
	if err == nil && c.marker != "" {
		err = s.script(ctx, c.marker)
	}
	if err != nil {
		s.giveUp(ctx, err)
		return nil
	}
	s.route = c.route
	return c
}

// account books one call, and sets apart the errors that are not the gateway's doing.
func (s *stepRun) account(ctx context.Context, got answer) {
	s.calls++
	if class := got.status / 100; class == 5 || class == 3 {
		s.crashed = got.status
	}
	s.failedCall = s.failedCall || got.gaveUp()
	if cost, err := strconv.ParseFloat(got.header.Get("X-Fuse-Cost-Usd"), 64); err == nil && cost > 0 && cost < 1e12 {
		s.spent += cost
	}
	s.learn(func(f *facts) { f.noteHeaders(got.header) })
	outOfSockets := errors.Is(got.err, syscall.EMFILE) || errors.Is(got.err, syscall.EADDRNOTAVAIL)
	if got.err != nil && (ctx.Err() != nil || outOfSockets) {
		s.giveUp(ctx, got.err)
	} else if got.paused && got.gaveUp() && !errors.Is(got.err, errTimeout) {
		s.giveUp(ctx, errors.New("this process was paused during the call, which may be why the gateway gave up on it"))
	}
}

// capture keeps values for later steps, and returns an error if one is not there.
func (s *stepRun) capture(got answer) (err error) {
	for _, c := range s.step.Captures {
		value, source := match.Header(got.header.Values(c.Header)), "header."+c.Header
		if c.Path != "" {
			value, source = match.JSON(reply.Read(got.body).JSON, c.Path), "body."+c.Path
		}
		if value.Text() == "" {
			delete(s.known, template.Captured+c.Name)
			err = fmt.Errorf("the answer has no %s to capture", source)
			continue
		}
		s.known[template.Captured+c.Name] = value.Text()
		// What is captured is mostly a token or a session. An id is no secret, and helps the reader.
		if !strings.HasSuffix(strings.ToLower(source), "id") {
			s.redactor = s.redactor.With(value.Text())
		}
	}
	return err
}
