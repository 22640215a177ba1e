package scan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"mockryx/config"
	"mockryx/drill"
	"mockryx/drill/scenario"
	"mockryx/internal/safefile"
)

// written is the config of a suite. It holds no secret: keys and headers come from their files or variables again.
type written struct {
	Scenarios      []string      `yaml:"scenarios,flow"`
	Gateway        string        `yaml:"gateway,omitempty"`
	ProviderListen string        `yaml:"provider_listen,omitempty"`
	APIKeyFile     string        `yaml:"api_key_file,omitempty"`
	ClientKeyFile  string        `yaml:"client_key_file,omitempty"`
	HeaderFiles    []string      `yaml:"header_files,omitempty"`
	GatewayCA      string        `yaml:"gateway_ca,omitempty"`
	GatewayCert    string        `yaml:"gateway_cert,omitempty"`
	GatewayKey     string        `yaml:"gateway_key,omitempty"`
	Proxy          string        `yaml:"proxy,omitempty"`
	AgentID        string        `yaml:"agent_id,omitempty"`
	Rate           string        `yaml:"rate,omitempty"`
	Parallel       int           `yaml:"parallel"`
	Timeout        time.Duration `yaml:"timeout"`
	Settle         time.Duration `yaml:"settle"`
	WatchLogs      []string      `yaml:"watch_logs,omitempty"`
	LogWait        time.Duration `yaml:"log_wait"`
	NoPromptLog    bool          `yaml:"no_prompt_log,omitempty"`
	Refusals       []yaml.Node   `yaml:"refusals,omitempty"`
	Accept         []accepted    `yaml:"accept,omitempty"`
	LeftOut        []string      `yaml:"left_out,omitempty"`
	Skip           []string      `yaml:"skip,omitempty"`
}

type accepted struct {
	Drill         string
	Step          string `yaml:",omitempty"`
	Cause         drill.Cause
	Reason, Until string
}

// CheckEmpty returns an error if a suite in dir would replace or mix with the user's own files.
func CheckEmpty(dir string) error {
	for _, name := range []string{"mockryx.yaml", "scenarios"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("--write %s has a %s already; name another folder", dir, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("--write: %w", err)
		}
	}
	return nil
}

// Write leaves the scenario files in dir, with a config by which run and serve give the same verdicts.
func (scan *Scan) Write(dir string, from config.Settings) error {
	s := scan.Suite
	w := written{
		Scenarios: []string{"scenarios"}, Accept: acceptedIn(scan.Report), LeftOut: scan.Report.LeftOut,
		Gateway: withoutSecrets(from.Gateway), ProviderListen: from.ProviderListen, Proxy: withoutSecrets(from.Proxy), AgentID: from.AgentID,
		APIKeyFile: seenFrom(dir, from.APIKeyFile), ClientKeyFile: seenFrom(dir, from.ClientKeyFile),
		GatewayCA: seenFrom(dir, from.GatewayCA), GatewayCert: seenFrom(dir, from.GatewayCert), GatewayKey: seenFrom(dir, from.GatewayKey),
		Parallel: from.Parallel, Timeout: from.Timeout, Settle: from.Settle, LogWait: from.LogWait, NoPromptLog: from.NoPromptLog,
	}
	for _, path := range from.HeaderFiles {
		if path := seenFrom(dir, path); path != "" {
			w.HeaderFiles = append(w.HeaderFiles, path)
		}
	}
	for _, path := range from.WatchLogs {
		w.WatchLogs = append(w.WatchLogs, seenFrom(dir, path))
	}
	if from.Rate > 0 {
		w.Rate = fmt.Sprintf("%g/m", from.Rate*60)
	}
	for _, text := range from.Refusals {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return err
		}
		w.Refusals = append(w.Refusals, *document.Content[0])
	}
	all, err := scenario.LoadFS(s.files, "", nil)
	if err != nil {
		return err
	}
	skip := s.skip
	if s.logIsOurs && from.WatchLogs == nil {
		skip = append(skip, "*-logged[*")
	}
	for _, pattern := range skip {
		if slices.ContainsFunc(all, func(d scenario.Drill) bool { return scenario.Glob(pattern, d.Name) }) {
			w.Skip = append(w.Skip, pattern)
		}
	}
	text, err := yaml.Marshal(w)
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(dir, "scenarios"), s.files); err != nil {
		return err
	}
	head := "# Written by mockryx scan. It holds no key. skip lists what the gateway did not serve through the provider,\n# and the drills of its log if no watch_logs names it. Delete a line of left_out once you accept it.\n"
	for _, line := range scan.undrilled() {
		head += fmt.Sprintf("# Not drilled in full: %+q\n", line)
	}
	return os.WriteFile(filepath.Join(dir, "mockryx.yaml"), append([]byte(head), text...), 0o644)
}

// Locate points the report's positions at files that exist: the suite that was written to dir, or else the policy.
// Either may be empty.
func (scan *Scan) Locate(dir, policy string) {
	move := func(at *scenario.Position) {
		if dir != "" {
			at.File = filepath.Join(dir, at.File)
		} else {
			*at = scenario.Position{File: policy}
		}
	}
	for i := range scan.Report.Results {
		result := &scan.Report.Results[i]
		move(&result.At)
		for j := range result.Steps {
			move(&result.Steps[j].At)
		}
		for j := range result.Findings {
			move(&result.Findings[j].At)
		}
	}
}

// acceptedIn has an entry for each accepted finding. The user's own patterns would also cover a cell that holds today and fails later.
func acceptedIn(r *drill.Report) (all []accepted) {
	for _, result := range r.Results {
		for _, f := range result.Findings {
			if f.Accepted == nil {
				continue
			}
			entry := accepted{Drill: result.Scenario, Cause: f.Cause, Reason: f.Accepted.Reason, Until: f.Accepted.Until}
			if f.Leaked {
				entry.Cause = drill.Forwarded
			}
			if slices.ContainsFunc(result.Steps, func(s drill.StepResult) bool { return !s.Control && s.Name != f.Step }) {
				entry.Step = f.Step
			}
			all = append(all, entry)
		}
	}
	return all
}

// seenFrom returns a path as the config in dir must give it. It is relative if both lie under the working directory, so that they can be committed together.
func seenFrom(dir, path string) string {
	if path == "" || safefile.IsPipe(path) { // a pipe is gone by the next run
		return ""
	}
	inProject := func(name string) (relative string, ok bool) {
		here, _ := filepath.Abs(".") // without it, nothing is relative to it
		whole, _ := filepath.Abs(name)
		relative, _ = filepath.Rel(here, whole)
		return relative, filepath.IsLocal(relative)
	}
	from, dirIsLocal := inProject(dir)
	to, pathIsLocal := inProject(path)
	if relative, err := filepath.Rel(from, to); err == nil && dirIsLocal && pathIsLocal {
		return filepath.ToSlash(relative)
	}
	whole, _ := filepath.Abs(path)
	return cmp.Or(whole, path)
}

func withoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
