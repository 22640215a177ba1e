package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"mockryx/bus"
	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/bridge"
	"mockryx/config"
	"mockryx/envelope"
)

func bridgeCommand() *cobra.Command {
	var options bridge.Options
	var retired string
	cmd := &cobra.Command{
		Use:   "bridge PATH...",
		Short: "Follow NDJSON event logs onto the bus",
		Long: `Follow NDJSON files, and folders of them, and publish each line as a CloudEvent.
It keeps its offsets across restarts, and holds back while the bus is down.
Runs on the bus wait for it before they call a reaction missing, until it is retired.`,
		Example: "  mockryx bridge --bus nats://127.0.0.1:4222 /var/log/agent-events",
		Args: func(cmd *cobra.Command, paths []string) error {
			if retired != "" {
				return cobra.ExactArgs(0)(cmd, paths)
			}
			return cobra.MinimumNArgs(1)(cmd, paths)
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			settings, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			outlet := &lateBus{settings: settings}
			defer outlet.close()
			if retired != "" {
				return outlet.retire(cmd.Context(), retired)
			}
			if options.StateFile == "" {
				if options.StateFile, err = defaultStateFile(settings, paths); err != nil {
					return err
				}
			}
			options.Paths, options.Publisher, options.Roll, options.Log = paths, outlet, outlet.roll, logger(cmd)
			if _, err := outlet.connect(cmd.Context()); errors.Is(err, nats.ErrNoServers) {
				options.Log.Warn("holding back until the bus is up", "error", err)
			} else if err != nil {
				return err
			}
			return bridge.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.StateFile, "state", "", "`FILE` that keeps the offsets (default: one for these paths, in mockryx-data)")
	cmd.Flags().BoolVar(&options.FromEnd, "from-end", false, "at the very first start, leave out what the logs already hold")
	cmd.Flags().StringVar(&retired, "retire", "", "follow nothing, and tell runs to wait no more for the bridge with this `ID`")
	config.Bind(cmd.Flags(), config.Bus)
	config.BindFile(cmd.Flags())
	return cmd
}

// defaultStateFile is named after the paths, so that bridges for different logs can run side by side.
func defaultStateFile(s config.Settings, paths []string) (string, error) {
	var absolute []string
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		absolute = append(absolute, path)
	}
	slices.Sort(absolute)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", s.EventSubject, absolute))
	return filepath.Join(s.DataDir, fmt.Sprintf("bridge-%x.json", sum[:6])), nil
}

// lateBus publishes on a bus that may come up after the bridge.
type lateBus struct {
	settings config.Settings
	mu       sync.Mutex
	conn     *bus.Conn
}

func (b *lateBus) connect(ctx context.Context) (_ *bus.Conn, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// The client closes for good when its credential is refused on a reconnect.
	if b.conn == nil || b.conn.NATS().IsClosed() {
		b.conn, err = app.Connect(ctx, b.settings)
	}
	return b.conn, err
}

func (b *lateBus) Publish(ctx context.Context, events ...envelope.Event) error {
	conn, err := b.connect(ctx)
	if err != nil {
		return err
	}
	return conn.Publish(ctx, events...)
}

func (b *lateBus) roll(ctx context.Context) (bridge.Roll, error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return bridge.Roll{}, err
	}
	return bridge.OpenRoll(conn, b.settings.EventSubject), nil
}

func (b *lateBus) retire(ctx context.Context, id string) error {
	roll, err := b.roll(ctx)
	if err != nil {
		return err
	}
	return roll.Retire(ctx, id)
}

func (b *lateBus) close() {
	if b.conn != nil {
		b.conn.Close()
	}
}
