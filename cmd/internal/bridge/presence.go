package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"mockryx/internal/wait"
)

const (
	// The roll is checked this often, as its bucket may be deleted.
	rollCheck    = 5 * time.Second
	maxQuestions = 16 << 10
)

// attend keeps the bridge on the roll and listening for questions, until ctx ends.
func (b *bridge) attend(ctx context.Context) {
	host, _ := os.Hostname() // it serves only in messages
	self := member{Format: rollFormat, ID: b.state.id, Host: cmp.Or(host, "an unnamed host"), Paths: b.Paths}
	var listening *nats.Subscription
	defer func() { _ = listening.Unsubscribe() }()
	for said := ""; ; {
		roll, err := b.Roll(ctx)
		if err == nil && !listening.IsValid() {
			listening, err = roll.conn.NATS().ChanSubscribe(questionPrefix+self.ID, b.questions)
		}
		if err == nil {
			err = roll.enter(ctx, self)
		}
		pause := rollCheck
		if err != nil {
			pause = rollCheck / 10
		}
		switch {
		case err == nil && said != "known":
			said = "known"
			b.Log.Info("runs on this bus now wait for this bridge", "id", self.ID)
		case err != nil && said != err.Error() && ctx.Err() == nil:
			said = err.Error()
			b.Log.Warn("cannot make this bridge known on the bus; will keep trying", "error", err)
		}
		if !wait.For(ctx, pause) {
			return
		}
	}
}

// awaitWork returns when there may be more to read, with the questions that the next read will answer.
func (b *bridge) awaitWork(ctx context.Context) (asked []*nats.Msg) {
	select {
	case <-ctx.Done():
	case <-b.reader.Changed():
	case question := <-b.questions:
		asked = append(asked, question)
	}
	for range len(b.questions) {
		asked = append(asked, <-b.questions)
	}
	return asked
}

// confirm answers questions that came before a read, once all of that read is published.
func (b *bridge) confirm(asked []*nats.Msg, readErr error) {
	c := confirmation{ID: b.state.id, Doubt: b.doubt, DoubtAge: time.Since(b.doubted)}
	if err := cmp.Or(readErr, b.reader.Missing()); err != nil {
		c.Error = err.Error()
	}
	answer, _ := json.Marshal(c) // strings and numbers always encode
	for _, question := range asked {
		_ = question.Respond(answer) // the asker takes silence for no
	}
}

func (b *bridge) noteDoubt(why string) { b.doubt, b.doubted = why, time.Now() }
