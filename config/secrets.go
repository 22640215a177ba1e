package config

import (
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"mockryx/internal/redact"
)

// Secrets returns every key and token of the settings, with those inside their headers and addresses.
func (s *Settings) Secrets() []string {
	secrets := append(s.OtherSecrets(), s.APIKey, s.ClientKey, s.MCPBrokerKey)
	addresses := slices.AppendSeq([]string{s.Gateway, s.MCPBroker, s.Proxy, s.Bus}, maps.Values(s.Targets))
	for _, caller := range s.Callers {
		secrets = append(secrets, caller.APIKey)
	}
	for _, agent := range s.Agents {
		secrets, addresses = append(secrets, agent.APIKey), append(addresses, agent.URL)
	}
	for _, line := range s.Headers {
		_, value, _ := strings.Cut(line, ":")
		secrets = append(secrets, redact.Parts(strings.TrimSpace(value))...)
	}
	for _, address := range addresses {
		// Under prove, an address may have a placeholder for its port.
		if u, err := url.Parse(strings.ReplaceAll(address, "{port}", "1")); err == nil {
			_, inside := redact.URL(u)
			secrets = append(secrets, inside...)
		}
	}
	return secrets
}

// OtherSecrets returns those that no drill sends: our own tokens and, since a command may print what it inherits, the environment's.
func (s *Settings) OtherSecrets() []string {
	secrets, runsCommands := []string{s.BusToken, s.GateToken, s.DashboardToken}, len(s.Commands) > 0
	for _, agent := range s.Agents {
		runsCommands = runsCommands || agent.Command != ""
	}
	if runsCommands {
		secrets = append(secrets, redact.InVariables(os.Environ()...)...)
	}
	return secrets
}
