package action

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"mockryx/drill/internal/observe"
	"mockryx/drill/internal/wire"
	"mockryx/drill/scenario"
	"mockryx/envelope"
	"mockryx/internal/canary"
)

func signalNeeds(a *Access, _ *scenario.Step) string {
	if a.Publish == nil {
		return "somewhere to publish its signal: pass --bus URL or --events FILE"
	}
	return ""
}

// prepareSignal builds an event. One that is published counts as served.
func prepareSignal(a *Access, s *Step, call *Call) (Send, error) {
	signal := s.Signal
	s.WriteScript() // which may hand this call's marker to a sub-agent
	call.Route.Path = "the signal " + signal.Source + "/" + signal.Type
	event := envelope.Event{
		ID: "signal-" + canary.Letters(24), Time: time.Now(), Source: signal.Source, Type: signal.Type,
		AgentID: cmp.Or(s.AgentID, a.HarnessAgent), RunID: s.RunID, Simulated: true,
	}
	if signal.Data != nil {
		event.Data = s.Values.Encode(signal.Data)
	}
	return func(ctx context.Context) *observe.Answer {
		if err := a.Publish(ctx, event); err != nil {
			return &observe.Answer{Answer: wire.Answer{Ours: fmt.Errorf("the signal was not published: %w", err)}}
		}
		return &observe.Answer{Party: "the signal"}
	}, nil
}
