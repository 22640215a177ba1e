package main

import (
	"errors"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mockryx/bus"
	"mockryx/cmd/internal/agent"
	"mockryx/cmd/internal/app"
	"mockryx/cmd/internal/dashboard"
	"mockryx/config"
	"mockryx/internal/web"
)

func dashboardCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Show the runs on the bus as a live web page",
		Long: `Show the runs on the bus as a live web page: each service's current verdict, its
drills deploy by deploy, and the open findings. It publishes no event.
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
			if err := checkToken("dashboard", settings.DashboardToken); err != nil {
				return err
			}
			conn, err := app.Connect(cmd.Context(), settings)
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
	config.Bind(cmd.Flags(), config.Dashboard, config.Bus, config.Deploys)
	config.BindFile(cmd.Flags())
	return cmd
}

// newDashboard returns a dashboard of the bus that reads the agent's stored reports.
func newDashboard(conn *bus.Conn, listen string, s config.Settings, log *slog.Logger) (*dashboard.Dashboard, error) {
	agents, err := agent.Observe(conn, s)
	if err != nil {
		return nil, err
	}
	hosts := s.DashboardHosts
	if link, err := url.Parse(s.DashboardURL); err == nil && link.Host != "" {
		hosts = append(slices.Clone(hosts), link.Host)
	}
	return dashboard.New(dashboard.Options{
		Agents: agents, Reach: busReach(conn, s),
		Bus: conn, Listen: listen, Token: s.DashboardToken, Hosts: hosts, Log: log,
	})
}

// busReach says how another command reaches the bus of conn, and leaves out every secret.
func busReach(conn *bus.Conn, s config.Settings) (reach dashboard.Reach) {
	if server, err := url.Parse(conn.NATS().ConnectedUrl()); err == nil {
		reach.URL = server.Scheme + "://" + server.Host
	}
	for _, file := range [][2]string{
		{"--bus-creds", s.BusCreds}, {"--bus-nkey", s.BusNKey}, {"--bus-token-file", s.BusTokenFile},
		{"--bus-ca", s.BusCA}, {"--bus-cert", s.BusCert}, {"--bus-key", s.BusKey},
	} {
		if path, err := filepath.Abs(file[1]); file[1] != "" && err == nil {
			reach.Flags = append(reach.Flags, file[0], path)
		}
	}
	usual, _ := config.LoadFlags(pflag.NewFlagSet("", pflag.ContinueOnError)) // with no flag, nothing can be wrong
	if s.EventSubject != usual.EventSubject {
		reach.Flags = append(reach.Flags, "--event-subject", s.EventSubject)
	}
	if s.DeploySubject != usual.DeploySubject {
		reach.DeployFlags = []string{"--deploy-subject", s.DeploySubject}
	}
	if strings.Contains(s.Bus, "@") {
		reach.Hint = "This bus wants credentials: put them in its address, as nats://user:password@host."
	} else if s.BusToken != "" && s.BusTokenFile == "" {
		reach.Hint = "This bus wants a token: set MOCKRYX_BUS_TOKEN first."
	}
	return reach
}
