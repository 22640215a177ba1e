package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var causes = []string{"mismatch", "late", "unreachable", "no_reaction", "unwanted_reaction", "forwarded", "logged", "damaged", "not_configured", "vanished"}

var isPath = regexp.MustCompile(`^/[^\s\x00-\x1f#]*$`).MatchString

var isSite = regexp.MustCompile(`^https?://[^\s/?#@]+(/[^\s?#]*)?$`).MatchString

// check applies the rules that go beyond a setting's type.
func (s *Settings) check() error {
	var errs []error
	for source, key := range s.Correlate {
		if key != "agent_id" && key != "run_id" {
			errs = append(errs, fmt.Errorf("--correlate %s must be agent_id or run_id, not %q", source, key))
		}
	}
	for _, a := range s.Accept {
		if !slices.Contains(causes, a.Cause) {
			errs = append(errs, fmt.Errorf("accept: %q is none of the causes %s", a.Cause, strings.Join(causes, ", ")))
		}
	}
	lines := slices.Collect(maps.Values(s.Commands))
	for _, agent := range s.Agents {
		lines = append(lines, agent.Command)
	}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "${{") }) {
		errs = append(errs, errors.New("a command cannot hold ${{ }}: it gets a drill's values on stdin"))
	}
	if s.ReadyPath != "" && !isPath(s.ReadyPath) {
		errs = append(errs, errors.New("--ready-path must be a path, such as /health/liveliness, which is asked under the gateway's prefix"))
	}
	if s.DashboardURL != "" && !isSite(s.DashboardURL) {
		errs = append(errs, errors.New("--dashboard-url must be like https://drills.example.com, with no password or query"))
	}
	isWeb := strings.HasPrefix(s.TraceURL, "http://") || strings.HasPrefix(s.TraceURL, "https://")
	if s.TraceURL != "" && (!isWeb || !runIDPlaceholder.MatchString(s.TraceURL) && !traceIDPlaceholder.MatchString(s.TraceURL)) {
		errs = append(errs, errors.New("trace_url must start with http:// or https://, and hold ${{ run_id }} or ${{ trace_id }}"))
	}
	return errors.Join(errs...)
}
