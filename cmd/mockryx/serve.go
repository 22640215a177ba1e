package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/cmd/internal/app"
	"mockryx/config"
	"mockryx/internal/natsd"
	"mockryx/internal/web"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [PATH...]",
		Short: "Run the drills on every deploy event",
		Long: `Run the drills on every deploy event, store the report, and answer on the bus.
It reads the settings and the drills for each deploy, and needs version_from in the config or --version-from none.
Without --bus it runs a NATS server of its own. SIGHUP reloads the triggers; SIGTERM lets the runs finish.`,
		Example:     "  mockryx serve --gateway http://127.0.0.1:4100 --environment staging --version-from none --http :8080",
		Annotations: map[string]string{firstFlags: "gateway api-key-file environment version-from http gate-token-file config"},
		RunE:        serve,
	}
	config.Bind(cmd.Flags(), config.Agent, config.Target, config.Selection, config.Baseline, config.Bus, config.Deploys, config.Dashboard)
	// It prints no report and keeps its own baselines, so of the outputs it takes only this one.
	outputs := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.Bind(outputs, config.Output)
	cmd.Flags().AddFlag(outputs.Lookup("report"))
	config.BindFile(cmd.Flags())
	return cmd
}

func serve(cmd *cobra.Command, paths []string) error {
	ctx, log := cmd.Context(), logger(cmd)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	settings, err := loadSettings(cmd)
	if err != nil {
		return err
	}
	if err := checkTokens(settings); err != nil {
		return err
	}
	plan, err := agent.ReadPlan(func(profile string) (config.Settings, error) { return config.Load(cmd.Flags(), profile) }, paths)
	if err != nil {
		return err
	}
	if settings.GateToken != "" && settings.HTTP == "" {
		log.Warn("the gate is off: it needs --http ADDR")
	}
	connected := settings
	if settings.Bus == "" {
		if err := lockEmbeddedBus(&connected, log); err != nil {
			return err
		}
		var stop func()
		if connected.Bus, stop, err = startEmbeddedBus(connected, log); err != nil {
			return err
		}
		defer stop()
	}
	session, err := app.Open(ctx, connected)
	if err != nil {
		return err
	}
	defer session.Close()
	replica, err := agent.New(ctx, session, settings, plan, log)
	if err != nil {
		return err
	}
	if settings.HTTP != "" {
		url, stop, err := startAgentHTTP(replica, session.Bus, connected, log)
		if err != nil {
			return err
		}
		defer stop()
		log.Info("serving HTTP", "url", url)
	}
	defer inBackground(func(ctx context.Context) {
		for {
			select {
			case <-hangups:
				replica.Reload()
			case <-ctx.Done():
				return
			}
		}
	})()
	return replica.Run(ctx)
}

// inBackground runs a job until stop is called, which waits for it.
func inBackground(job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { job(ctx) })
	return func() { cancel(); running.Wait() }
}

func startEmbeddedBus(s config.Settings, log *slog.Logger) (url string, stop func(), err error) {
	listen, err := web.Address(s.BusListen)
	if err != nil {
		return "", nil, fmt.Errorf("--bus-listen: %w", err)
	}
	if s.StreamReplicas > 1 {
		return "", nil, fmt.Errorf("--stream-replicas %d needs a NATS cluster: pass --bus URL", s.StreamReplicas)
	}
	if s.BusDomain != "" {
		return "", nil, errors.New("--bus-domain is for a NATS of your own: pass --bus URL")
	}
	server, err := natsd.Start(natsd.Options{Listen: listen, DataDir: s.DataDir, Token: s.BusToken, SyncAlways: true})
	if err != nil {
		return "", nil, fmt.Errorf("%w; see --bus-listen, --data-dir and --bus-token-file, or pass --bus URL", err)
	}
	log.Info("the embedded bus is listening", "url", server.URL(), "data", s.DataDir)
	stopKeeping := inBackground(func(ctx context.Context) { server.Keep(ctx, log) })
	return server.URL(), func() { stopKeeping(); server.Linger(); server.Close() }, nil
}

// startAgentHTTP serves the probes, the metrics, the gate, and the dashboard where it may be shown.
func startAgentHTTP(replica *agent.Agent, conn *bus.Conn, s config.Settings, log *slog.Logger) (url string, stop func(), err error) {
	mux := replica.Handler(func(*http.Request) prometheus.Gatherer { return prometheus.Gatherers{} })
	stopBoard := func() {}
	if s.DashboardToken == "" && web.BeyondLoopback(s.HTTP) {
		log.Warn("the dashboard is off, and so are the metrics by service: " +
			"beyond loopback they need --dashboard-token-file or MOCKRYX_DASHBOARD_TOKEN")
	} else {
		board, err := newDashboard(conn, s.HTTP, s, log)
		if err != nil {
			return "", nil, err
		}
		mux = replica.Handler(board.Metrics)
		mux.Handle("/", board)
		// It fails only with the connection, and that ends the agent too.
		stopBoard = inBackground(func(ctx context.Context) { _ = board.Run(ctx) })
	}
	server, err := web.Listen(s.HTTP, mux)
	if err != nil {
		stopBoard()
		return "", nil, fmt.Errorf("serve HTTP: %w", err)
	}
	return server.URL(), func() { server.Close(); stopBoard() }, nil
}
