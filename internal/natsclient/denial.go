package natsclient

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrDenied is the bus refusing a permission.
var ErrDenied = errors.New("the bus denied permission")

var violation = regexp.MustCompile(`(?i)violation for (publish|subscription) to "([^"]+)"`)

// denials turns the server's permission errors, which reach only the
// connection's error handler, into failures of the calls that caused them.
type denials struct {
	api string // the prefix of the JetStream API, which guards know as the default one

	mu     sync.Mutex
	guards map[*guard]bool
	// replies is a denied reply inbox. The client subscribes once, so it dooms every later call.
	replies error
}

type guard struct {
	prefix string
	cancel context.CancelCauseFunc
}

// Guard returns a context that ends, with a cause that names the subject, when
// a subject starting with prefix or a reply inbox is denied.
func (c *Client) Guard(ctx context.Context, prefix string) (_ context.Context, release func()) {
	d := &c.denials
	ctx, cancel := context.WithCancelCause(ctx)
	g := &guard{prefix: prefix, cancel: cancel}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.replies != nil {
		cancel(d.replies)
	}
	if d.guards == nil {
		d.guards = map[*guard]bool{}
	}
	d.guards[g] = true
	return ctx, func() {
		cancel(nil)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.guards, g)
	}
}

func (d *denials) notice(_ *nats.Conn, _ *nats.Subscription, err error) {
	match := violation.FindStringSubmatch(err.Error())
	if match == nil {
		return
	}
	action, subject := "subscribe", match[2]
	if strings.EqualFold(match[1], "publish") {
		action = "publish"
	}
	denied := fmt.Errorf("%w to %s to %q", ErrDenied, action, subject)
	inbox := action == "subscribe" && strings.HasPrefix(subject, nats.InboxPrefix)
	if rest, ok := strings.CutPrefix(subject, d.api); ok && strings.HasPrefix(rest, "$KV.") {
		subject = rest
	} else if ok {
		subject = jetstream.DefaultAPIPrefix + rest
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if inbox {
		d.replies = denied
	}
	for g := range d.guards {
		if inbox || strings.HasPrefix(subject, g.prefix) {
			g.cancel(denied)
		}
	}
}
