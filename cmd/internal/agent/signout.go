package agent

import (
	"context"
	"encoding/json"

	"mockryx/cmd/internal/storage"
)

// A signOut ends a session of the dashboard.
type signOut struct {
	stamp
	Session string `json:"session"`
}

// SignOut records the end of a dashboard's session, whose id must be letters and digits. Any goroutine may call it.
func (o *Observer) SignOut(ctx context.Context, session string) error {
	if err := o.archive.index.Ensure(ctx, 0); err != nil {
		return err
	}
	return o.archive.index.Put(ctx, "signout."+session, encode(signOut{stamp{indexFormat}, session}))
}

// SignedOut returns the sessions that have ended since the last call.
func (o *Observer) SignedOut(ctx context.Context) (sessions []string, err error) {
	err = o.signOuts.Read(ctx, func(msg *storage.Delivery) {
		var ended signOut
		if json.Unmarshal(msg.Body, &ended) == nil {
			sessions = append(sessions, ended.Session)
		}
	})
	return sessions, err
}
