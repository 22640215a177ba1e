package dashboard

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"mockryx/cmd/internal/agent"
	"mockryx/drill"
	"mockryx/drill/report/view"
)

// Reach says how a command reaches the dashboard's bus. It holds no secret.
type Reach struct {
	// URL is one server, without credentials.
	URL string
	// Flags and DeployFlags are further arguments: for every command, and for those that deal with deploys.
	Flags, DeployFlags []string
	// Hint says how to give a credential that no flag passes, if there is one.
	Hint string
}

// firstSteps are the lines that an empty page offers.
type firstSteps struct {
	Run, Serve, Trigger string
	Takes               string // the filters of the running agents; empty if there is none
	Hint                string
}

// firstSteps takes the host by which the page was asked for, since a bus that listens everywhere has no name of its own.
func (r Reach) firstSteps(watches []agent.Watch, pageHost string) firstSteps {
	address := "URL"
	if u, err := url.Parse(r.URL); err == nil && u.Host != "" {
		if net.ParseIP(u.Hostname()).IsUnspecified() {
			u.Host = net.JoinHostPort(pageHost, u.Port())
		}
		address = u.String()
	}
	line := func(command string, args ...[]string) string {
		start := []string{"mockryx", command, "--bus", address}
		return view.CommandLine(slices.Concat(start, r.Flags, slices.Concat(args...))...)
	}
	var takes []string
	example := drill.Trigger{Service: "gateway", Environment: "staging"}
	for _, w := range watches {
		if !w.Alive {
			continue
		}
		takes = append(takes, clipName(w.String()))
		if t := w.Example("gateway", "staging"); w.Fits(t) {
			example = t
		}
	}
	deploy := []string{"--service", example.Service, "--environment", example.Environment, "--version", "1.0.0", "--wait"}
	if example.Namespace != "" {
		deploy = append(deploy, "--namespace", example.Namespace)
	}
	return firstSteps{
		Run:     line("run", []string{"--gateway", "URL"}),
		Serve:   line("serve", r.DeployFlags, []string{"--gateway", "URL", "--environment", example.Environment, "--version-from", "none"}),
		Trigger: line("trigger", r.DeployFlags, deploy),
		Takes:   strings.Join(takes, ", "), Hint: r.Hint,
	}
}
