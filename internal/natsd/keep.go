package natsd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"mockryx/internal/wait"
)

const (
	checkInterval = 2 * time.Second
	leastRoom     = 64 << 10
)

// Keep stops the server while it cannot store, and starts it again once the disk has room,
// until ctx ends. Left alone, NATS would store nothing more after a full disk.
// No other method but URL may be called meanwhile.
func (s *Server) Keep(ctx context.Context, log *slog.Logger) {
	for wait.For(ctx, checkInterval) {
		noRoom := s.checkRoom()
		if s.nats.Running() {
			if err := cmp.Or(noRoom, s.fault()); err != nil {
				log.Error("the embedded bus cannot store; stopping it until it can", "error", err)
				s.stop()
			}
		}
		if noRoom == nil && !s.nats.Running() {
			if err := s.launch(); err != nil {
				log.Error("the embedded bus did not restart", "error", err)
				s.stop()
			}
		}
	}
}

// checkRoom writes a new file, since on a full disk a small write may still fit an old one.
func (s *Server) checkRoom() error {
	path := filepath.Join(s.config.StoreDir, "room.tmp")
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, leastRoom), 0o600)
}

func (s *Server) fault() error {
	if !s.nats.JetStreamEnabled() {
		return errors.New("JetStream has stopped")
	}
	for _, fault := range s.nats.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if fault.Type == server.HealthzErrorStream && strings.Contains(fault.Error, "write error") {
			return errors.New(fault.Error)
		}
	}
	return nil
}

// Linger waits a moment for clients to leave, such as one that is fetching the last report.
func (s *Server) Linger() {
	for deadline := time.Now().Add(time.Second); s.nats.NumClients() > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
}
