package main

import (
	"github.com/spf13/cobra"

	"mockryx/config"
	"mockryx/internal/provider"
	"mockryx/internal/rehearsal"
	"mockryx/internal/web"
)

func providerCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "provider",
		Short: "Run the fake model provider alone",
		Long: `Run the fake model provider, for a gateway to use as its upstream.
Runs on the same --bus give it their scripts, and ask it what it received.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			log, fake := logger(cmd), provider.New()
			defer fake.Close()
			// Listening comes first, so that no run is told of a provider that the gateway cannot reach.
			server, err := web.Listen(listen, fake)
			if err != nil {
				return err
			}
			defer server.Close()
			if settings.Bus == "" {
				log.Warn("without --bus, no run can script this provider or read its record")
			} else {
				conn, err := rehearsal.Connect(cmd.Context(), settings)
				if err != nil {
					return err
				}
				defer conn.Close()
				stop, err := provider.Serve(conn.NATS(), settings.ProviderSubject, fake)
				if err != nil {
					return err
				}
				defer stop()
			}
			log.Info("the fake provider is listening", "url", server.URL())
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:4199", "`ADDR` to listen on")
	config.Bind(cmd.Flags(), config.Bus)
	config.BindFile(cmd.Flags())
	return cmd
}
