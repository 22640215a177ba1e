package natsclient

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Query selects the last message on a subject, or the next one from a sequence number.
type Query struct {
	Last string `json:"last_by_subj,omitempty"`
	Next string `json:"next_by_subj,omitempty"`
	From uint64 `json:"seq,omitempty"`
}

// A Message is as a stream has stored it.
type Message struct {
	Header   []byte    `json:"hdrs"`
	Data     []byte    `json:"data"`
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
}

// StoredMessage asks a stream's leader for one message. It returns the zero message if there is none.
func (c *Client) StoredMessage(ctx context.Context, stream string, query Query) (Message, error) {
	request, err := json.Marshal(query)
	if err != nil {
		return Message{}, err
	}
	var answer struct {
		Error   *jetstream.APIError
		Message Message
	}
	get := "STREAM.MSG.GET." + stream
	err = c.Call(ctx, jetstream.DefaultAPIPrefix+get, func(ctx context.Context) error {
		msg, err := c.NATS.RequestWithContext(ctx, c.Options.API()+get, request)
		if err != nil {
			return err
		}
		return json.Unmarshal(msg.Data, &answer)
	})
	if e := answer.Error; e != nil && e.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		err = e
	}
	if err != nil {
		return Message{}, fmt.Errorf("read %s: %w", stream, err)
	}
	return answer.Message, nil
}

// StoredMessages returns all on a subject, oldest first, at one request each.
func (c *Client) StoredMessages(ctx context.Context, stream, subject string) (all []Message, err error) {
	for msg := (Message{}); ; all = append(all, msg) {
		msg, err = c.StoredMessage(ctx, stream, Query{Next: subject, From: msg.Sequence + 1})
		if err != nil || msg.Sequence == 0 {
			return all, err
		}
	}
}
