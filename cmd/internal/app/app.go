// Package app joins the operator's settings to the drill runner: it opens
// the bus, the logs and the provider, runs the drills, and publishes the result.
// Every command that drills goes through it.
package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"mockryx/bus"
	"mockryx/bus/tail"
	"mockryx/cmd/internal/provider"
	"mockryx/config"
	"mockryx/internal/protocol"
	"mockryx/internal/web"
)

// A Session holds what outlives one run.
type Session struct {
	Bus *bus.Conn // nil without one
	// ProviderURL is set if the session runs the provider itself.
	ProviderURL string
	// Exported reports whether any telemetry has come to that provider.
	Exported func() bool
	// Command goes into each report; see [drill.Report.Command].
	Command []string

	log      *tail.Log // nil without one
	provider protocol.Provider
	closers  []func()
}

// Open connects to the bus, opens the event log and starts the provider, as far as s asks for them.
func Open(ctx context.Context, s config.Settings) (*Session, error) {
	r := &Session{Exported: func() bool { return false }}
	if err := r.open(ctx, s); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Session) open(ctx context.Context, s config.Settings) (err error) {
	if s.Bus != "" {
		if r.Bus, err = Connect(ctx, s); err != nil {
			return err
		}
		r.closers = append(r.closers, r.Bus.Close)
		r.provider = provider.NewRemote(r.Bus.NATS(), s.ProviderSubject)
	}
	if s.Events != "" {
		log, err := tail.OpenLog(s.Events)
		if err != nil {
			return err
		}
		// Each write has reported its own error, so closing has none to add.
		r.log, r.closers = log, append(r.closers, func() { _ = log.Close() })
	}
	if s.ProviderListen != "" {
		fake := provider.New()
		server, err := web.Listen(s.ProviderListen, fake)
		if err != nil {
			return fmt.Errorf("start the provider: %w; if a running agent has that address, stop it or ask it with \"mockryx trigger\"", err)
		}
		r.ProviderURL, r.Exported = server.URL(), fake.Exported
		r.provider, r.closers = fake, append(r.closers, server.Close, fake.Close)
	}
	return nil
}

// Connect opens the bus that s names.
func Connect(ctx context.Context, s config.Settings) (*bus.Conn, error) {
	if s.Bus == "" {
		return nil, errors.New("no bus: pass --bus URL, or set MOCKRYX_BUS")
	}
	return bus.Connect(ctx, bus.Options{
		URL: s.Bus, CredsFile: s.BusCreds, NKeyFile: s.BusNKey, Token: s.BusToken,
		CAFile: s.BusCA, CertFile: s.BusCert, KeyFile: s.BusKey,
		Stream: s.EventStream, Subject: s.EventSubject, Replicas: s.StreamReplicas, MaxAge: s.StreamMaxAge,
		MaxBytes: s.StreamMaxBytes, Domain: s.BusDomain,
	})
}

// Close releases everything that Open opened.
func (r *Session) Close() {
	for _, release := range slices.Backward(r.closers) {
		release()
	}
}
