package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"

	"mockryx/internal/denial"
	"mockryx/internal/protocol"
	"mockryx/internal/wait"
)

const (
	replyTimeout = 5 * time.Second
	// rivalWait is how long Record listens for a provider that came after the script.
	rivalWait = 100 * time.Millisecond
	// maxInFlight bounds the markers that are scripted and not yet read.
	maxInFlight = 200_000
)

var errRival = errors.New("more than one provider answers, so neither record is complete; give each its own subject")

// notUnderstood fits what an older provider says to our questions.
var notUnderstood = regexp.MustCompile(`^(unreadable|unknown) question`)

// A Remote reaches a [Provider] that runs elsewhere on the bus.
// It is safe for concurrent use.
type Remote struct {
	nc        *nats.Conn
	subject   string
	timeout   time.Duration
	rivalWait time.Duration
	// laterReplies holds, for each marker, any reply to its script after the first.
	laterReplies *lru.Cache[string, chan *nats.Msg]
}

// NewRemote returns a client of the provider that [Serve] put on subject.
func NewRemote(nc *nats.Conn, subject string) *Remote {
	replies, _ := lru.New[string, chan *nats.Msg](maxInFlight) // only a size below one is an error
	return &Remote{nc: nc, subject: subject, timeout: replyTimeout, rivalWait: rivalWait, laterReplies: replies}
}

// Script implements [protocol.Provider].
func (r *Remote) Script(ctx context.Context, marker string, script protocol.Script) error {
	_, later, err := r.ask(ctx, question{Ask: askScript, Marker: marker, Script: script})
	if err != nil {
		return r.failed(err)
	}
	r.laterReplies.Add(marker, later)
	return nil
}

// Record implements [protocol.Provider]. It fails if a second provider
// answers on the subject, since the gateway may have called either.
func (r *Remote) Record(ctx context.Context, marker string) (protocol.Record, error) {
	var record protocol.Record
	reply, later, err := r.ask(ctx, question{Ask: askRecord, Marker: marker})
	if err == nil && !wait.For(ctx, r.rivalWait) {
		err = ctx.Err()
	}
	if afterScript, _ := r.laterReplies.Peek(marker); err == nil && len(afterScript)+len(later) > 0 {
		err = errRival
	}
	if err == nil {
		err = json.Unmarshal(reply, &record)
	}
	if err != nil {
		return protocol.Record{}, r.failed(err)
	}
	r.laterReplies.Remove(marker)
	return record, nil
}

// Forget implements [protocol.Provider]. It awaits no reply.
func (r *Remote) Forget(markers []string) {
	for part := range slices.Chunk(markers, 2000) { // well within any max_payload
		data, _ := json.Marshal(question{Ask: askForget, Markers: part}) // it holds only texts
		_ = r.nc.Publish(r.subject, data)
	}
	for _, marker := range markers {
		r.laterReplies.Remove(marker)
	}
}

func (r *Remote) failed(err error) error {
	return fmt.Errorf("provider on bus subject %s: %w", r.subject, err)
}

// ask returns the first reply. A second one lands on later, if it comes in time.
func (r *Remote) ask(ctx context.Context, q question) (result []byte, later chan *nats.Msg, err error) {
	data, err := json.Marshal(q)
	if err != nil {
		return nil, nil, err
	}
	inbox, replies := r.nc.NewInbox(), make(chan *nats.Msg, 2)
	sub, err := r.nc.ChanSubscribe(inbox, replies)
	if err != nil {
		return nil, nil, err
	}
	time.AfterFunc(r.timeout, func() { _ = sub.Unsubscribe() })
	if err := r.nc.PublishRequest(r.subject, inbox, data); err != nil {
		return nil, nil, err
	}
	select {
	case reply := <-replies:
		result, err = readReply(reply)
		return result, replies, err
	case <-time.After(r.timeout):
		if err := denial.Of(r.nc, r.subject, inbox); err != nil {
			return nil, nil, err
		}
		return nil, nil, fmt.Errorf("no reply within %s", r.timeout)
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

func readReply(reply *nats.Msg) ([]byte, error) {
	switch outcome := reply.Header.Get(outcomeHeader); {
	case outcome == outcomeOK:
		return reply.Data, nil
	case outcome == outcomeError && notUnderstood.Match(reply.Data):
		return nil, errors.New(otherVersion)
	case outcome == outcomeError:
		return nil, errors.New(string(reply.Data))
	case reply.Header.Get("Status") == "503":
		return nil, errors.New(`nobody is listening; start "mockryx provider" on this bus`)
	default:
		return nil, errors.New("something other than a provider answers; does a stream cover the subject?")
	}
}
