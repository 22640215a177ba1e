package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"mockryx/bus"
	"mockryx/config"
	"mockryx/drill"
	"mockryx/internal/agent"
	"mockryx/internal/dashboard"
	"mockryx/internal/rehearsal"
	"mockryx/internal/web"
)

func dashboardCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Show the runs on the bus as a live web page",
		Long: `Show the runs on the bus as a live web page: each service's current verdict, its
drills deploy by deploy, and the open findings. It publishes nothing.
To listen beyond loopback it needs --dashboard-token-file or MOCKRYX_DASHBOARD_TOKEN.`,
		Example: "  mockryx dashboard --bus nats://127.0.0.1:4222",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			if settings.Bus == "" {
				return errors.New("the dashboard shows what is on a bus; name one with --bus")
			}
			conn, err := rehearsal.Connect(cmd.Context(), settings)
			if err != nil {
				return err
			}
			defer conn.Close()
			log := logger(cmd)
			board, err := newDashboard(conn, listen, settings, log)
			if err != nil {
				return err
			}
			server, err := web.Listen(listen, board)
			if err != nil {
				return err
			}
			defer server.Close()
			log.Info("the dashboard is listening", "url", server.URL())
			return board.Run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4180", "`ADDR` to listen on")
	config.Bind(cmd.Flags(), config.Dashboard, config.Bus)
	config.BindFile(cmd.Flags())
	return cmd
}

// newDashboard returns a dashboard of the bus that reads the agent's stored reports.
func newDashboard(conn *bus.Conn, listen string, s config.Settings, log *slog.Logger) (*dashboard.Dashboard, error) {
	return dashboard.New(dashboard.Options{
		Bus: conn, Listen: listen, Token: s.DashboardToken, Hosts: s.DashboardHosts, Log: log,
		Report: func(ctx context.Context, runID string) (*drill.Report, error) {
			return agent.ReadReport(ctx, conn, runID)
		},
	})
}
