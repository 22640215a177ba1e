// Package denial finds out whether a NATS server has refused a subject.
package denial

import (
	"errors"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

// Of returns the server's refusal of one of the subjects, or nil. A refused
// subscription or publish returns no error itself: the refusal comes later, as
// the connection's last error. So call Of after a flush or a timeout.
func Of(nc *nats.Conn, subjects ...string) error {
	err := nc.LastError()
	for _, subject := range subjects {
		if errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), strconv.Quote(subject)) {
			return err
		}
	}
	return nil
}
