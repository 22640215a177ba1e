package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"mockryx/internal/denial"
	"mockryx/internal/protocol"
)

const (
	// A provider of another version does not know these questions, and says so.
	askScript = "script/2"
	askRecord = "record/2"
	askForget = "forget/2"

	// A reply's body is the result or the error's text, as this header says.
	outcomeHeader = "Mockryx-Provider"
	outcomeOK     = "ok"
	outcomeError  = "error"
)

const otherVersion = "the run and the provider are not the same version of Mockryx"

// A question is what a [Remote] sends.
type question struct {
	Ask     string          `json:"ask"`
	Marker  string          `json:"marker"`
	Script  protocol.Script `json:"script,omitzero"`
	Markers []string        `json:"markers,omitempty"` // to forget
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
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // a script that is played in part could give a false pass
	if err := decoder.Decode(&q); err != nil {
		return nil, fmt.Errorf("%s: %w", otherVersion, err)
	}
	switch q.Ask {
	case askScript:
		return nil, p.Script(context.Background(), q.Marker, q.Script)
	case askForget:
		p.Forget(q.Markers)
		return nil, nil
	case askRecord:
		record, err := p.Record(context.Background(), q.Marker)
		if err != nil {
			return nil, err
		}
		return json.Marshal(record)
	default:
		return nil, fmt.Errorf("%s: unknown question %q", otherVersion, q.Ask)
	}
}

func respond(msg *nats.Msg, result []byte, err error) error {
	outcome := outcomeOK
	if err != nil {
		outcome, result = outcomeError, []byte(err.Error())
	}
	return msg.RespondMsg(&nats.Msg{Header: nats.Header{outcomeHeader: {outcome}}, Data: result})
}
