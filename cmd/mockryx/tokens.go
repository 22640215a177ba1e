package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"mockryx/config"
)

// checkTokens takes those with which serve admits others.
func checkTokens(s config.Settings) error {
	if s.Bus != "" { // that server's token is its operator's choice
		s.BusToken = ""
	}
	return cmp.Or(checkToken("gate", s.GateToken), checkToken("dashboard", s.DashboardToken), checkToken("bus", s.BusToken))
}

// checkToken refuses one that could be guessed, since attempts are not limited.
func checkToken(name, token string) error {
	const shortest = 16
	if token != "" && len(token) < shortest {
		return fmt.Errorf("the %s token needs %d characters at least; make one with: openssl rand -hex 32", name, shortest)
	}
	return nil
}

// lockEmbeddedBus gives the bus a token if the gate or the dashboard has one, since all that they guard can be had there too.
func lockEmbeddedBus(s *config.Settings, log *slog.Logger) error {
	if s.BusToken != "" || s.GateToken == "" && s.DashboardToken == "" {
		return nil
	}
	s.BusTokenFile = filepath.Join(s.DataDir, "bus-token")
	text, err := os.ReadFile(s.BusTokenFile)
	if s.BusToken = strings.TrimSpace(string(text)); errors.Is(err, fs.ErrNotExist) || err == nil && s.BusToken == "" {
		s.BusToken = rand.Text()
		err = cmp.Or(os.MkdirAll(s.DataDir, 0o700), os.WriteFile(s.BusTokenFile, []byte(s.BusToken), 0o600))
	}
	if err != nil {
		return fmt.Errorf("the embedded bus's token: %w", err)
	}
	log.Info("other programs need the embedded bus's token", "bus-token-file", s.BusTokenFile)
	return checkToken("bus", s.BusToken)
}
