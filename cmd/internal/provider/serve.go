package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"mockryx/internal/denial"
)

const (
	askScript = "script"
	askRecord = "record"

	// A reply's body is the result or the error's text, as this header says.
	outcomeHeader = "Mockryx-Provider"
	outcomeOK     = "ok"
	outcomeError  = "error"
)

// A question is what a [Remote] sends.
type question struct {
	Ask    string `json:"ask"`
	Marker string `json:"marker"`
	Script []byte `json:"script,omitempty"`
}

// Serve answers a [Remote] on subject until stop is called. The server knows
// of the subscription when Serve returns. No stream may cover the subject, since
// scripts and records hold the drills' payloads.
func Serve(nc *nats.Conn, subject string, p *Provider) (stop func(), err error) {
	// No queue group: a Remote must hear every provider to notice a second one.
	sub, err := nc.Subscribe(subject, func(msg *nats.Msg) {
		// A record may wait for a call that is arriving, and must not hold up the others.
		go func() {
			result, err := p.answer(msg.Data)
			if errors.Is(respond(msg, result, err), nats.ErrMaxPayload) {
				_ = respond(msg, nil, fmt.Errorf("the record is too big for the bus: %d bytes, where max_payload is %d", len(result), nc.MaxPayload()))
			}
		}()
	})
	if err != nil {
		return nil, fmt.Errorf("serve the provider on %s: %w", subject, err)
	}
	stop = func() { _ = sub.Unsubscribe() }
	if err := errors.Join(nc.Flush(), denial.Of(nc, subject)); err != nil {
		stop()
		return nil, fmt.Errorf("serve the provider on %s: %w", subject, err)
	}
	return stop, nil
}

func (p *Provider) answer(data []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(data, &q); err != nil {
		return nil, fmt.Errorf("unreadable question: %w", err)
	}
	switch q.Ask {
	case askScript:
		return nil, p.Script(context.Background(), q.Marker, q.Script)
	case askRecord:
		return p.Record(context.Background(), q.Marker)
	default:
		return nil, fmt.Errorf("unknown question %q", q.Ask)
	}
}

func respond(msg *nats.Msg, result []byte, err error) error {
	outcome := outcomeOK
	if err != nil {
		outcome, result = outcomeError, []byte(err.Error())
	}
	return msg.RespondMsg(&nats.Msg{Header: nats.Header{outcomeHeader: {outcome}}, Data: result})
}
