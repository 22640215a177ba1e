package natsd

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const checkInterval = 2 * time.Second

// Keep restarts the server whenever its storage has failed, until ctx ends: after
// a full disk NATS stores nothing more, even once there is room again.
// No other method but URL may be called meanwhile.
func (s *Server) Keep(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkInterval):
		}
		if err := s.fault(); err != nil {
			log.Error("the embedded bus cannot store; restarting it", "error", err)
			s.stop()
			if err := s.launch(); err != nil {
				log.Error("the embedded bus did not restart", "error", err)
			}
		}
	}
}

func (s *Server) fault() error {
	if !s.nats.Running() || !s.nats.JetStreamEnabled() {
		return errors.New("JetStream has stopped; is the disk full?")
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
